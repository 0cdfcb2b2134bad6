#pragma once

#include "analyzers/advice/plan.h"

/* Which optimizer a change's ops spell out: "sgd", "adam", or "optimizer" for another. NULL where
 * one of them is a whole update in one kernel already. */
const char *optimizer_variant(const struct step_model *model, const struct change *change);

/* PyTorch's fused=True. No compiler merges that kernel with the clipping before it. */
bool is_fused_update(const struct step_model *model, int op);
bool optimizer_is_fused(const struct step_model *model);
