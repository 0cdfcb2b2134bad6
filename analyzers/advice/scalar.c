/* Ascend kernels whose time goes to the scalar pipe, which handles one element at a time. */
#include "analyzers/advice/rule.h"

static void plan_scalar(const struct step_model *model, struct plan *plan)
{
    for (int op = 0; op < model->op_count; op++) {
        const struct site *site = op_site(model, op);
        if (model->ops[op].bound != BOUND_SCALAR || model->ops[op].is_changed)
            continue;
        double pipes_ns = site->calls * fmax(transfer_pipe_ns(site), arithmetic_pipe_ns(site));
        double least_ns = fmax(pipes_ns, least_streaming_ns(model, op)) / REACHABLE_BANDWIDTH;
        plan->ops[op].place = op;
        plan->ops[op].busy_ns = fmin(model->ops[op].busy_ns, or_zero(least_ns));
    }
}

static const char *measure_scalar(const struct step_model *model, const struct change *change,
                                  struct figures *out)
{
    const struct site *site = op_site(model, change->example);
    FIGURES(out, SET(op, op_type(model, change->example)),
            SET(scalar_percent, 100 * site_metric(site, METRIC_SCALAR_NS) / site->duration_ns),
            SET(arithmetic_percent, 100 * or_zero(arithmetic_pipe_ns(site)) / site->duration_ns),
            SET(transfer_percent, 100 * or_zero(transfer_pipe_ns(site)) / site->duration_ns));
    return NULL;
}

const struct rule scalar_rule = {.id = "scalar",
                                 .kind = "scalar",
                                 .saves_only_time = true,
                                 .needs_no_bytes = true,
                                 .plan = plan_scalar,
                                 .measure = measure_scalar};
