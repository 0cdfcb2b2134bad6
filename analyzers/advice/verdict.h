/* Says in a few sentences what limits a step. */
#pragma once

#include "analyzers/advice/items.h"

/* Stores the kind's row of the `verdicts` view. `remark` is added at its end, unless NULL. */
void store_verdict(const struct step_model *model, const struct items *items, const char *remark);
