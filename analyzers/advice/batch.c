#include "analyzers/advice/batch.h"

#include "analyzers/regions/floor.h"

/* The least gains, for each sample, that are worth another batch size. */
static const double LEAST_TIME_GAIN = 0.1;
static const double LEAST_TRAFFIC_GAIN = 0.25;

/* A batch that is slower gets a remark if it moves this much less for each sample. */
static const double STRIKING_GAIN = 0.5;

/* A profiler alone can leave a device that it otherwise fills idle for this share of a step. */
static const double MOST_TRACED_GAPS = 0.2;

struct landmarks {
    const struct batch_point *least_traffic;
    const struct batch_point *knee;    /* where throughput stops rising */
    const struct batch_point *largest; /* that fits */
    bool is_knee_unknown; /* the waits that a larger batch would hide may be the profiler's */
};

static double bytes_per_sample(const struct batch_point *point)
{
    return point->bytes / point->batch;
}

static double ns_per_sample(const struct batch_point *point)
{
    return point->time_ns / point->batch;
}

static double busy_ns_per_sample(const struct batch_point *point)
{
    return (point->time_ns - point->wait_ns) / point->batch;
}

static struct landmarks find_landmarks(const struct step_model *model, const struct curve *curve)
{
    struct landmarks marks = {curve->current, curve->current, curve->current};
    double best_ns = ns_per_sample(curve->current);
    ARRAY_EACH (point, &curve->points) {
        if (point->is_too_large)
            break;
        marks.largest = point;
        best_ns = fmin(best_ns, ns_per_sample(point));
        if (bytes_per_sample(point) < bytes_per_sample(marks.least_traffic))
            marks.least_traffic = point;
    }
    ARRAY_EACH (point, &curve->points) {
        if ((1 - LEAST_TIME_GAIN) * ns_per_sample(point) <= best_ns) {
            marks.knee = point;
            break;
        }
    }
    marks.is_knee_unknown =
        model->pace.waits_may_be_tracing && marks.knee > curve->current &&
        busy_ns_per_sample(marks.knee) > (1 - LEAST_TIME_GAIN) * busy_ns_per_sample(curve->current);
    bool gains_little =
        marks.knee > curve->current &&
        ns_per_sample(marks.knee) > (1 - LEAST_TIME_GAIN) * ns_per_sample(curve->current);
    if (marks.is_knee_unknown || gains_little)
        marks.knee = curve->current;
    return marks;
}

/* The share of each sample's bytes that `point` saves. */
static double traffic_gain(const struct batch_point *point, const struct batch_point *current)
{
    return 1 - bytes_per_sample(point) / bytes_per_sample(current);
}

/* Its kernels are near their floor, and its short gaps may be the profiler's. */
static bool gains_only_traced_gaps(const struct step_model *model)
{
    struct floor floor = floor_of_step(model->run, model->pace.step);
    return isnan(model->kind->untraced_time_ns) &&
           floor.least_ns >= REACHABLE_COMPUTE * floor.all_ns &&
           model->pace.idle_share < MOST_TRACED_GAPS;
}

/* The knee if it lies ahead; else the least traffic that costs no time, where traffic matters. */
static const struct batch_point *choose(const struct step_model *model, const struct curve *curve,
                                        const struct landmarks *marks)
{
    const struct batch_point *current = curve->current, *chosen = current;
    bool is_compute_bound = step_bound(&model->pace) == BOUND_COMPUTE;
    if (marks->knee > current && !(is_compute_bound && gains_only_traced_gaps(model)))
        return marks->knee;
    if (is_compute_bound)
        return current;
    for (const struct batch_point *point = curve->points.items; point <= marks->largest; point++)
        if (traffic_gain(point, chosen) >= LEAST_TRAFFIC_GAIN &&
            ns_per_sample(point) <= ns_per_sample(current))
            chosen = point;
    return chosen;
}

/* A far speed-up is given to one digit. */
static void measure_speedup(const struct step_model *model, const struct batch_point *current,
                            const struct batch_point *chosen, struct figures *out)
{
    double speedup = ns_per_sample(current) / ns_per_sample(chosen);
    double unit = pow(10, floor(log10(speedup)));
    bool is_far = chosen->batch > FAR_BATCH_RATIO * current->batch;
    /* A profiler slows the host, and so overstates what there is to gain from hiding its time. */
    bool is_upper_bound = isnan(model->kind->untraced_time_ns) &&
                          current->wait_ns > LEAST_TIME_GAIN * current->time_ns;
    FIGURES(out, SET(speedup, is_far && speedup >= 2 ? unit * round(speedup / unit) : speedup),
            SET(is_fine, speedup < (is_far ? 2 : 10)), SET(is_upper_bound, is_upper_bound),
            SET(far, is_far ? (double)chosen->batch / current->batch : NAN));
}

static void measure_curve(const struct step_model *model, const struct curve *curve,
                          const struct batch_point *chosen, const struct landmarks *marks,
                          struct figures *out)
{
    const struct batch_point *current = curve->current;
    const struct batch_point *last = &curve->points.items[curve->points.count - 1];
    const char *trend = marks->knee != marks->largest ? "stops rising at"
                        : marks->knee == last         ? "is still rising at"
                                                      : "rises until memory is full, at";
    FIGURES(out, SET(batch, current->batch), SET(sample_ns, ns_per_sample(current)),
            SET(sample_bytes, bytes_per_sample(current)), SET(new_batch, chosen->batch),
            SET(new_sample_ns, ns_per_sample(chosen)),
            SET(new_sample_bytes, bytes_per_sample(chosen)), SET(new_step_ns, chosen->time_ns),
            SET(traffic_gain_percent, 100 * traffic_gain(chosen, current)),
            SET(level, model->run->level == LEVEL_GM ? "GM" : "DRAM"),
            SET(least_traffic_batch, marks->least_traffic->batch),
            SET(least_is_launch_bound, marks->least_traffic->is_launch_bound), SET(trend, trend),
            SET(knee_batch, marks->is_knee_unknown ? UNKNOWN : marks->knee->batch),
            SET(lacks_memory, !model->run->device.memory_bytes));
}

/* In a profile of a lone grouped matmul, the batch is the rows of a buffer that may be padded. */
static bool counts_routed_rows(const struct step_model *model)
{
    ARRAY_EACH (op, &model->flow.ops) {
        const struct routing *routing = &op->cost->routing;
        if (routing->experts <= 1 || routing->expert_share_per_row * routing->experts > 1)
            return false;
    }
    return !is_known(model->run->stated_batch);
}

bool advise_batch(const struct step_model *model, const struct curve *curve, struct item *item,
                  struct sentence *remark)
{
    if (curve->points.count == 0 || isnan(curve->current->time_ns) || counts_routed_rows(model))
        return false;
    const struct batch_point *current = curve->current;
    struct landmarks marks = find_landmarks(model, curve);
    const struct batch_point *chosen = choose(model, curve, &marks);
    if (chosen == current) {
        double gain = traffic_gain(marks.least_traffic, current);
        if (gain >= STRIKING_GAIN)
            sentence_add(remark,
                         " Batch %lld would move %.0f%% less for each sample, but more slowly.",
                         (long long)marks.least_traffic->batch, 100 * gain);
        return false;
    }
    *item = item_begin(model, &batch_rule);
    item->variant = marks.knee > current ? "faster" : chosen < current ? "smaller" : NULL;
    item->other_batch = chosen->batch;
    item->saved_bytes = current->batch * (bytes_per_sample(current) - bytes_per_sample(chosen));
    item->saved_ns = current->batch * (ns_per_sample(current) - ns_per_sample(chosen));
    measure_speedup(model, current, chosen, &item->figures);
    measure_curve(model, curve, chosen, &marks, &item->figures);
    return true;
}

const struct rule batch_rule = {.id = "batch", .kind = "batch"};
