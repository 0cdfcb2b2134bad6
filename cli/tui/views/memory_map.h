/* Pictures of a GPU's and an Ascend chip's memories, with the bytes on each link. */
#pragma once

#include "analyzers/summary.h"
#include "cli/tui/area.h"

enum path_figure {
    PATH_READ,
    PATH_WRITE,
    PATH_WEIGHTS,
    PATH_ACTIVATIONS,
    PATH_TO_DEVICE,
    PATH_TO_HOST,
    PATH_ON_DEVICE,
    PATH_TO_PEERS,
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
    PATH_L2_HIT_WEIGHT, /* hit rates times PATH_L2_RATED_NS */
    PATH_L2_RATED_NS,   /* the time of the tasks that have a hit rate */
    PATH_FIGURE_COUNT
};

struct path_figures {
    double values[PATH_FIGURE_COUNT]; /* NAN where unknown */
    const char *basis;                /* of the reads and writes */
    double time_ns;
};

/* Picks the picture by the session's level, and uses up the rows that it draws on. */
void draw_memory_map(const struct summary *summary, const struct path_figures *figures,
                     struct area *area);
