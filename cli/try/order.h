/* The order of the runs: the baseline, each remedy, the winners together, and the repeats that
 * tell a gain from noise. */
#pragma once

#include "cli/try/plan.h"
#include "cli/try/run.h"

/* Stores the experiment after every run. An interruption, or the end of the budget, is no failure
 * once the baseline has been measured. */
bool conduct_experiment(struct runner *runner, const struct try_options *options,
                        struct experiment *experiment, struct error *error);
