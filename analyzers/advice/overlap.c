/* Ascend kernels whose pipes take turns, where double buffering would run them side by side. */
#include "analyzers/advice/rule.h"

/* In a shorter kernel, filling and draining the pipes explains the same figures. */
static const double LEAST_DURATION_NS = 20e3;

/* Shares of the kernel's duration. The pipes' times add up to about all of it if they take turns.
 */
static const double LEAST_PIPE_SHARE = 0.25;
static const double LEAST_SUM = 0.8;
static const double MOST_SUM = 1.1;
static const double OVERLAPPED_PIPE_SHARE = 0.85;

struct pipe_shares {
    double load;
    double arithmetic;
    double store;
};

static struct pipe_shares pipe_shares_of(const struct site *site)
{
    double store_ns = fmax(site_metric(site, METRIC_MTE3_NS), site_metric(site, METRIC_FIXPIPE_NS));
    return (struct pipe_shares){.load = site_metric(site, METRIC_MTE2_NS) / site->duration_ns,
                                .arithmetic = arithmetic_pipe_ns(site) / site->duration_ns,
                                .store = or_zero(store_ns) / site->duration_ns};
}

static void plan_overlap(const struct step_model *model, struct plan *plan)
{
    for (int op = 0; op < model->op_count; op++) {
        const struct site *site = op_site(model, op);
        struct pipe_shares shares = pipe_shares_of(site);
        double sum = shares.load + shares.arithmetic + shares.store;
        if (model->ops[op].is_changed || !(site->duration_ns >= LEAST_DURATION_NS) ||
            !(sum >= LEAST_SUM && sum <= MOST_SUM) ||
            fmin(shares.load, shares.arithmetic) < LEAST_PIPE_SHARE)
            continue;
        double busiest = fmax(shares.load, fmax(shares.arithmetic, shares.store));
        plan->ops[op].place = op;
        plan->ops[op].busy_ns = model->ops[op].busy_ns * fmin(1, busiest / OVERLAPPED_PIPE_SHARE);
    }
}

static const char *measure_overlap(const struct step_model *model, const struct change *change,
                                   struct figures *out)
{
    struct pipe_shares shares = pipe_shares_of(op_site(model, change->example));
    FIGURES(out, SET(op, op_label(model, change->example)), SET(load_percent, 100 * shares.load),
            SET(arithmetic_percent, 100 * shares.arithmetic),
            SET(store_percent, 100 * shares.store));
    return NULL;
}

const struct rule overlap_rule = {.id = "overlap",
                                  .kind = "tiling",
                                  .saves_only_time = true,
                                  .needs_no_bytes = true,
                                  .plan = plan_overlap,
                                  .measure = measure_overlap};
