#include "analyzers/bound.h"

#include <string.h>

static const char *const bound_names[BOUND_COUNT] = {[BOUND_MEMORY] = "memory",
                                                     [BOUND_COMPUTE] = "compute",
                                                     [BOUND_LATENCY] = "latency",
                                                     [BOUND_LAUNCH] = "launch",
                                                     [BOUND_COMMUNICATION] = "communication",
                                                     [BOUND_HOST] = "host",
                                                     [BOUND_SCALAR] = "scalar"};

static const struct {
    const char *name, *phrase;
} causes[CAUSE_COUNT] = {
    [CAUSE_DRAM] = {"dram", "DRAM bandwidth"},
    [CAUSE_L2] = {"l2", "L2 bandwidth"},
    [CAUSE_TENSOR_CORES] = {"tensor_cores", "the tensor cores"},
    [CAUSE_INSTRUCTIONS] = {"instructions", "instructions outside the tensor cores"},
    [CAUSE_PARALLELISM] = {"parallelism", "too little parallel work"},
    [CAUSE_SHORT_TASKS] = {"short_tasks", "the start-up of short tasks"},
    [CAUSE_HOST_COPY] = {"host_copy", "copies to or from the host"},
    [CAUSE_PEER_COPY] = {"peer_copy", "copies between devices"},
    [CAUSE_COLLECTIVE] = {"collective", "collectives"},
};

const char *bound_name(enum bound bound)
{
    return bound_names[bound];
}

enum bound bound_from_name(const char *name)
{
    for (enum bound bound = BOUND_UNKNOWN + 1; name && bound < BOUND_COUNT; bound++)
        if (strcmp(name, bound_names[bound]) == 0)
            return bound;
    return BOUND_UNKNOWN;
}

enum bound main_known_bound(const double time_ns[BOUND_COUNT])
{
    enum bound most = BOUND_UNKNOWN + 1;
    for (enum bound bound = most; bound < BOUND_COUNT; bound++)
        if (time_ns[bound] > time_ns[most])
            most = bound;
    return time_ns[most] > 0 ? most : BOUND_UNKNOWN;
}

const char *cause_name(enum cause cause)
{
    return causes[cause].name;
}

enum cause cause_from_name(const char *name)
{
    for (enum cause cause = CAUSE_UNKNOWN + 1; name && cause < CAUSE_COUNT; cause++)
        if (strcmp(name, causes[cause].name) == 0)
            return cause;
    return CAUSE_UNKNOWN;
}

const char *cause_phrase(enum cause cause)
{
    return causes[cause].phrase;
}

enum cause main_cause(const double time_ns[CAUSE_COUNT])
{
    double all_ns = 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        all_ns += time_ns[cause];
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (time_ns[cause] > all_ns / 2)
            return cause;
    return CAUSE_UNKNOWN;
}
