#include "schema/metric_columns.h"

#include "schema/util/memory.h"

#include <stdio.h>
#include <string.h>

static const char *column_type(enum metric metric)
{
    return metric_table[metric].unit == UNIT_FRACTION ? "REAL" : "INTEGER";
}

static void write_for_metric(FILE *script, const char *pattern, const char *end, enum metric metric)
{
    const char *const words[][2] = {
        {"$name", metric_table[metric].name},
        {"$type", column_type(metric)},
        {"$adds_up", metric_table[metric].unit == UNIT_FRACTION ? "0" : "1"}};
    while (pattern < end) {
        size_t word = 0;
        while (word < COUNT_OF(words) && !text_starts_with(pattern, words[word][0]))
            word++;
        if (word == COUNT_OF(words)) {
            fputc(*pattern++, script);
        } else {
            fputs(words[word][1], script);
            pattern += strlen(words[word][0]);
        }
    }
}

char *metric_columns_expand(const char *sql)
{
    char *text = NULL;
    size_t length;
    FILE *script = open_memstream(&text, &length);
    if (!script)
        memory_exhausted();
    for (const char *place; (place = strstr(sql, "/* each "));) {
        const char *pattern = strchr(place, ':') + 1, *end = strstr(pattern, "*/");
        fwrite(sql, 1, place - sql, script);
        enum metric first = text_starts_with(place, "/* each GPU") ? METRIC_L2_BYTES : 0;
        for (enum metric metric = first; metric < METRIC_COUNT; metric++)
            write_for_metric(script, pattern, end, metric);
        sql = end + strlen("*/");
    }
    fputs(sql, script);
    if (ferror(script) || fclose(script) || !text)
        memory_exhausted();
    return text;
}

bool metric_columns_add(sqlite3 *db, struct error *error)
{
    bool ok = true;
    for (enum metric metric = 0; ok && metric < METRIC_COUNT; metric++) {
        const char *name = metric_table[metric].name;
        char *add = text_format("ALTER TABLE task_metric ADD %s %s", name, column_type(metric));
        int64_t exists;
        ok = query_scalar(db, &exists, error,
                          "SELECT count(*) FROM pragma_table_info('task_metric') WHERE name = ?",
                          "t", name) &&
             (exists || query_script(db, add, error));
        free(add);
    }
    return ok;
}

void metrics_write(struct session_rows *rows, const char *opening,
                   const struct metric_values *metrics, const struct named_value *values)
{
    size_t count = 0;
    while (values[count].column)
        count++;
    struct named_value row[count + METRIC_COUNT + 1];
    memcpy(row, values, count * sizeof *values);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        row[count++] =
            named_real(metric_table[metric].name, metric_rounded(metric, metrics->of[metric]));
    row[count] = (struct named_value){0};
    row_write(rows, opening, "", row);
}

struct metric_cursor metric_cursor_begin(sqlite3 *db, int64_t session_id)
{
    static const char sql[] = "SELECT task_id"
#define METRIC(id, name, ...) ", " name
#include "schema/metric_list.h"
#undef METRIC
                              " FROM task_metric WHERE session_id = ? ORDER BY task_id";
    struct metric_cursor cursor = {query_begin(db, sql, "i", session_id)};
    cursor.has_row = query_next(&cursor.query);
    return cursor;
}

struct metric_values *metric_cursor_find(struct metric_cursor *cursor, int64_t task_id)
{
    while (cursor->has_row && query_integer(&cursor->query, 0) < task_id)
        cursor->has_row = query_next(&cursor->query);
    if (!cursor->has_row || query_integer(&cursor->query, 0) != task_id)
        return NULL;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        double value = query_real(&cursor->query, 1 + (int)metric);
        cursor->values.of[metric] = value >= 0 ? value : NAN;
    }
    return &cursor->values;
}
