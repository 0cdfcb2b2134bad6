#include "analyzers/results/sessions.h"
#include "cli/commands.h"
#include "cli/database.h"
#include "cli/import_device.h"
#include "cli/import_source.h"
#include "cli/message.h"
#include "cli/output/table.h"
#include "cli/output/text.h"
#include "collectors/input/files.h"
#include "schema/util/sentence.h"

#include <inttypes.h>
#include <libgen.h>
#include <string.h>

struct import {
    const struct invocation *invocation;
    const struct importer *importer;
    struct device_choice device;
    int64_t task_count;
};

static void show_progress(const char *path, int64_t done_bytes, int64_t total_bytes)
{
    if (total_bytes > 0)
        message_progress("%3.0f%% %s", 100.0 * done_bytes / total_bytes, path);
}

static bool collect(struct writer *writer, void *context, struct error *error)
{
    struct import *import = context;
    struct import_request request = {import->invocation->operands.items,
                                     import->invocation->operands.count,
                                     writer,
                                     import->device.chip,
                                     show_progress,
                                     import->device.overrides.l2_bytes > 0};
    if (!import->importer->read(&request, error) ||
        !device_choice_apply(&import->device, writer, error))
        return false;
    import->task_count = writer_task_count(writer);
    message_progress("analysing");
    return true;
}

/* The file's or folder's own name, without the endings that all such files have. */
static char *default_name(const char *path)
{
    static const char *const endings[] = {".gz",  ".json", ".trace",  ".pt",
                                          ".csv", ".db",   ".sqlite", ".nsys-rep"};
    char *copy = path[strspn(path, "./")] ? NULL : realpath(path, NULL);
    if (!copy)
        copy = text_copy(path);
    char *name = text_copy(basename(copy));
    free(copy);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        char *ending = strrchr(name, '.');
        if (ending && ending > name && strcasecmp(ending, endings[i]) == 0)
            *ending = '\0';
    }
    return name;
}

static void print_row(enum format format, const struct session_match *session, int64_t task_count)
{
    static const struct column columns[] = {{"id", "ID", AS_ID},
                                            {"name", "NAME", AS_TEXT},
                                            {"source", "SOURCE", AS_TEXT},
                                            {"tasks", "TASKS", AS_NUMBER},
                                            {"complete", "COMPLETE", AS_ID}};
    if (format == FORMAT_TEXT) {
        char *shown = text_safe(session->name);
        printf("session %" PRId64 " (%s): %" PRId64 " task%s%s; see `memprof report %" PRId64 "`\n",
               session->id, shown, task_count, plural(task_count),
               session->is_complete ? "" : ", incomplete", session->id);
        free(shown);
        return;
    }
    struct table *table = table_begin(stdout, format, columns, COUNT_OF(columns));
    table_cells(table, (struct cell[]){cell_integer(session->id), cell_text(session->name),
                                       cell_text(session->source), cell_integer(task_count),
                                       cell_integer(session->is_complete)});
    table_end(table);
}

static bool print_result(sqlite3 *db, const struct import *import, int64_t session_id,
                         struct error *error)
{
    struct session_match session;
    struct intern_table texts = {0};
    bool ok = query_row(select_matching_sessions(db, show(AS_ID, session_id).text, true, false),
                        &session, &texts, error);
    if (ok && session.count)
        print_row(option_choice(import->invocation, "format", FORMAT_TEXT), &session,
                  import->task_count);
    intern_free(&texts);
    return ok;
}

/* A failure leaves a new database in place, though empty: another command may have it open. */
static bool import_session(struct import *import, int64_t batch, struct error *error)
{
    const struct invocation *invocation = import->invocation;
    const char *path = database_path(invocation), *given_name = option_text(invocation, "name");
    ARRAY_EACH (operand, &invocation->operands)
        if (files_are_same(*operand, path))
            return FAIL(error, "%s is the database itself; name another with --db", *operand);

    char *name = given_name ? text_copy(given_name) : default_name(invocation->operands.items[0]);
    struct sentence paths = {0};
    ARRAY_EACH (operand, &invocation->operands)
        sentence_list(&paths, " ", "%s", *operand);
    struct new_session session = {name, paths.text, batch, collect, import};
    sqlite3 *db;
    int64_t session_id;
    bool ok = database_open(invocation, STORE_CREATE, &db, error) &&
              database_add_session(db, &session, &session_id, error);
    message_end_progress();
    ok = ok && database_print_notes(db, session_id, error) &&
         print_result(db, import, session_id, error);
    sqlite3_close(db);
    free(paths.text);
    free(name);
    return ok;
}

static int run(const struct invocation *invocation, struct error *error)
{
    struct import import = {.invocation = invocation};
    int64_t batch = UNKNOWN;
    if (!option_integer(invocation, "batch", 1, INT32_MAX, &batch, error) ||
        !device_choice_parse(invocation, &import.device, error))
        return EXIT_USAGE;
    import.importer =
        importer_for_paths(invocation->operands.items, invocation->operands.count, error);
    return import.importer && import_session(&import, batch, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct option_spec options[] = {
    {"name", "NAME", "the session's name (default: that of the first path)"},
    {"batch", "N", "the batch size of the run (default: judged from shapes)"},
    {"device", "CHIP", "the chip, where the input does not say: 910B3, H100, MI300X, ..."},
    PEAK_OPTIONS,
    {"memory-gib", "N", "override the size of device memory"},
    {"l2-mib", "N", "override the size of the L2 cache"},
    {"cores", "N", "override the number of SMs, compute units or cube cores"},
    {"ub-kib", "N", "override the size of an Ascend core's unified buffer"},
    {"l1-kib", "N", "override the size of its L1 buffer"},
    {"l0a-kib", "N", "override the size of its L0A buffer"},
    {"l0b-kib", "N", "override the size of its L0B buffer"},
    {"l0c-kib", "N", "override the size of its L0C buffer"},
    FORMAT_OPTION,
    {0}};

const struct command import_command = {
    .name = "import",
    .operands = "PATH...",
    .summary = "read a PyTorch, Ascend, Nsight or rocprof profile as a session",
    .examples = "memprof import trace.json.gz\n"
                "memprof import --device 910B3 worker_1234_ascend_pt/\n"
                "memprof import --name baseline ncu.csv\n"
                "memprof import node0.db node1.db",
    .options = options,
    .min_operands = 1,
    .max_operands = -1,
    .run = run};
