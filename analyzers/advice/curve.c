#include "analyzers/advice/curve.h"

#include "analyzers/advice/growth.h"
#include "analyzers/advice/memory.h"
#include "analyzers/coverage.h"
#include "analyzers/flow/batch.h"
#include "analyzers/flow/footprint.h"
#include "analyzers/memory/demand.h"
#include "analyzers/regions/cause.h"

#include <string.h>

/* The curve runs to this batch, or to four times the current one. */
enum { LEAST_LAST_BATCH = 256, MAX_BATCH = 1 << 24 };

/* The share of a step's bytes that must be in ops with known tensors. */
static const double LEAST_SHAPED_SHARE = 0.7;

/* Even a step that fits in L2 sends about this share of its tensors to DRAM. */
static const double LEAST_MISSED_SHARE = 0.02;

/* L2 delivers about this many times the external bandwidth. */
static const double L2_SPEEDUP = 2;

/* What a kernel may take regardless of its size. */
static const double MOST_FIXED_NS = 4e3;

/* An op that is further than this from its ideal time is taken to be too small, not slow, unless
 * its kernels fill the device. */
static const double MOST_INEFFICIENCY = 5;

/* The allocator and the libraries need the rest. */
static const double USABLE_MEMORY = 0.9;

static const char *const batch_doubts[BATCH_DOUBT_COUNT] = {
    [BATCH_NOT_SHOWN] = "The shapes do not show the batch size. State it with --batch.",
    [BATCH_FOLDED] = "Parts of the model disagree on the batch size, as when frames or heads are "
                     "folded into it. State it with --batch.",
    [BATCH_SEVERAL_CALLS] = "A step calls the model several times, so one call's batch is not the "
                            "step's. Profile one call in each step, or state the samples of a "
                            "whole step with --batch.",
};

/* What the cache model alone gives for one batch size. Bytes are those of the ops that it can size.
 */
struct unscaled_point {
    double bytes;
    double touched_bytes;
    double memory_bytes;
    double time_ns;
    double wait_ns;
};

struct predictor {
    const struct step_model *model;
    bool *grows;          /* by op, for those that are not sized */
    double sized_bytes;   /* the step's own bytes, in ops that the cache model can size */
    double growing_bytes; /* and in the other ops, as far as they grow with the batch */
    double stall_ns;      /* the part of the waits for the host that is no launch overhead */
    struct unscaled_point current;
    struct memory_fit memory; /* where there is no allocator's history */
    int64_t largest_batch;
};

static bool is_sized(const struct step_model *model, int op)
{
    const struct flow_op *flow_op = &model->flow.ops.items[op];
    return !flow_op->cost->doubt && flow_op->op_class != OP_COLLECTIVE &&
           touched_bytes(&model->flow, op) > 0;
}

static bool is_host_copy(const struct step_model *model, int op)
{
    const char *name = model->run->kernels.items[op_site(model, op)->kernel_id].name;
    return strcmp(name, COPY_TO_DEVICE) == 0 || strcmp(name, COPY_TO_HOST) == 0;
}

static double ideal_ns(const struct step_model *model, const struct flow *flow, int op,
                       double bytes)
{
    double growth = flow->ops.items[op].flops / model->flow.ops.items[op].flops;
    double streamed_bytes = fmax(bytes, step_touched_bytes(model, flow, op) / L2_SPEEDUP);
    return fmax(least_memory_ns(model->run, streamed_bytes) / REACHABLE_BANDWIDTH,
                model->ops[op].compute_ns * growth / REACHABLE_COMPUTE);
}

/* For an op whose work changes by `factor`, where its ideal time is unknown. */
static double proportional_busy_ns(const struct step_model *model, int op, double factor)
{
    double busy_ns = model->ops[op].busy_ns;
    double fixed_ns = MOST_FIXED_NS * model->flow.ops.items[op].site_count;
    return busy_ns + fmax(0, busy_ns - fixed_ns) * (factor - 1);
}

/* The op's time in kernels that leave no room for more work, beyond their fixed cost. */
static double saturated_ns(const struct step_model *model, int op)
{
    const struct flow_op *call = &model->flow.ops.items[op];
    double time_ns = 0;
    for (size_t i = call->first_site; i < call->first_site + call->site_count; i++)
        if (site_fills_device(model->run, &model->pace.step->sites.items[i]))
            time_ns += fmax(0, model->pace.sites[i].busy_ns - MOST_FIXED_NS);
    return time_ns;
}

/* An op keeps its fixed cost, and the rest of its time follows its ideal time. What it takes beyond
 * that ideal owes nothing to the cache, so it changes by no more than the batch's `ratio`. */
static double busy_ns_for_ideal(const struct step_model *model, int op, double before_ns,
                                double after_ns, double ratio)
{
    double busy_ns = model->ops[op].busy_ns;
    double fixed_ns = MOST_FIXED_NS * model->flow.ops.items[op].site_count;
    double most_ns = fmax(MOST_INEFFICIENCY * before_ns, saturated_ns(model, op));
    double varying_ns = fmin(fmax(busy_ns - fixed_ns, before_ns), fmin(busy_ns, most_ns));
    double excess_ns = fmax(0, varying_ns - before_ns), growth = after_ns / before_ns;
    double excess_growth = ratio > 1 ? fmin(growth, ratio) : fmax(growth, ratio);
    return busy_ns + (varying_ns - excess_ns) * (growth - 1) + excess_ns * (excess_growth - 1);
}

static double sized_busy_ns(const struct step_model *model, const struct flow *flow, int op,
                            double bytes, double ratio)
{
    double before_ns = ideal_ns(model, &model->flow, op, model->ops[op].replayed_bytes);
    if (before_ns > 0 && !is_host_copy(model, op))
        return busy_ns_for_ideal(model, op, before_ns, ideal_ns(model, flow, op, bytes), ratio);
    return proportional_busy_ns(model, op,
                                touched_bytes(flow, op) / touched_bytes(&model->flow, op));
}

/* A kernel that is too small to fill the device takes more work at little cost. */
static double unsized_busy_ns(const struct step_model *model, int op, double factor)
{
    const struct op_state *state = &model->ops[op];
    double before_ns = least_memory_ns(model->run, state->bytes) / REACHABLE_BANDWIDTH;
    if (state->bound != BOUND_LATENCY || op_site(model, op)->kind != TASK_KERNEL)
        return proportional_busy_ns(model, op, factor);
    return before_ns > 0 ? busy_ns_for_ideal(model, op, before_ns, factor * before_ns, factor)
                         : state->busy_ns;
}

/* A copy from or to pageable memory blocks the host, so the next launch moves with its end. */
static bool blocks_host(const struct step_model *model, int op)
{
    return is_host_copy(model, op) && op + 1 < model->op_count &&
           model->ops[op + 1].host_ns >= model->ops[op].busy_ns / 2;
}

static struct unscaled_point unscaled_at(const struct predictor *predictor, int64_t batch)
{
    const struct step_model *model = predictor->model;
    double ratio = (double)batch / (double)model->kind->samples;
    struct flow flow = flow_copy(&model->flow);
    flow_scale_batch(&flow, model->kind->samples, batch);
    double *bytes = replay_by_op(model, &flow);
    struct unscaled_point point = {.memory_bytes = flow_peak_bytes(&flow)};
    struct queue_clock clock = {0};
    double delay_ns = 0; /* of the next launch */
    for (int op = 0; op < model->op_count; op++) {
        double busy_ns;
        if (is_sized(model, op)) {
            point.bytes += bytes[op];
            point.touched_bytes += step_touched_bytes(model, &flow, op);
            busy_ns = sized_busy_ns(model, &flow, op, bytes[op], ratio);
        } else {
            busy_ns = unsized_busy_ns(model, op, predictor->grows[op] ? ratio : 1);
        }
        struct op_state delayed = model->ops[op];
        delayed.host_ns = fmax(0, delayed.host_ns + (delayed.follows_sync ? 0 : delay_ns));
        point.wait_ns += op_run(&clock, &delayed, busy_ns);
        delay_ns = blocks_host(model, op) ? busy_ns - model->ops[op].busy_ns : 0;
    }
    point.bytes = fmax(point.bytes, LEAST_MISSED_SHARE * point.touched_bytes);
    point.time_ns = clock.device_ns > 0 ? clock.device_ns : NAN;
    free(bytes);
    flow_free(&flow);
    return point;
}

/* The replay is scaled to pass through the step's own bytes. Where it expected hits that the step
 * did not have, the scale must not carry a larger batch beyond missing on everything. */
static double anchored_bytes(const struct predictor *predictor, const struct unscaled_point *point,
                             double ratio)
{
    const struct unscaled_point *current = &predictor->current;
    double excess = predictor->sized_bytes / fmax(current->bytes, current->touched_bytes);
    double sized_bytes = fmin(point->bytes * predictor->sized_bytes / current->bytes,
                              fmax(point->bytes, point->touched_bytes) * fmax(1, excess));
    return predictor->model->step_bytes + (sized_bytes - predictor->sized_bytes) +
           predictor->growing_bytes * (ratio - 1);
}

static struct batch_point predict_point(const struct predictor *predictor, int64_t batch)
{
    const struct step_model *model = predictor->model;
    double ratio = (double)batch / (double)model->kind->samples;
    struct unscaled_point point = ratio == 1 ? predictor->current : unscaled_at(predictor, batch);
    const struct memory_demand *demand = model->run->memory_demand;
    double memory_bytes = demand
                              ? demand_bytes(demand, ratio)
                              : fitted_memory_bytes(&predictor->memory, point.memory_bytes, ratio);
    /* The replay's time can be slightly off the step time that every other output shows. */
    double time_scale = model->kind->step_time_ns / predictor->current.time_ns;
    time_scale = time_scale > 0 ? time_scale : 1;
    double launch_wait_ns = point.wait_ns - predictor->stall_ns;
    double usable_bytes = USABLE_MEMORY * (double)model->run->device.memory_bytes;
    bool is_too_large = is_known(predictor->largest_batch)
                            ? batch > predictor->largest_batch
                            : ratio > 1 && usable_bytes > 0 && memory_bytes > usable_bytes;
    return (struct batch_point){.batch = batch,
                                .bytes = anchored_bytes(predictor, &point, ratio),
                                .time_ns = time_scale * point.time_ns,
                                .wait_ns = time_scale * point.wait_ns,
                                .is_launch_bound = launch_wait_ns > point.time_ns / 4,
                                .memory_bytes = memory_bytes,
                                .is_too_large = is_too_large};
}

static void add_points(const struct predictor *predictor, struct curve *curve)
{
    int64_t samples = predictor->model->kind->samples;
    size_t current = 0;
    for (int64_t batch = 1; batch <= LEAST_LAST_BATCH || batch <= 4 * samples; batch *= 2) {
        if (batch / 2 < samples && samples <= batch) {
            current = curve->points.count;
            *ARRAY_PUSH(&curve->points) = predict_point(predictor, samples);
        }
        if (batch != samples)
            *ARRAY_PUSH(&curve->points) = predict_point(predictor, batch);
    }
    curve->current = &curve->points.items[current];
}

static const char *find_obstacle(const struct predictor *predictor)
{
    const struct step_model *model = predictor->model;
    if (model->run->memory_demand && model->run->memory_demand->has_failed)
        return "The run ran out of memory, so what a whole step needs is unknown.";
    if (!step_is_whole(model))
        return "The step has too many tasks to replay at other batch sizes.";
    if (!step_is_known(model) || !has_enough_bytes(model->pace.step))
        return "Too much of the step's time is in tasks whose bytes are unknown.";
    if (!(model->step_bytes > 0))
        return "The step has no traffic to scale.";
    if (!(predictor->sized_bytes > LEAST_SHAPED_SHARE * model->step_bytes))
        return "Too many of the step's bytes are in tasks without usable shapes.";
    if (model->kind->samples > MAX_BATCH)
        return "The batch size is too large for a curve.";
    if (model->kind->samples >= 1)
        return NULL;
    enum batch_doubt doubt = flow_find_batch(model->run, &model->flow).doubt;
    return batch_doubts[doubt == BATCH_KNOWN ? BATCH_NOT_SHOWN : doubt];
}

struct curve curve_predict(const struct step_model *model)
{
    struct predictor predictor = {.model = model, .grows = find_growing_ops(model)};
    for (int op = 0; op < model->op_count; op++) {
        if (is_sized(model, op))
            predictor.sized_bytes += model->ops[op].bytes;
        else if (predictor.grows[op])
            predictor.growing_bytes += model->ops[op].bytes;
    }
    for (size_t i = 0; i < model->pace.step->sites.count; i++)
        if (!stall_waits_for_device(model->pace.sites[i].stall_cause))
            predictor.stall_ns += model->pace.sites[i].host_stall_ns;
    struct curve curve = {.largest_batch = UNKNOWN, .missing_reason = find_obstacle(&predictor)};
    if (!curve.missing_reason) {
        predictor.current = unscaled_at(&predictor, model->kind->samples);
        const struct memory_demand *demand = model->run->memory_demand;
        if (demand)
            curve.largest_batch = demand_largest_batch(demand, model->kind->samples);
        else
            predictor.memory = fit_memory(model);
        predictor.largest_batch = curve.largest_batch;
        add_points(&predictor, &curve);
    }
    free(predictor.grows);
    return curve;
}
