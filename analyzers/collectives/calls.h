/* The single calls behind the sites of collectives. */
#pragma once

#include "analyzers/collectives.h"

struct collective_site {
    struct site *site;
    const struct mean_step *step;
    ARRAY(double) durations_ns; /* in the steps that its means are taken over */
};

typedef ARRAY(struct collective_site) collective_sites;

/* Sets each site's exposed time. `by_site_id` has NULL for the sites of other tasks. */
void measure_calls(const struct run *run, const struct step_set *set,
                   struct collective_site *const *by_site_id);

/* Sets each site's transfer time and, where other ranks have the same call, its wait and the late
 * rank. Reorders `sites`. */
void compare_ranks(collective_sites *sites);
