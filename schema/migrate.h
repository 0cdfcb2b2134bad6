/* The file format: fact tables change by numbered migrations; derived tables and views are
 * dropped and made anew, after which every session is analysed again. */
#pragma once

#include "schema/query.h"

enum format_state { FORMAT_EMPTY, FORMAT_OUTDATED, FORMAT_CURRENT };

/* The tables that hold facts by session_id, ending with NULL. */
extern const char *const fact_tables[];

/* Only reads. Fails for a file that is not memprof's, or has a newer format. */
bool format_inspect(sqlite3 *db, enum format_state *state, struct error *error);

/* Needs a transaction. */
bool format_update(sqlite3 *db, struct error *error);
