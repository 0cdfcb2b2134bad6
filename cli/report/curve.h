/* Where the batch curve ends. */
#pragma once

#include "analyzers/results/summary.h"

/* How many of its first points fit in memory, or may. A screen shows no others. */
size_t curve_fitting_count(const struct summary *summary);

/* Where memory ends, and how far the times hold; or NULL. The caller frees it. */
char *curve_describe_end(const struct summary *summary);
