/* A stall is an idle period that launch overhead does not explain: the host was blocked in a call,
 * or spent a long time on other work. Stalls are found task by task, because a mean over steps
 * cannot tell one long stall from many short gaps. */
#pragma once

#include "analyzers/steps/steps.h"

enum stall_cause {
    STALL_HOST_WORK, /* no call is known to have blocked the host */
    STALL_UNKNOWN,   /* the source has no launch times, so it shows nothing of the host */
    STALL_CALL,      /* a long call of another kind, such as an allocation */
    STALL_SYNCHRONISE,
    STALL_COPY,
    STALL_DATA_LOADING,
    STALL_PROFILER, /* memprof held the host up, to log its ops or start the counters */
    STALL_CAUSE_COUNT
};

/* Whether the host was waiting for the device, so that faster tasks would end the wait sooner. */
static inline bool stall_waits_for_device(enum stall_cause cause)
{
    return cause == STALL_SYNCHRONISE || cause == STALL_COPY;
}

/* The stalls before one site. Those of a step's first site lie between two steps. */
struct site_stall {
    double time_ns;         /* the mean per step; 0 for none */
    double length_ns;       /* the mean in the steps that have one */
    enum stall_cause cause; /* of the longest */
    bool is_usual;          /* at least half of the steps have one */
    bool follows_sync;      /* and in as many, it begins as the host's wait for the device ends */
};

/* Stores the rows behind the `stalls` view, and sets each mean step's stalls. */
void find_stalls(struct run *run, const struct step_set *set);
