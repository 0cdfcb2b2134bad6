/* A sentence for each of the heaviest layers: what to try there, or why it is at its floor. */
#pragma once

#include "analyzers/advice/actions.h"

/* `model` is the step as it ran, and the actions are ranked. */
void store_heaviest_layers(const struct step_model *model, const struct action_list *actions);
