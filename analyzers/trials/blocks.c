#include "analyzers/trials/blocks.h"

#include "schema/facts.h"

#include <fnmatch.h>
#include <string.h>

struct layer {
    const char *path, *parent, *class_name;
    double weight, tasks;
    bool has_children, has_grandchildren;
    bool is_taken; /* it is a block or lies in one */
};

typedef ARRAY(struct layer) layer_list;

bool layer_matches(const char *path, const char *pattern)
{
    return strcmp(path, pattern) == 0 || fnmatch(pattern, path, 0) == 0;
}

static bool is_repeated(const char *path)
{
    const char *dot = strrchr(path, '.'), *name = dot ? dot + 1 : path;
    return !name[strspn(name, "0123456789")];
}

static bool is_container(const struct layer *layer)
{
    const char *name = layer->class_name;
    return !name || !strcmp(name, "ModuleList") || !strcmp(name, "ModuleDict") ||
           (!strcmp(name, "Sequential") && layer->has_grandchildren && !is_repeated(layer->path));
}

static bool is_block(const struct layer *layer, double step_weight)
{
    return layer->parent && layer->has_children && layer->tasks >= 2 && !is_container(layer) &&
           (is_repeated(layer->path) || layer->weight <= step_weight / 2);
}

static bool load_layers(sqlite3 *db, int64_t session_id, layer_list *layers,
                        struct intern_table *texts, struct error *error)
{
    typedef struct layer row;
    static const struct field fields[] = {
        GET_AS(row, path, "layer"),
        GET(row, parent),
        GET_AS(row, class_name, "class"),
        GET_AS(row, tasks, "subtree_calls"),
        GET_AS(row, weight,
               "CASE WHEN max(subtree_bytes) OVER () NOT NULL THEN coalesce(subtree_bytes, 0)"
               " ELSE coalesce(subtree_time_ns, 0) END"),
        {0}};
    return QUERY_ROWS(query_select(db, fields,
                                   "FROM layers WHERE session_id = ? AND layer NOT IN (?, ?)"
                                   " ORDER BY depth, position",
                                   "itt", session_id, NO_LAYER, OPTIMIZER_LAYER),
                      layers, texts, error);
}

static struct layer *parent_of(const struct layer *layer, const layer_list *layers,
                               const struct intern_table *paths)
{
    uint32_t id = layer->parent ? intern_find(paths, layer->parent, strlen(layer->parent)) : 0;
    return id ? &layers->items[id - 1] : NULL;
}

bool blocks_load(sqlite3 *db, int64_t session_id, const char *pattern, block_list *blocks,
                 struct intern_table *texts, struct error *error)
{
    layer_list layers = {0};
    struct intern_table paths = {0};
    bool ok = load_layers(db, session_id, &layers, texts, error);
    double step_weight = 0;
    ARRAY_EACH (layer, &layers) {
        intern_text(&paths, layer->path, NULL);
        struct layer *parent = parent_of(layer, &layers, &paths);
        struct layer *grandparent = parent ? parent_of(parent, &layers, &paths) : NULL;
        if (parent)
            parent->has_children = true;
        if (grandparent)
            grandparent->has_grandchildren = true;
        step_weight += parent ? 0 : layer->weight;
    }
    ARRAY_EACH (layer, &layers) {
        const struct layer *parent = parent_of(layer, &layers, &paths);
        layer->is_taken = parent && parent->is_taken;
        if (layer->is_taken ||
            !(pattern ? layer_matches(layer->path, pattern) : is_block(layer, step_weight)))
            continue;
        layer->is_taken = true;
        *ARRAY_PUSH(blocks) = (struct block){layer->path, layer->weight};
    }
    intern_free(&paths);
    free(layers.items);
    return ok;
}

ORDER_BY(compare_blocks, struct block, FALLING(weight), strverscmp(a->path, b->path));

void blocks_sort(block_list *blocks)
{
    ARRAY_SORT(blocks, compare_blocks);
}

static bool lies_in(const char *path, const block_list *blocks)
{
    char *outer = text_copy(path);
    bool is_inside = false;
    for (char *end = outer + strlen(outer); end && !is_inside; end = strrchr(outer, '.')) {
        *end = '\0';
        ARRAY_EACH (block, blocks)
            is_inside = is_inside || layer_matches(outer, block->path);
    }
    free(outer);
    return is_inside;
}

bool blocks_share(sqlite3 *db, int64_t session_id, const block_list *blocks,
                  const char *const *layers, size_t layer_count, double *share, struct error *error)
{
    struct intern_table named = {0};
    for (size_t i = 0; i < layer_count; i++)
        intern_text(&named, layers[i], NULL);
    double inside_bytes = 0, all_bytes = 0;
    struct query rows = query_begin(
        db, "SELECT layer, total_bytes FROM layers WHERE session_id = ? AND total_bytes > 0", "i",
        session_id);
    while (query_next(&rows)) {
        const char *path = query_text(&rows, 0);
        double bytes = intern_find(&named, path, strlen(path)) ? query_real(&rows, 1) : 0;
        all_bytes += bytes;
        inside_bytes += bytes > 0 && lies_in(path, blocks) ? bytes : 0;
    }
    intern_free(&named);
    *share = ratio_of(inside_bytes, all_bytes);
    return query_end(&rows, error);
}
