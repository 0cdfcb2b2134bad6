/* Reads the rows of a view into structs whose figures are doubles, NAN where unknown. */
#pragma once

#include "schema/query.h"
#include "schema/util/intern.h"

/* Stores the current row's columns, in order, as scanf() would. `types` has a letter for each:
 * d for a double *, b for a bool *, and t for a const char **, whose text `texts` then owns. */
void rows_scan(const struct query *query, struct intern_table *texts, const char *types, ...);

/* A copy that `texts` owns. NULL gives NULL. */
const char *rows_keep(struct intern_table *texts, const char *text);

/* The sum of whichever are known. */
double sum_known(double a, double b);

/* Unknown unless `whole` is positive. */
double ratio_of(double part, double whole);
