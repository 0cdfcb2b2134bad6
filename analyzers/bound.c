#include "analyzers/bound.h"

#include "schema/util/match.h"

#include <string.h>

static const char *const bound_names[BOUND_COUNT] = {[BOUND_MEMORY] = "memory",
                                                     [BOUND_COMPUTE] = "compute",
                                                     [BOUND_LATENCY] = "latency",
                                                     [BOUND_LAUNCH] = "launch",
                                                     [BOUND_COMMUNICATION] = "communication",
                                                     [BOUND_HOST] = "host",
                                                     [BOUND_SCALAR] = "scalar"};

static const struct {
    enum bound bound;
    const char *name, *phrase;
} causes[CAUSE_COUNT] = {
    [CAUSE_DRAM] = {BOUND_MEMORY, "dram", "DRAM bandwidth"},
    [CAUSE_L2] = {BOUND_MEMORY, "l2", "L2 bandwidth"},
    [CAUSE_TENSOR_CORES] = {BOUND_COMPUTE, "tensor_cores", "the tensor cores"},
    [CAUSE_INSTRUCTIONS] = {BOUND_COMPUTE, "instructions", "instructions outside the tensor cores"},
    [CAUSE_PARALLELISM] = {BOUND_LATENCY, "parallelism", "too little parallel work"},
    [CAUSE_SHORT_TASKS] = {BOUND_LATENCY, "short_tasks", "the start-up of short tasks"},
    [CAUSE_HOST_COPY] = {BOUND_COMMUNICATION, "host_copy", "copies to or from the host"},
    [CAUSE_PEER_COPY] = {BOUND_COMMUNICATION, "peer_copy", "copies between devices"},
    [CAUSE_COLLECTIVE] = {BOUND_COMMUNICATION, "collective", "collectives"},
};

const char *bound_name(enum bound bound)
{
    return bound_names[bound];
}

enum bound bound_from_name(const char *name)
{
    return name_index(name, bound_names, BOUND_COUNT, BOUND_UNKNOWN);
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

enum bound cause_bound(enum cause cause)
{
    return causes[cause].bound;
}

enum cause main_cause(const double time_ns[CAUSE_COUNT])
{
    enum cause most = CAUSE_UNKNOWN;
    for (enum cause cause = most; cause < CAUSE_COUNT; cause++)
        if (time_ns[cause] > time_ns[most])
            most = cause;
    return most;
}
