#include "collectors/join/layer_tree.h"

#include "schema/util/utf8.h"

#include <string.h>

struct layer_node {
    uint32_t parent;
    uint32_t label;
    enum span_kind kind;
    int depth;
    char *path; /* this and the class: stated, or else derived from the label when stored */
    char *class_name;
    uint32_t layer_id;
    struct source source;
};

static struct layer_node *entry_of(const struct layer_tree *tree, uint32_t node)
{
    return &tree->nodes.items[node - 1];
}

uint32_t layer_tree_child(struct layer_tree *tree, uint32_t parent, enum span_kind kind,
                          const char *label, size_t label_length)
{
    int depth = parent ? entry_of(tree, parent)->depth + 1 : 1;
    if (depth > LAYER_MAX_DEPTH || label_length == 0)
        return parent;
    label_length = utf8_cut_length(label, label_length, LAYER_MAX_LABEL_BYTES);
    bool added;
    uint32_t key[] = {parent, intern(&tree->labels, label, label_length, &added)};
    if (added)
        *ARRAY_PUSH(&tree->label_uses) = 0;
    uint32_t *node = intern_value(&tree->children, key, sizeof key);
    if (!*node) {
        *ARRAY_PUSH(&tree->nodes) = (struct layer_node){parent, key[1], kind, depth};
        *node = tree->nodes.count;
        tree->label_uses.items[key[1] - 1]++;
    }
    return *node;
}

uint32_t layer_tree_add(struct layer_tree *tree, uint32_t parent, const char *path,
                        const char *class_name)
{
    int depth = parent ? entry_of(tree, parent)->depth + 1 : 0;
    if (depth > LAYER_MAX_STATED_DEPTH)
        return 0;
    *ARRAY_PUSH(&tree->nodes) = (struct layer_node){parent, .depth = depth, .path = text_copy(path),
                                                    .class_name = text_copy(class_name)};
    return tree->nodes.count;
}

void layer_tree_set_source(struct layer_tree *tree, uint32_t node, struct source source)
{
    struct source *kept = node ? &entry_of(tree, node)->source : NULL;
    if (kept && !kept->user && !kept->library)
        *kept = source;
}

/* "Linear" for "Linear_21". */
static char *class_of_instance(const char *label)
{
    const char *suffix = strrchr(label, '_');
    bool numbered = suffix && suffix[1] && !suffix[1 + strspn(suffix + 1, "0123456789")];
    return text_format("%.*s", (int)(numbered ? (size_t)(suffix - label) : strlen(label)), label);
}

/* An attribute path says by itself where it lies. So does a range whose name is used in one
 * place only, which is how hooks name modules. Any other label is known by its parents. */
static char *path_of(const struct layer_tree *tree, const struct layer_node *node)
{
    const char *label = intern_key(&tree->labels, node->label);
    bool is_unique = tree->label_uses.items[node->label - 1] == 1;
    if (!node->parent || node->kind == SPAN_PATH || (node->kind == SPAN_RANGE && is_unique))
        return text_copy(label);
    const struct layer_node *parent = entry_of(tree, node->parent);
    const char *parent_label = intern_key(&tree->labels, parent->label);
    size_t shared = strlen(parent_label);
    if (strncmp(label, parent_label, shared) == 0 && label[shared] == '.')
        return text_format("%s%s", parent->path, label + shared);
    return text_format("%s/%s", parent->path, label);
}

const char *layer_tree_path(struct layer_tree *tree, uint32_t node)
{
    struct layer_node *layer = node ? entry_of(tree, node) : NULL;
    if (layer && !layer->path) {
        layer_tree_path(tree, layer->parent);
        layer->path = path_of(tree, layer);
    }
    return layer ? layer->path : NULL;
}

uint32_t layer_tree_store(struct layer_tree *tree, uint32_t node, struct writer *writer)
{
    if (!node)
        return 0;
    struct layer_node *layer = entry_of(tree, node);
    if (layer->layer_id)
        return layer->layer_id;
    uint32_t parent_id = layer_tree_store(tree, layer->parent, writer);
    if (layer->kind == SPAN_MODULE)
        layer->class_name = class_of_instance(intern_key(&tree->labels, layer->label));
    layer->layer_id =
        writer_layer(writer, layer_tree_path(tree, node), layer->class_name, parent_id);
    writer_layer_source(writer, layer->layer_id, layer->source);
    return layer->layer_id;
}

uint32_t layer_tree_stored_id(const struct layer_tree *tree, uint32_t node)
{
    return node ? entry_of(tree, node)->layer_id : 0;
}

void layer_tree_free(struct layer_tree *tree)
{
    ARRAY_EACH (node, &tree->nodes) {
        free(node->path);
        free(node->class_name);
    }
    free(tree->nodes.items);
    free(tree->label_uses.items);
    intern_free(&tree->children);
    intern_free(&tree->labels);
}
