/* A step's collectives, summed by operation and size. Figures are per step, and the mean over ranks
 * unless one is chosen. */
#pragma once

#include "analyzers/results/sums.h"

struct collective_row {
    const char *operation; /* or else the kernel's name */
    const char *kernel, *algorithm, *protocol, *source, *source_kind; /* of one of the calls */
    double size_bytes, group_size, calls, time_ns, exposed_ns, wait_ns;
    double algorithm_bytes_per_s, bus_bytes_per_s;
    double late_rank; /* if one rank causes most of the wait */
};

struct collectives {
    ARRAY(struct collective_row) rows; /* most exposed time first */
    double time_ns, exposed_ns, wait_ns;
    double late_rank, late_wait_ns; /* the rank that causes most waiting, and how much */
    struct intern_table texts;
};

/* Free them whether or not this succeeds. */
bool collectives_load(const struct selection *selection, struct collectives *collectives,
                      struct error *error);
void collectives_free(struct collectives *collectives);
