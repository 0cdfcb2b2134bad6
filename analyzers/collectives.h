/* Sizes, bandwidths and waits of collectives. memprof-collectives(7) gives the method. */
#pragma once

#include "analyzers/collectives/operation.h"
#include "analyzers/steps/steps.h"

/* What is known of a collective's site. Figures are for one call, and NAN or UNKNOWN otherwise. */
struct site_collective {
    const struct operation *operation; /* never NULL */
    int64_t group_size;
    const char *group_ranks, *algorithm;
    double size_bytes; /* as nccl-tests counts it */
    bool varies_in_size;
    double exposed_ns;  /* while no kernel ran */
    double transfer_ns; /* what a call takes on the rank that arrives last */
    double wait_ns;     /* the rest of its duration; known only if other ranks were compared */
    int64_t late_rank;  /* the one that usually arrives last */
    int64_t compared_ranks;
};

/* Sets each such site's `collective`, and its copy_bytes where only its op shows the size, and
 * stores them. Needs the operands of the sites' ops. */
void find_collectives(struct run *run, const struct step_set *set);

/* As nccl-tests defines them. */
double algorithm_bytes_per_s(const struct site *site);
double bus_bytes_per_s(const struct site *site);
