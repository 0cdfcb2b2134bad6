#include "analyzers/advice/rule.h"

#include <string.h>

bool is_fusable(const struct step_model *model, int op)
{
    static const bool fusable[OP_CLASS_COUNT] = {
        [OP_ELEMENTWISE] = true, [OP_NORM] = true,     [OP_SOFTMAX] = true,  [OP_REDUCTION] = true,
        [OP_CAST] = true,        [OP_COPY] = true,     [OP_QUANTIZE] = true, [OP_CONCAT] = true,
        [OP_FILL] = true,        [OP_OPTIMIZER] = true};
    return fusable[op_class_at(model, op)] && op_site(model, op)->kind != TASK_COLLECTIVE &&
           model->ops[op].bound != BOUND_COMMUNICATION;
}

/* BatchNorm is a scale and a shift, unless it trains; and then backward reads its input too. */
bool is_pointwise(const struct step_model *model, int op)
{
    const char *label = op_label(model, op);
    switch (op_class_at(model, op)) {
    case OP_ELEMENTWISE:
    case OP_CAST:
    case OP_QUANTIZE:
        return true;
    case OP_NORM:
        return !model->is_training && (strcasestr(label, "batch") || strstr(label, "BNInfer"));
    case OP_FUSED:
        return strstr(label, "_poi_");
    default:
        return false;
    }
}

double least_streaming_ns(const struct step_model *model, int op)
{
    return least_memory_ns(model->run,
                           fmax(model->ops[op].bytes, step_touched_bytes(model, &model->flow, op)));
}

bool is_measured(const struct step_model *model, int op)
{
    return op_site(model, op)->read_basis >= BASIS_EXTRAPOLATED;
}

double write_back_allowance_bytes(const struct step_model *model)
{
    return model->run->level == LEVEL_GM ? 0 : cache_effective_bytes(&model->run->device);
}

void plan_removal(struct plan *plan, int op)
{
    plan->ops[op].place = op;
    plan->ops[op].kernel = NO_OP;
    OP_EACH_ACCESS (access, &plan->flow, op)
        access->bytes = 0;
}
