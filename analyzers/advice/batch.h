/* Chooses a batch size from the curve. Unlike the other rules it changes what a step is, so its
 * gain is for as many samples as one step has now, and does not add to theirs. */
#pragma once

#include "analyzers/advice/curve.h"
#include "analyzers/advice/items.h"

/* False where the current batch is best. It may then add a sentence for the verdict to `remark`. */
bool advise_batch(const struct step_model *model, const struct curve *curve, struct item *item,
                  struct sentence *remark);
