/* The blocks of a window of memory history, each with what it is for. */
#pragma once

#include "analyzers/memory/catalog.h"

enum category {
    CATEGORY_WEIGHT,
    CATEGORY_GRADIENT,
    CATEGORY_OPTIMIZER,
    CATEGORY_ACTIVATION,
    CATEGORY_KV_CACHE,
    CATEGORY_TEMPORARY,
    CATEGORY_COUNT
};

/* As the views spell them. One more follows, for what is reserved but not allocated. */
extern const char *const category_names[CATEGORY_COUNT + 1];

struct content {
    struct memory_block block; /* with the op and shape that the catalog adds */
    enum category category;
    bool grows;        /* in proportion to the batch */
    bool is_estimated; /* its category is a guess */
    bool is_like_cache;
};

/* What is allocated after one event. */
struct memory_level {
    int64_t time_ns;
    const struct content *content; /* that was allocated or freed; NULL at the window's start */
    enum phase phase;
    double bytes[CATEGORY_COUNT];
    double total_bytes;
    double growing_bytes;
};

struct contents {
    const struct memory_window *window;
    ARRAY(struct content) all;
    ARRAY(struct memory_level) levels; /* in the order of time; never empty */
    const struct memory_level *peak;   /* the last one, where the window ends in a failure */
    bool keeps_activations;            /* they outlive the step, as when its loss is kept */
};

/* `leaks` says that an earlier step kept its activations. `later_cache_bytes` is added to the
 * cache, for its growth after the window. */
void contents_find(const struct memory_window *window, struct catalog *catalog, bool leaks,
                   int64_t later_cache_bytes, struct contents *contents);
void contents_free(struct contents *contents);

static inline bool is_live_at(const struct memory_block *block, int64_t time_ns)
{
    return block->start_ns <= time_ns && (!is_known(block->end_ns) || time_ns < block->end_ns);
}
