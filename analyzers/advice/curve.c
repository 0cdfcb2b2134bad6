#include "analyzers/advice/curve.h"

/* The curve runs to this batch, or to four times the current one. */
enum { LEAST_LAST_BATCH = 256, MAX_BATCH = 1 << 24 };

/* The share of a step's bytes that must be in ops with known tensors. */
static const double LEAST_SHAPED_SHARE = 0.7;

/* L2 delivers about this many times the external bandwidth. */
static const double L2_SPEEDUP = 2;

/* What a kernel may take regardless of its size. */
static const double MOST_FIXED_NS = 4e3;

/* An op that is further than this from its ideal time is taken to be too small, not slow. */
static const double MOST_INEFFICIENCY = 5;

/* The allocator and the libraries need the rest. */
static const double USABLE_MEMORY = 0.9;

/* Storage that the step did not allocate, or that outlives it, is always held. */
static double peak_tensor_bytes(const struct flow *flow)
{
    struct lifetime {
        int first, last;
        double bytes;
    } *lives = allocate(flow->tensors.count, sizeof(*lives));
    int end = (int)flow->ops.count;
    for (size_t id = 0; id < flow->tensors.count; id++) {
        const struct flow_tensor *tensor = &flow->tensors.items[id];
        struct lifetime *life = &lives[tensor->storage];
        if (tensor->storage == id)
            life->first = life->last = tensor->producer == NO_OP ? 0 : tensor->producer;
        bool is_replaced = tensor->role == ROLE_KV_CACHE && tensor->producer != NO_OP;
        bool is_held = (tensor->producer == NO_OP || tensor->outlives_step) && !is_replaced;
        int last = is_held ? end : tensor->last_use;
        life->last = last > life->last ? last : life->last;
        life->bytes = fmax(life->bytes, tensor->bytes);
    }
    double *growth = allocate(end + 2, sizeof(*growth));
    for (size_t id = 0; id < flow->tensors.count; id++) {
        growth[lives[id].first] += lives[id].bytes;
        growth[lives[id].last + 1] -= lives[id].bytes;
    }
    double held_bytes = 0, peak_bytes = 0;
    for (int op = 0; op <= end; op++) {
        held_bytes += growth[op];
        peak_bytes = fmax(peak_bytes, held_bytes);
    }
    free(growth);
    free(lives);
    return peak_bytes;
}

static double ideal_ns(const struct study *study, const struct flow *flow, int op, double bytes)
{
    double growth = flow->ops.items[op].flops / study->flow.ops.items[op].flops;
    double streamed_bytes = fmax(bytes, step_touched_bytes(study, flow, op) / L2_SPEEDUP);
    return fmax(least_memory_ns(study->run, streamed_bytes) / REACHABLE_BANDWIDTH,
                study->ops[op].compute_ns * growth / REACHABLE_COMPUTE);
}

/* An op keeps its fixed cost, and the rest of its time follows its ideal time. */
static double scaled_busy_ns(const struct study *study, const struct flow *flow, int op,
                             double bytes, double batch_ratio)
{
    const struct op_state *state = &study->ops[op];
    double fixed_ns = MOST_FIXED_NS * study->flow.ops.items[op].site_count;
    double before_ns = ideal_ns(study, &study->flow, op, state->model_bytes);
    if (!(before_ns > 0) && state->bound == BOUND_LATENCY)
        return state->busy_ns;
    if (!(before_ns > 0))
        return state->busy_ns + fmax(0, state->busy_ns - fixed_ns) * (batch_ratio - 1);
    double varying_ns = fmin(fmax(state->busy_ns - fixed_ns, before_ns),
                             fmin(state->busy_ns, MOST_INEFFICIENCY * before_ns));
    return state->busy_ns + varying_ns * (ideal_ns(study, flow, op, bytes) / before_ns - 1);
}

/* Bytes and memory are the model's own, not yet held against what was seen. */
static struct batch_point model_point(const struct study *study, int64_t batch)
{
    struct flow flow = flow_copy(&study->flow);
    flow_scale_batch(&flow, study->kind->samples, batch);
    double *bytes = replay_by_op(study, &flow);
    struct batch_point point = {.batch = batch, .memory_bytes = peak_tensor_bytes(&flow)};
    struct queue_clock clock = {0};
    double wait_ns = 0;
    for (int op = 0; op < study->op_count; op++) {
        point.bytes += bytes[op];
        double busy_ns =
            scaled_busy_ns(study, &flow, op, bytes[op], (double)batch / study->kind->samples);
        wait_ns +=
            queue_clock_run(&clock, study->ops[op].host_ns, study->ops[op].stall_ns + busy_ns);
    }
    point.time_ns = clock.device_ns > 0 ? clock.device_ns : NAN;
    point.is_launch_bound = wait_ns > clock.device_ns / 4;
    free(bytes);
    flow_free(&flow);
    return point;
}

/* Memory that the model does not explain is taken to grow with the batch, to be safe. */
static void anchor(const struct study *study, struct curve *curve)
{
    const struct run *run = study->run;
    const struct batch_point model = *curve->current;
    double unexplained_bytes = fmax(0, known_to_real(run->peak_memory_bytes) - model.memory_bytes);
    ARRAY_EACH (point, &curve->points) {
        point->bytes *= study->step_bytes / model.bytes;
        point->memory_bytes += unexplained_bytes * fmax(1, (double)point->batch / model.batch);
        point->is_too_large = point->batch > model.batch && run->device.memory_bytes > 0 &&
                              point->memory_bytes > USABLE_MEMORY * run->device.memory_bytes;
    }
}

struct curve curve_predict(const struct study *study)
{
    struct curve curve = {0};
    int64_t samples = study->kind->samples;
    if (samples < 1 || samples > MAX_BATCH || !study_is_whole(study) || !study_is_known(study) ||
        !(study->shaped_bytes > LEAST_SHAPED_SHARE * study->step_bytes))
        return curve;

    size_t current = 0;
    for (int64_t batch = 1; batch <= LEAST_LAST_BATCH || batch <= 4 * samples; batch *= 2) {
        if (batch / 2 < samples && samples <= batch) {
            current = curve.points.count;
            *ARRAY_PUSH(&curve.points) = model_point(study, samples);
        }
        if (batch != samples)
            *ARRAY_PUSH(&curve.points) = model_point(study, batch);
    }
    curve.current = &curve.points.items[current];
    if (curve.current->bytes > 0)
        anchor(study, &curve);
    else
        curve.points.count = 0;
    return curve;
}
