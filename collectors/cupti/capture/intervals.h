/* Nested stretches of host time, for finding the innermost one around a launch. */
#pragma once

#include "schema/util/memory.h"

#include <stdint.h>

struct host_moment {
    int64_t time_ns;
    uint32_t thread;
};

struct interval {
    struct host_moment start;
    int64_t end_ns;
    uint32_t outer; /* the place, from 1, of the one around it; set by intervals_sort() */
    uint32_t id;    /* this and `flags` are the caller's own */
    uint32_t flags;
};

struct intervals {
    ARRAY(struct interval) all;
};

void intervals_sort(struct intervals *intervals);

/* Needs intervals_sort(). NULL where none covers the moment. */
const struct interval *intervals_innermost(const struct intervals *intervals,
                                           struct host_moment at);
