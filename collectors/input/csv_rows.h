/* A CSV file as rows of cells, pulled one at a time from libcsv. Importers use csv.h instead. */
#pragma once

#include "collectors/input/stream.h"
#include "schema/util/memory.h"

#include <csv.h>

enum row_status {
    ROW_WHOLE,
    ROW_UNENDED, /* the file ends after this row's last cell, with no line break */
    ROW_CUT_OFF, /* it ends inside quotes, or the gzip data stops early; the row is no good */
    ROW_NONE,
    ROW_FAILED,
};

struct csv_rows {
    const char *path;
    int64_t line; /* where the current row starts, from 1 */
    char separator;

    ARRAY(char) text;          /* the row's cells, each ending with a NUL */
    ARRAY(size_t) cell_starts; /* into `text` */
    bool row_ended;

    struct csv_parser parser;
    struct stream *stream;
    enum stream_status stream_status;
    const char *next, *end;        /* what is left of the stream's last chunk */
    const char *next_lf, *next_cr; /* in that chunk, or `end` */
    int64_t breaks_seen;
    char last_byte;
};

/* `path` must outlast the rows. After success, release them with csv_rows_close(). */
bool csv_rows_open(struct csv_rows *rows, const char *path, stream_progress *progress,
                   struct error *error);
void csv_rows_close(struct csv_rows *rows);

/* Tries each line with each separator until `is_header` accepts one, which is then the current
 * row. ROW_NONE if no line that starts within `limit_bytes` will do. */
enum row_status csv_rows_find_header(struct csv_rows *rows, int64_t limit_bytes,
                                     bool (*is_header)(const struct csv_rows *, void *context),
                                     void *context, struct error *error);

enum row_status csv_rows_next(struct csv_rows *rows, struct error *error);

/* Without surrounding white space; "" past the row's end. */
static inline const char *csv_rows_cell(const struct csv_rows *rows, size_t index)
{
    return index < rows->cell_starts.count ? rows->text.items + rows->cell_starts.items[index] : "";
}

/* The number of cells up to the last one that is not empty. */
size_t csv_rows_filled_count(const struct csv_rows *rows);
