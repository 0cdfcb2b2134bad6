#include "collectors/input/csv.h"

#include "collectors/input/csv_rows.h"
#include "schema/util/format.h"
#include "schema/util/match.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum {
    TITLE_LIMIT_BYTES = 64 * 1024,
    OUTPUT_LIMIT_BYTES = INPUT_MAX_FIELD_MIB << 20,
    ENOUGH_VOTES = 256, /* cells that fit only one decimal mark */
};

#define ABSENT SIZE_MAX

struct csv {
    const struct csv_layout *layout;
    struct csv_rows rows;
    size_t *cell_of_column;
    char **header_units; /* by column; each may be NULL */
    size_t header_cells;
    size_t fewest_cells; /* of any row so far, or 0 */
    char *decimal_marks; /* by column, 0 where the file does not settle it; NULL until needed */
    struct csv_damage damage;
    bool ended, failed;
    struct error failure;
};

static const char *skip_punctuation(const char *text)
{
    while (*text && !isalnum((unsigned char)*text))
        text++;
    return text;
}

/* A column of percentages is never the one that is wanted under that name. */
static bool is_unit(const char *text)
{
    text += strspn(text, " ");
    return (*text == '[' || *text == '(') && text[1] != '%';
}

static bool same_name(const struct csv_layout *layout, const char *name, const char *cell)
{
    for (;; name++, cell++) {
        name = skip_punctuation(name);
        if (!*name && layout->has_units_in_header && strpbrk(cell, "[("))
            return is_unit(cell);
        cell = skip_punctuation(cell);
        if (!*name || tolower((unsigned char)*name) != tolower((unsigned char)*cell))
            return !*name && !*cell;
    }
}

static char *unit_of(const char *cell)
{
    const char *bracket = strpbrk(cell, "[(");
    return bracket ? text_format("%.*s", (int)strcspn(bracket + 1, "])"), bracket + 1) : NULL;
}

/* An earlier spelling wins over a later one. */
static size_t find_cell(const struct csv_rows *rows, const struct csv_layout *layout, size_t index)
{
    const struct csv_column *column = &layout->columns[index];
    for (size_t i = 0; i < COUNT_OF(column->names) && column->names[i]; i++)
        for (size_t cell = 0; cell < rows->cell_starts.count; cell++)
            if (same_name(layout, column->names[i], csv_rows_cell(rows, cell)))
                return cell;
    return ABSENT;
}

static bool is_header(const struct csv_rows *rows, void *context)
{
    const struct csv_layout *layout = ((const struct csv *)context)->layout;
    for (size_t i = 0; i < layout->column_count; i++)
        if (layout->columns[i].required && find_cell(rows, layout, i) == ABSENT)
            return false;
    return true;
}

static void explain_missing_header(struct csv *csv)
{
    char *message = csv->failure.message;
    const char *joint = "";
    error_set(&csv->failure, "%s: no line of UTF-8 text is a header with the columns",
              csv->rows.path);
    for (size_t i = 0; i < csv->layout->column_count; i++) {
        const struct csv_column *column = &csv->layout->columns[i];
        size_t used = strlen(message);
        if (!column->required)
            continue;
        snprintf(message + used, sizeof csv->failure.message - used, "%s \"%s\"", joint,
                 column->names[0]);
        joint = ",";
    }
}

static bool read_header(struct csv *csv)
{
    const struct csv_layout *layout = csv->layout;
    int64_t limit_bytes = layout->is_terminal_output ? OUTPUT_LIMIT_BYTES : TITLE_LIMIT_BYTES;
    enum row_status status =
        csv_rows_find_header(&csv->rows, limit_bytes, is_header, csv, &csv->failure);
    if (status == ROW_NONE)
        explain_missing_header(csv);
    if (status != ROW_WHOLE)
        return false;
    for (size_t i = 0; i < layout->column_count; i++) {
        csv->cell_of_column[i] = find_cell(&csv->rows, layout, i);
        csv->header_units[i] = unit_of(csv_text(csv, i));
    }
    csv->header_cells = csv_rows_filled_count(&csv->rows);
    return true;
}

struct csv *csv_open(const char *path, const struct csv_layout *layout, stream_progress *progress)
{
    struct csv *csv = allocate(1, sizeof *csv);
    csv->layout = layout;
    csv->cell_of_column = allocate(layout->column_count, sizeof *csv->cell_of_column);
    csv->header_units = allocate(layout->column_count, sizeof *csv->header_units);
    for (size_t i = 0; i < layout->column_count; i++)
        csv->cell_of_column[i] = ABSENT;
    csv->failed = !csv_rows_open(&csv->rows, path, progress, &csv->failure) || !read_header(csv);
    return csv;
}

bool csv_close(struct csv *csv, struct csv_damage *damage, struct error *error)
{
    bool ok = !csv->failed;
    if (!ok)
        *error = csv->failure;
    if (damage)
        *damage = csv->damage;
    csv_rows_close(&csv->rows);
    for (size_t i = 0; i < csv->layout->column_count; i++)
        free(csv->header_units[i]);
    free(csv->header_units);
    free(csv->cell_of_column);
    free(csv->decimal_marks);
    free(csv);
    return ok;
}

bool csv_has_header(const char *path, const struct csv_layout *layout)
{
    struct error ignored;
    return csv_close(csv_open(path, layout, NULL), NULL, &ignored);
}

/* Looks only where the header had its names, which for a row of data fails at once. */
static bool repeats_header(const struct csv *csv)
{
    for (size_t i = 0; i < csv->layout->column_count; i++) {
        const struct csv_column *column = &csv->layout->columns[i];
        bool matches = !column->required;
        for (size_t j = 0; !matches && j < COUNT_OF(column->names) && column->names[j]; j++)
            matches = same_name(csv->layout, column->names[j], csv_text(csv, i));
        if (!matches)
            return false;
    }
    return true;
}

/* Some tools leave out a row's last cells, so the earlier rows are the measure of a whole one. */
static bool is_shortened(const struct csv *csv)
{
    size_t cells = csv->rows.cell_starts.count;
    if (csv->fewest_cells)
        return cells < csv->fewest_cells && cells < csv->header_cells;
    for (size_t i = 0; i < csv->layout->column_count; i++)
        if (csv_has_column(csv, i) && csv->cell_of_column[i] >= cells)
            return true;
    return false;
}

bool csv_next(struct csv *csv)
{
    while (!csv->failed && !csv->ended) {
        enum row_status status = csv_rows_next(&csv->rows, &csv->failure);
        csv->failed = status == ROW_FAILED;
        csv->ended = status != ROW_WHOLE;
        bool has_row = (status == ROW_WHOLE || status == ROW_UNENDED) &&
                       csv_rows_filled_count(&csv->rows) && !repeats_header(csv);
        if (status == ROW_CUT_OFF || (has_row && status == ROW_UNENDED && is_shortened(csv))) {
            csv->damage.cut_off_line = csv->rows.line;
        } else if (has_row) {
            if (!csv->fewest_cells || csv->rows.cell_starts.count < csv->fewest_cells)
                csv->fewest_cells = csv->rows.cell_starts.count;
            return true;
        }
    }
    return false;
}

bool csv_has_column(const struct csv *csv, size_t column)
{
    return csv->cell_of_column[column] != ABSENT;
}

const char *csv_header_unit(const struct csv *csv, size_t column)
{
    return csv->header_units[column] ? csv->header_units[column] : "";
}

int64_t csv_line(const struct csv *csv)
{
    return csv->rows.line;
}

int csv_excess_cells(const struct csv *csv)
{
    size_t cells = csv->rows.cell_starts.count, filled = csv_rows_filled_count(&csv->rows);
    if (cells < csv->header_cells)
        return -(int)(csv->header_cells - cells);
    return filled > csv->header_cells ? (int)(filled - csv->header_cells) : 0;
}

const char *csv_text(const struct csv *csv, size_t column)
{
    return csv_rows_cell(&csv->rows, csv->cell_of_column[column]);
}

bool csv_is_missing(const char *text)
{
    return !isdigit((unsigned char)*text) &&
           MATCH_ANY(text, nocase_is, "", "N/A", "NA", "#N/A", "NaN", "null", "-");
}

void csv_fail(struct csv *csv, const char *format, ...)
{
    if (csv->failed)
        return;
    csv->failed = true;
    FORMAT_INTO(csv->failure.message, format);
    error_prefix(&csv->failure, "%s: line %" PRId64, csv->rows.path, csv->rows.line);
}

void csv_require(struct csv *csv, size_t column)
{
    if (csv_excess_cells(csv) > 0)
        csv_fail(csv, "the row has more cells than the header; is a separator or a decimal comma "
                      "outside quotes?");
    if (csv_has_column(csv, column) && !*csv_text(csv, column))
        csv_fail(csv, "column \"%s\" is empty; remove any rows of totals, units or notes",
                 csv->layout->columns[column].names[0]);
}

/* Reads the file afresh until its numbers show their mark. A column's own cells decide for it,
 * since a spreadsheet may have converted only some columns; else all others, if they agree. */
static char *judge_decimal_marks(const struct csv *csv)
{
    size_t count = csv->layout->column_count;
    int64_t *point_leads = allocate(count, sizeof *point_leads), points = 0, commas = 0;
    struct csv *scout = csv_open(csv->rows.path, csv->layout, NULL);
    while (points + commas < ENOUGH_VOTES && csv_next(scout)) {
        for (size_t i = 0; i < count; i++) {
            struct number unused;
            const char *text = csv->layout->columns[i].shows_locale ? csv_text(scout, i) : "";
            int vote = number_parse(text, '.', &unused) - number_parse(text, ',', &unused);
            point_leads[i] += vote;
            points += vote > 0;
            commas += vote < 0;
        }
    }
    struct error ignored; /* the reader proper will come to the same fault */
    csv_close(scout, NULL, &ignored);

    char *marks = allocate(count, 1);
    for (size_t i = 0; i < count; i++) {
        int64_t lead = point_leads[i] || (points && commas) ? point_leads[i] : points - commas;
        marks[i] = lead > 0 ? '.' : lead < 0 ? ',' : 0;
    }
    free(point_leads);
    return marks;
}

/* The decimal mark under which to read the likes of 1.234 or 1,234, or 0 if there is no telling. */
static char settle_mark(struct csv *csv, size_t column, bool is_whole)
{
    if (!csv->decimal_marks)
        csv->decimal_marks = judge_decimal_marks(csv);
    if (csv->decimal_marks[column])
        return csv->decimal_marks[column];
    bool has_point = strchr(csv_text(csv, column), '.');
    if (is_whole)
        return has_point ? ',' : '.';
    if (csv->layout->is_terminal_output)
        return 0;
    if (has_point)
        return '.';
    return csv->rows.separator == ';' ? ',' : 0;
}

/* A spreadsheet leaves cells that it took for text as they were, so a number that only one mark
 * fits is read with that mark, whatever the rest of the file uses. */
static bool parse_cell(struct csv *csv, size_t column, bool is_whole, struct number *number)
{
    const char *text = csv_text(csv, column), *name = csv->layout->columns[column].names[0];
    if (csv->decimal_marks && csv->decimal_marks[column] &&
        number_parse(text, csv->decimal_marks[column], number))
        return true;
    if (csv_is_missing(text))
        return false;
    struct number with_comma;
    bool fits_point = number_parse(text, '.', number);
    bool fits_comma = number_parse(text, ',', &with_comma);
    char mark = fits_point ? '.' : ',';
    if (!fits_point && !fits_comma) {
        csv_fail(csv, "\"%.40s\" in column \"%s\" is not a number", text, name);
        return false;
    }
    if (fits_point && fits_comma && number->exponent != with_comma.exponent)
        mark = settle_mark(csv, column, is_whole);
    if (!mark)
        csv_fail(csv,
                 "\"%s\" in column \"%s\" is ambiguous: nothing in the file shows whether the mark "
                 "groups thousands or starts a fraction; write the file again under LC_ALL=C",
                 text, name);
    if (mark == ',')
        *number = with_comma;
    return mark != 0;
}

/* What a spreadsheet with the other decimal mark makes of 10,240 is 10,24. That could be undone,
 * but the 10 that it makes of 10,000 elsewhere in the file could not. */
static void refuse_lost_thousands(struct csv *csv, size_t column, double value)
{
    if (fabs(value) < 1000 && value != trunc(value))
        csv_fail(csv,
                 "\"%.40s\" in column \"%s\" must be a whole number, but the file has fractions "
                 "with that mark, as when a spreadsheet takes thousands for decimals and drops "
                 "their zeros; import the original file",
                 csv_text(csv, column), csv->layout->columns[column].names[0]);
}

static struct number read_number(struct csv *csv, size_t column, bool is_whole)
{
    struct number number;
    if (!csv_has_column(csv, column) || !parse_cell(csv, column, is_whole, &number))
        return (struct number){.digits = UNKNOWN};
    if (is_whole)
        refuse_lost_thousands(csv, column, number_real(number));
    if (number_is_rounded(number) && !csv->damage.rounded_line) {
        csv->damage.rounded_line = csv->rows.line;
        csv->damage.rounded_column = csv->layout->columns[column].names[0];
    }
    return number;
}

struct number csv_number(struct csv *csv, size_t column)
{
    return read_number(csv, column, false);
}

struct number csv_whole_number(struct csv *csv, size_t column)
{
    return read_number(csv, column, true);
}

int64_t csv_integer(struct csv *csv, size_t column)
{
    return number_scaled(csv_whole_number(csv, column), 0);
}

void csv_note_damage(struct writer *writer, const char *path, const struct csv_damage *damage)
{
    if (damage->cut_off_line) {
        writer_incomplete(writer);
        writer_note(writer, NOTE_WARNING,
                    "%s is cut off in line %" PRId64 "; the rows above it were imported.", path,
                    damage->cut_off_line);
    }
    if (damage->rounded_line)
        writer_note(writer, NOTE_WARNING,
                    "%s: line %" PRId64 ": column \"%s\" has lost precision, as when a spreadsheet "
                    "saves long numbers like 1.23E+15. Import the original file for exact figures.",
                    path, damage->rounded_line, damage->rounded_column);
}
