/* The bytes and time that a change saves. */
#pragma once

#include "analyzers/advice/plan.h"

/* Works out the change's savings and gives the ops' new states, which the caller frees. */
struct op_state *change_predict(const struct step_model *model, const struct plan *plan,
                                struct change *change);

/* Makes a predicted change part of the step model. */
void change_apply(struct step_model *model, const struct plan *plan, const struct change *change,
                  const struct op_state *predicted);

/* A profiler inflates the host's time, so in a traced step only the device's work counts as saved.
 * All of that counts unless the device waits for the host for most of the step. */
double time_saved_ns(const struct step_model *before, const struct step_model *after,
                     double saved_busy_ns);
