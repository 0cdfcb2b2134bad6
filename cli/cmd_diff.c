#include "analyzers/results/diff_limit.h"
#include "cli/commands.h"
#include "cli/database.h"
#include "cli/message.h"
#include "cli/output/diff_columns.h"
#include "cli/output/table.h"
#include "cli/report/diff.h"
#include "cli/tui/terminal.h"
#include "cli/tui/tui.h"

#include <sys/param.h>

enum { DEFAULT_TEXT_ROWS = 10 };

struct settings {
    enum format format;
    int64_t top;
    double traffic_limit_percent, time_limit_percent; /* NAN for none */
};

/* Any option but --db and --kind asks for text: the interface has no use for them. */
static bool wants_interface(const struct invocation *invocation)
{
    return !option_given(invocation, "format") && !option_given(invocation, "top") &&
           !option_given(invocation, "by") && !option_given(invocation, "fail-above") &&
           !option_given(invocation, "fail-slower") && terminal_available();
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
    table_print(stdout, FORMAT_CSV, columns, diff_all_columns(diff, columns), diff->rows.items,
                shown_rows, sizeof *diff->rows.items);
    ARRAY_EACH (warning, &diff->warnings)
        message("warning: %s", *warning);
}

/* A limit that holds repeats the warnings, since a log may show nothing but stderr. */
static bool check_limits(const struct diff *diff, const struct settings *settings,
                         struct error *error)
{
    double traffic = settings->traffic_limit_percent, time = settings->time_limit_percent;
    if ((!isnan(traffic) && !diff_check_traffic(diff, traffic, error)) ||
        (!isnan(time) && !diff_check_time(diff, time, error)))
        return false;
    if (settings->format != FORMAT_CSV && !(isnan(traffic) && isnan(time)))
        ARRAY_EACH (warning, &diff->warnings)
            message("within the limit, with a warning: %s", *warning);
    return true;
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
    ok = ok && check_limits(&diff, settings, error);
    diff_free(&diff);
    return ok;
}

static int run_diff(const struct invocation *invocation, struct error *error)
{
    enum format format = option_choice(invocation, "format", FORMAT_TEXT);
    struct settings settings = {format, format == FORMAT_TEXT ? DEFAULT_TEXT_ROWS : 0, NAN, NAN};
    if (!option_integer(invocation, "top", 0, INT32_MAX, &settings.top, error) ||
        !option_real(invocation, "fail-above", -100, 100000, &settings.traffic_limit_percent,
                     error) ||
        !option_real(invocation, "fail-slower", -100, 100000, &settings.time_limit_percent, error))
        return EXIT_USAGE;
    struct diff_request request = {.step_kind = option_text(invocation, "kind"),
                                   .grouping_given = option_given(invocation, "by"),
                                   .grouping = option_choice(invocation, "by", BY_LAYER)};
    sqlite3 *db;
    bool ok = database_open_for(invocation, wants_interface(invocation), &db, &request.before_id,
                                error) &&
              database_find(invocation, 1, &db, &request.after_id, error) &&
              (wants_interface(invocation) ? open_interface(db, &request, error)
                                           : print_diff(db, &request, &settings, error));
    sqlite3_close(db);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct option_spec options[] = {
    {"fail-above", "PERCENT", "exit with 1 if traffic rose by more than this"},
    {"fail-slower", "PERCENT", "exit with 1 if the step time rose by more than this"},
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
                "memprof diff baseline candidate --fail-above 5 --fail-slower 10",
    .options = options,
    .min_operands = 2,
    .max_operands = 2,
    .run = run_diff,
};
