/* l2_cache.csv, which has a hit rate for each task and can be collected beside any metric group. */
#pragma once

#include "collectors/ascend/sink.h"
#include "schema/util/intern.h"

/* Empty when zeroed. */
struct l2_rates {
    struct intern_table tasks;
    ARRAY(struct l2_rate) rates;
};

extern const struct csv_layout l2_cache_layout;

bool l2_rates_read(struct l2_rates *rates, const char *path, struct sink *sink,
                   struct error *error);

/* The mean over the replays of a graph, which repeat a task's id. NAN where there is none. */
double l2_rates_find(const struct l2_rates *rates, int64_t stream, int64_t task_id,
                     const char *name);

void l2_rates_free(struct l2_rates *rates);
