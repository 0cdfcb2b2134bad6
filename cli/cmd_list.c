#include "analyzers/results/summary.h"
#include "cli/commands.h"
#include "cli/database.h"
#include "cli/output/table.h"
#include "cli/output/text.h"

#include <string.h>

#define FIELD(field, heading, quantity) COLUMN(struct session_row, field, heading, quantity, NULL)

/* Scripts may count columns, so new ones go at the end, here and in the text. */
static const struct column columns[] = {
    FIELD(id, "ID", AS_ID),
    FIELD(name, "NAME", AS_TEXT),
    FIELD(source, "SOURCE", AS_TEXT),
    FIELD(device, "DEVICE", AS_TEXT),
    FIELD(steady_steps, "STEPS", AS_ID),
    FIELD(bytes, "BYTES/STEP", AS_BYTES),
    FIELD(time_ns, "FIRST TO LAST TASK", AS_NS),
    FIELD(basis, "BASIS", AS_TEXT),
    FIELD(level, "LEVEL", AS_TEXT),
    FIELD(created_at, "CREATED", AS_TEXT),
    FIELD(state, "STATE", AS_TEXT),
    FIELD(command, "COMMAND", AS_TEXT),
    FIELD(no_bytes_percent, "NO BYTES", AS_PERCENT),
    FIELD(step_time_ns, "TIME/STEP", AS_NS),
    FIELD(time_basis, "TIMED", AS_TEXT),
};

/* Text has no room for the command, and shows missing bytes as "partial" beside the basis. Bytes
 * that are too few to stand for the step are left out. */
static const char *const text_names[] = {
    "id",           "name",  "source", "device",     "steady_steps", "bytes",
    "step_time_ns", "basis", "level",  "created_at", "state",        "time_basis"};

static bool print_sessions(sqlite3 *db, enum format format, struct error *error)
{
    struct query query = select_sessions(db);
    struct column text_columns[COUNT_OF(text_names)];
    for (size_t i = 0; i < COUNT_OF(text_names); i++)
        for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++)
            if (strcmp(column->name, text_names[i]) == 0)
                text_columns[i] = *column;
    struct table *table = format == FORMAT_TEXT
                              ? table_begin(stdout, format, text_columns, COUNT_OF(text_columns))
                              : table_begin(stdout, format, columns, COUNT_OF(columns));
    table_fit(table, text_terminal_width());
    for (struct session_row row; query_read_next(&query, &row, NULL);) {
        char basis[32];
        if (format == FORMAT_TEXT && row.has_few_bytes)
            row.bytes = NAN;
        if (format == FORMAT_TEXT && row.basis && row.no_bytes_percent >= PARTIAL_PERCENT) {
            snprintf(basis, sizeof basis, "%s, partial", row.basis);
            row.basis = basis;
        }
        table_row(table, &row);
    }
    table_end(table);
    return query_end(&query, error);
}

static int run_list(const struct invocation *invocation, struct error *error)
{
    sqlite3 *db;
    bool ok = database_open(invocation, STORE_READ, &db, error) &&
              print_sessions(db, option_choice(invocation, "format", FORMAT_TEXT), error);
    sqlite3_close(db);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command list_command = {
    .name = "list",
    .summary = "list the sessions in the database",
    .examples = "memprof list\n"
                "memprof list --db runs.db --format json",
    .options = (const struct option_spec[]){FORMAT_OPTION, {0}},
    .run = run_list,
};
