/* Gives one device's tasks their bytes from its DRAM samples: aligns the two clocks, checks that
 * samples and tasks match, and shares the samples out. */
#pragma once

#include "collectors/samples/attribute.h"

struct measurement {
    struct attribution totals;
    int64_t
        clock_offset_ns; /* samples minus tasks, as a mean over the measured tasks, or UNKNOWN */
    int64_t measured_tasks;
    int64_t mismatched_tasks; /* sampled, but left without bytes since the samples do not match */
    double measured_ns, mismatched_ns; /* the durations of those two */
};

/* `tasks` is in order of start. `samples` is read more than once. Further metrics come from
 * `metrics`, which may be the same file or NULL. The caller frees the tasks' `metrics`. */
struct measurement measure_tasks(FILE *samples, FILE *metrics, struct task *const *tasks,
                                 size_t task_count);

/* The same for those of `tasks`, in any order, that ran on `device`. */
struct measurement measure_device(FILE *samples, FILE *metrics, struct task *tasks,
                                  size_t task_count, int64_t device);

/* Adds to the session's counters, and notes samples that were too long or did not match. */
void measurement_store(const struct measurement *result, int64_t gpu, struct writer *writer);
