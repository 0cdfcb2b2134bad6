#include "cli/output/table.h"

#include "cli/output/text.h"
#include "schema/util/memory.h"

#include <csv.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* Text is held back a page at a time, to find the widths. They only ever grow. */
enum { PAGE_ROWS = 1000, GAP = 2, NARROWEST_ELIDED = 24 };

struct layout {
    int width;
    bool right_aligned;
};

struct table {
    FILE *out;
    enum format format;
    const struct column *columns;
    size_t column_count;
    struct cell *cells; /* for table_row() */
    struct json *json;

    int line_width;
    struct layout *layouts;
    ARRAY(char *) page;
};

/* A spreadsheet runs a cell that starts with one of "=+-@", even after blanks or in quotes. */
static void print_csv_text(FILE *out, const char *text)
{
    char *valid = text_valid(text, "\t\n");
    char first = valid[strspn(valid, " \t\n")];
    char *cell = text_format("%s%s", first && strchr("=+-@", first) ? "'" : "", valid);
    if (!cell[0] || strpbrk(cell, ",;\"\t\n"))
        csv_fwrite(out, cell, strlen(cell));
    else
        fputs(cell, out);
    free(cell);
    free(valid);
}

static void print_csv_row(struct table *table, const struct cell *cells)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (cells[i].type == CELL_TEXT)
            print_csv_text(table->out, cells[i].text);
        else if (cells[i].type == CELL_INTEGER)
            fprintf(table->out, "%" PRId64, cells[i].integer);
        else if (cells[i].type == CELL_REAL)
            fprintf(table->out, REAL_FORMAT, cells[i].real);
        fputc(i + 1 < table->column_count ? ',' : '\n', table->out);
    }
}

static void print_json_row(struct table *table, const struct cell *cells)
{
    json_begin_object(table->json, NULL);
    for (size_t i = 0; i < table->column_count; i++)
        json_cell(table->json, table->columns[i].name, cells[i]);
    json_end_object(table->json);
}

static void narrow_to_fit(struct table *table)
{
    int excess = -table->line_width - GAP;
    for (size_t i = 0; i < table->column_count; i++)
        excess += table->layouts[i].width + GAP;
    for (; excess > 0; excess--) {
        struct layout *widest = table->layouts;
        for (size_t i = 1; i < table->column_count; i++)
            if (table->layouts[i].width > widest->width)
                widest = &table->layouts[i];
        if (widest->width <= NARROWEST_ELIDED)
            break;
        widest->width--;
    }
}

static void print_page(struct table *table)
{
    if (!table->column_count)
        return;
    if (table->line_width)
        narrow_to_fit(table);
    int blanks = 0; /* held back, so that no line ends with them */
    for (size_t i = 0, column = 0; i < table->page.count; i++) {
        const struct layout *layout = &table->layouts[column];
        char *text = text_elide(table->page.items[i], layout->width);
        int padding = layout->width - text_width(text);
        blanks += layout->right_aligned ? padding : 0;
        if (text[0]) {
            fprintf(table->out, "%*s%s", blanks, "", text);
            blanks = 0;
        }
        blanks += GAP + (layout->right_aligned ? 0 : padding);
        if (++column == table->column_count) {
            column = 0;
            fputc('\n', table->out);
            blanks = 0;
        }
        free(text);
        free(table->page.items[i]);
    }
    table->page.count = 0;
}

static void add_text_row(struct table *table, const struct cell *cells)
{
    for (size_t i = 0; i < table->column_count; i++) {
        char *text = column_show(&table->columns[i], cells[i]);
        struct layout *layout = &table->layouts[i];
        layout->width = MAX(layout->width, text_width(text));
        layout->right_aligned |= table->columns[i].quantity != AS_TEXT ||
                                 cells[i].type == CELL_INTEGER || cells[i].type == CELL_REAL;
        *ARRAY_PUSH(&table->page) = text;
    }
    if (table->page.count >= PAGE_ROWS * table->column_count)
        print_page(table);
}

struct table *table_begin(FILE *out, enum format format, const struct column *columns,
                          size_t column_count)
{
    struct table *table = allocate(1, sizeof *table);
    *table = (struct table){out,
                            format,
                            columns,
                            column_count,
                            .cells = allocate(column_count, sizeof *table->cells),
                            .layouts = allocate(column_count, sizeof *table->layouts)};
    if (format == FORMAT_JSON) {
        table->json = json_open(out, true);
        json_begin_array(table->json, NULL);
        return table;
    }
    for (size_t i = 0; i < column_count; i++)
        table->cells[i] = cell_text(format == FORMAT_CSV ? columns[i].name : columns[i].heading);
    table_cells(table, table->cells);
    return table;
}

void table_fit(struct table *table, int width)
{
    table->line_width = width;
}

void table_cells(struct table *table, const struct cell *cells)
{
    if (table->format == FORMAT_JSON)
        print_json_row(table, cells);
    else if (table->format == FORMAT_CSV)
        print_csv_row(table, cells);
    else
        add_text_row(table, cells);
}

void table_row(struct table *table, const void *row)
{
    for (size_t i = 0; i < table->column_count; i++)
        table->cells[i] = column_cell(&table->columns[i], row);
    table_cells(table, table->cells);
}

void table_end(struct table *table)
{
    if (table->format == FORMAT_TEXT)
        print_page(table);
    if (table->json) {
        json_end_array(table->json);
        json_close(table->json);
    }
    free(table->page.items);
    free(table->layouts);
    free(table->cells);
    free(table);
}

void table_print(FILE *out, enum format format, const struct column *columns, size_t column_count,
                 const void *rows, size_t row_count, size_t row_bytes)
{
    struct table *table = table_begin(out, format, columns, column_count);
    table_fit(table, text_table_width());
    for (size_t i = 0; i < row_count; i++)
        table_row(table, (const char *)rows + i * row_bytes);
    table_end(table);
}
