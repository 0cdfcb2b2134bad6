/* The part of a report that is about collectives. */
#pragma once

#include "analyzers/results/collectives.h"
#include "cli/output/json.h"

/* Those that have a heading come first. */
enum { SHOWN_COLLECTIVE_COLUMNS = 10 };
extern const struct column collective_columns[15];

/* Their time, the wait in it, and what is missing to say more. The caller frees it. */
char *collectives_describe(const struct collectives *collectives);

/* The columns in which one of the first `row_count` rows has a value. Gives their number. */
size_t collectives_known_columns(const struct collectives *collectives, size_t row_count,
                                 struct column columns[SHOWN_COLLECTIVE_COLUMNS]);

/* A heading, that description and the first rows; nothing where there are none. */
void collectives_print(FILE *out, const struct collectives *collectives, bool all_rows);
