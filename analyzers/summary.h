/* What there is to say about a session and one of its kinds of step, read from the views.
 * Figures are per step and NAN where unknown; text is NULL where unknown. */
#pragma once

#include "analyzers/rows.h"

/* A step's bytes are partial once tasks with unknown bytes take this much of its task time. */
enum { PARTIAL_PERCENT = 1 };

struct kind_summary {
    const char *name;
    const char *basis;
    bool is_main;
    double steady_steps, ranks, samples, tasks;
    double read_bytes, write_bytes, bytes, tensor_bytes, energy_joules;
    double time_ns, period_ns, untraced_time_ns, busy_ns;
    double assumed_time_ns; /* less the waits put down to tracing; NAN where that changes little */
    double no_layer_percent, unknown_op_percent; /* of the bytes */
    double no_bytes_percent;                     /* of the tasks' time */
    double bytes_spread_percent;
    double memory_percent, compute_percent, latency_percent, launch_percent, communication_percent;
    const char *verdict;
};

struct rank_summary {
    double rank, bytes, time_ns, collective_ns;
};

struct region_summary {
    const char *first_layer, *last_layer, *ops, *bound;
    double repeats, bytes, time_ns, percent_of_peak;
};

struct advice_summary {
    const char *kind, *layer, *summary, *evidence, *remedy, *check_command;
    double saved_bytes, saved_percent, saved_ns;
};

struct counter_summary {
    const char *name;
    double value;
};

struct note_summary {
    const char *severity, *text;
};

enum { SUMMARY_MAX_REGIONS = 20 };

struct summary {
    int64_t id;
    const char *name, *source, *device, *level, *command, *created_at;
    bool complete, device_assumed;
    double peak_bytes_per_s;
    ARRAY(struct counter_summary) counters;
    ARRAY(struct note_summary) notes;
    ARRAY(struct kind_summary) kinds;

    /* The chosen kind, and what follows is about it alone. */
    const struct kind_summary *kind;
    bool has_layers; /* some task has a named layer */
    ARRAY(struct rank_summary) ranks;
    ARRAY(struct region_summary) regions; /* the memory-bound ones that take most time */
    ARRAY(struct advice_summary) advice;  /* best first */

    struct intern_table texts;
};

/* `step_kind` is NULL for the kind that moves most bytes. Fails for a kind that the session lacks,
 * naming those it has. Free the summary whether or not this succeeds. */
bool summary_load(sqlite3 *db, int64_t session_id, const char *step_kind, struct summary *summary,
                  struct error *error);
void summary_free(struct summary *summary);

/* One of the COUNTER_* names. */
double summary_counter(const struct summary *summary, const char *name);

/* NULL where the session has no kind of that name. */
const struct kind_summary *summary_find_kind(const struct summary *summary, const char *name);

/* What the batch curve predicts for a step of the chosen kind at another batch size. Between the
 * curve's points it is interpolated, and beyond them unknown. */
bool summary_curve_bytes(sqlite3 *db, const struct summary *summary, double batch, double *bytes,
                         struct error *error);
