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
