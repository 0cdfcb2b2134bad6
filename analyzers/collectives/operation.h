/* The kinds of collective, and what names and shapes say about one. */
#pragma once

#include "analyzers/run.h"

struct operation {
    const char *name; /* as the views spell it; NULL for one that is not known */
    const char *mark; /* in the letters of any library's name for it, in lower case */
    /* With n ranks, each link carries the message whole + rounds * (n - 1) / n times. */
    int whole, rounds;
    bool has_parts; /* one of its two sides is 1/n of the message */
    bool needs_all; /* no rank can finish before every rank has begun */
    bool is_uneven; /* ranks may send different amounts */
};

/* From the name of a kernel or an op, or a trace's word. Never NULL. */
const struct operation *operation_named(const char *name);

/* Bus bandwidth over algorithm bandwidth, or NAN. */
double operation_bus_factor(const struct operation *operation, int64_t group_size);

/* The message's size from an op's tensors, or NAN. Sets `*group_size` if that is UNKNOWN and the
 * tensors show it. */
double operation_message_bytes(const struct operation *operation, const struct signature *op,
                               int64_t *group_size);

/* As an NCCL kernel is named, or NULL. */
const char *kernel_algorithm(const char *kernel_name);
const char *kernel_protocol(const char *kernel_name);
