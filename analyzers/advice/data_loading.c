/* Stalls in which the device waits for the next batch from a DataLoader. */
#include "analyzers/advice/stall_gain.h"

/* A single wait may be for the workers to start. */
static const double LEAST_STEPS = 1.5;

/* Of the typical step's time. */
static const double LEAST_TIME_SHARE = 0.05;

/* With several workers batches come in bursts, so the typical step may have no wait at all. */
static bool find_data_loading(const struct step_model *model, struct item *item)
{
    const struct mean_step *step = model->pace.step;
    struct stall_gain gain = {0};
    for (size_t i = 0; i < step->sites.count; i++)
        if (step->stalls[i].cause == STALL_DATA_LOADING && step->stalls[i].time_ns > 0)
            stall_gain_add(&gain, model, i);
    FIGURES(&item->figures, SET(stalled_percent, 100 * gain.step_share));
    stall_gain_give(&gain, item);
    return gain.step_share * (double)model->kind->steady_steps >= LEAST_STEPS &&
           gain.mean_ns > LEAST_TIME_SHARE * model->pace.time_ns;
}

const struct rule data_loading_rule = {.id = "data_loading",
                                       .kind = "launch",
                                       .is_always_said = true,
                                       .needs_no_bytes = true,
                                       .find = find_data_loading};
