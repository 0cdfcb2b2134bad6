#include "cli/commands.h"
#include "cli/database.h"
#include "cli/message.h"

#include <inttypes.h>

/* Elsewhere a shared name means the newest, but a wrong guess here cannot be undone. */
static bool find_only_session(sqlite3 *db, const char *reference, int64_t *id, struct error *error)
{
    int64_t namesakes;
    if (!store_find_session(db, reference, id, error) ||
        !query_scalar(db, &namesakes, error,
                      "SELECT count(*) FROM sessions WHERE name = ?1 AND CAST(?2 AS TEXT) <> ?1",
                      "ti", reference, *id))
        return false;
    return namesakes <= 1 ||
           FAIL(error, "%" PRId64 " sessions are named '%s'; give their ids from `memprof list`",
                namesakes, reference);
}

static bool remove_sessions(sqlite3 *db, const struct invocation *invocation, int64_t *ids,
                            struct error *error)
{
    for (size_t i = 0; i < invocation->operands.count; i++)
        if (!find_only_session(db, invocation_operand(invocation, i), &ids[i], error))
            return false;
    for (size_t i = 0; i < invocation->operands.count; i++)
        if (!store_remove_session(db, ids[i], error))
            return false;
    return true;
}

static int run_rm(const struct invocation *invocation, struct error *error)
{
    sqlite3 *db;
    int64_t *ids = allocate(invocation->operands.count, sizeof *ids);
    /* Not database_open(): a session that can no longer be analysed must still be removable. */
    bool ok = store_open(database_path(invocation), STORE_CHANGE, &db, error) &&
              store_begin(db, error) &&
              store_finish(db, remove_sessions(db, invocation, ids, error), error);
    for (size_t i = 0; ok && i < invocation->operands.count; i++)
        message("removed session %" PRId64, ids[i]);
    sqlite3_close(db);
    free(ids);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command rm_command = {
    .name = "rm",
    .operands = "SESSION...",
    .summary = "remove sessions from the database",
    .examples = "memprof rm 3\n"
                "memprof rm warmup 4 5",
    .min_operands = 1,
    .max_operands = -1,
    .run = run_rm,
};
