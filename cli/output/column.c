#include "cli/output/column.h"

#include "cli/output/text.h"
#include "schema/util/memory.h"
#include "schema/util/unknown.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

struct cell cell_integer(int64_t value)
{
    return (struct cell){is_known(value) ? CELL_INTEGER : CELL_NULL, .integer = value};
}

struct cell cell_real(double value)
{
    return (struct cell){isfinite(value) ? CELL_REAL : CELL_NULL, .real = value};
}

struct cell cell_text(const char *text)
{
    return (struct cell){text ? CELL_TEXT : CELL_NULL, .text = text};
}

struct cell cell_figure(enum quantity quantity, double value)
{
    bool whole = quantity == AS_ID || quantity == AS_BYTES || quantity == AS_NS ||
                 quantity == AS_BYTES_PER_S || quantity == AS_FLOPS;
    return whole && is_known(known_from_real(value)) ? cell_integer(known_from_real(value))
                                                     : cell_real(value);
}

double column_figure(const struct column *column, const void *row)
{
    return *(const double *)((const char *)row + column->offset);
}

struct cell column_cell(const struct column *column, const void *row)
{
    if (column->quantity == AS_TEXT)
        return cell_text(*(const char *const *)((const char *)row + column->offset));
    return cell_figure(column->quantity, column_figure(column, row));
}

static double cell_number(struct cell cell)
{
    return cell.type == CELL_INTEGER ? (double)cell.integer : cell.real;
}

char *column_show(const struct column *column, struct cell cell)
{
    if (cell.type == CELL_NULL)
        return text_copy(UNKNOWN_TEXT);
    if (cell.type == CELL_TEXT)
        return text_safe(cell.text);
    if (column->quantity != AS_TEXT)
        return text_copy(show(column->quantity, cell_number(cell)).text);
    return cell.type == CELL_INTEGER ? text_format("%" PRId64, cell.integer)
                                     : text_format(REAL_FORMAT, cell.real);
}

int column_width(const struct column *column)
{
    static const int widths[] = {
        [AS_ID] = 4,      [AS_NUMBER] = 6, [AS_BYTES] = 7, [AS_NS] = 7,     [AS_BYTES_PER_S] = 5,
        [AS_PERCENT] = 6, [AS_CHANGE] = 7, [AS_RATIO] = 5, [AS_JOULES] = 7, [AS_FLOPS] = 10,
    };
    return column->quantity == AS_TEXT ? 0
                                       : MAX(widths[column->quantity], text_width(column->heading));
}

int column_compare(const struct column *column, const void *row, const void *other_row)
{
    struct cell a = column_cell(column, row), b = column_cell(column, other_row);
    if (a.type == CELL_NULL || b.type == CELL_NULL)
        return COMPARE(a.type == CELL_NULL, b.type == CELL_NULL);
    if (a.type == CELL_TEXT)
        return strverscmp(a.text, b.text);
    return COMPARE(cell_number(b), cell_number(a));
}

bool column_is_ever_known(const struct column *column, const void *rows, size_t row_count,
                          size_t row_bytes)
{
    for (size_t i = 0; i < row_count; i++)
        if (column_cell(column, (const char *)rows + i * row_bytes).type != CELL_NULL)
            return true;
    return false;
}
