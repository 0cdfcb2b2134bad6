/* The source lines of a run's ops and layers. */
#pragma once

#include "analyzers/run.h"

/* "file:line" of the site's op, or else of its layer; NULL where neither is known. It is in the
 * user's code if the call had such a frame. The text lasts as long as the run. */
const char *site_source(const struct run *run, const struct site *site);
const char *layer_source(const struct run *run, uint32_t layer_id);

/* For a layer whose call was not seen, such as a ModuleList or one inside compiled code: takes the
 * line of its heaviest op, or else that of its first child. Needs the sites' bytes. */
void complete_layer_sources(struct run *run);
