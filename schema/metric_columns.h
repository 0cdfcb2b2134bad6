/* Tables with a column for each metric: task_metric, and the derived tables that ask for them.
 * A row for each value would take a task as many inserts as it has metrics. */
#pragma once

#include "schema/metric.h"
#include "schema/session_rows.h"

/* A copy of `sql` in which a C-style comment "each metric: TEXT" or "each GPU metric: TEXT" has
 * become TEXT once for each. In TEXT, $name and $type are those of the metric's column, and
 * $adds_up is 0 for a fraction and else 1. The caller frees it. */
char *metric_columns_expand(const char *sql);

/* Gives task_metric the columns that it lacks, so that a new metric needs no migration. */
bool metric_columns_add(sqlite3 *db, struct error *error);

/* As ROW_INSERT(), with the metrics after the named values. */
#define METRICS_INSERT(rows, table, metrics, ...)                                                  \
    metrics_write(rows, "INSERT INTO " table, metrics,                                             \
                  NAMED_VALUES(SET(session_id, (rows)->session_id), __VA_ARGS__))
void metrics_write(struct session_rows *rows, const char *opening,
                   const struct metric_values *metrics, const struct named_value *values);

/* Reads a session's task_metric alongside its tasks. End it with query_end(). */
struct metric_cursor {
    struct query query;
    bool has_row;
    struct metric_values values;
};

struct metric_cursor metric_cursor_begin(sqlite3 *db, int64_t session_id);

/* NULL if the task has no metrics. `task_id` ascends from one call to the next. */
struct metric_values *metric_cursor_find(struct metric_cursor *cursor, int64_t task_id);
