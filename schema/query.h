/* SQL statements whose values are always bound, never pasted into the text.
 *
 * Wide rows are read and written by column name; see query_select() and session_rows.h. For the
 * few parameters of a statement, `types` has one letter for each value that follows it:
 *   i  int64_t, NULL if UNKNOWN        n  int or enum, as it is
 *   r  uint32_t id, NULL if 0          d  double, NULL if NAN
 *   t  const char *, which may be NULL and is copied; invalid UTF-8 becomes U+FFFD
 */
#pragma once

#include "schema/util/error.h"
#include "schema/util/intern.h"
#include "schema/util/unknown.h"

#include <sqlite3.h>
#include <stddef.h>

/* A failure anywhere makes query_next() false and is reported by query_end():
 *
 *     struct query query = query_begin(db, "SELECT ... WHERE session_id = ?", "i", id);
 *     while (query_next(&query))
 *         use(query_integer(&query, 0));
 *     return query_end(&query, error);
 */
struct query {
    sqlite3 *db;
    sqlite3_stmt *statement;
    int status;
    struct field *fields; /* from query_select() */
};

struct query query_begin(sqlite3 *db, const char *sql, const char *types, ...);
bool query_next(struct query *query);
bool query_end(struct query *query, struct error *error);

/* Columns of the current row. NULL gives UNKNOWN, NAN and NULL. Text lasts until the next row. */
int64_t query_integer(const struct query *query, int column);
double query_real(const struct query *query, int column);
const char *query_text(const struct query *query, int column);

/* Runs one statement to its end. */
bool query_run(sqlite3 *db, struct error *error, const char *sql, const char *types, ...);

/* The first column of the first row; UNKNOWN where there is no row. */
bool query_scalar(sqlite3 *db, int64_t *value, struct error *error, const char *sql,
                  const char *types, ...);

/* Runs any number of statements that take no values. */
bool query_script(sqlite3 *db, const char *sql, struct error *error);

enum sql_type { SQL_TEXT, SQL_BOOL, SQL_INT, SQL_INT64, SQL_REAL };

/* A member of a struct and the column or expression that fills it. NULL reads as NULL, false, 0
 * (int, uint32_t and enums), UNKNOWN (int64_t) or NAN. A table of fields ends with {0}:
 *
 *     typedef struct region row;
 *     static const struct field fields[] = {GET(row, ops), GET_AS(row, ms, "ns / 1e6"), {0}};
 *     struct query query = query_select(db, fields, "FROM regions WHERE session_id = ?", "i", id);
 *     while (query_next(&query))
 *         query_read(&query, ARRAY_PUSH(&regions), &texts);
 */
struct field {
    const char *sql;
    size_t offset;
    enum sql_type type;
};

/* clang-format off */
#define GET_AS(row, member, sql)                                                                 \
    {sql, offsetof(row, member),                                                                   \
     _Generic(((row *)0)->member, const char *: SQL_TEXT, bool: SQL_BOOL, int: SQL_INT,            \
              unsigned: SQL_INT, int64_t: SQL_INT64, double: SQL_REAL)}
#define GET(row, member) GET_AS(row, member, #member)
/* clang-format on */

/* `clauses` is the statement from FROM on. */
struct query query_select(sqlite3 *db, const struct field *fields, const char *clauses,
                          const char *types, ...);

/* Sets the members of `row` that the fields name. `texts` owns the text; without it, text lasts
 * until the next row. */
void query_read(const struct query *query, void *row, struct intern_table *texts);

/* query_next() and then, if there is a row, query_read(). */
bool query_read_next(struct query *query, void *row, struct intern_table *texts);

/* Both end the query. The first appends every row to an ARRAY; the second reads one, if any. */
#define QUERY_ROWS(query, array, texts, error)                                                     \
    query_rows(query, array, sizeof *(array)->items, texts, error)
bool query_rows(struct query query, void *array, size_t row_bytes, struct intern_table *texts,
                struct error *error);
bool query_row(struct query query, void *row, struct intern_table *texts, struct error *error);

/* A column's name and value, for writing rows. UNKNOWN, NAN and NULL are stored as NULL, and so
 * is an id of 0. */
struct named_value {
    const char *column;
    enum sql_type type;
    union {
        const char *text;
        int64_t integer;
        double real;
    };
};

static inline struct named_value named_text(const char *column, const char *text)
{
    return (struct named_value){column, SQL_TEXT, .text = text};
}

static inline struct named_value named_integer(const char *column, int64_t integer)
{
    return (struct named_value){column, SQL_INT64, .integer = integer};
}

static inline struct named_value named_real(const char *column, double real)
{
    return (struct named_value){column, SQL_REAL, .real = real};
}

/* clang-format off */
#define SET(column, value)                                                                         \
    _Generic((value), char *: named_text, const char *: named_text, float: named_real,             \
             double: named_real, default: named_integer)(#column, value)
/* clang-format on */
#define SET_ID(column, id) named_integer(#column, (id) ? (int64_t)(id) : UNKNOWN)
#define SET_ROUNDED(column, real) named_integer(#column, known_from_real(real))
#define NAMED_VALUES(...) ((struct named_value[]){__VA_ARGS__, {0}})

/* Runs a begun statement with new values, for writing rows in a loop. Needs a transaction. */
void query_repeat(struct query *query, const struct named_value *values);
