#include "analyzers/memory/store.h"

enum { STORED_TENSORS = 200, TIMELINE_POINTS = 400 };

static void add_share(const struct run *run, int64_t rank, const char *layer, const char *category,
                      int64_t bytes, bool is_estimated)
{
    if (bytes > 0)
        ROW_WRITE(run->rows, "INSERT INTO derived_memory",
                  "ON CONFLICT (session_id, rank, layer, category) DO UPDATE"
                  " SET bytes = bytes + excluded.bytes,"
                  " is_estimated = max(is_estimated, excluded.is_estimated)",
                  SET(rank, rank), SET(layer, layer ? layer : NO_LAYER), SET(category, category),
                  SET(bytes, bytes), SET(is_estimated, is_estimated));
}

static void store_reserved(const struct run *run, int64_t rank, const struct contents *contents)
{
    const struct memory_window *window = contents->window;
    double unused_bytes = known_to_real(window->reserved_bytes) - (double)window->peak_bytes;
    if (!(unused_bytes > 0))
        return;
    double pool_bytes = fmin(unused_bytes, fmax(0, known_to_real(window->graph_pool_bytes)));
    add_share(run, rank, GRAPH_POOLS_LAYER, "reserved", known_from_real(pool_bytes), false);
    add_share(run, rank, NULL, "reserved", known_from_real(unused_bytes - pool_bytes), false);
}

ORDER_BY(compare_sizes, struct content, FALLING(block.bytes), RISING(block.start_ns),
         RISING(block.address));

static void store_peak(const struct run *run, int64_t rank, const struct contents *contents)
{
    ARRAY(struct content) tensors = {0};
    ARRAY_EACH (content, &contents->all) {
        const struct memory_block *block = &content->block;
        if (!is_live_at(block, contents->peak->time_ns))
            continue;
        add_share(run, rank, block->layer, category_names[content->category], block->bytes,
                  content->is_estimated);
        if (block->address > 0 || block->shape)
            *ARRAY_PUSH(&tensors) = *content;
    }
    ARRAY_SORT(&tensors, compare_sizes);
    for (size_t i = 0; i < tensors.count && i < STORED_TENSORS; i++) {
        const struct memory_block *block = &tensors.items[i].block;
        ROW_INSERT(run->rows, "derived_memory_tensor", SET(rank, rank), SET(id, i + 1),
                   SET(layer, block->layer ? block->layer : NO_LAYER),
                   SET(category, category_names[tensors.items[i].category]), SET(op, block->op),
                   SET(dtype, block->dtype), SET(shape, block->shape), SET(bytes, block->bytes));
    }
    free(tensors.items);
}

/* Each point is the fullest of an equal number of events. Time would show the profiler's pace. */
static void store_timeline(const struct run *run, int64_t rank, const struct contents *contents)
{
    size_t count = contents->levels.count,
           points = count < TIMELINE_POINTS ? count : TIMELINE_POINTS;
    for (size_t point = 0; point < points; point++) {
        const struct memory_level *level = &contents->levels.items[point * count / points];
        const struct memory_level *end = &contents->levels.items[(point + 1) * count / points];
        for (const struct memory_level *next = level; next < end && level != contents->peak; next++)
            if (next->total_bytes > level->total_bytes || next == contents->peak)
                level = next;
#define SET_BYTES(name, category) SET_ROUNDED(name##_bytes, level->bytes[category])
        ROW_INSERT(run->rows, "derived_memory_point", SET(rank, rank), SET(position, point + 1),
                   SET(phase, phase_name(level->phase)),
                   SET(layer, level->content ? level->content->block.layer : NULL),
                   SET(is_peak, level == contents->peak), SET_BYTES(weight, CATEGORY_WEIGHT),
                   SET_BYTES(gradient, CATEGORY_GRADIENT), SET_BYTES(optimizer, CATEGORY_OPTIMIZER),
                   SET_BYTES(activation, CATEGORY_ACTIVATION),
                   SET_BYTES(kv_cache, CATEGORY_KV_CACHE),
                   SET_BYTES(temporary, CATEGORY_TEMPORARY));
    }
}

void store_contents(const struct run *run, int64_t rank, const struct contents *contents)
{
    store_peak(run, rank, contents);
    store_reserved(run, rank, contents);
    store_timeline(run, rank, contents);
}
