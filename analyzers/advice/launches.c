/* A step in which the device mostly waits for the host to launch its next kernel. */
#include "analyzers/advice/rule.h"

/* A graph takes a launch of its own, and copies of its inputs. */
static const double LEAST_LAUNCHES = 8;

static bool find_launches(const struct step_model *model, struct item *item)
{
    const struct pace *pace = &model->pace;
    if (model->kind->is_graph || step_bound(pace) != BOUND_LAUNCH || pace->waits_may_be_tracing)
        return false;
    double device_ns = 0, launches = 0, wait_ns = pace_sum(pace).wait_ns;
    for (int op = 0; op < model->op_count; op++)
        device_ns += model->ops[op].busy_ns + model->ops[op].stall_ns;
    ARRAY_EACH (site, &pace->step->sites)
        launches += site->calls;
    item->saved_ns = step_time_ns(model) - device_ns;
    FIGURES(&item->figures, SET(launches, launches), SET(wait_ns, wait_ns),
            SET(wait_percent, 100 * wait_ns / pace->time_ns));
    return launches >= LEAST_LAUNCHES;
}

const struct rule launches_rule = {.id = "launches",
                                   .kind = "launch",
                                   .saves_only_time = true,
                                   .needs_no_bytes = true,
                                   .find = find_launches};
