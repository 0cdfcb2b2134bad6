#include "cli/output/json.h"

#include "cli/output/text.h"
#include "schema/util/memory.h"

#include <string.h>
#include <yajl/yajl_gen.h>

struct json {
    yajl_gen generator;
    FILE *out;
    bool indented;
};

static void write_bytes(void *out, const char *bytes, size_t count)
{
    fwrite_unlocked(bytes, 1, count, out);
}

struct json *json_open(FILE *out, bool indented)
{
    struct json *json = allocate(1, sizeof *json);
    *json = (struct json){yajl_gen_alloc(NULL), out, indented};
    if (!json->generator)
        memory_exhausted();
    yajl_gen_config(json->generator, yajl_gen_print_callback, write_bytes, out);
    yajl_gen_config(json->generator, yajl_gen_beautify, (int)indented);
    yajl_gen_config(json->generator, yajl_gen_indent_string, "  ");
    return json;
}

void json_close(struct json *json)
{
    if (!json->indented)
        fputc('\n', json->out);
    yajl_gen_free(json->generator);
    free(json);
}

/* yajl escapes the C0 controls, and passes on whatever else it is given. */
static void write_string(struct json *json, const char *text)
{
    static const char escaped[] = "\1\2\3\4\5\6\a\b\t\n\v\f\r\16\17"
                                  "\20\21\22\23\24\25\26\27\30\31\32\33\34\35\36\37";
    char *valid = text_valid(text, escaped);
    yajl_gen_string(json->generator, (const unsigned char *)valid, strlen(valid));
    free(valid);
}

static yajl_gen after_key(struct json *json, const char *key)
{
    if (key)
        write_string(json, key);
    return json->generator;
}

void json_begin_object(struct json *json, const char *key)
{
    yajl_gen_map_open(after_key(json, key));
}

void json_end_object(struct json *json)
{
    yajl_gen_map_close(json->generator);
}

void json_begin_array(struct json *json, const char *key)
{
    yajl_gen_array_open(after_key(json, key));
}

void json_end_array(struct json *json)
{
    yajl_gen_array_close(json->generator);
}

void json_cell(struct json *json, const char *key, struct cell cell)
{
    yajl_gen generator = after_key(json, key);
    char digits[32];
    switch (cell.type) {
    case CELL_NULL:
        yajl_gen_null(generator);
        break;
    case CELL_INTEGER:
        yajl_gen_integer(generator, cell.integer);
        break;
    case CELL_REAL: /* yajl_gen_double() would write 0.1 with twenty digits. */
        yajl_gen_number(generator, digits, snprintf(digits, sizeof digits, REAL_FORMAT, cell.real));
        break;
    case CELL_TEXT:
        write_string(json, cell.text);
        break;
    }
}

void json_text(struct json *json, const char *key, const char *text)
{
    json_cell(json, key, cell_text(text));
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    json_cell(json, key, cell_integer(value));
}

void json_real(struct json *json, const char *key, double value)
{
    json_cell(json, key, cell_real(value));
}

void json_bool(struct json *json, const char *key, bool value)
{
    yajl_gen_bool(after_key(json, key), value);
}

void json_members(struct json *json, const struct column *columns, size_t column_count,
                  const void *row)
{
    for (size_t i = 0; i < column_count; i++)
        json_cell(json, columns[i].name, column_cell(&columns[i], row));
}

void json_rows(struct json *json, const char *key, const struct column *columns,
               size_t column_count, const void *rows, size_t row_count, size_t row_bytes)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < row_count; i++) {
        json_begin_object(json, NULL);
        json_members(json, columns, column_count, (const char *)rows + i * row_bytes);
        json_end_object(json);
    }
    json_end_array(json);
}
