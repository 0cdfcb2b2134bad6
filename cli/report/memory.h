/* What fills device memory, described once for text, CSV, JSON and the TUI. */
#pragma once

#include "analyzers/results/memory.h"
#include "cli/output/table.h"

enum { MEMORY_TENSOR_COLUMN_COUNT = 7, MEMORY_LAYER_COLUMN_COUNT = 5 };
extern const struct column memory_tensor_columns[MEMORY_TENSOR_COLUMN_COUNT];
extern const struct column memory_layer_columns[MEMORY_LAYER_COLUMN_COUNT];

/* Why a session has no figures. */
extern const char memory_absence[];

/* Each needs a peak, and the caller frees the result. The second is NULL if it has nothing to say.
 */
char *memory_describe_peak(const struct memory_use *use);
char *memory_describe_limits(const struct memory_use *use);

/* A few lines for a report, or nothing. */
void memory_print_briefly(FILE *out, const struct memory_use *use);

/* In full; `top` limits the tables, and is 0 for every row. CSV has the rows of the view `memory`.
 */
void memory_print(FILE *out, const struct memory_use *use, size_t top, enum format format);

/* Adds the member "memory" to the open object. */
void memory_write_json(struct json *json, const struct memory_use *use, size_t top);
