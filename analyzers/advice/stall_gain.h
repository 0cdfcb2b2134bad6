/* The gain of a rule that removes stalls. */
#pragma once

#include "analyzers/advice/rule.h"

/* Starts zeroed. */
struct stall_gain {
    double mean_ns, typical_ns; /* in a step */
    double step_share;          /* of the steps, those with the commonest stall */
};

/* Adds the stalls before one of the step's sites, which must have some. */
void stall_gain_add(struct stall_gain *gain, const struct step_model *model, size_t site);

/* Where most steps have no such stall, the gain is no part of the typical step's time. */
void stall_gain_give(const struct stall_gain *gain, struct item *item);
