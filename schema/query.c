#include "schema/query.h"

#include "schema/util/sentence.h"
#include "schema/util/utf8.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static bool has_failed(const struct query *query)
{
    return query->status != SQLITE_OK && query->status != SQLITE_ROW &&
           query->status != SQLITE_DONE;
}

static int bind_integer(sqlite3_stmt *statement, int index, int64_t value)
{
    return is_known(value) ? sqlite3_bind_int64(statement, index, value)
                           : sqlite3_bind_null(statement, index);
}

static int bind_text(sqlite3_stmt *statement, int index, const char *text)
{
    char *repaired = utf8_repaired(text);
    return repaired ? sqlite3_bind_text(statement, index, repaired, -1, free)
                    : sqlite3_bind_text(statement, index, text, -1, SQLITE_TRANSIENT);
}

static int bind_value(sqlite3_stmt *statement, int index, char type, va_list *values)
{
    switch (type) {
    case 'i':
        return bind_integer(statement, index, va_arg(*values, int64_t));
    case 'n':
        return sqlite3_bind_int(statement, index, va_arg(*values, int));
    case 'r': {
        uint32_t id = va_arg(*values, uint32_t);
        return bind_integer(statement, index, id ? (int64_t)id : UNKNOWN);
    }
    case 'd': /* SQLite itself stores NAN as NULL. */
        return sqlite3_bind_double(statement, index, va_arg(*values, double));
    case 't':
        return bind_text(statement, index, va_arg(*values, const char *));
    default:
        return SQLITE_MISUSE;
    }
}

static struct query begin(sqlite3 *db, const char *sql, const char *types, va_list *values)
{
    struct query query = {.db = db};
    query.status = sqlite3_prepare_v2(db, sql, -1, &query.statement, NULL);
    for (int i = 0; types[i] && query.status == SQLITE_OK; i++)
        query.status = bind_value(query.statement, i + 1, types[i], values);
    return query;
}

struct query query_begin(sqlite3 *db, const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    struct query query = begin(db, sql, types, &values);
    va_end(values);
    return query;
}

bool query_next(struct query *query)
{
    if (query->status == SQLITE_OK || query->status == SQLITE_ROW)
        query->status = sqlite3_step(query->statement);
    return query->status == SQLITE_ROW;
}

void query_repeat(struct query *query, const struct named_value *values)
{
    /* A full disk ends the transaction, and a later row would then be committed on its own. */
    if (!has_failed(query) && sqlite3_get_autocommit(query->db))
        query->status = SQLITE_ABORT;
    if (has_failed(query))
        return;
    sqlite3_stmt *statement = query->statement;
    query->status = sqlite3_reset(statement);
    for (int i = 0; values[i].column && query->status == SQLITE_OK; i++) {
        if (values[i].type == SQL_TEXT)
            query->status = bind_text(statement, i + 1, values[i].text);
        else if (values[i].type == SQL_REAL)
            query->status = sqlite3_bind_double(statement, i + 1, values[i].real);
        else
            query->status = bind_integer(statement, i + 1, values[i].integer);
    }
    query_next(query);
}

static bool query_failure(sqlite3 *db, struct error *error)
{
    if (sqlite3_errcode(db) == SQLITE_BUSY)
        return FAIL(error, "another process keeps the database locked; end it and try again");
    /* SQLite has no other word for a quota or a limit on file size. */
    bool is_vague = sqlite3_extended_errcode(db) == SQLITE_IOERR_WRITE;
    return FAIL(error, "%s%s", sqlite3_errmsg(db),
                is_vague ? "; see whether a quota or `ulimit -f` was reached" : "");
}

bool query_end(struct query *query, struct error *error)
{
    bool ok = !has_failed(query);
    if (query->status == SQLITE_ABORT)
        error_set(error, "a write to the database failed; see whether the disk is full");
    else if (!ok && sqlite3_errcode(query->db) == query->status)
        query_failure(query->db, error);
    else if (!ok)
        error_set(error, "%s", sqlite3_errstr(query->status));
    sqlite3_finalize(query->statement);
    free(query->fields);
    query->statement = NULL;
    query->fields = NULL;
    return ok;
}

/* Asking the value for its type costs less than asking the statement again. The value needs no
 * lock, since no two threads share a connection. */
int64_t query_integer(const struct query *query, int column)
{
    sqlite3_value *value = sqlite3_column_value(query->statement, column);
    int64_t number = sqlite3_value_int64(value);
    return number == 0 && sqlite3_value_type(value) == SQLITE_NULL ? UNKNOWN : number;
}

double query_real(const struct query *query, int column)
{
    sqlite3_value *value = sqlite3_column_value(query->statement, column);
    double number = sqlite3_value_double(value);
    return number == 0 && sqlite3_value_type(value) == SQLITE_NULL ? NAN : number;
}

const char *query_text(const struct query *query, int column)
{
    const char *text = (const char *)sqlite3_column_text(query->statement, column);
    if (!text && sqlite3_errcode(sqlite3_db_handle(query->statement)) == SQLITE_NOMEM)
        memory_exhausted();
    return text;
}

bool query_run(sqlite3 *db, struct error *error, const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    struct query query = begin(db, sql, types, &values);
    va_end(values);
    while (query_next(&query))
        continue;
    return query_end(&query, error);
}

bool query_scalar(sqlite3 *db, int64_t *value, struct error *error, const char *sql,
                  const char *types, ...)
{
    va_list values;
    va_start(values, types);
    struct query query = begin(db, sql, types, &values);
    va_end(values);
    *value = query_next(&query) ? query_integer(&query, 0) : UNKNOWN;
    return query_end(&query, error);
}

bool query_script(sqlite3 *db, const char *sql, struct error *error)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK || query_failure(db, error);
}

struct query query_select(sqlite3 *db, const struct field *fields, const char *clauses,
                          const char *types, ...)
{
    struct sentence sql = {0};
    size_t count = 0;
    for (; fields[count].sql; count++)
        sentence_add(&sql, "%s%s", count ? ", " : "SELECT ", fields[count].sql);
    sentence_add(&sql, " %s", clauses);
    va_list values;
    va_start(values, types);
    struct query query = begin(db, sql.text, types, &values);
    va_end(values);
    free(sql.text);
    query.fields = memcpy(allocate(count + 1, sizeof *fields), fields, count * sizeof *fields);
    return query;
}

void query_read(const struct query *query, void *row, struct intern_table *texts)
{
    for (int i = 0; query->fields[i].sql; i++) {
        void *member = (char *)row + query->fields[i].offset;
        switch (query->fields[i].type) {
        case SQL_TEXT:
            *(const char **)member =
                texts ? intern_keep(texts, query_text(query, i)) : query_text(query, i);
            break;
        case SQL_BOOL:
            *(bool *)member = sqlite3_column_int64(query->statement, i) > 0;
            break;
        case SQL_INT:
            *(int *)member = sqlite3_column_int(query->statement, i);
            break;
        case SQL_INT64:
            *(int64_t *)member = query_integer(query, i);
            break;
        case SQL_REAL:
            *(double *)member = query_real(query, i);
            break;
        }
    }
}

bool query_read_next(struct query *query, void *row, struct intern_table *texts)
{
    bool has_row = query_next(query);
    if (has_row)
        query_read(query, row, texts);
    return has_row;
}

bool query_rows(struct query query, void *array, size_t row_bytes, struct intern_table *texts,
                struct error *error)
{
    ARRAY(char) rows;
    memcpy(&rows, array, sizeof rows);
    while (query_next(&query)) {
        rows.items = array_grow(rows.items, rows.count, &rows.capacity, row_bytes);
        query_read(&query, rows.items + row_bytes * rows.count++, texts);
    }
    memcpy(array, &rows, sizeof rows);
    return query_end(&query, error);
}

bool query_row(struct query query, void *row, struct intern_table *texts, struct error *error)
{
    query_read_next(&query, row, texts);
    return query_end(&query, error);
}
