/* The result of `memprof try`, for people and for scripts. */
#pragma once

#include "analyzers/results/trials.h"
#include "cli/output/table.h"

void trials_print(FILE *out, enum format format, const struct trials *trials);
void trials_print_text(FILE *out, const struct trials *trials);

/* "compile", "compile_blocks:layer1.0" or "batch=32". `batch` is NAN where it is the baseline's.
 * The caller frees this text and the next. */
char *trial_label(const char *remedy, const char *layers, double batch);

/* "no change" for "no_change". */
char *status_words(const char *status);
