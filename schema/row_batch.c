#include "schema/row_batch.h"

#include "schema/util/sentence.h"

#include <string.h>

/* The most values that a statement may have before SQLite 3.32. */
enum { MAX_VALUES = 999 };

/* With OR FAIL, SQLite keeps no journal for undoing the statement; the caller rolls back. */
static struct query prepare(const struct row_batch *batch)
{
    struct sentence sql = {0};
    sentence_add(&sql, "INSERT OR FAIL INTO %s (%s", batch->table, batch->values[0].column);
    for (size_t i = 1; i < batch->column_count; i++)
        sentence_add(&sql, ",%s", batch->values[i].column);
    sentence_add(&sql, ") VALUES (?");
    for (size_t i = 1; i < batch->value_count; i++)
        sentence_add(&sql, "%s", i % batch->column_count ? ",?" : "),(?");
    sentence_add(&sql, ")");
    struct query insert = query_begin(batch->rows->db, sql.text, "");
    free(sql.text);
    return insert;
}

void row_batch_add(struct row_batch *batch, const struct named_value *row)
{
    if (batch->rows->failed)
        return;
    if (!batch->values)
        batch->values = allocate(MAX_VALUES + 1, sizeof *row);
    while (row[batch->column_count].column)
        batch->column_count++;
    /* With the row's end, which ends the batch until another row follows. */
    memcpy(batch->values + batch->value_count, row, (batch->column_count + 1) * sizeof *row);
    batch->value_count += batch->column_count;
    if (batch->value_count + batch->column_count <= MAX_VALUES)
        return;
    if (!batch->full.statement)
        batch->full = prepare(batch);
    query_repeat(&batch->full, batch->values);
    batch->value_count = 0;
    if (batch->full.status != SQLITE_DONE)
        rows_end_query(batch->rows, &batch->full);
}

void row_batch_end(struct row_batch *batch)
{
    sqlite3_finalize(batch->full.statement);
    if (!batch->rows->failed && batch->value_count) {
        struct query last = prepare(batch);
        query_repeat(&last, batch->values);
        rows_end_query(batch->rows, &last);
    }
    free(batch->values);
}
