/* Ops that only move or convert data, and that no fusion would absorb. */
#include "analyzers/advice/rule.h"

static bool only_moves_data(const struct step_model *model, int op)
{
    enum op_class op_class = op_class_at(model, op);
    return op_class == OP_COPY || op_class == OP_CAST || op_class == OP_CONCAT;
}

/* A plain copy that the step never reads is a result that the program wants. */
static bool is_kept_copy(const struct step_model *model, int op)
{
    const struct flow_access *read = largest_access(&model->flow, op, false);
    const struct flow_access *write = largest_access(&model->flow, op, true);
    return op_class_at(model, op) == OP_COPY && write && read->bytes == write->bytes &&
           !read->view->is_strided && !write->view->is_strided &&
           model->flow.tensors.items[write->tensor].readers == 0;
}

static void plan_layout(const struct step_model *model, struct plan *plan)
{
    /* In a step that does nothing else, the copies are the work. */
    bool computes = false;
    for (int op = 0; op < model->op_count; op++)
        computes |= !only_moves_data(model, op);
    for (int op = 0; op < model->op_count && computes; op++)
        if (only_moves_data(model, op) && is_fusable(model, op) && !model->ops[op].is_changed &&
            largest_access(&model->flow, op, false) && !is_kept_copy(model, op))
            plan_removal(plan, op);
}

static const char *measure_layout(const struct step_model *model, const struct change *change,
                                  struct figures *out)
{
    (void)out;
    enum op_class op_class = op_class_at(model, change->example);
    return op_class == OP_CAST ? "cast" : op_class == OP_CONCAT ? "concat" : NULL;
}

const struct rule layout_rule = {
    .id = "layout", .kind = "layout", .plan = plan_layout, .measure = measure_layout};
