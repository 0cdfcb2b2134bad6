/* A column is described once, for text, CSV, JSON and the TUI alike. */
#pragma once

#include "schema/util/units.h"

#include <stdbool.h>
#include <stddef.h>

struct column {
    const char *name;    /* in CSV and JSON, whose figures are in base units: "read_bytes" */
    const char *heading; /* on a screen: "READ" */
    enum quantity quantity;
    size_t offset; /* in a row's struct: of a char * for AS_TEXT, and otherwise of a double */
    const char *help;
};

/* A column that is named after its field: COLUMN(struct region, bytes, "BYTES", AS_BYTES, "...") */
#define COLUMN(row_type, field, heading, quantity, help)                                           \
    {                                                                                              \
#field, heading, quantity, offsetof(row_type, field), help                                 \
    }

/* As many digits as the sqlite3 shell prints. */
#define REAL_FORMAT "%.15g"

enum cell_type { CELL_NULL, CELL_INTEGER, CELL_REAL, CELL_TEXT };

struct cell {
    enum cell_type type;
    union {
        int64_t integer;
        double real;
        const char *text; /* borrowed */
    };
};

/* UNKNOWN, NAN and NULL give CELL_NULL. */
struct cell cell_integer(int64_t value);
struct cell cell_real(double value);
struct cell cell_text(const char *text);

/* Bytes, nanoseconds and FLOPs are rounded to whole numbers. */
struct cell cell_figure(enum quantity quantity, double value);
struct cell column_cell(const struct column *column, const void *row);

/* Unrounded. Not for AS_TEXT. */
double column_figure(const struct column *column, const void *row);

/* Safe for a terminal, in the column's units. The caller frees it. */
char *column_show(const struct column *column, struct cell cell);

/* The columns that a figure of this kind needs, heading included; 0 for text, which varies. */
int column_width(const struct column *column);

/* For sorting rows: largest figures first, text from A to Z, and the unknown last. */
int column_compare(const struct column *column, const void *row, const void *other_row);

/* The rows lie `row_bytes` apart. */
bool column_is_ever_known(const struct column *column, const void *rows, size_t row_count,
                          size_t row_bytes);
