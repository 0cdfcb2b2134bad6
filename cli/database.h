/* The database that a command works on. */
#pragma once

#include "cli/command.h"
#include "schema/store.h"
#include "schema/writer.h"

/* --db, else $MEMPROF_DB, else memprof.db. */
const char *database_path(const struct invocation *invocation);

/* Opens it with every session's derived rows up to date. Release it with sqlite3_close(). */
bool database_open(const struct invocation *invocation, enum store_mode mode, sqlite3 **db,
                   struct error *error);

struct new_session {
    const char *name;
    const char *command;
    int64_t batch;
    /* Writes the facts. */
    bool (*collect)(struct writer *writer, void *context, struct error *error);
    void *context;
};

/* Collects and analyses in one transaction, so that a failure leaves the database as it was. */
bool database_add_session(sqlite3 *db, const struct new_session *session, int64_t *session_id,
                          struct error *error);

/* Prints the session's notes on stderr. */
bool database_print_notes(sqlite3 *db, int64_t session_id, struct error *error);
