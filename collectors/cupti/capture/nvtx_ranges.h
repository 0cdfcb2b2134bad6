/* Layers, ops and steps from a program's own NVTX ranges. */
#pragma once

#include "collectors/cupti/capture/intervals.h"
#include "collectors/trace/timeline.h"

struct nvtx_ranges {
    struct timeline *timeline;
    struct intervals compilations; /* XLA's, all put on thread 0 */
    uint32_t *op_ids;              /* by the timeline's number for the call */
};

void nvtx_ranges_begin(struct nvtx_ranges *ranges);

/* `domain` is NULL for the default one. */
void nvtx_ranges_add(struct nvtx_ranges *ranges, struct host_moment start, int64_t end_ns,
                     const char *domain, const char *name);

void nvtx_ranges_finish(struct nvtx_ranges *ranges);

/* Gives the task the layer, phase and op at `at`, and stores those that are new. */
void nvtx_ranges_label(struct nvtx_ranges *ranges, struct host_moment at, struct task *task,
                       struct writer *writer);

/* The number, from 1, of the pass around a launch, or 0. */
uint32_t nvtx_ranges_pass(struct nvtx_ranges *ranges, struct host_moment at, struct writer *writer);

/* Whether XLA was compiling, and so trying out kernels on some thread. */
bool nvtx_ranges_in_compilation(const struct nvtx_ranges *ranges, int64_t time_ns);

void nvtx_ranges_free(struct nvtx_ranges *ranges);
