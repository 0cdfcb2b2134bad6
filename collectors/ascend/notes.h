/* What to tell the user about what a dump lacks, and how to get it. */
#pragma once

#include "collectors/ascend/sink.h"

/* Fails where no part holds tasks. Otherwise warns of each dump that was never exported. */
bool notes_on_unusable_parts(const struct part_set *parts, const struct import_request *request,
                             struct error *error);

/* Also sets the session's device. */
void notes_on_findings(const struct findings *findings, const struct import_request *request);
