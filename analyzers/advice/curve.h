/* One step at other batch sizes, predicted from the one that ran. */
#pragma once

#include "analyzers/advice/step_model.h"

struct batch_point {
    int64_t batch;
    double bytes;
    double time_ns; /* NAN where the source has no times */
    double wait_ns; /* the part in which the device waits for the host */
    bool is_launch_bound;
    double memory_bytes;
    bool is_too_large; /* for the device's memory, where that is known */
};

struct curve {
    ARRAY(struct batch_point) points; /* by batch */
    const struct batch_point *current;
    int64_t largest_batch;      /* that fits, where the allocator's history tells; else UNKNOWN */
    const char *missing_reason; /* a sentence that says why there are no points; else NULL */
};

/* For a step that no advice has changed yet. The caller frees points.items. */
struct curve curve_predict(const struct step_model *model);
