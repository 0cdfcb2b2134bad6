/* A KV cache that is written out again for each query head that shares it. */
#include "analyzers/advice/rule.h"

static const double LEAST_REPEATS = 2;

/* Whether a copy does nothing but repeat a cache for one reader. */
static bool repeats_cache(const struct flow *flow, const struct flow_access *read,
                          const struct flow_access *copy)
{
    return read && copy && flow->tensors.items[read->tensor].role == ROLE_KV_CACHE &&
           flow->tensors.items[copy->tensor].readers == 1 &&
           copy->bytes >= LEAST_REPEATS * read->bytes;
}

/* The reader gets the cache itself. */
static void plan_repeat(const struct step_model *model, struct plan *plan)
{
    for (int op = 0; op < model->op_count; op++) {
        const struct flow_access *cache = largest_access(&model->flow, op, false);
        const struct flow_access *copy = largest_access(&model->flow, op, true);
        if (op_class_at(model, op) != OP_COPY || !repeats_cache(&model->flow, cache, copy))
            continue;
        int reader = model->flow.tensors.items[copy->tensor].last_use;
        if (!is_matmul_like(model, reader))
            continue;
        OP_EACH_ACCESS (access, &plan->flow, reader)
            if (access->tensor == copy->tensor && access->bytes > 0)
                *access = *cache;
        plan_removal(plan, op);
        plan->ops[op].place = plan->ops[reader].place = reader;
    }
}

static const char *measure_repeat(const struct step_model *model, const struct change *change,
                                  struct figures *out)
{
    int op = change->ops.items[0];
    FIGURES(out, SET(op, op_label(model, op)),
            SET(repeats, largest_access(&model->flow, op, true)->bytes /
                             largest_access(&model->flow, op, false)->bytes));
    return NULL;
}

const struct rule kv_repeat_rule = {
    .id = "kv_repeat", .kind = "kv_cache", .plan = plan_repeat, .measure = measure_repeat};
