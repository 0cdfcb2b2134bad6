/* What there is to say about a session and one of its kinds of step, read from the views.
 * Figures are per step and NAN where unknown; text is NULL where unknown. */
#pragma once

#include "analyzers/results/actions.h"

/* A step's bytes are partial once tasks with unknown bytes take this much of its task time. */
enum { PARTIAL_PERCENT = 1 };

/* Idle time is worth a mention from this share of the step on. */
enum { NOTABLE_IDLE_PERCENT = 20 };

/* The source of a baseline of `memprof try` that had no device to record. */
#define TIMED_ONLY_SOURCE "try"

struct kind_summary {
    const char *name;
    const char *basis;
    bool is_main;
    double steady_steps, ranks, samples, tasks;
    double read_bytes, write_bytes, bytes, tensor_bytes, energy_joules;
    double step_time_ns;    /* the one that is shown and compared */
    const char *time_basis; /* of that: "untraced" or "traced" */
    double time_ns, period_ns, traced_time_ns, untraced_time_ns, busy_ns;
    double run_share; /* 0 to 1 */
    double tokens, micro_steps, mean_ranks;
    bool has_chip_counters; /* of paths, pipes or L2 hits */
    bool varies_in_size;
    double no_layer_percent, unknown_op_percent;    /* of the bytes */
    double estimated_percent, extrapolated_percent; /* likewise */
    double no_bytes_percent;                        /* of the tasks' time */
    double coverage;                                /* the rest of that time, 0 to 1 */
    double kernel_coverage;                         /* the same, leaving out collectives */
    bool has_enough_bytes;                          /* for shares of the traffic, and for advice */
    double bytes_spread_percent;
    double memory_percent, compute_percent, latency_percent, launch_percent, communication_percent;
    double host_percent, scalar_percent, idle_percent;
    double bandwidth_percent, matmul_flops, mfu_percent, flops_coverage;
    double floor_bytes, floor_ns, floor_coverage;
    const char *bound, *cause, *floor_bound;
    const char *verdict, *no_curve_reason;
};

/* Totals over the traced steps. */
struct stall_summary {
    const char *cause, *call, *op, *next_op, *layer, *summary;
    double count, steps, all_steps, total_ns, longest_ns, percent;
};

struct rank_summary {
    double rank, bytes, time_ns, collective_ns;
    bool in_mean;
};

struct region_summary {
    const char *first_layer, *last_layer, *ops, *bound, *cause, *basis, *level;
    double repeats, tasks, bytes, offset_ns, time_ns, busy_ns, percent_of_peak;
};

struct advice_summary {
    const char *kind, *layer, *summary, *evidence, *remedy, *check_command;
    double saved_bytes, saved_percent, saved_ns, priority, places;
    const char *basis, *input_basis, *level, *rule, *remedy_id;
};

/* The step as predicted at one batch size. The last three figures are 0, 1 or unknown. */
struct batch_point {
    const char *note, *basis, *level;
    double batch, bytes, bytes_per_sample, time_ns, samples_per_s, memory_bytes;
    double launch_bound, fits, is_current, largest_batch;
};

struct counter_summary {
    const char *name;
    double value;
};

struct note_summary {
    const char *severity, *text;
};

struct summary {
    int64_t id;
    const char *name, *source, *device, *vendor, *level, *command, *created_at;
    bool complete, device_assumed;
    double peak_bytes_per_s, matrix_flops_per_s, coverage;
    double l2_bandwidth_bytes_per_s, l2_request_bandwidth_bytes_per_s, pcie_bandwidth_bytes_per_s;
    double peak_bytes;                              /* of device memory */
    double l2_bytes, l1_bytes, ub_bytes, l0c_bytes; /* the last three are per core, on Ascend */
    ARRAY(struct counter_summary) counters;
    ARRAY(struct note_summary) notes;
    ARRAY(struct kind_summary) kinds;

    /* The chosen kind, and what follows is about it alone. */
    const struct kind_summary *kind;
    double mean_time_ns; /* of its traced steps, where stalls recur; else unknown */
    bool has_shapes;     /* the session has those of some op */
    bool has_layers;     /* some task has a named layer */
    ARRAY(struct rank_summary) ranks;
    ARRAY(struct region_summary) regions; /* the memory-bound ones that take most time */
    ARRAY(struct stall_summary) stalls;   /* those that take most time, if that is notable */
    struct actions actions;
    ARRAY(struct advice_summary) advice; /* best first */
    ARRAY(struct batch_point) curve;     /* smallest batch first */

    struct intern_table texts;
};

/* `step_kind` is NULL for the kind that moves most bytes. Fails for a kind that the session lacks,
 * naming those it has. Free the summary whether or not this succeeds. */
bool summary_load(sqlite3 *db, int64_t session_id, const char *step_kind, struct summary *summary,
                  struct error *error);
void summary_free(struct summary *summary);

/* Whether some of the kind's tasks are missing from its bytes. */
bool kind_is_partial(const struct kind_summary *kind);

/* Whether those are collectives, and whether they are other tasks. Both may hold. */
bool kind_lacks_collectives(const struct kind_summary *kind);
bool kind_lacks_kernels(const struct kind_summary *kind);

/* Whether its step time includes a profiler's overhead. */
bool kind_is_traced(const struct kind_summary *kind);

/* An index into `ranks`: the first in the kind's mean that has bytes, or else that is in it. */
size_t summary_main_rank(const struct summary *summary);

/* One of the COUNTER_* names. */
double summary_counter(const struct summary *summary, const char *name);

/* NULL where the session has no kind of that name. */
const struct kind_summary *summary_find_kind(const struct summary *summary, const char *name);

/* What the batch curve predicts for a step of the chosen kind at another batch size. Between the
 * curve's points it is interpolated, and beyond them unknown. */
double summary_curve_bytes(const struct summary *summary, double batch);

/* These give rows for query_read(): */
struct query select_notes(sqlite3 *db, int64_t session_id);              /* struct note_summary */
struct query select_regions(sqlite3 *db, const struct summary *summary); /* longest first */

/* A session with its main kind of step. */
struct session_row {
    const char *name, *source, *device, *basis, *level, *created_at, *state, *command, *time_basis;
    double id, steady_steps, bytes, time_ns, step_time_ns, no_bytes_percent;
    bool has_few_bytes; /* too few are known to stand for the step */
};

struct query select_sessions(sqlite3 *db);
