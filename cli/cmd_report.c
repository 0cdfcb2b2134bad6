#include "cli/commands.h"
#include "cli/database.h"
#include "cli/message.h"
#include "cli/output/ranking_columns.h"
#include "cli/output/table.h"
#include "cli/report/hierarchy.h"
#include "cli/report/memory.h"
#include "cli/report/report.h"
#include "cli/tui/terminal.h"
#include "cli/tui/tui.h"

#include <inttypes.h>

enum { DEFAULT_TEXT_ROWS = 10, SHOW_MEMORY = SHOW_HIERARCHY + 1 };

/* Past this many sites, a report that was not asked for paths does not wait for them. */
enum { QUICK_PATHS_MAX_SITES = 50000 };

static bool parse_request(const struct invocation *invocation, enum format format,
                          struct report_request *request, struct error *error)
{
    int64_t top = format == FORMAT_TEXT ? DEFAULT_TEXT_ROWS : 0, rank = 0;
    if (!option_integer(invocation, "top", 0, INT32_MAX, &top, error) ||
        !option_integer(invocation, "rank", 0, INT32_MAX, &rank, error))
        return false;
    if (format == FORMAT_CSV && option_choice(invocation, "show", SHOW_PATHS) == SHOW_HIERARCHY)
        return FAIL(error, "CSV holds one table; --show paths, pipes, intermediates or matmuls");
    enum phase phase =
        PHASE_FORWARD + option_choice(invocation, "phase", PHASE_NONE - PHASE_FORWARD);
    *request = (struct report_request){
        .step_kind = option_text(invocation, "kind"),
        .grouping_given = option_given(invocation, "by"),
        .grouping = option_choice(invocation, "by", BY_LAYER),
        .filter = {phase_name(phase), option_given(invocation, "rank"), rank},
        .top = top,
        .database = option_text(invocation, "db"),
    };
    return true;
}

/* The interface has no use for these options, so they ask for text. */
static bool wants_interface(const struct invocation *invocation)
{
    static const char *const text_options[] = {"format", "top", "phase", "rank", "show"};
    for (size_t i = 0; i < COUNT_OF(text_options); i++)
        if (option_given(invocation, text_options[i]))
            return false;
    return terminal_available();
}

static bool open_interface(sqlite3 *db, const struct report_request *request, struct error *error)
{
    struct tui_start start = {
        .session_id = request->session_id,
        .grouping = request->grouping_given ? grouping_name(request->grouping) : NULL,
        .step_kind = request->step_kind,
        .database = request->database,
    };
    return tui_run(db, &start, error);
}

/* CSV has no place for caveats, so they go to stderr. */
static void print_csv(const struct report *report)
{
    struct column columns[RANKING_COLUMN_COUNT];
    size_t column_count = ranking_all_columns(report->ranking.grouping, columns);
    table_print(stdout, FORMAT_CSV, columns, column_count, report->ranking.rows.items,
                report->shown_rows, sizeof(struct ranking_row));
    ARRAY_EACH (caveat, &report->caveats)
        message("%s%s", caveat->is_warning ? "warning: " : "", caveat->text);
}

static bool print_report(const struct invocation *invocation, sqlite3 *db,
                         const struct report_request *request, enum format format,
                         struct error *error)
{
    struct report report;
    struct hierarchy hierarchy = {0};
    bool shows_hierarchy = option_given(invocation, "show");
    bool ok = report_load(db, request, &report, error);
    if (ok && (shows_hierarchy || format == FORMAT_TEXT)) {
        const struct kind_summary *kind = report.summary.kind;
        bool with_paths = shows_hierarchy || (kind->has_chip_counters &&
                                              kind->tasks * kind->ranks <= QUICK_PATHS_MAX_SITES);
        ok = hierarchy_load(&(struct selection){db, &report.summary, request->filter}, with_paths,
                            &hierarchy, error);
    }
    if (ok && shows_hierarchy)
        hierarchy_print(stdout, &report, &hierarchy,
                        option_choice(invocation, "show", SHOW_HIERARCHY), format);
    else if (ok && format == FORMAT_TEXT)
        report_print_text(stdout, &report, &hierarchy);
    else if (ok && format == FORMAT_JSON)
        report_print_json(stdout, &report);
    else if (ok)
        print_csv(&report);
    hierarchy_free(&hierarchy);
    report_free(&report);
    return ok;
}

/* A program that ran out of memory before it launched anything has nothing else to show. */
static bool show_session(const struct invocation *invocation, sqlite3 *db,
                         const struct report_request *request, enum format format,
                         struct error *error)
{
    int64_t only_failed;
    if (!query_scalar(db, &only_failed, error,
                      "SELECT 1 FROM memory_peaks WHERE session_id = ?1"
                      " AND NOT EXISTS (SELECT 1 FROM step_kinds WHERE session_id = ?1)",
                      "i", request->session_id))
        return false;
    if (option_choice(invocation, "show", SHOW_PATHS) != SHOW_MEMORY && !is_known(only_failed))
        return wants_interface(invocation) ? open_interface(db, request, error)
                                           : print_report(invocation, db, request, format, error);
    struct memory_use use;
    int64_t rank = request->filter.one_rank ? request->filter.rank : UNKNOWN;
    bool ok = memory_use_load(db, request->session_id, rank, &use, error) &&
              (use.peak || !use.peaks.count ||
               FAIL(error, "what is in memory on rank %" PRId64 " is unknown", rank));
    if (ok)
        memory_print(stdout, &use, request->top, format);
    ARRAY_EACH (warning, &use.warnings)
        message("warning: %s", warning->text);
    memory_use_free(&use);
    return ok;
}

static int run_report(const struct invocation *invocation, struct error *error)
{
    enum format format = option_choice(invocation, "format", FORMAT_TEXT);
    struct report_request request;
    if (!parse_request(invocation, format, &request, error))
        return EXIT_USAGE;
    sqlite3 *db;
    bool ok = database_open_for(invocation, wants_interface(invocation), &db, &request.session_id,
                                error) &&
              show_session(invocation, db, &request, format, error);
    sqlite3_close(db);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct option_spec options[] = {
    {"by", GROUPING_CHOICES, "what to sum by (default: layer, if the session names layers)"},
    {"top", "N", "how many rows, or 0 for all (default: 10 as text, else all)"},
    {"kind", "NAME", "the kind of step (default: the one that moves most bytes)"},
    {"phase", "forward|backward|optimizer", "rank only this part of the step"},
    {"rank", "N", "only this rank of a distributed run (default: the mean of all)"},
    {"show", HIERARCHY_CHOICES "|memory", "the hierarchy, a table of it, or what is in memory"},
    FORMAT_OPTION,
    {0},
};

const struct command report_command = {
    .name = "report",
    .operands = "[SESSION]",
    .summary = "rank layers by memory traffic; interactive on a terminal",
    .examples = "memprof report\n"
                "memprof report resnet --by class --top 5\n"
                "memprof report --show hierarchy\n"
                "memprof report --show memory\n"
                "memprof report --by kernel --phase backward --format csv",
    .options = options,
    .max_operands = 1,
    .run = run_report,
};
