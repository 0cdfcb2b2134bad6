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

static const char *measure_layout(const struct step_model *model, const struct change *change,
                                  struct figures *out)
{
    (void)out;
    enum op_class op_class = op_class_at(model, change->example);
    return op_class == OP_CAST ? "cast" : op_class == OP_CONCAT ? "concat" : NULL;
}

const struct rule layout_rule = {
    .id = "layout", .kind = "layout", .plan = plan_layout, .measure = measure_layout};
