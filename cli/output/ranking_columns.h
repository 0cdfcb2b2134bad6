/* The columns of a ranking, in every format. */
#pragma once

#include "analyzers/results/ranking.h"
#include "cli/output/column.h"

/* In the order of CSV and JSON. */
enum ranking_column {
    RANKING_NAME,
    RANKING_READ,
    RANKING_WRITE,
    RANKING_BYTES,
    RANKING_SHARE,
    RANKING_TIME,
    RANKING_TIME_SHARE,
    RANKING_RATE,
    RANKING_PEAK,
    RANKING_TENSOR_BYTES,
    RANKING_TENSOR_RATIO,
    RANKING_CALLS,
    RANKING_BASIS,
    RANKING_LEVEL,
    RANKING_CLASS, /* this and the rest are for rankings by layer */
    RANKING_MAIN_OP,
    RANKING_BOUND,
    RANKING_CAUSE,
    RANKING_SOURCE,
    RANKING_LIBRARY_SOURCE,
    RANKING_SOURCE_KIND,
    RANKING_COLUMN_COUNT
};

/* The name's column is called after the grouping. */
struct column ranking_column(enum grouping grouping, enum ranking_column which);

/* Fills `columns` with all that the grouping has, and counts them. */
size_t ranking_all_columns(enum grouping grouping, struct column columns[RANKING_COLUMN_COUNT]);

/* The same for a screen `width` columns wide that shows the first `row_count` rows. */
size_t ranking_screen_columns(const struct ranking *ranking, size_t row_count, int width,
                              struct column columns[RANKING_COLUMN_COUNT]);
