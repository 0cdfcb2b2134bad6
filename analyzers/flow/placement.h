/* Lays a flow's tensors out in memory as a caching allocator would. This decides much of the
 * traffic: a result that lands on a block just freed overwrites it while it is still in L2. */
#pragma once

#include "analyzers/flow/flow.h"

/* The address of each tensor: its own, where it has one. The caller frees them. */
double *place_tensors(const struct flow *flow);
