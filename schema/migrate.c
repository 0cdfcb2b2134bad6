#include "schema/migrate.h"

#include "schema/metric_columns.h"
#include "schema/sql_files.h"
#include "schema/util/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { APPLICATION_ID = 0x4d505246 /* "MPRF" */ };

const char *const fact_tables[] = {"device",
                                   "note",
                                   "counter",
                                   "process",
                                   "layer",
                                   "kernel",
                                   "signature",
                                   "operand",
                                   "op_call",
                                   "operand_address",
                                   "task",
                                   "task_metric",
                                   "stretch",
                                   "energy_reading",
                                   "untraced_period",
                                   "host_wait",
                                   "device_rank",
                                   "memory_window",
                                   "memory_block",
                                   "source_line",
                                   "op_source",
                                   "layer_source",
                                   "autograd_op",
                                   "trial",
                                   "trial_line",
                                   "collective",
                                   "task_collective",
                                   NULL};

static int64_t current_version(void)
{
    int64_t version = 0;
    while (migration_scripts[version])
        version++;
    return version;
}

/* A view or a virtual table in the place of one could give rows without end. */
static bool check_is_table(sqlite3 *db, const char *name, struct error *error)
{
    int64_t impostors;
    return query_scalar(db, &impostors, error,
                        "SELECT count(*) FROM sqlite_master WHERE name = ? COLLATE NOCASE"
                        " AND type != 'trigger' AND sql NOT GLOB 'CREATE TABLE *'",
                        "t", name) &&
           (!impostors || FAIL(error, "the database is damaged: %s is not a table", name));
}

static bool check_fact_tables(sqlite3 *db, struct error *error)
{
    for (const char *const *table = fact_tables; *table; table++)
        if (!check_is_table(db, *table, error))
            return false;
    return check_is_table(db, "session", error);
}

static bool run_scripts(sqlite3 *db, const char *const *scripts, struct error *error)
{
    bool ok = true;
    for (; ok && *scripts; scripts++) {
        char *script = metric_columns_expand(*scripts);
        ok = query_script(db, script, error);
        free(script);
    }
    return ok;
}

/* Whether the file has every derived table and view exactly as this build makes it. SQLite keeps
 * the text of each CREATE, which in our scripts begins a line and ends one with its semicolon. */
static bool compare_derived(sqlite3 *db, bool *is_same, struct error *error)
{
    struct intern_table stored = {0};
    struct query query = query_begin(db, "SELECT sql FROM sqlite_master WHERE sql NOT NULL", "");
    while (query_next(&query))
        intern_text(&stored, query_text(&query, 0), NULL);
    bool is_new = false;
    for (const char *const *source = derived_scripts; *source && !is_new; source++) {
        char *script = metric_columns_expand(*source), *end = script;
        for (char *start; !is_new && (start = strstr(end, "\nCREATE ")); end++) {
            *(end = strstr(start, ";\n")) = '\0';
            intern_text(&stored, start + 1, &is_new);
        }
        free(script);
    }
    intern_free(&stored);
    *is_same = !is_new;
    return query_end(&query, error);
}

static bool is_gzipped(sqlite3 *db)
{
    FILE *file = fopen(sqlite3_db_filename(db, "main"), "rbe");
    if (!file)
        return false;
    char magic[2];
    bool matches =
        fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, "\x1f\x8b", sizeof magic) == 0;
    fclose(file);
    return matches;
}

bool format_inspect(sqlite3 *db, enum format_state *state, struct error *error)
{
    /* One statement, so that another process cannot set the file up halfway through. */
    struct query header = query_begin(db,
                                      "SELECT application_id, user_version,"
                                      " (SELECT count(*) FROM main.sqlite_master)"
                                      " FROM pragma_application_id, pragma_user_version",
                                      "");
    bool found = query_next(&header);
    int64_t application_id = found ? query_integer(&header, 0) : 0;
    int64_t version = found ? query_integer(&header, 1) : 0;
    int64_t objects = found ? query_integer(&header, 2) : UNKNOWN;
    if (header.status != SQLITE_NOTADB && !query_end(&header, error))
        return false;
    sqlite3_finalize(header.statement);
    if (header.status == SQLITE_NOTADB && is_gzipped(db))
        return FAIL(error, "the file is gzipped; unpack it with `gunzip` first");

    *state = FORMAT_EMPTY;
    if (objects == 0 && application_id == 0 && version == 0)
        return true;
    if (application_id != APPLICATION_ID || version < 1)
        return FAIL(error, "not a memprof database; it was left as it is");
    if (version > current_version())
        return FAIL(error,
                    "written by a newer memprof (format %" PRId64 "; this one reads up to %" PRId64
                    "); upgrade memprof to open it",
                    version, current_version());

    bool current = version == current_version();
    if (!check_fact_tables(db, error) || (current && !compare_derived(db, &current, error)))
        return false;
    *state = current ? FORMAT_CURRENT : FORMAT_OUTDATED;
    return true;
}

static bool run_migrations(sqlite3 *db, struct error *error)
{
    int64_t version;
    if (!query_scalar(db, &version, error, "PRAGMA user_version", ""))
        return false;
    if (!run_scripts(db, migration_scripts + version, error))
        return false;
    char *stamp = text_format("PRAGMA application_id = %d; PRAGMA user_version = %" PRId64,
                              APPLICATION_ID, current_version());
    bool ok = query_script(db, stamp, error);
    free(stamp);
    return ok;
}

static bool drop_derived_tables(sqlite3 *db, struct error *error)
{
    struct query query =
        query_begin(db,
                    "SELECT group_concat(printf('DROP TABLE \"%w\";', name), '') FROM sqlite_master"
                    " WHERE type = 'table' AND name GLOB 'derived_*'",
                    "");
    char *script = query_next(&query) ? text_copy(query_text(&query, 0)) : NULL;
    bool ok = query_end(&query, error) && (!script || query_script(db, script, error));
    free(script);
    return ok;
}

bool format_update(sqlite3 *db, struct error *error)
{
    /* Another process may have done the work while this one waited for the lock. */
    enum format_state state;
    if (!format_inspect(db, &state, error))
        return false;
    if (state == FORMAT_CURRENT)
        return true;

    return run_migrations(db, error) && check_fact_tables(db, error) &&
           metric_columns_add(db, error) && drop_derived_tables(db, error) &&
           run_scripts(db, derived_scripts, error) &&
           query_script(db, "UPDATE session SET analysis_version = NULL", error);
}
