/* The parts of diff_load(), in the order in which it calls them, and what they share. */
#pragma once

#include "analyzers/results/diff.h"
#include "analyzers/results/diff_match.h"

#include <string.h>

void diff_find_warnings(struct diff *diff);
bool diff_load_totals(sqlite3 *db, struct diff *diff, struct error *error);

/* Also chooses diff->grouping. */
bool diff_match_rows(sqlite3 *db, const struct diff_request *request, struct diff *diff,
                     struct matching *best, struct error *error);
bool diff_load_shifts(sqlite3 *db, struct diff *diff, struct error *error);

/* Sets the earlier session's advice against what happened. */
bool diff_load_predictions(sqlite3 *db, struct diff *diff, const struct matching *matching,
                           struct error *error);
void diff_make_rows(struct diff *diff, const struct matching *matching);

/* A change is noise up to this many standard deviations of the difference between two steps. */
static const double NOISE_DEVIATIONS = 2;

/* And never above this, since a wide spread is no reason to dismiss a large change. */
static const double MOST_NOISE = 0.1;

static inline double change_percent(double before, double after)
{
    return 100 * ratio_of(after - before, before);
}

static inline double noise_limit(double before_variance, double after_variance)
{
    return NOISE_DEVIATIONS * sqrt(sum_known(before_variance, after_variance));
}

static inline bool is_noise(double before, double after, double limit)
{
    return fabs(after - before) <= limit && fabs(after - before) <= MOST_NOISE * before;
}

static inline bool differ(const char *a, const char *b)
{
    return a && b && strcmp(a, b) != 0;
}
