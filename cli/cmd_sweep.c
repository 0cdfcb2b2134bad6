#include "cli/commands.h"
#include "cli/database.h"
#include "cli/message.h"
#include "cli/record.h"
#include "cli/report/sweep.h"
#include "collectors/record/program.h"
#include "schema/util/sentence.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

struct plan {
    char *parameter; /* owns the values' text too */
    char *placeholder;
    const char *session_prefix; /* or NULL */
    char **program;
    ARRAY(struct sweep_run) runs;
};

static char *trim(char *text)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text;
}

static bool parse_plan(const struct invocation *invocation, struct plan *plan, struct error *error)
{
    const char *operand = invocation_operand(invocation, 0);
    *plan = (struct plan){.parameter = text_copy(operand + strspn(operand, " ")),
                          .session_prefix = option_text(invocation, "name"),
                          .program = invocation->program};
    char *values = plan->parameter;
    trim(strsep(&values, "="));
    for (char *value; (value = strsep(&values, ","));) {
        value = trim(value);
        if (value[0])
            *ARRAY_PUSH(&plan->runs) = (struct sweep_run){value, UNKNOWN};
    }
    if (!plan->parameter[0] || !plan->runs.count)
        return FAIL(error, "'%s' is not NAME=VALUE,VALUE,..., such as batch=1,2,4", operand);

    plan->placeholder = text_format("{%s}", plan->parameter);
    return command_has(plan->program, plan->placeholder) ||
           FAIL(error, "the command has no %s, so every run would be the same", plan->placeholder);
}

static void record_run(sqlite3 *db, const struct plan *plan, struct sweep_run *run)
{
    text_list arguments = command_with(plan->program, plan->placeholder, run->value);
    struct sentence name = {text_copy(plan->session_prefix)};
    sentence_list(&name, "-", "%s=%s", plan->parameter, run->value);

    struct record_request request = {.name = name.text,
                                     .batch = sweep_batch(plan->parameter, run->value),
                                     .options.program = arguments.items};
    struct record_result result = {UNKNOWN};
    struct error error;
    if (record_session(db, &request, &result, &error)) {
        run->session_id = result.session_id;
        run->exit_status = result.exit_status;
    } else {
        message("%s", error.message);
        run->exit_status = result.exit_status ? result.exit_status : EXIT_FAILURE;
    }
    if (run->exit_status)
        message("%s failed with status %d", name.text, run->exit_status);

    free(name.text);
    text_list_free(&arguments);
}

/* Not SIGKILL, which is how a program that runs out of host memory ends. */
static bool was_interrupted(const struct sweep_run *run)
{
    int signal_number = run->exit_status - STATUS_SIGNAL_BASE;
    return signal_number == SIGINT || signal_number == SIGTERM || signal_number == SIGQUIT ||
           signal_number == SIGHUP;
}

/* The programs' stdout goes to stderr meanwhile, so that ours holds the result alone. An
 * interrupted run becomes the plan's last. */
static void record_runs(sqlite3 *db, struct plan *plan)
{
    int own_stdout = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    for (size_t i = 0; i < plan->runs.count; i++) {
        struct sweep_run *run = &plan->runs.items[i];
        message("run %zu of %zu: %s=%s", i + 1, plan->runs.count, plan->parameter, run->value);
        record_run(db, plan, run);
        if (was_interrupted(run))
            plan->runs.count = i + 1;
    }
    dup2(own_stdout, STDOUT_FILENO);
    close(own_stdout);
}

static int sweep(sqlite3 *db, struct plan *plan, enum format format, struct error *error)
{
    record_runs(db, plan);
    struct sweep result;
    bool ok = sweep_load(db, plan->parameter, plan->runs.items, plan->runs.count, &result, error);
    if (ok)
        sweep_print(stdout, format, &result);
    ok = ok && (result.measured_rows || FAIL(error, "no run of the sweep gave figures"));
    sweep_free(&result);
    const struct sweep_run *last = &plan->runs.items[plan->runs.count - 1];
    return was_interrupted(last) ? last->exit_status : ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_sweep(const struct invocation *invocation, struct error *error)
{
    struct plan plan;
    sqlite3 *db = NULL;
    int status = EXIT_FAILURE;
    if (!parse_plan(invocation, &plan, error))
        status = EXIT_USAGE;
    else if (database_open(invocation, STORE_CREATE, &db, error))
        status = sweep(db, &plan, option_choice(invocation, "format", FORMAT_TEXT), error);
    sqlite3_close(db);
    free(plan.runs.items);
    free(plan.placeholder);
    free(plan.parameter);
    return status;
}

static const struct option_spec options[] = {
    {"name", "PREFIX", "call the sessions PREFIX-NAME=VALUE (default: NAME=VALUE)"},
    FORMAT_OPTION,
    {0},
};

const struct command sweep_command = {
    .name = "sweep",
    .operands = "NAME=VALUE,... -- COMMAND...",
    .summary = "record a program once for each value of a parameter, and compare the runs",
    .examples =
        "memprof sweep batch=1,2,4,8 -- python run.py --batch {batch}\n"
        "memprof sweep dtype=float32,bfloat16 --format csv -- python run.py --dtype={dtype}",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .runs_program = true,
    .run = run_sweep,
};
