#include "cli/database.h"

#include "analyzers/analyze.h"
#include "cli/message.h"

#include <inttypes.h>
#include <string.h>

const char *database_path(const struct invocation *invocation)
{
    const char *path = option_text(invocation, "db");
    if (!path)
        path = getenv("MEMPROF_DB");
    return path && path[0] ? path : "memprof.db";
}

static bool analyze_outdated_sessions(sqlite3 **db, struct error *error)
{
    for (int64_t id = 0;;) {
        if (!query_scalar(*db, &id, error,
                          "SELECT min(id) FROM session"
                          " WHERE id > ? AND coalesce(analysis_version, 0) < ?",
                          "in", id, ANALYSIS_VERSION))
            return false;
        if (!is_known(id))
            break;
        if (!store_make_writable(db, error) || !store_begin(*db, error) ||
            !store_finish(*db, analyze_session(*db, id, error), error)) {
            error_prefix(error, "cannot analyse session %" PRId64 " again", id);
            return false;
        }
    }
    return true;
}

bool database_open(const struct invocation *invocation, enum store_mode mode, sqlite3 **db,
                   struct error *error)
{
    if (store_open(database_path(invocation), mode, db, error) &&
        analyze_outdated_sessions(db, error))
        return true;
    sqlite3_close(*db);
    *db = NULL;
    return false;
}

bool database_add_session(sqlite3 *db, const struct new_session *session, int64_t *session_id,
                          struct error *error)
{
    if (!store_begin(db, error))
        return false;
    struct writer *writer = writer_begin(db, session->name, session->command, session->batch);
    bool collected = session->collect(writer, session->context, error);
    /* A failed write is the cause of whatever the collector then reported, so its message wins. */
    bool written = writer_end(writer, session_id, error);
    bool ok = collected && written && analyze_session(db, *session_id, error);
    return store_finish(db, ok, error);
}

bool database_print_notes(sqlite3 *db, int64_t session_id, struct error *error)
{
    struct query notes = query_begin(
        db, "SELECT severity = 'warning', text FROM notes WHERE session_id = ? ORDER BY id", "i",
        session_id);
    while (query_next(&notes))
        message("%s%s", query_integer(&notes, 0) ? "warning: " : "", query_text(&notes, 1));
    return query_end(&notes, error);
}
