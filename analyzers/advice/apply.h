/* Runs one rule on a step. */
#pragma once

#include "analyzers/advice/items.h"

/* Adds the rule's findings that are worth saying to `items`, and makes their changes to the model.
 * Unless `remedy_id` is NULL, it takes only those that have this remedy. */
void apply_rule(struct step_model *model, const struct rule *rule, const char *remedy_id,
                struct items *items);
