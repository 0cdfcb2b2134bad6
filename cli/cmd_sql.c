#include "cli/commands.h"
#include "cli/database.h"
#include "cli/output/table.h"
#include "schema/util/match.h"

#include <string.h>
#include <unistd.h>

#define READ_ONLY                                                                                  \
    "memprof sql only reads; to change the file, use `memprof rm` or the sqlite3 shell"

enum { MAX_QUERY_BYTES = 1000 * 1000 };

static bool describes_schema(const char *pragma)
{
    return MATCH_ANY(pragma, nocase_is, "table_info", "table_xinfo", "table_list", "index_list",
                     "index_info", "function_list", "integrity_check", "quick_check");
}

static int allow_reading(void *context, int action, const char *subject, const char *detail,
                         const char *database, const char *view)
{
    (void)context, (void)database, (void)view;
    switch (action) {
    case SQLITE_SELECT:
    case SQLITE_READ:
    case SQLITE_RECURSIVE:
    case SQLITE_FUNCTION:
        return SQLITE_OK;
    case SQLITE_PRAGMA: {
        bool asks_version = !detail && (sqlite3_stricmp(subject, "user_version") == 0 ||
                                        sqlite3_stricmp(subject, "application_id") == 0);
        return asks_version || describes_schema(subject) ? SQLITE_OK : SQLITE_DENY;
    }
    case SQLITE_UPDATE: /* SQLite asks this when it first sets up json_each() and its like. */
        return strcmp(subject, "sqlite_master") == 0 ? SQLITE_IGNORE : SQLITE_DENY;
    default:
        return SQLITE_DENY;
    }
}

static bool read_query(const struct invocation *invocation, char **sql, struct error *error)
{
    const char *operand = invocation_operand(invocation, 0);
    if (operand && strcmp(operand, "-") != 0) {
        *sql = text_copy(operand);
        return true;
    }
    if (!operand && isatty(STDIN_FILENO))
        return FAIL(error, "sql needs a query, as an argument or on stdin; "
                           "`man memprof-cookbook` has some to start from");
    *sql = allocate(MAX_QUERY_BYTES + 2, 1);
    size_t bytes = fread(*sql, 1, MAX_QUERY_BYTES + 1, stdin);
    if (bytes > MAX_QUERY_BYTES)
        return FAIL(error, "the query is longer than the limit of 1 MB");
    return strlen(*sql) == bytes || FAIL(error, "the query holds NUL bytes; save it as UTF-8");
}

static bool explain_failure(sqlite3 *db, struct error *error)
{
    const char *cause = sqlite3_errmsg(db);
    if (sqlite3_errcode(db) == SQLITE_AUTH)
        return FAIL(error, READ_ONLY);
    bool misnamed = strstr(cause, "no such table") || strstr(cause, "no such column");
    return FAIL(error, "%s%s", cause,
                misnamed ? "; `man memprof-views` lists the views and their columns" : "");
}

static bool prepare_one(sqlite3 *db, const char *sql, sqlite3_stmt **statement, struct error *error)
{
    /* Otherwise a misspelt "column" is taken for text. */
    sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_set_authorizer(db, allow_reading, NULL);
    while (*sql) {
        sqlite3_stmt *next;
        if (sqlite3_prepare_v2(db, sql, -1, &next, &sql) != SQLITE_OK)
            return explain_failure(db, error);
        if (next && *statement) {
            sqlite3_finalize(next);
            return FAIL(error, "give one statement at a time");
        }
        if (next)
            *statement = next;
    }
    if (!*statement)
        return FAIL(error, "the query is empty");
    /* VACUUM and REINDEX get this far without asking the authorizer. */
    return (sqlite3_stmt_readonly(*statement) && sqlite3_column_count(*statement)) ||
           FAIL(error, READ_ONLY);
}

/* A blob is shown in hexadecimal, in `scratch`. */
static struct cell result_cell(sqlite3_stmt *statement, int column, char **scratch)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
        return (struct cell){CELL_INTEGER, .integer = sqlite3_column_int64(statement, column)};
    case SQLITE_FLOAT:
        return cell_real(sqlite3_column_double(statement, column));
    case SQLITE_BLOB: {
        const unsigned char *bytes = sqlite3_column_blob(statement, column);
        size_t count = sqlite3_column_bytes(statement, column);
        if (!bytes && sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM)
            memory_exhausted();
        *scratch = reallocate(*scratch, count + 1, 2);
        **scratch = '\0';
        for (size_t i = 0; bytes && i < count; i++)
            snprintf(*scratch + 2 * i, 3, "%02x", bytes[i]);
        return cell_text(*scratch);
    }
    default:
        return cell_text(query_text(&(struct query){.statement = statement}, column));
    }
}

static bool print_result(sqlite3_stmt *statement, enum format format, struct error *error)
{
    int status = sqlite3_step(statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        return explain_failure(sqlite3_db_handle(statement), error);

    int count = sqlite3_column_count(statement);
    struct column *columns = allocate(count, sizeof *columns);
    struct cell *cells = allocate(count, sizeof *cells);
    char **scratch = allocate(count, sizeof *scratch);
    for (int i = 0; i < count; i++) {
        columns[i].name = columns[i].heading = sqlite3_column_name(statement, i);
        if (!columns[i].name)
            memory_exhausted();
    }

    struct table *table = table_begin(stdout, format, columns, count);
    for (; status == SQLITE_ROW && !ferror(stdout); status = sqlite3_step(statement)) {
        for (int i = 0; i < count; i++)
            cells[i] = result_cell(statement, i, &scratch[i]);
        table_cells(table, cells);
    }
    table_end(table);

    for (int i = 0; i < count; i++)
        free(scratch[i]);
    free(scratch);
    free(cells);
    free(columns);
    return status == SQLITE_ROW || status == SQLITE_DONE ||
           explain_failure(sqlite3_db_handle(statement), error);
}

static int run_sql(const struct invocation *invocation, struct error *error)
{
    char *sql = NULL;
    sqlite3 *db = NULL;
    sqlite3_stmt *statement = NULL;
    bool ok = read_query(invocation, &sql, error) &&
              database_open(invocation, STORE_READ, &db, error) &&
              prepare_one(db, sql, &statement, error) &&
              print_result(statement, option_choice(invocation, "format", FORMAT_TEXT), error);
    sqlite3_finalize(statement);
    sqlite3_close(db);
    free(sql);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command sql_command = {
    .name = "sql",
    .operands = "[QUERY]",
    .summary = "run a read-only query, given as an argument or on stdin",
    .examples = "memprof sql 'SELECT layer, total_bytes FROM layers"
                " ORDER BY total_bytes DESC LIMIT 3'\n"
                "memprof sql \"SELECT name FROM sqlite_master WHERE type = 'view'\"\n"
                "memprof sql --format csv < query.sql",
    .options = (const struct option_spec[]){FORMAT_OPTION, {0}},
    .max_operands = 1,
    .run = run_sql,
};
