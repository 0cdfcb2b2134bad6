/* Merges memprof's own databases, one from each node of a job, into one session. */
#pragma once

#include "collectors/importer.h"

extern const struct importer merge_importer;
