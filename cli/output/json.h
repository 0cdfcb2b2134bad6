/* Streams one JSON value, which is always valid UTF-8. A `key` names a member of the open object,
 * and is NULL in an array and at the top. Unknown values are written as null. */
#pragma once

#include "cli/output/column.h"

#include <stdio.h>

struct json;

/* `indented` is for people; without it the value takes one line. */
struct json *json_open(FILE *out, bool indented);
void json_close(struct json *json);

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

void json_cell(struct json *json, const char *key, struct cell cell);
void json_text(struct json *json, const char *key, const char *text);
void json_integer(struct json *json, const char *key, int64_t value);
void json_real(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);

/* Adds a member to the open object for each column. */
void json_members(struct json *json, const struct column *columns, size_t column_count,
                  const void *row);

/* An array with such an object for each of the rows, which lie `row_bytes` apart. */
void json_rows(struct json *json, const char *key, const struct column *columns,
               size_t column_count, const void *rows, size_t row_count, size_t row_bytes);

/* The same for a C array of columns and an ARRAY of rows. */
#define JSON_ROWS(json, key, columns, rows)                                                        \
    json_rows(json, key, columns, sizeof(columns) / sizeof(struct column), (rows)->items,          \
              (rows)->count, sizeof *(rows)->items)
