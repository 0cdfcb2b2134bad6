/* Tells which tensor an operand is from sizes, types and order, where there are no addresses. */
#pragma once

#include "analyzers/flow/flow.h"
#include "schema/util/intern.h"

/* Stacks of tensors, each under a key. Empty when zeroed. */
struct tensor_stacks {
    struct intern_table keys;
    ARRAY(uint32_t) tops; /* by key: 1 + an index into `entries`, or 0 */
    ARRAY(struct stack_entry) entries;
};

/* Empty when zeroed. */
struct guesser {
    struct tensor_stacks results;      /* by size: what ops have written */
    struct tensor_stacks saved;        /* by size and layer: what backward may ask for */
    ARRAY(struct tensor_state) states; /* by tensor */
};

/* The tensor that the op, whose earlier reads are in the flow, reads through `view`; or NO_TENSOR
 * for one from outside the step. */
uint32_t guess_input(struct guesser *guesser, const struct flow *flow, const struct flow_op *op,
                     const struct op_tensor *view);

/* Call it once all of an op's accesses are in the flow. */
void guess_note_op(struct guesser *guesser, const struct flow *flow, const struct flow_op *op);

void guesser_free(struct guesser *guesser);
