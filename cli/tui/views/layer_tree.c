#include "cli/tui/views/layer_tree.h"

#include "analyzers/results/lineage.h"

#include <string.h>

#define DIGITS "0123456789"
#define SEPARATORS "./"
#define OWN_WORK_LABEL "(itself)"

enum { NOT_PLACED = NO_ROW - 1, MAX_DEPTH = 200 };

struct builder {
    struct layer_tree *tree;
    struct intern_table row_names; /* the id of each is its row's index plus 1 */
    struct intern_table node_keys; /* and likewise for nodes */
};

/* "layers.3.Conv2d_7" gives "layers.*.Conv2d_*". A number inside a word stays: "conv1". */
static char *without_indices(const char *label)
{
    char *pattern = text_copy(label), *end = pattern;
    for (const char *at = label; *at;) {
        size_t digits = strspn(at, DIGITS);
        if (digits && (at == label || strchr(SEPARATORS "_", at[-1])) &&
            strchr(SEPARATORS, at[digits])) {
            *end++ = '*';
            at += digits;
        } else {
            *end++ = *at++;
        }
    }
    *end = '\0';
    return pattern;
}

/* Puts a '*' for each number of `merged` that `name` does not share. */
static const char *merge_names(struct intern_table *texts, const char *merged, const char *name)
{
    char *result = text_copy(merged), *end = result;
    while (*merged) {
        size_t ours = *merged == '*' ? 1 : strspn(merged, DIGITS), theirs = strspn(name, DIGITS);
        if (ours && theirs && (ours != theirs || memcmp(merged, name, ours) != 0)) {
            *end++ = '*';
        } else {
            ours = theirs = ours ? ours : 1;
            end = mempcpy(end, merged, ours);
        }
        merged += ours;
        name += strnlen(name, theirs);
    }
    *end = '\0';
    const char *kept = intern_keep(texts, result);
    free(result);
    return kept;
}

static int add_node(struct layer_tree *tree, const char *name, const char *label, int parent)
{
    *ARRAY_PUSH(&tree->nodes) = (struct layer_node){empty_sum(name), label, parent};
    return tree->nodes.count - 1;
}

/* Siblings of one class whose labels differ only in their indices share a node. */
static int find_repeat(struct builder *builder, const struct ranking_row *row, int parent)
{
    char *pattern = without_indices(name_below(row->name, row->parent));
    char *key = text_format("%d %s %s", parent, row->class_name ? row->class_name : "", pattern);
    bool is_new;
    int node = intern_text(&builder->node_keys, key, &is_new) - 1;
    free(key);
    free(pattern);
    return is_new ? NO_ROW : node;
}

/* A cycle of parents, which only a damaged file can have, is cut where it closes. */
static int place_row(struct builder *builder, int index, int depth)
{
    struct layer_tree *tree = builder->tree;
    if (tree->node_of_row[index] != NOT_PLACED)
        return tree->node_of_row[index];
    tree->node_of_row[index] = NO_ROW;

    const struct ranking_row *row = &tree->ranking->rows.items[index];
    uint32_t parent_id =
        row->parent ? intern_find(&builder->row_names, row->parent, strlen(row->parent)) : 0;
    int parent =
        parent_id && depth < MAX_DEPTH ? place_row(builder, parent_id - 1, depth + 1) : NO_ROW;
    int found = tree->folds_repeats ? find_repeat(builder, row, parent) : NO_ROW;
    int placed = found == NO_ROW
                     ? add_node(tree, row->name, name_below(row->name, row->parent), parent)
                     : found;

    struct layer_node *node = &tree->nodes.items[placed];
    if (node->repeats++) {
        node->figures.name = merge_names(&tree->texts, node->figures.name, row->name);
        node->label = merge_names(&tree->texts, node->label, name_below(row->name, row->parent));
    }
    node->figures.class_name = row->class_name;
    if (!node->figures.source)
        copy_source(&node->figures, row);
    return tree->node_of_row[index] = placed;
}

/* Gives the work of a node that has children to a child of its own, so that children add up. */
static void split_off_own_work(struct layer_tree *tree)
{
    size_t count = tree->nodes.count;
    int *own_node = allocate(count, sizeof *own_node);
    ARRAY_EACH (node, &tree->nodes)
        if (node->parent != NO_ROW)
            own_node[node->parent] = NOT_PLACED;
    for (size_t row = 0; row < tree->ranking->rows.count; row++) {
        int node = tree->node_of_row[row];
        if (!own_node[node] || !(tree->ranking->rows.items[row].calls > 0))
            continue;
        if (own_node[node] == NOT_PLACED) {
            struct ranking_row owner = tree->nodes.items[node].figures;
            own_node[node] = add_node(tree, owner.name, OWN_WORK_LABEL, node);
            tree->nodes.items[own_node[node]].figures.class_name = owner.class_name;
            copy_source(&tree->nodes.items[own_node[node]].figures, &owner);
        }
        tree->node_of_row[row] = own_node[node];
    }
    free(own_node);
}

static void add_row(struct layer_tree *tree, int holder, const struct ranking_row *row)
{
    struct layer_node *node = &tree->nodes.items[holder];
    /* Rows come heaviest first. */
    if (node->figures.calls == 0)
        node->figures.main_op = row->main_op;
    for (;; node = &tree->nodes.items[node->parent]) {
        add_to_sum(&node->figures, row);
        node->bound_ns[bound_from_name(row->bound)] += fmax(row->time_ns, 1);
        if (!tree->is_nested || node->parent == NO_ROW)
            break;
    }
}

void layer_tree_build(struct layer_tree *tree, const struct ranking *ranking,
                      const struct summary *summary)
{
    int count = ranking->rows.count;
    struct builder builder = {tree};
    tree->ranking = ranking;
    tree->node_of_row = allocate(count, sizeof *tree->node_of_row);
    for (int row = 0; row < count; row++) {
        tree->node_of_row[row] = NOT_PLACED;
        intern_text(&builder.row_names, ranking->rows.items[row].name, NULL);
    }
    for (int row = 0; row < count; row++)
        place_row(&builder, row, 0);
    if (tree->is_nested)
        split_off_own_work(tree);
    for (int row = 0; row < count; row++)
        if (ranking->rows.items[row].calls > 0)
            add_row(tree, tree->node_of_row[row], &ranking->rows.items[row]);
    ARRAY_EACH (node, &tree->nodes) {
        finish_sum(&node->figures, &ranking->total, summary);
        node->figures.bound = bound_name(main_known_bound(node->bound_ns));
    }
    intern_free(&builder.row_names);
    intern_free(&builder.node_keys);
}

void layer_tree_clear(struct layer_tree *tree)
{
    free(tree->nodes.items);
    free(tree->node_of_row);
    intern_free(&tree->texts);
    *tree = (struct layer_tree){tree->is_nested, tree->folds_repeats};
}

void layer_tree_subject(const struct layer_tree *tree, int node, struct subject *subject)
{
    subject_start(subject, tree->ranking->grouping, tree->nodes.items[node].figures.name);
    for (size_t row = 0; row < tree->ranking->rows.count; row++) {
        int holder = tree->node_of_row[row];
        while (tree->is_nested && holder > node)
            holder = tree->nodes.items[holder].parent;
        if (holder == node)
            intern_text(&subject->names, tree->ranking->rows.items[row].name, NULL);
    }
}
