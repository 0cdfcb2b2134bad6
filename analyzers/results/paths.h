/* Bytes on each path through the memory hierarchy, and time on each pipe, per step. */
#pragma once

#include "analyzers/results/sums.h"

enum path_figure {
    PATH_WEIGHTS,
    PATH_ACTIVATIONS,
    PATH_TO_DEVICE,
    PATH_TO_HOST,
    PATH_ON_DEVICE,
    PATH_TO_PEERS,
    PATH_PCIE_READ,
    PATH_PCIE_WRITE,
    PATH_L2_BYTES, /* this and the next six are on the chip */
    PATH_L2_REQUESTS,
    PATH_GM_TO_L1,
    PATH_GM_TO_UB,
    PATH_L0C_TO_GM,
    PATH_L0C_TO_L1,
    PATH_UB_TO_GM,
    PATH_MTE2_NS,
    PATH_MTE3_NS,
    PATH_FIXPIPE_NS,
    PATH_MTE1_NS,
    PATH_CUBE_NS,
    PATH_VECTOR_NS,
    PATH_SCALAR_NS,
    PATH_SM_NS,
    PATH_TENSOR_NS,
    PATH_ISSUE_NS,
    PATH_L2_HIT_WEIGHT,   /* hit rates times PATH_L2_RATED_NS */
    PATH_L2_RATED_NS,     /* the time of the tasks that have a hit rate */
    PATH_PIPES_NS,        /* the time of the tasks that have pipe times */
    PATH_METRICS_NS,      /* the time of the tasks that have a GPU's L2 bytes or activity */
    PATH_EXTRAPOLATED_NS, /* of that, where they are extrapolated */
    PATH_TO_DEVICE_NS,
    PATH_TO_HOST_NS,
    PATH_FIGURE_COUNT,
    PATH_READ, /* these three come from the ranking row */
    PATH_WRITE,
    PATH_UNSPLIT,
};

struct path_figures {
    struct ranking_row row;
    double values[PATH_FIGURE_COUNT]; /* NAN where unknown */
};

struct paths {
    struct path_figures total;
    ARRAY(struct path_figures) parts;
    struct intern_table texts;
};

/* Free the paths whether or not this succeeds. */
bool paths_load(const struct selection *selection, enum grouping grouping, struct paths *paths,
                struct error *error);
void paths_free(struct paths *paths);

struct path_figures path_figures_empty(const char *name);
void path_figures_add(struct path_figures *sum, const struct path_figures *part);

double path_value(const struct path_figures *figures, enum path_figure figure);

/* NULL for a figure that is not traffic. */
const char *path_basis(const struct path_figures *figures, enum path_figure figure);

/* Over the time of the tasks that have the figure, which for copies are the copies alone. */
double path_bytes_per_s(const struct path_figures *figures, enum path_figure figure);

/* NAN where the link's peak is unknown. */
double path_percent_of_peak(const struct path_figures *figures, enum path_figure figure,
                            const struct summary *summary);

/* The share of the tasks' time, from 0 to 1, for which a GPU's L2 bytes or activity are known. */
double path_metrics_coverage(const struct path_figures *figures);
#define PATH_WHOLE_COVERAGE 0.99 /* below it, outputs say that the figures are partial */

/* From 0 to 1, weighted by the tasks' time. */
double path_l2_hit_rate(const struct path_figures *figures);

enum { PIPE_COUNT = PATH_ISSUE_NS - PATH_MTE2_NS + 1 };

struct pipe_row {
    const char *pipe;
    double busy_ns;
    double busy_percent; /* of the time of the tasks that have pipe times */
};

/* Ascend's pipes, then a GPU's SMs, tensor cores and instruction issue. */
struct pipe_row path_pipe(const struct path_figures *figures, int index);
