/* Stalls in which the device waits for the next batch from a DataLoader. */
#include "analyzers/advice/rule.h"

/* A single wait may be for the workers to start. */
static const double LEAST_STEPS = 1.5;

/* Of the typical step's time. */
static const double LEAST_TIME_SHARE = 0.05;

/* With several workers batches come in bursts, so the typical step may have no wait at all. */
static bool find_data_loading(const struct step_model *model, struct item *item)
{
    const struct mean_step *step = model->pace.step;
    double mean_ns = 0, step_share = 0;
    for (size_t i = 0; i < step->sites.count; i++) {
        const struct site_stall *stall = &step->stalls[i];
        if (stall->cause != STALL_DATA_LOADING || !(stall->time_ns > 0))
            continue;
        mean_ns += stall->time_ns;
        item->saved_ns += model->pace.sites[i].host_stall_ns;
        step_share = fmax(step_share, stall->time_ns / stall->length_ns);
    }
    double steps = (double)model->kind->steady_steps;
    item->saved_stall_ns = fmax(0, mean_ns - item->saved_ns);
    FIGURES(&item->figures, SET(stalled_percent, 100 * step_share),
            SET(stall_ns, mean_ns / step_share),
            SET(mean_ns, item->saved_ns < mean_ns / 2 ? mean_ns : NAN));
    return step_share * steps >= LEAST_STEPS && mean_ns > LEAST_TIME_SHARE * model->pace.time_ns;
}

const struct rule data_loading_rule = {.id = "data_loading",
                                       .kind = "launch",
                                       .is_always_said = true,
                                       .needs_no_bytes = true,
                                       .find = find_data_loading};
