#include "cli/database.h"

#include "analyzers/analyze.h"
#include "analyzers/results/sessions.h"
#include "analyzers/results/summary.h"
#include "cli/message.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *database_path(const struct invocation *invocation)
{
    const char *path = option_text(invocation, "db");
    if (!path)
        path = getenv("MEMPROF_DB");
    return path && path[0] ? path : "memprof.db";
}

static bool analyze_again(sqlite3 **db, int64_t id, struct error *error)
{
    if (store_make_writable(db, error) && store_begin(*db, error) &&
        store_finish(*db, analyze_session(*db, id, error), error))
        return true;
    error_prefix(error, "cannot analyse session %" PRId64 " again", id);
    return false;
}

/* Each session is a transaction, so other commands get their turn and an interruption loses little.
 * `only_id` may be UNKNOWN, for all. */
static bool analyze_outdated(sqlite3 **db, int64_t only_id, struct error *error)
{
    struct session_match next;
    if (!query_row(select_outdated_sessions(*db, only_id, 0), &next, NULL, error))
        return false;
    int64_t total = next.count;
    if (total == 0)
        return true;
    if (total > 1)
        message("analysing %" PRId64 " sessions again for this version of memprof", total);
    else
        message("analysing a session again for this version of memprof");

    bool ok = true;
    for (int64_t done = 0; ok && next.count; done++) {
        message_progress("%" PRId64 " of %" PRId64 " done", done, total);
        ok = analyze_again(db, next.id, error) &&
             query_row(select_outdated_sessions(*db, only_id, next.id), &next, NULL, error);
    }
    message_end_progress();
    return ok;
}

bool database_open(const struct invocation *invocation, enum store_mode mode, sqlite3 **db,
                   struct error *error)
{
    return store_open(database_path(invocation), mode, db, error) &&
           (mode != STORE_READ || analyze_outdated(db, UNKNOWN, error));
}

bool database_find(const struct invocation *invocation, size_t operand, sqlite3 **db,
                   int64_t *session_id, struct error *error)
{
    return store_find_session(*db, invocation_operand(invocation, operand), session_id, error) &&
           analyze_outdated(db, *session_id, error);
}

bool database_open_for(const struct invocation *invocation, bool reads_others, sqlite3 **db,
                       int64_t *session_id, struct error *error)
{
    return store_open(database_path(invocation), STORE_READ, db, error) &&
           (!reads_others || analyze_outdated(db, UNKNOWN, error)) &&
           database_find(invocation, 0, db, session_id, error);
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
    struct query notes = select_notes(db, session_id);
    for (struct note_summary note; query_read_next(&notes, &note, NULL);)
        message("%s%s", strcmp(note.severity, "warning") == 0 ? "warning: " : "", note.text);
    return query_end(&notes, error);
}
