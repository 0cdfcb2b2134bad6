/* A diff as text and as JSON. `shown_rows` is at most the number of its rows. */
#pragma once

#include "analyzers/results/diff.h"

#include <stdio.h>

/* A prediction's range beside the step's real change, for the caller to free; or NULL. */
char *diff_describe_range(const struct diff *diff, const struct diff_prediction *item);

void diff_print_text(FILE *out, const struct diff *diff, size_t shown_rows);
void diff_print_json(FILE *out, const struct diff *diff, size_t shown_rows);
