#include "cli/commands.h"
#include "cli/database.h"
#include "cli/message.h"
#include "cli/output/diff_columns.h"
#include "cli/output/table.h"
#include "cli/report/diff.h"
#include "cli/tui/tui.h"

#include <sys/param.h>

enum { DEFAULT_TEXT_ROWS = 10 };

struct settings {
    enum format format;
    int64_t top;
    double limit_percent; /* NAN for none */
};

/* Any option but --db and --kind asks for text: the interface has no use for them. */
static bool wants_interface(const struct invocation *invocation)
{
    return !option_given(invocation, "format") && !option_given(invocation, "top") &&
           !option_given(invocation, "by") && !option_given(invocation, "fail-above") &&
           tui_available();
}

static bool open_interface(sqlite3 *db, const struct diff_request *request, struct error *error)
{
    struct tui_start start = {.session_id = request->after_id,
                              .before_id = request->before_id,
                              .step_kind = request->step_kind};
    return tui_run(db, &start, error);
}

static void print_csv(const struct diff *diff, size_t shown_rows)
{
    struct column columns[DIFF_MAX_COLUMNS];
    struct table *table = table_begin(stdout, FORMAT_CSV, columns, diff_all_columns(diff, columns));
    for (size_t i = 0; i < shown_rows; i++)
        table_row(table, &diff->rows.items[i]);
    table_end(table);
    ARRAY_EACH (warning, &diff->warnings)
        message("warning: %s", *warning);
}

/* A gate that cannot judge must not pass. */
static bool check_limit(const struct diff *diff, double limit_percent, struct error *error)
{
    const struct diff_total *traffic = &diff->totals[DIFF_BYTES];
    if (diff->measure != MEASURE_BYTES)
        return FAIL(error, "--fail-above needs both sessions' traffic, counted at the same level");
    if (traffic->after - traffic->before <= traffic->before * limit_percent / 100)
        return true;
    return FAIL(error, "traffic a step went from %s to %s (%s), above the limit of %+g%%",
                show_bytes(traffic->before).text, show_bytes(traffic->after).text,
                show(AS_CHANGE, traffic->change_percent).text, limit_percent);
}

static bool print_diff(sqlite3 *db, const struct diff_request *request,
                       const struct settings *settings, struct error *error)
{
    struct diff diff;
    bool ok = diff_load(db, request, &diff, error);
    size_t shown_rows = MIN(diff.rows.count, settings->top ? (size_t)settings->top : SIZE_MAX);
    if (ok && settings->format == FORMAT_TEXT)
        diff_print_text(stdout, &diff, shown_rows);
    else if (ok && settings->format == FORMAT_JSON)
        diff_print_json(stdout, &diff, shown_rows);
    else if (ok)
        print_csv(&diff, shown_rows);
    fflush(stdout); /* so that a verdict on stderr comes last in a log */
    ok = ok &&
         (isnan(settings->limit_percent) || check_limit(&diff, settings->limit_percent, error));
    diff_free(&diff);
    return ok;
}

static int run_diff(const struct invocation *invocation, struct error *error)
{
    enum format format = option_choice(invocation, "format", FORMAT_TEXT);
    struct settings settings = {format, format == FORMAT_TEXT ? DEFAULT_TEXT_ROWS : 0, NAN};
    if (!option_integer(invocation, "top", 0, INT32_MAX, &settings.top, error) ||
        !option_real(invocation, "fail-above", -100, 100000, &settings.limit_percent, error))
        return EXIT_USAGE;
    struct diff_request request = {.step_kind = option_text(invocation, "kind"),
                                   .grouping_given = option_given(invocation, "by"),
                                   .grouping = option_choice(invocation, "by", BY_LAYER)};
    sqlite3 *db;
    bool ok =
        database_open(invocation, STORE_READ, &db, error) &&
        store_find_session(db, invocation_operand(invocation, 0), &request.before_id, error) &&
        store_find_session(db, invocation_operand(invocation, 1), &request.after_id, error) &&
        (wants_interface(invocation) ? open_interface(db, &request, error)
                                     : print_diff(db, &request, &settings, error));
    sqlite3_close(db);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct option_spec options[] = {
    {"fail-above", "PERCENT", "exit with 1 if traffic a step rose by more than this"},
    {"by", GROUPING_CHOICES, "what to compare (default: the finest that the sessions share)"},
    {"top", "N", "how many rows, or 0 for all (default: 10 as text, else all)"},
    {"kind", "NAME", "the kind of step (default: the one that moved most bytes before)"},
    FORMAT_OPTION,
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .summary = "compare two sessions, beside what the advice predicted",
    .examples = "memprof diff 1 2\n"
                "memprof diff eager compiled --by class\n"
                "memprof diff baseline candidate --fail-above 5",
    .options = options,
    .min_operands = 2,
    .max_operands = 2,
    .run = run_diff,
};
