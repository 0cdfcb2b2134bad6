/* Weights and caches that are gathered into a copy, only to be read again. */
#include "analyzers/advice/rule.h"

struct gather {
    const struct flow_access *read, *write;
    const struct flow_tensor *source, *result;
};

/* False unless the op picks whole matrices, or larger parts, from a tensor. */
static bool find_gather(const struct step_model *model, int op, struct gather *gather)
{
    const struct flow *flow = &model->flow;
    const struct flow_access *read = largest_access(flow, op, false);
    const struct flow_access *write = largest_access(flow, op, true);
    if (op_class_at(model, op) != OP_GATHER || model->ops[op].is_changed || !read || !write)
        return false;
    *gather = (struct gather){read, write, &flow->tensors.items[read->tensor],
                              &flow->tensors.items[write->tensor]};
    const struct shape *from = &read->view->shape, *to = &write->view->shape;
    return from->rank >= 3 && to->rank >= from->rank &&
           from->dims[from->rank - 1] == to->dims[to->rank - 1] &&
           from->dims[from->rank - 2] == to->dims[to->rank - 2];
}

/* How many of the source's parts the gather picks, repeats included. */
static double picks_of(const struct gather *gather)
{
    return gather->read->view->shape.dims[0] * access_elements(gather->write) /
           access_elements(gather->read);
}

/* The matmul reads each expert once, if one of the evenly spread picks falls on it. */
static void plan_weight_gathers(const struct step_model *model, struct plan *plan)
{
    struct gather gather;
    for (int op = 0; op < model->op_count; op++) {
        if (!find_gather(model, op, &gather) || gather.source->producer != NO_OP ||
            (gather.source->role != ROLE_WEIGHT && gather.read->view->shape.rank != 3) ||
            gather.result->readers == 0 || op_class_at(model, gather.result->last_use) != OP_MATMUL)
            continue;
        double experts = (double)gather.read->view->shape.dims[0], picks = picks_of(&gather);
        double picked = experts * (1 - pow(1 - 1 / experts, picks));
        int reader = gather.result->last_use;
        OP_EACH_ACCESS (access, &plan->flow, reader) {
            if (access->is_write || access->tensor != gather.write->tensor)
                continue;
            access->tensor = gather.read->tensor;
            access->bytes *= picked / picks;
        }
        plan_removal(plan, op);
        plan->ops[op].place = plan->ops[reader].place = reader;
    }
}

static const char *measure_weight_gathers(const struct step_model *model,
                                          const struct change *change, struct figures *out)
{
    double copied_bytes = 0;
    struct gather gather;
    ARRAY_EACH (op, &change->ops) {
        if (!find_gather(model, *op, &gather))
            continue;
        copied_bytes += op_site(model, *op)->calls * gather.write->bytes;
        FIGURES(out, SET(op, op_label(model, *op)), SET(picks, picks_of(&gather)),
                SET(experts, gather.read->view->shape.dims[0]));
    }
    FIGURES(out, SET(copied_bytes, copied_bytes));
    return NULL;
}

const struct rule weight_gather_rule = {.id = "weight_gather",
                                        .kind = "layout",
                                        .is_one_item = true,
                                        .plan = plan_weight_gathers,
                                        .measure = measure_weight_gathers};

/* Beam search keeps the cache's shape. A step may begin with that, or end with it. */
static bool reorders_cache(const struct gather *gather)
{
    return (gather->source->role == ROLE_KV_CACHE || gather->result->role == ROLE_KV_CACHE) &&
           shape_equal(&gather->read->view->shape, &gather->write->view->shape);
}

/* The pages of a pool are joined for attention that cannot follow a table of them. */
static bool joins_pages(const struct step_model *model, const struct gather *gather)
{
    const struct flow_tensor *origin = &model->flow.tensors.items[gather->source->storage];
    return origin->producer == NO_OP && origin->role != ROLE_WEIGHT && gather->result->readers &&
           op_class_at(model, gather->result->last_use) == OP_ATTENTION;
}

static void plan_cache_gathers(const struct step_model *model, struct plan *plan)
{
    struct gather gather;
    for (int op = 0; !model->is_training && op < model->op_count; op++)
        if (find_gather(model, op, &gather) &&
            (reorders_cache(&gather) || joins_pages(model, &gather)))
            plan_removal(plan, op);
}

static const char *measure_cache_gathers(const struct step_model *model,
                                         const struct change *change, struct figures *out)
{
    struct gather gather;
    FIGURES(out, SET(is_outside, !op_site(model, change->example)->layer_id));
    return find_gather(model, change->example, &gather) && reorders_cache(&gather) ? "beams" : NULL;
}

const struct rule kv_gather_rule = {.id = "kv_gather",
                                    .kind = "kv_cache",
                                    .is_one_item = true,
                                    .plan = plan_cache_gathers,
                                    .measure = measure_cache_gathers};
