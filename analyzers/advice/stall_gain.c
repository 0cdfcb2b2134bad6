#include "analyzers/advice/stall_gain.h"

void stall_gain_add(struct stall_gain *gain, const struct step_model *model, size_t site)
{
    const struct site_stall *stall = &model->pace.step->stalls[site];
    gain->mean_ns += stall->time_ns;
    gain->typical_ns += model->pace.sites[site].host_stall_ns;
    gain->step_share = fmax(gain->step_share, stall->time_ns / stall->length_ns);
}

void stall_gain_give(const struct stall_gain *gain, struct item *item)
{
    item->saved_ns = gain->typical_ns;
    item->saved_stall_ns = fmax(0, gain->mean_ns - gain->typical_ns);
    FIGURES(&item->figures, SET(stall_ns, gain->mean_ns / gain->step_share),
            SET(mean_ns, gain->typical_ns < gain->mean_ns / 2 ? gain->mean_ns : NAN));
}
