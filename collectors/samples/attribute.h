/* Shares one device's samples among the tasks that ran during them. */
#pragma once

#include "collectors/samples/sample.h"
#include "schema/writer.h"

/* Over the samples from the first task of each stretch to its last. */
struct attribution {
    int64_t sampled_bytes;
    int64_t outside_bytes; /* while no task ran */
    int64_t outside_ns;
    int64_t shared_bytes;  /* while tasks ran side by side */
    int64_t blurred_bytes; /* of tasks that shared a long sample, and were shorter than it */
    int64_t interval_ns;   /* the usual length of a sample in which tasks moved bytes, or 0 */
};

/* Sets the bytes of every task that the samples cover from start to end, unless they blur it and
 * other calls of its site were sampled finely. `tasks` is in order of
 * start, and on the samples' clock. */
struct attribution attribute_samples(FILE *samples, struct task *const *tasks, size_t task_count);

/* The same for the file's further metrics, if it has any. It allocates the tasks' `metrics`. */
void attribute_metrics(FILE *samples, struct task *const *tasks, size_t task_count);

/* Adds to the session's counters, and warns if the samples were too long for the tasks. */
void attribution_store(const struct attribution *totals, int64_t gpu, struct writer *writer);
