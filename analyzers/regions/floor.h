/* The least that tasks could move and take without another algorithm or fusion: each op moves no
 * more than its tensors and does its FLOPs, at the device's peaks. */
#pragma once

#include "analyzers/regions/roofline.h"

/* Sums for one step, which leave out communication. A site is covered if its op's shapes, or its
 * size as a copy, are known. Starts zeroed. */
struct floor {
    double least_bytes;   /* of the covered sites */
    double least_ns;      /* likewise */
    double compute_ns;    /* the part of least_ns that arithmetic sets; bandwidth sets the rest */
    double covered_bytes; /* what those sites move now */
    double covered_ns;    /* and take */
    double all_ns;        /* of all sites */

    /* Of matmuls, convolutions and attention. */
    double matmul_flops;
    double matmul_least_ns; /* those FLOPs at the peak for their types */
    double matmul_known_ns; /* the time of the kernels that do them */
    double matmul_all_ns;   /* and of those whose FLOPs or peak are unknown too */
};

/* Needs run->costs. */
void floor_add(struct floor *floor, const struct run *run, const struct site *site);
struct floor floor_of_step(const struct run *run, const struct mean_step *step);

/* What sets most of least_ns: BOUND_MEMORY or BOUND_COMPUTE; BOUND_UNKNOWN if nothing is covered.
 */
enum bound floor_bound(const struct floor *floor);

/* Stores the row of the `step_floors` view for a step that takes `time_ns`. */
void store_floor(const struct run *run, const struct mean_step *step, double time_ns);
