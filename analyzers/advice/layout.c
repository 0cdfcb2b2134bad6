/* Ops that only move or convert data, and that no fusion would absorb. */
#include "analyzers/advice/rule.h"

static bool only_moves_data(const struct step_model *model, int op)
{
    enum op_class op_class = op_class_at(model, op);
    return op_class == OP_COPY || op_class == OP_CAST || op_class == OP_CONCAT;
}

static void plan_layout(const struct step_model *model, struct plan *plan)
{
    /* In a step that does nothing else, the copies are the work. */
    bool computes = false;
    for (int op = 0; op < model->op_count; op++)
        computes |= !only_moves_data(model, op);
    for (int op = 0; op < model->op_count && computes; op++)
        if (only_moves_data(model, op) && is_fusable(model, op) && !model->ops[op].is_changed &&
            largest_access(&model->flow, op, false))
            plan_removal(plan, op);
}

static bool is_channels_last(const struct operand *operand)
{
    const int64_t *dims = operand->shape.dims;
    return operand->shape.rank >= 4 && operand->strides.rank == operand->shape.rank &&
           dims[1] > 1 && dims[2] * dims[3] > 1 && operand->strides.dims[1] == 1;
}

/* The memory format matters only where convolutions run and the copies are of images. */
static const char *variant_of(const struct step_model *model, const struct change *change)
{
    if (op_class_at(model, change->example) != OP_COPY)
        return op_class_at(model, change->example) == OP_CAST ? "cast" : "concat";
    const struct flow_access *copied = largest_access(&model->flow, change->example, false);
    if (!copied || copied->view->shape.rank < 4)
        return NULL;
    for (int op = 0; op < model->op_count; op++) {
        const struct signature *signature = site_signature(model->run, op_site(model, op));
        if (op_class_at(model, op) != OP_CONVOLUTION || !signature)
            continue;
        for (size_t i = 0; i < signature->operand_count; i++)
            if (is_channels_last(&signature->operands[i]))
                return "channels_last";
    }
    return step_runs_kernel(model, "nchwToNhwc") ? "channels_first" : NULL;
}

static const char *measure_layout(const struct step_model *model, const struct change *change,
                                  struct figures *out)
{
    (void)out;
    return variant_of(model, change);
}

const struct rule layout_rule = {
    .id = "layout", .kind = "layout", .plan = plan_layout, .measure = measure_layout};
