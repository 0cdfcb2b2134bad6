/* Kernels other than matmuls that use memory badly. */
#include "analyzers/advice/fetches.h"

static const double LEAST_EXCESS = 2;

/* Shares of the peak bandwidth: what counts as slow, and what a tiled transpose reaches. */
static const double SLOW_BANDWIDTH = 0.3;
static const double FIXED_BANDWIDTH = 0.6;

/* DRAM is read in pairs of sectors, so a kernel that asks for single ones reads up to twice as
 * much. Any other reads no more than it asks for. */
static const double LEAST_OVERFETCH = 1.3;

/* Matmuls re-read by design, and an unknown op's tensor bytes are only a guess. */
static bool should_stream(const struct step_model *model, int op)
{
    enum op_class op_class = op_class_at(model, op);
    return !model->ops[op].is_changed && touched_bytes(&model->flow, op) > 0 &&
           (is_fusable(model, op) || op_class == OP_POOLING || op_class == OP_GATHER ||
            op_class == OP_SCATTER || op_class == OP_FUSED);
}

static void plan_rereading(const struct step_model *model, struct plan *plan)
{
    for (int op = 0; op < model->op_count; op++) {
        double own_bytes = model->ops[op].bytes - write_back_allowance_bytes(model);
        double tensor_bytes = step_touched_bytes(model, &model->flow, op);
        if (should_stream(model, op) && is_measured(model, op) &&
            own_bytes > LEAST_EXCESS * tensor_bytes) {
            plan->ops[op].place = op;
            plan->ops[op].wasted_bytes = own_bytes - tensor_bytes;
        }
    }
}

static bool has_gaps(const struct flow *flow, int op)
{
    OP_EACH_ACCESS (access, flow, op)
        if (access->view->is_strided && access->view->storage_bytes > access->view->bytes)
            return true;
    return false;
}

static const char *measure_rereading(const struct step_model *model, const struct change *change,
                                     struct figures *out)
{
    struct fetches fetches = op_fetches(model, change->example);
    const struct site *site = fetches.site;
    measure_fetches(&fetches, out);
    FIGURES(out, SET(excess_ratio, change->bytes / change->tensor_bytes),
            SET(used_percent, 100 * change->tensor_bytes / change->bytes));
    if (has_gaps(&model->flow, change->example))
        return "strided";
    bool writes_too_much =
        site->write_bytes - write_back_allowance_bytes(model) - fetches.tensors.write_bytes >
        site->read_bytes - fetches.tensors.read_bytes;
    return writes_too_much ? "writes_again" : NULL;
}

const struct rule rereading_rule = {
    .id = "access", .kind = "access", .plan = plan_rereading, .measure = measure_rereading};

/* Needs no shapes: what a kernel reads from DRAM and never asks L2 for, it does not use. */
static void plan_overfetch(const struct step_model *model, struct plan *plan)
{
    for (int op = 0; op < model->op_count; op++) {
        if (!can_judge_kernel(model, op))
            continue;
        struct fetches fetches = op_fetches(model, op);
        const struct site *site = fetches.site;
        if (isnan(fetches.tensors.read_bytes) && !site->varies &&
            fetches.load.dram >= SLOW_BANDWIDTH &&
            site->read_bytes > LEAST_OVERFETCH * fetches.request_bytes) {
            plan->ops[op].place = op;
            plan->ops[op].wasted_bytes = site->calls * (site->read_bytes - fetches.request_bytes);
        }
    }
}

static const char *measure_overfetch(const struct step_model *model, const struct change *change,
                                     struct figures *out)
{
    struct fetches fetches = op_fetches(model, change->example);
    measure_fetches(&fetches, out);
    FIGURES(out, SET(used_percent, 100 * fetches.request_bytes / fetches.site->read_bytes));
    return "strided";
}

const struct rule overfetch_rule = {
    .id = "access", .kind = "access", .plan = plan_overfetch, .measure = measure_overfetch};

static bool is_strided(const struct flow *flow, int op)
{
    if (has_gaps(flow, op))
        return true;
    /* One order throughout, such as channels last, is as good as any other. */
    const struct flow_access *read = largest_access(flow, op, false);
    const struct flow_access *write = largest_access(flow, op, true);
    return read && write && write->view->position >= 0 &&
           read->view->is_strided != write->view->is_strided;
}

static void plan_strided(const struct step_model *model, struct plan *plan)
{
    for (int op = 0; op < model->op_count; op++) {
        const struct op_state *state = &model->ops[op];
        double least_ns = least_streaming_ns(model, op);
        /* An op that follows indices is slow for that, whatever its strides. */
        bool is_indexed =
            op_class_at(model, op) == OP_GATHER || op_class_at(model, op) == OP_SCATTER;
        if (should_stream(model, op) && !is_indexed && state->busy_ns >= LEAST_JUDGED_NS &&
            least_ns < SLOW_BANDWIDTH * state->busy_ns && is_strided(&model->flow, op)) {
            plan->ops[op].place = op;
            plan->ops[op].busy_ns = least_ns / FIXED_BANDWIDTH;
        }
    }
}

static const char *measure_strided(const struct step_model *model, const struct change *change,
                                   struct figures *out)
{
    struct fetches fetches = op_fetches(model, change->example);
    double least_ns = least_memory_ns(model->run, fmax(change->bytes, change->tensor_bytes));
    measure_fetches(&fetches, out);
    FIGURES(out, SET(streaming_percent, 100 * least_ns / change->busy_ns));
    return NULL;
}

const struct rule strided_rule = {.id = "access",
                                  .kind = "access",
                                  .saves_only_time = true,
                                  .plan = plan_strided,
                                  .measure = measure_strided};
