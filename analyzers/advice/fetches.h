/* How often an op's longest kernel fetches its data, from counters. The rules about single kernels
 * share these figures. */
#pragma once

#include "analyzers/advice/rule.h"
#include "analyzers/ops/tile.h"
#include "analyzers/regions/cause.h"

/* A shorter kernel is slow for being small, and its counters are blurred by its neighbours'. */
#define LEAST_JUDGED_NS 20e3

/* Of one call; NAN where unknown. */
struct fetches {
    const struct site *site;
    struct load load;
    double request_bytes;      /* what the SMs read from L2 and wrote to it, in whole sectors */
    struct op_traffic tensors; /* both NAN unless the op's shapes and accesses are known */
    struct op_traffic listed;  /* the same, also for an unknown op that lists its tensors */
    double most_data_bytes; /* the tensors, or else all that DRAM and L2 could have held for it */
};

struct fetches op_fetches(const struct step_model *model, int op);

/* Whether it is a measured kernel of one size that no advice has changed.
 */
bool can_judge_kernel(const struct step_model *model, int op);

/* Plans that the kernel takes `duration_ns`, if that is shorter. */
void plan_faster_kernel(const struct step_model *model, struct plan *plan, int op,
                        double duration_ns);

/* Adds the figures of one call: the bytes at each level, the times that inputs were fetched from
 * each, and the loads. */
void measure_fetches(const struct fetches *fetches, struct figures *out);

static inline struct matmul op_matmul(const struct step_model *model, int op)
{
    return matmul_of_call(model->flow.ops.items[op].cost, model->flow.ops.items[op].matmul);
}
