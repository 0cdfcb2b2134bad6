/* A session in the formats of other tools. */
#pragma once

#include "cli/report/report.h"

/* Every task, in the Trace Event JSON that Perfetto and chrome://tracing load. */
bool export_perfetto(FILE *out, sqlite3 *db, const struct report *report, struct error *error);

/* The report's step, as "layer;child;op;kernel bytes" lines. */
bool export_folded(FILE *out, sqlite3 *db, const struct report *report, struct error *error);

/* The report as one page, with no script and nothing to fetch. */
bool export_html(FILE *out, sqlite3 *db, const struct report *report, struct error *error);
