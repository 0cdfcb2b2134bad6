/* Collectives during which the device has nothing else to do. A collective's time is partly the
 * transfer and partly a wait for the last rank to arrive, and the two have different remedies. */
#include "analyzers/advice/growth.h"
#include "analyzers/advice/rule.h"
#include "analyzers/collectives.h"

/* Links and algorithms differ in speed, so only a far slower collective is taken to wait. */
static const double LEAST_SLOWDOWN = 3, LEAST_WAIT_NS = 500e3;

/* Backward takes about this share of a training step's kernel time. */
static const double BACKWARD_SHARE = 2.0 / 3;

static bool is_open_collective(const struct step_model *model, int op)
{
    return op_site(model, op)->kind == TASK_COLLECTIVE && !model->ops[op].is_changed;
}

static void plan_time(struct plan *plan, int op, double busy_ns)
{
    plan->ops[op].place = op;
    plan->ops[op].busy_ns = busy_ns;
}

static const struct site *longest_call(const struct step_model *model, const struct change *change)
{
    const struct site *longest = op_site(model, change->example);
    ARRAY_EACH (op, &change->ops)
        if (op_site(model, *op)->duration_ns > longest->duration_ns)
            longest = op_site(model, *op);
    return longest;
}

/* The figures that all these rules have. */
static const char *measure_exposed(const struct step_model *model, const struct change *change,
                                   struct figures *out)
{
    struct name_list names = {0};
    ARRAY_EACH (op, &change->ops)
        name_list_add(&names, op_label(model, *op));
    FIGURES(out, SET(collectives, names.text),
            SET(exposed_percent, 100 * change->busy_ns / model->pace.time_ns));
    const struct site *longest = longest_call(model, change);
    if (bus_bytes_per_s(longest) > 0)
        FIGURES(out, SET(message_bytes, longest->collective->size_bytes),
                SET(bus_bytes_per_s, bus_bytes_per_s(longest)));
    return NULL;
}

static double bytes_per_ns(const struct site *site)
{
    return site->copy_bytes / site->duration_ns;
}

/* By kernel, the collective that moves its message fastest, or NULL. The caller frees the array. */
static const struct site **find_fastest(const struct step_model *model)
{
    const struct site **fastest = allocate(model->run->kernels.count, sizeof(struct site *));
    ARRAY_EACH (site, &model->pace.step->sites) {
        const struct site **best = &fastest[site->kernel_id];
        if (site->kind == TASK_COLLECTIVE && site->duration_ns > 0 &&
            bytes_per_ns(site) > (*best ? bytes_per_ns(*best) : 0))
            *best = site;
    }
    return fastest;
}

/* A smaller message needs no longer than the fastest one, and a larger one no longer in proportion.
 * Another stream is another group of ranks, which may have slower links. */
static double wait_by_size_ns(const struct site *site, const struct site *fastest)
{
    if (!fastest || fastest->stream != site->stream || !(site->copy_bytes > 0))
        return 0;
    double transfer_ns = fastest->duration_ns * fmax(1, site->copy_bytes / fastest->copy_bytes);
    return site->duration_ns >= fmax(LEAST_SLOWDOWN * transfer_ns, transfer_ns + LEAST_WAIT_NS)
               ? site->duration_ns - transfer_ns
               : 0;
}

/* Beyond what the same call takes on the rank that arrives last. */
static double wait_by_ranks_ns(const struct site *site)
{
    double wait_ns = site->collective ? site->collective->wait_ns : NAN;
    return wait_ns >= LEAST_WAIT_NS ? wait_ns : 0;
}

/* A rank that is not in the session may be later still, which only the sizes can show. */
static double wait_for_ranks_ns(const struct site *site, const struct site *fastest)
{
    bool has_all =
        site->collective && site->collective->compared_ranks == site->collective->group_size;
    return fmax(wait_by_ranks_ns(site), has_all ? 0 : wait_by_size_ns(site, fastest));
}

static void plan_rank_wait(const struct step_model *model, struct plan *plan)
{
    const struct site **fastest = find_fastest(model);
    for (int op = 0; op < model->op_count; op++) {
        const struct site *site = op_site(model, op);
        double wait_ns = wait_for_ranks_ns(site, fastest[site->kernel_id]);
        if (is_open_collective(model, op) && wait_ns > 0)
            plan_time(plan, op, model->ops[op].busy_ns * (1 - wait_ns / site->duration_ns));
    }
    free(fastest);
}

static const char *measure_rank_wait(const struct step_model *model, const struct change *change,
                                     struct figures *out)
{
    const struct site *slow = longest_call(model, change), **fastest = find_fastest(model);
    const struct site *fast = fastest[slow->kernel_id];
    free(fastest);
    measure_exposed(model, change, out);
    FIGURES(out, SET(slow_bytes, slow->copy_bytes), SET(slow_ns, slow->duration_ns));
    if (wait_by_ranks_ns(slow) > 0) {
        FIGURES(out, SET(transfer_ns, slow->collective->transfer_ns),
                SET(late_rank, slow->collective->late_rank));
        return "compared";
    }
    if (fast)
        FIGURES(out, SET(fast_bytes, fast->copy_bytes), SET(fast_ns, fast->duration_ns));
    return NULL;
}

/* The idle time at a pipeline's start and end is inversely proportional to its micro-batches. */
static void plan_pipeline(const struct step_model *model, struct plan *plan)
{
    bool has_all_to_all = false; /* then a SendRecv kernel with no op is probably another one */
    for (int op = 0; op < model->op_count; op++)
        has_all_to_all |= is_open_collective(model, op) && is_all_to_all(model, op);
    for (int op = 0; op < model->op_count; op++)
        if (is_open_collective(model, op) && is_send_or_receive(model, op) &&
            (op_site(model, op)->op_id || !has_all_to_all))
            plan_time(plan, op, model->ops[op].busy_ns / 2);
}

/* Whether backward is still running when the first reduction starts. */
static bool reduces_during_backward(const struct step_model *model)
{
    bool *carries_activations = find_growing_ops(model), has_reduced = false, overlaps = false;
    for (int op = first_backward_op(model); op < model->op_count; op++) {
        has_reduced |= op_site(model, op)->kind == TASK_COLLECTIVE && !carries_activations[op] &&
                       op_is_named(model, op, "reduce");
        overlaps |= has_reduced &&
                    (is_matmul_like(model, op) || op_site(model, op)->phase == PHASE_BACKWARD) &&
                    op_site(model, op)->kind == TASK_KERNEL;
    }
    free(carries_activations);
    return overlaps;
}

/* Reductions that follow backward can be hidden behind it. Those that it overlaps already can only
 * be made fewer or smaller, which is taken to halve them. */
static void plan_gradient_sync(const struct step_model *model, struct plan *plan)
{
    bool *carries_activations = find_growing_ops(model);
    double exposed_ns = 0, kernels_ns = 0;
    for (int op = 0; op < model->op_count; op++) {
        if (op_site(model, op)->kind != TASK_COLLECTIVE) {
            kernels_ns += model->ops[op].busy_ns;
        } else if (is_open_collective(model, op) && !carries_activations[op] &&
                   (op_is_named(model, op, "reduce") || op_is_named(model, op, "gather"))) {
            exposed_ns += model->ops[op].busy_ns;
            plan->ops[op].place = op;
        }
    }
    free(carries_activations);
    double kept = reduces_during_backward(model)
                      ? 0.5
                      : fmax(0, 1 - BACKWARD_SHARE * kernels_ns / exposed_ns);
    for (int op = 0; op < model->op_count; op++)
        if (plan->ops[op].place == op)
            plan->ops[op].busy_ns = kept * model->ops[op].busy_ns;
}

static const char *measure_gradient_sync(const struct step_model *model,
                                         const struct change *change, struct figures *out)
{
    measure_exposed(model, change, out);
    return reduces_during_backward(model) ? "overlapped" : NULL;
}

/* Cut into parts, such a collective can run beside the matmul that makes its input. */
static void plan_activation_sync(const struct step_model *model, struct plan *plan)
{
    bool *carries_activations = find_growing_ops(model);
    for (int op = 1; op < model->op_count; op++)
        if (is_open_collective(model, op) && carries_activations[op] &&
            op_is_named(model, op, "reduce") && op_class_at(model, op - 1) == OP_MATMUL)
            plan_time(plan, op, fmax(0, model->ops[op].busy_ns - model->ops[op - 1].busy_ns / 2));
    free(carries_activations);
}

#define COMMUNICATION_RULE(name, measurer)                                                         \
    const struct rule name##_rule = {.id = #name,                                                  \
                                     .kind = "communication",                                      \
                                     .is_one_item = true,                                          \
                                     .saves_only_time = true,                                      \
                                     .needs_no_bytes = true,                                       \
                                     .plan = plan_##name,                                          \
                                     .measure = (measurer)}

COMMUNICATION_RULE(pipeline, measure_exposed);
COMMUNICATION_RULE(rank_wait, measure_rank_wait);
COMMUNICATION_RULE(gradient_sync, measure_gradient_sync);
COMMUNICATION_RULE(activation_sync, measure_exposed);
