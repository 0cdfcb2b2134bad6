/* What fills device memory at a step's peak. memprof-memory(7) gives the rules. */
#pragma once

#include "analyzers/run.h"

/* Runs after estimation. Sets run->memory_demand where the session has an allocator's history; the
 * caller frees that with demand_free(). */
void analyze_memory(struct run *run);
