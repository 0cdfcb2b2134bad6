/* Works out what a flow's tensors are, where one op's signature cannot tell. */
#pragma once

#include "analyzers/flow/flow.h"

/* Call it once all of an op's accesses are in the flow. It may also change earlier tensors. */
void roles_note_op(struct flow *flow, const struct flow_op *op);

/* Call it after the last op. */
void roles_mark_survivors(struct flow *flow);
