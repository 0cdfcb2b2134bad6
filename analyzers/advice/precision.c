/* A step whose traffic is largely the reading of its weights, or of its KV cache. */
#include "analyzers/advice/rule.h"

/* Lower than for weights, since the cache grows with every token. */
static const double LEAST_CACHE_SHARE = 0.25;

static int narrower_bits(int bits)
{
    return bits > 8 ? 8 : 4;
}

/* 0 for an access that is not to be narrowed. */
static int bits_to_narrow(const struct flow *flow, const struct flow_access *access, enum role role)
{
    int bits = dtype_bits(access->view->dtype);
    return !access->is_write && flow->tensors.items[access->tensor].role == role &&
                   access->view->shape.rank >= 2 && bits > 4
               ? bits
               : 0;
}

/* Plans the next width down for the tensors of `role` that matmuls and attention read. */
static void plan_narrowing(const struct step_model *model, enum role role, double least_share,
                           struct plan *plan)
{
    if (model->is_training || !step_is_known(model) ||
        (!model->is_rerun && step_role_bytes(model, role) < least_share * step_bytes(model)))
        return;
    for (int op = 0; op < model->op_count; op++) {
        if (!is_matmul_like(model, op))
            continue;
        const struct flow_access *largest = largest_access(&plan->flow, op, false);
        if (largest && dtype_bits(largest->view->dtype) <= 4)
            continue; /* what is left is its scales */
        OP_EACH_ACCESS (access, &plan->flow, op) {
            int bits = bits_to_narrow(&plan->flow, access, role);
            if (bits) {
                access->bytes *= (double)narrower_bits(bits) / bits;
                plan->ops[op].place = op;
            }
        }
    }
}

static const char *measure_narrowing(const struct step_model *model, const struct change *change,
                                     enum role role, struct figures *out)
{
    int bits = 0;
    OP_EACH_ACCESS (access, &model->flow, change->example)
        bits = bits ? bits : bits_to_narrow(&model->flow, access, role);
    double share = role == ROLE_WEIGHT ? model->weight_share : model->cache_share;
    /* The next halving can only save half of what is left, which L2 may have made little. */
    double left_bytes = fmax(0, step_role_bytes(model, role) - change->saved_bytes);
    FIGURES(out, SET(bits, bits), SET(new_bits, narrower_bits(bits)),
            SET(read_bytes, share * model->step_bytes), SET(read_percent, 100 * share),
            SET(four_bit_saved_bytes, bits > 8 ? change->saved_bytes + left_bytes / 2 : NAN));
    return bits > 8 ? "8_bits" : "4_bits";
}

static void plan_weights(const struct step_model *model, struct plan *plan)
{
    plan_narrowing(model, ROLE_WEIGHT, DOMINANT_SHARE, plan);
}

static const char *measure_weights(const struct step_model *model, const struct change *change,
                                   struct figures *out)
{
    return measure_narrowing(model, change, ROLE_WEIGHT, out);
}

const struct rule weight_precision_rule = {.id = "weight_precision",
                                           .kind = "precision",
                                           .is_one_item = true,
                                           .plan = plan_weights,
                                           .measure = measure_weights};

static void plan_cache(const struct step_model *model, struct plan *plan)
{
    plan_narrowing(model, ROLE_KV_CACHE, LEAST_CACHE_SHARE, plan);
}

static const char *measure_cache(const struct step_model *model, const struct change *change,
                                 struct figures *out)
{
    return measure_narrowing(model, change, ROLE_KV_CACHE, out);
}

const struct rule kv_precision_rule = {.id = "kv_precision",
                                       .kind = "kv_cache",
                                       .is_one_item = true,
                                       .plan = plan_cache,
                                       .measure = measure_cache};
