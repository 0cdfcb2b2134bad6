/* How ops stream their tensors through L2. */
#pragma once

#include "analyzers/flow/cache.h"

/* Fills in the traffic of each op. The device's L2 must be known. */
void replay_through_l2(const struct flow *flow, const struct device *device,
                       struct op_traffic *by_op);
