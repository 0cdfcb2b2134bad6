/* What fills device memory on one rank. memprof-views(7) explains the figures. */
#pragma once

#include "schema/query.h"

/* In the order in which they are stacked. The last is not allocated. */
enum { MEMORY_CATEGORY_COUNT = 7, ALLOCATED_CATEGORY_COUNT = 6 };

struct memory_peak {
    double rank;
    const char *step_kind;
    double bytes;
    double reserved_bytes;
    double capacity_bytes;
    const char *phase;
    const char *layer;
    double failed_bytes;
    const char *higher_peak;
    bool keeps_activations;
    double batch;
    double largest_batch;
};

/* A category, or a layer's part of one. */
struct memory_share {
    const char *category;
    const char *layer;
    double bytes;
    double percent; /* of the allocated peak; NAN for what is reserved */
    const char *basis;
};

struct memory_tensor {
    const char *layer;
    const char *category;
    const char *op;
    const char *dtype;
    const char *shape;
    double bytes;
    double percent;
};

struct memory_point {
    const char *phase;
    const char *layer;
    bool is_peak;
    double bytes;
    double category_bytes[ALLOCATED_CATEGORY_COUNT];
};

struct oversized_tensor {
    const char *kind;
    const char *layer;
    double places;
    const char *dtype;
    const char *shape;
    double bytes;
    double needed_bytes;
    const char *summary;
};

struct memory_warning {
    const char *text;
};

struct memory_use {
    double run_peak_bytes;           /* NAN if unknown */
    ARRAY(struct memory_peak) peaks; /* by rank */
    const struct memory_peak *peak;  /* the one that the rest describe; NULL if there is none */
    struct memory_share categories[MEMORY_CATEGORY_COUNT];
    ARRAY(struct memory_share) layers; /* largest first, as the next two */
    ARRAY(struct memory_tensor) tensors;
    ARRAY(struct oversized_tensor) oversized;
    ARRAY(struct memory_point) timeline;
    ARRAY(struct memory_warning) warnings; /* the session's notes on why figures are missing */
    struct intern_table texts;
};

static inline bool memory_has_run_out(const struct memory_use *use)
{
    return use->peak && !isnan(use->peak->failed_bytes);
}

/* An UNKNOWN rank is one that ran out of memory, or else the fullest. Free `use` whatever the
 * result. */
bool memory_use_load(sqlite3 *db, int64_t session_id, int64_t rank, struct memory_use *use,
                     struct error *error);
void memory_use_free(struct memory_use *use);
