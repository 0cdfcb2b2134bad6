/* Stalls in which a library plans, or a compiler compiles, for a shape that it has not seen. */
#include "analyzers/advice/stall_gain.h"

#include <string.h>

/* Fewer steps with such a stall may be warm-up. */
static const double LEAST_STEPS = 2.5;

/* Of the traced time. */
static const double LEAST_TIME_SHARE = 0.05;

static const struct planner {
    const char *variant;
    const char *word;         /* in the name of the op or kernel that follows the stall */
    double least_ns;          /* the shortest stall that it causes */
    bool needs_varying_sizes; /* other work of the host may come before such an op too */
    bool may_begin_step;      /* where a wait for data would look the same, but shorter */
} planners[] = {
    {"attention", "cudnn_attention", 2e6},
    {"attention", "sdpa_sm", 2e6},
    {"convolution", "convolution", 1e6, .needs_varying_sizes = true},
    {"compiler", "triton_", 500e6, .needs_varying_sizes = true, .may_begin_step = true},
};

static bool is_named(const struct run *run, const struct site *site, const char *word)
{
    return strstr(site_label(run, site), word) ||
           strstr(run->kernels.items[site->kernel_id].name, word);
}

struct stalls {
    struct stall_gain gain;
    const struct site *first;
};

/* Takes them out of `after`, unless that is NULL. */
static struct stalls stalls_of(const struct step_model *model, const struct planner *planner,
                               struct op_state *after)
{
    const struct mean_step *step = model->pace.step;
    struct stalls sum = {0};
    bool has_begun = planner->may_begin_step;
    const struct flow_op *op = model->flow.ops.items;
    for (size_t i = 0; i < model->flow.end_site; i++) {
        op += i == op->first_site + op->site_count;
        const struct site *site = &step->sites.items[i];
        const struct site_stall *stall = &step->stalls[i];
        if (has_begun && (stall->cause == STALL_HOST_WORK || stall->cause == STALL_CALL) &&
            stall->length_ns >= planner->least_ns && is_named(model->run, site, planner->word)) {
            stall_gain_add(&sum.gain, model, i);
            sum.first = sum.first ? sum.first : site;
            if (after)
                after[op->carrier].host_ns -=
                    fmin(after[op->carrier].host_ns, model->pace.sites[i].host_stall_ns);
        }
        has_begun |= looks_like_a_matmul(model->run, site);
    }
    return sum;
}

static bool edit_new_shapes(const struct step_model *model, struct op_state *after,
                            struct item *item)
{
    double steps = (double)model->kind->steady_steps;
    struct stalls most = {0};
    const struct planner *planner = NULL;
    for (const struct planner *row = planners; row < planners + COUNT_OF(planners); row++) {
        struct stalls stalls = stalls_of(model, row, NULL);
        if (stalls.gain.mean_ns > most.gain.mean_ns &&
            stalls.gain.step_share * steps >= LEAST_STEPS &&
            (!row->needs_varying_sizes || step_varies_in_size(model))) {
            most = stalls;
            planner = row;
        }
    }
    if (!planner || !(most.gain.mean_ns > LEAST_TIME_SHARE * model->pace.time_ns))
        return false;
    stalls_of(model, planner, after);
    item->variant = planner->variant;
    item->places = 1;
    item->site = most.first;
    FIGURES(&item->figures, SET(op, site_label(model->run, most.first)),
            SET(stalled_steps, round(most.gain.step_share * steps)), SET(steps, steps));
    stall_gain_give(&most.gain, item);
    return true;
}

const struct rule shapes_rule = {.id = "shapes",
                                 .kind = "launch",
                                 .is_always_said = true,
                                 .needs_no_bytes = true,
                                 .edit = edit_new_shapes};
