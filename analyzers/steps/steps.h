/* A session's steps: where they begin, which are alike, and the mean step of each kind. */
#pragma once

#include "analyzers/run.h"
#include "analyzers/steps/sums.h"

/* The name of the kind for work between steps. */
#define OTHER_KIND "other"

struct step {
    int64_t rank;
    int64_t mark;     /* the source's own number, or UNKNOWN */
    int64_t start_ns; /* or UNKNOWN */
    double time_ns;   /* these four may be NAN */
    double period_ns;
    double busy_ns;
    double work_ns; /* the sum of its kernels' durations */
    double tokens;  /* or NAN */
    int64_t length; /* of its sequences, summed over its calls of the model; or UNKNOWN */
    struct traffic traffic;
    uint64_t devices; /* a bit for each */

    uint32_t first; /* its tasks in the history */
    uint32_t count;
    uint32_t model_count; /* those before the optimizer that follows its last backward work */
    uint32_t unphased_count;
    uint32_t op_task_count; /* those that name their op */
    uint32_t graph_task_count;
    uint32_t kind_id;  /* an index into the rank's groups, until kinds are named */
    uint32_t shape_id; /* equal for steps of a rank that have much the same shapes */
    uint32_t stretch;
    uint32_t graph;
    uint32_t root_id;    /* the outermost layer that it calls first */
    uint32_t root_calls; /* how often it calls that */
    bool is_between;     /* no repetition, but what lies before, between or after them */
    bool has_token_ids;  /* an embedding lookup confirms `tokens` */
    bool has_backward;
    bool has_optimizer;
    bool instrumented;
    bool steady;
};

/* Where a task belongs. */
struct placement {
    uint32_t step_index;
    uint32_t site_id;
    uint32_t op_id;
    float duration_ns; /* or NAN */
    bool read_measured;
    bool write_measured;
};

/* Steps of one kind, by rank and then by time. */
struct step_list {
    const struct step **items;
    size_t count;
    size_t capacity;
};

struct step_set {
    ARRAY(struct step) steps;     /* by rank, then time */
    struct placement *placements; /* in the order of the tasks' ids */
    size_t task_count;
    struct site **sites;                  /* by id */
    size_t site_count;                    /* with the stand-in for none */
    ARRAY(struct step_list) of_mean_step; /* the averaged steps behind each of the run's */
    ARRAY(struct step_list) of_kind;      /* by id: those of the ranks that its mean is over */
};

/* Fills `set` and the run's kinds and mean steps, and stores each task's placement. False after a
 * failure in run->rows. Call step_set_free() whatever the result. */
bool find_steps(struct run *run, struct step_set *set);
void step_set_free(struct step_set *set);

uint32_t outermost_layer(const struct run *run, uint32_t layer_id);

/* The last parts of find_steps(), in this order. */
void measure_sites(struct run *run, struct step_set *set);
void separate_stages(struct run *run);
void find_untraced_times(struct run *run, const struct step_set *set);
void time_kinds(struct run *run, struct step_set *set); /* also fills the lists of steps */

/* Runs estimate_traffic(), and scales its results to the mean of steps that vary in size. */
void estimate_mean_steps(struct run *run, const struct step_set *set);

/* These run after estimation, in this order. */
void store_sites(const struct run *run);
void store_steps(const struct run *run, struct step_set *set);
void store_kinds(struct run *run, const struct step_set *set);
void store_layers(const struct run *run);
void note_kinds(const struct run *run, const struct step_set *set);

/* Sets joules[kind id] to the energy of one step, or NAN. */
void measure_energy(const struct run *run, const struct step_set *set, double *joules);

const struct mean_step *mean_step_of(const struct run *run, const struct step *step);

/* Whether a step is among those that its kind's means are taken over. */
static inline bool step_is_averaged(const struct run *run, const struct step *step)
{
    return step->steady || run->kinds.items[step->kind_id].steady_steps == 0;
}
