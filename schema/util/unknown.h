/* Unknown is never 0. In C it is UNKNOWN for an integer and NAN for a double; in SQL, NULL. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define UNKNOWN INT64_MIN

static inline bool is_known(int64_t value)
{
    return value != UNKNOWN;
}

/* The sum of whichever are known; unknown when neither is, or on overflow. */
static inline int64_t add_known(int64_t a, int64_t b)
{
    int64_t sum;
    if (!is_known(a) || !is_known(b))
        return is_known(a) ? a : b;
    return __builtin_add_overflow(a, b, &sum) ? UNKNOWN : sum;
}

static inline double sum_known(double a, double b)
{
    return isnan(a) ? b : isnan(b) ? a : a + b;
}

/* 0 for NAN, for sums over whatever is known. */
static inline double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

/* Unknown unless `whole` is positive. */
static inline double ratio_of(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

static inline double known_to_real(int64_t value)
{
    return is_known(value) ? (double)value : NAN;
}

/* Rounded; unknown for NAN and for what does not fit. */
static inline int64_t known_from_real(double value)
{
    return fabs(value) < 9e18 ? llround(value) : UNKNOWN;
}
