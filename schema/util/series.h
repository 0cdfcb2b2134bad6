/* Values kept for their median. */
#pragma once

#include "schema/util/memory.h"

/* Empty when zeroed. */
struct series {
    ARRAY(double) values;
};

/* Leaves out NAN. */
void series_add(struct series *series, double value);

/* Empties the series. NAN if it was empty. */
double series_take_median(struct series *series);

/* For ARRAY_SORT() of doubles, rising. */
int compare_reals(const void *a, const void *b);
