/* What a compiler does to a step besides fusing its large chains, and the least and the most that
 * it may save. memprof-estimates(7) has the method and its measured error. */
#pragma once

#include "analyzers/advice/actions.h"

/* Takes a step whose chains have been fused on to what Inductor would make of it. The difference,
 * which may be a loss, becomes one more of the `places`. */
void add_other_compiled_kernels(struct step_model *model, struct items *places);

/* Sets the range of each action that depends on a compiler. `model` is the step as it ran. */
void find_compiler_ranges(const struct step_model *model, struct action_list *actions);
