/* Turns a session's facts into its derived rows. */
#pragma once

#include "schema/query.h"

/* Raise it when an analyzer's results change: stored sessions are then analysed again. */
enum { ANALYSIS_VERSION = 8 };

/* Replaces the session's derived rows and stamps it with ANALYSIS_VERSION. Needs a transaction. */
bool analyze_session(sqlite3 *db, int64_t session_id, struct error *error);
