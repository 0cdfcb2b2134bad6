/* Which part of a GPU limits a task, from the counters of its L2 and SMs where it has them. */
#pragma once

#include "analyzers/regions/roofline.h"

/* A part that is loaded this much sets the pace. */
#define LIMITING_LOAD 0.5

/* How much of each part a task uses while it runs, from 0 to about 1; NAN where unknown. */
struct load {
    double dram;
    double l2;
    double requests_per_dram_byte; /* of L2; no load, but it tells scattered work from streaming */
    double tensor_cores;
    double flops; /* those that its shapes imply, against the peak for their type */
    double instructions;
    double sms; /* those with work to do: counted, or else at most one for each block */
};

struct load site_load(const struct run *run, const struct site *site);

/* The blocks of its launch; NAN if unknown. */
double site_blocks(const struct run *run, const struct site *site);

/* Whether its launch has as many blocks as the device can run at once; false if unknown. */
bool site_fills_device(const struct run *run, const struct site *site);

/* The time that L2 needs to serve this many bytes; NAN for an unknown device. */
double least_l2_ns(const struct run *run, double bytes);

/* BOUND_UNKNOWN where the kernel lacks those counters, or they single out no part. */
enum bound bound_by_counters(const struct run *run, const struct site *site);

/* The cause of the bound that the site was given, as far as the data shows one. */
enum cause site_cause(const struct run *run, const struct site *site, enum bound bound);

/* As least_ns_under(), but instructions are held against the issue slots, and not the FLOP/s. */
double least_ns_for_cause(const struct run *run, const struct site *site, enum bound bound,
                          enum cause cause);
