#include "schema/util/series.h"

#include <math.h>

void series_add(struct series *series, double value)
{
    if (!isnan(value))
        *ARRAY_PUSH(&series->values) = value;
}

int compare_reals(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

double series_take_median(struct series *series)
{
    ARRAY_SORT(&series->values, compare_reals);
    const double *values = series->values.items;
    size_t count = series->values.count;
    double median = count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : NAN;
    free(series->values.items);
    *series = (struct series){0};
    return median;
}
