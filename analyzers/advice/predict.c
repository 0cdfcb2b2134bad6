#include "analyzers/advice/predict.h"

#include <string.h>

/* The share of a tensor's bytes that is added to the cache model's when it is held against a
 * measurement, so that the ratio stays finite where the model expects everything to stay in L2. */
static const double MODEL_FLOOR = 0.02;

/* The shortest that a kernel runs. */
static const double LEAST_KERNEL_NS = 2e3;

/* The most that the host spends on one op. A longer pause before it is other work, which stays. */
static const double MOST_HOST_NS = 40e3;

static void copy_accesses(struct flow *flow, const struct plan *plan, const struct change *change)
{
    ARRAY_EACH (op, &change->ops)
        OP_EACH_ACCESS (access, flow, *op)
            *access = plan->flow.accesses.items[access - flow->accesses.items];
}

/* The cache model misses every byte of a tensor that just fails to fit, where a real L2 keeps part
 * of it. With no measurement to correct that, the saving is the mean of those for L2's effective
 * and nominal sizes. This gives it as a share of the first, which is `saved_bytes`. */
static double trusted_share(const struct step_model *model, double roomy_bytes, double saved_bytes)
{
    double before_bytes =
        isnan(model->roomy_bytes) ? replay_roomy_bytes(model, &model->flow) : model->roomy_bytes;
    double roomy_saving = before_bytes - roomy_bytes;
    return saved_bytes > 0 && !isnan(roomy_saving)
               ? fmin(1, (1 + fmax(0, roomy_saving) / saved_bytes) / 2)
               : 1;
}

/* An op of several kernels may pass temporaries between them, which its shapes do not show and a
 * compiler's kernel does not have. */
static double temporary_bytes(const struct step_model *model, const struct plan *plan, int op)
{
    const struct flow_op *call = &model->flow.ops.items[op];
    if (!plan->ops[op].is_generated || call->site_count < 2 || model->run->level == LEVEL_GM)
        return 0;
    double own_bytes = fmax(1, call->read_passes) * step_touched_bytes(model, &model->flow, op);
    return fmax(0, model->ops[op].bytes - own_bytes -
                       op_site(model, op)->calls * cache_effective_bytes(&model->run->device));
}

/* The replay gives the change in each op's bytes, and the changed ops' own bytes give its scale. */
static void predict_bytes(const struct step_model *model, const struct plan *plan,
                          struct change *change, struct op_state *after)
{
    struct flow flow = flow_copy(&model->flow);
    copy_accesses(&flow, plan, change);
    double *replayed_bytes = replay_by_op(model, &flow);

    double modelled = MODEL_FLOOR * change->tensor_bytes, measured = change->bytes;
    ARRAY_EACH (op, &change->ops) {
        modelled += model->ops[*op].replayed_bytes;
        measured -= temporary_bytes(model, plan, *op);
    }
    double scale = modelled > 0 ? measured / modelled : 0;

    double replayed_saving = 0;
    for (int op = 0; op < model->op_count; op++) {
        replayed_saving += after[op].replayed_bytes - replayed_bytes[op];
        after[op].bytes = fmax(
            0, after[op].bytes + fmin(scale, 1) * (replayed_bytes[op] - after[op].replayed_bytes));
        after[op].replayed_bytes = replayed_bytes[op];
    }
    ARRAY_EACH (op, &change->ops)
        after[*op].bytes =
            scale * (replayed_bytes[*op] + MODEL_FLOOR * step_touched_bytes(model, &flow, *op));
    double share = 1;
    if (change->basis == BASIS_ESTIMATED) {
        change->roomy_bytes = replay_roomy_bytes(model, &flow);
        share = trusted_share(model, change->roomy_bytes, replayed_saving);
    }
    for (int op = 0; op < model->op_count; op++)
        after[op].bytes += (1 - share) * (model->ops[op].bytes - after[op].bytes);
    free(replayed_bytes);
    flow_free(&flow);
}

static double new_busy_ns(const struct step_model *model, const struct plan *plan, int op)
{
    const struct op_state *state = &model->ops[op];
    const struct op_plan *planned = &plan->ops[op];
    if (!isnan(planned->busy_ns))
        return planned->busy_ns;
    if (state->bound == BOUND_COMPUTE && is_matmul_like(model, op))
        return state->busy_ns;

    double kept = planned->wasted_bytes > 0
                      ? 1 - planned->wasted_bytes / state->bytes
                      : touched_bytes(&plan->flow, op) / touched_bytes(&model->flow, op);
    double least_ns =
        fmax(state->compute_ns / REACHABLE_COMPUTE, planned->kernel == op ? LEAST_KERNEL_NS : 0);
    return fmin(state->busy_ns, fmax(least_ns, state->busy_ns * kept));
}

double time_saved_ns(const struct step_model *before, const struct step_model *after,
                     double saved_busy_ns)
{
    if (!(before->pace.time_ns > 0))
        return NAN;
    double saved_ns = step_time_ns(before) - step_time_ns(after);
    if (!isnan(before->kind->untraced_time_ns))
        return saved_ns;
    struct site_pace sum = pace_sum(&before->pace);
    bool waits_for_host = sum.wait_ns + sum.host_stall_ns > before->pace.time_ns / 2;
    return waits_for_host ? fmin(saved_ns, saved_busy_ns) : saved_busy_ns;
}

struct op_state *change_predict(const struct step_model *model, const struct plan *plan,
                                struct change *change)
{
    struct step_model after = *model;
    after.ops = allocate(model->op_count, sizeof(*after.ops));
    memcpy(after.ops, model->ops, model->op_count * sizeof(*after.ops));

    change->roomy_bytes = NAN;
    bool edits_tensors = false;
    ARRAY_EACH (op, &change->ops)
        edits_tensors |= plan->ops[*op].is_generated ||
                         touched_bytes(&plan->flow, *op) != touched_bytes(&model->flow, *op);
    if (edits_tensors)
        predict_bytes(model, plan, change, after.ops);

    ARRAY_EACH (op, &change->ops) {
        struct op_state *state = &after.ops[*op];
        state->bytes -= plan->ops[*op].wasted_bytes;
        state->busy_ns = new_busy_ns(model, plan, *op);
        change->saved_busy_ns += model->ops[*op].busy_ns - state->busy_ns;
        state->kernel = plan->ops[*op].kernel;
        if (state->kernel != *op && model->ops[*op].kernel == *op)
            state->host_ns -= fmin(state->host_ns, MOST_HOST_NS);
        state->is_changed = true;
    }
    change->saved_bytes = fmax(0, step_bytes(model) - step_bytes(&after));
    change->saved_ns = time_saved_ns(model, &after, change->saved_busy_ns);
    return after.ops;
}

void change_apply(struct step_model *model, const struct plan *plan, const struct change *change,
                  const struct op_state *predicted)
{
    copy_accesses(&model->flow, plan, change);
    model->roomy_bytes = change->roomy_bytes;
    memcpy(model->ops, predicted, model->op_count * sizeof(*model->ops));
}
