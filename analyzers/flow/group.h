/* Gathers neighbouring sites of one call into the ops of a flow. */
#pragma once

#include "analyzers/flow/flow.h"

/* Takes the sites from `first_site` up to flow->end_site. The ops have no accesses yet. */
void flow_group_sites(const struct run *run, const struct mean_step *step, size_t first_site,
                      struct flow *flow);
