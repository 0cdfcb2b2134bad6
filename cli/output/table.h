/* Prints rows as aligned text, CSV or a JSON array of objects, in bounded memory. */
#pragma once

#include "cli/output/json.h"

/* In the order of FORMAT_OPTION's choices. */
enum format { FORMAT_TEXT, FORMAT_CSV, FORMAT_JSON };

struct table;

/* The columns must outlast the table. */
struct table *table_begin(FILE *out, enum format format, const struct column *columns,
                          size_t column_count);

/* Elides the widest text until lines fit in `width` columns, where that leaves them readable.
 * Without this, or with 0, nothing is elided. Other formats than text ignore it. */
void table_fit(struct table *table, int width);

/* A struct that the columns' offsets describe, or else one cell for each column. */
void table_row(struct table *table, const void *row);
void table_cells(struct table *table, const struct cell *cells);

/* Prints what is left and frees the table. */
void table_end(struct table *table);

/* A whole table, from an array of rows. Text is fitted to text_table_width(). */
void table_print(FILE *out, enum format format, const struct column *columns, size_t column_count,
                 const void *rows, size_t row_count, size_t row_bytes);
