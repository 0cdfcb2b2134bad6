/* What can limit a task's speed. Analyzers store these names, and readers of results look them up.
 */
#pragma once

/* In the order in which outputs list them. */
enum bound {
    BOUND_UNKNOWN,
    BOUND_MEMORY,
    BOUND_COMPUTE,
    BOUND_LATENCY,
    BOUND_LAUNCH,
    BOUND_COMMUNICATION,
    BOUND_HOST,   /* a stall, in which no task runs */
    BOUND_SCALAR, /* an Ascend core works on one element at a time */
    BOUND_COUNT
};

/* As the views spell it. BOUND_UNKNOWN gives NULL. */
const char *bound_name(enum bound bound);

/* BOUND_UNKNOWN for NULL or any other text. */
enum bound bound_from_name(const char *name);

/* The known bound that has most time; BOUND_UNKNOWN if none has any. */
enum bound main_known_bound(const double time_ns[BOUND_COUNT]);

/* The finer cause of a bound, where the data shows one. */
enum cause {
    CAUSE_UNKNOWN,
    CAUSE_DRAM,
    CAUSE_L2,
    CAUSE_TENSOR_CORES,
    CAUSE_INSTRUCTIONS,
    CAUSE_PARALLELISM,
    CAUSE_SHORT_TASKS,
    CAUSE_HOST_COPY,
    CAUSE_PEER_COPY,
    CAUSE_COLLECTIVE,
    CAUSE_COUNT
};

/* As the views spell it. CAUSE_UNKNOWN gives NULL. */
const char *cause_name(enum cause cause);

/* CAUSE_UNKNOWN for NULL or any other text. */
enum cause cause_from_name(const char *name);

/* Words that can follow "limited by", such as "DRAM bandwidth". CAUSE_UNKNOWN gives NULL. */
const char *cause_phrase(enum cause cause);

enum bound cause_bound(enum cause cause);

/* The one with most time, which may be CAUSE_UNKNOWN. */
enum cause main_cause(const double time_ns[CAUSE_COUNT]);
