/* Inserts rows many to a statement, which SQLite does in about half the time. */
#pragma once

#include "schema/session_rows.h"

/* Zeroed, but for `rows` and `table`, before the first row. Needs a transaction. */
struct row_batch {
    struct session_rows *rows; /* which remember a failure */
    const char *table;
    size_t column_count;
    struct named_value *values; /* of the rows that wait */
    size_t value_count;
    struct query full; /* the statement for a whole batch */
};

/* As ROW_INSERT(), but the row is in the table only after row_batch_end(). Text is not copied. */
#define ROW_BATCH_ADD(batch, ...)                                                                  \
    row_batch_add(batch, NAMED_VALUES(SET(session_id, (batch)->rows->session_id), __VA_ARGS__))

void row_batch_add(struct row_batch *batch, const struct named_value *row);

/* Writes the last rows, and frees the batch. */
void row_batch_end(struct row_batch *batch);
