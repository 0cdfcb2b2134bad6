/* Ops that move much of a step's traffic in all, whether in one layer, in many or in none. */
#pragma once

#include "analyzers/advice/step_model.h"
#include "schema/util/sentence.h"

/* Names each op that moves over a fifth, in a sentence. Call it before any rule changes the model.
 */
void say_heavy_ops(struct sentence *out, const struct step_model *model);
