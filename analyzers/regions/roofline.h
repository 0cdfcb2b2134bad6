/* What limits a task once it is running. */
#pragma once

#include "analyzers/bound.h"
#include "analyzers/regions/site.h"

/* Starting and draining a kernel takes a few microseconds, whatever it does. */
#define SHORT_TASK_NS 10e3

/* The tensor cores' pipe also takes some 16-bit vector instructions, so that an elementwise kernel
 * can keep it 4% busy. A share above this shows matrix work. */
#define MATRIX_WORK 0.1

/* The type that a matmul, a convolution or attention computes in. */
enum arithmetic site_arithmetic(const struct run *run, const struct site *site);

/* The device's peak for the type that the site computes in; NAN if that or its true FLOPs are
 * unknown.
 */
double site_peak_flops_per_s(const struct run *run, const struct site *site);

/* The time that this much work takes at the device's peak; NAN where either is unknown. */
double least_memory_ns(const struct run *run, double bytes);
double least_compute_ns(const struct run *run, const struct site *site);

/* As least_compute_ns(), but also where that is more than the site takes. */
double flops_at_peak_ns(const struct run *run, const struct site *site);

/* Whether it is part of a matmul, a convolution or attention: by its op, or else by its name or by
 * work on the tensor cores. Needs run->costs. */
bool looks_like_a_matmul(const struct run *run, const struct site *site);

/* Whether it is a copy to or from the host or another device. */
bool leaves_the_device(const struct run *run, const struct site *site);

/* How long an Ascend core's busiest load or store pipe, and arithmetic pipe, worked; or NAN. */
double transfer_pipe_ns(const struct site *site);
double arithmetic_pipe_ns(const struct site *site);

/* One call's time at the peak of arithmetic for BOUND_COMPUTE, of the scalar pipe for BOUND_SCALAR,
 * and otherwise of bandwidth. */
double least_ns_under(const struct run *run, const struct site *site, enum bound bound);

/* Never BOUND_LAUNCH or BOUND_HOST, which depend on the task's neighbours. */
enum bound roofline_bound(const struct run *run, const struct site *site);
