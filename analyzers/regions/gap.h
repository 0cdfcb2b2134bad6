/* The longer idle periods in a session's averaged steps, each with its cause. */
#pragma once

#include "analyzers/regions/stall.h"

/* Text lasts until the visitor returns. */
struct gap {
    const struct mean_step *step; /* a gap between two steps belongs to the earlier one */
    int64_t step_id;
    size_t position;              /* of the site that it comes before; 0 between two steps */
    const struct site *next_site; /* of the task that ends it */
    double time_ns;
    enum stall_cause cause;
    bool follows_sync; /* the host waited for the device up to its start, whatever it did next */
    const char *call;  /* in which the host was, or NULL */
    const char *op;    /* that made the call, or NULL */
};

/* Calls `visit` for each stall, in order of rank and time. Gaps of launch overhead are left out. */
void visit_stalls(const struct run *run, const struct step_set *set,
                  void (*visit)(void *context, const struct gap *gap), void *context);
