#include "cli/commands.h"
#include "cli/database.h"
#include "cli/message.h"
#include "cli/record.h"
#include "cli/suggest.h"
#include "cli/try/order.h"
#include "cli/try/print.h"
#include "cli/try/remedies.h"
#include "schema/util/sentence.h"

#include <inttypes.h>

static const double longest_wait_s = 1e7;

static bool refuse_remedy(const char *id, struct error *error)
{
    const char *meant = suggest_name(id, try_remedies, try_remedy_count);
    if (meant)
        return FAIL(error, "cannot try '%s'; did you mean '%s'?", id, meant);
    struct sentence ids = {0};
    for (size_t i = 0; i < try_remedy_count; i++)
        sentence_list(&ids, ", ", "%s", try_remedies[i]);
    error_set(error, "cannot try '%s'; --only takes %s", id, ids.text);
    free(ids.text);
    return false;
}

static bool read_only(const char *given, struct try_options *options, struct error *error)
{
    char *ids = text_copy(given), *rest;
    for (char *id = strtok_r(ids, ", ", &rest); id; id = strtok_r(NULL, ", ", &rest))
        *ARRAY_PUSH(&options->only) = text_copy(id);
    free(ids);
    bool compiles = false;
    ARRAY_EACH (id, &options->only) {
        if (!try_has_remedy(*id))
            return refuse_remedy(*id, error);
        if (strcmp(*id, REMEDY_BATCH) == 0 && !is_known(options->batch))
            return FAIL(error, "to try another batch size, put " BATCH_PLACEHOLDER
                               " in the command in place of the present one");
        compiles |= strcmp(*id, REMEDY_COMPILE) == 0 || strcmp(*id, REMEDY_COMPILE_BLOCKS) == 0;
    }
    if (!options->only.count)
        return FAIL(error, "--only needs a remedy, such as " REMEDY_COMPILE);
    return compiles || !(options->layers || options->top) ||
           FAIL(error, "--layers and --top choose what to compile, so --only must "
                       "name " REMEDY_COMPILE_BLOCKS);
}

static bool read_options(const struct invocation *invocation, struct try_options *options,
                         struct runner *runner, struct error *error)
{
    bool has_batch = command_has(invocation->program, BATCH_PLACEHOLDER);
    options->batch = has_batch ? 1 : UNKNOWN;
    options->layers = option_text(invocation, "layers");
    double budget_s = 0, timeout_s = 0;
    if (!option_integer(invocation, "top", 1, 1000, &options->top, error) ||
        !option_integer(invocation, "batch", 1, INT32_MAX, &options->batch, error) ||
        !option_real(invocation, "budget", 0.001, longest_wait_s, &budget_s, error) ||
        !option_real(invocation, "timeout", 0.001, longest_wait_s, &timeout_s, error))
        return false;
    options->budget_ns = llround(budget_s * NS_PER_S);
    runner->timeout_ns = llround(timeout_s * NS_PER_S);
    if (options->layers && !options->layers[0])
        return FAIL(error, "--layers needs a pattern, such as 'model.layers.*'");
    if (option_given(invocation, "batch") && !has_batch)
        return FAIL(error,
                    "--batch is the value of " BATCH_PLACEHOLDER ", which the command lacks");
    const char *only = option_text(invocation, "only");
    return !only || read_only(only, options, error);
}

/* Without a device, or with a recorder that loads no Python module, runs are only timed. */
static bool choose_recorder(struct runner *runner, struct error *error)
{
    const char *const *command = (const char *const *)runner->program;
    const struct recorder *recorder = recorder_choose(command, error);
    const char *named = getenv(RECORDER_VARIABLE);
    if (recorder && recorder->loads_python && ((named && named[0]) || recorder->suits(command)))
        runner->recorder = recorder;
    return recorder;
}

static void announce(const struct invocation *invocation, const struct try_options *options,
                     const struct runner *runner)
{
    message("the command will run several times, and be stopped after a few seconds of steps; "
            "a short one runs to its end once. "
            "Whatever it writes or sends, it may do each time, and its checkpoints will "
            "overwrite yours");
    if (!runner->recorder)
        message("no GPU or NPU to record, so there are no bytes and no advice");
    if (is_known(options->batch) && !option_given(invocation, "batch"))
        message("the baseline has " BATCH_PLACEHOLDER " = 1; --batch sets another");
}

static bool print_result(const struct invocation *invocation, sqlite3 *db, int64_t baseline_id,
                         struct error *error)
{
    struct trials trials;
    bool ok = trials_load(db, baseline_id, &trials, error);
    enum format format = option_choice(invocation, "format", FORMAT_TEXT);
    if (ok && format == FORMAT_TEXT)
        fputc('\n', stderr);
    if (ok)
        trials_print(stdout, format, &trials);
    trials_free(&trials);
    return ok;
}

static int try(const struct invocation *invocation, const struct try_options *options,
               struct runner *runner, struct error *error)
{
    struct experiment experiment = {0};
    runner->texts = &experiment.texts;
    /* Further counters would hold every run up, and no trial is judged by them. */
    setenv("MEMPROF_COUNTERS", "dram", false);
    announce(invocation, options, runner);
    bool ok = runner_open(runner, error) && conduct_experiment(runner, options, &experiment, error);
    runner_close(runner);
    ok = ok && print_result(invocation, runner->db, experiment.baseline.session_id, error);
    experiment_free(&experiment);
    return runner_stop_signal() ? STATUS_SIGNAL_BASE + runner_stop_signal()
           : ok                 ? EXIT_SUCCESS
                                : EXIT_FAILURE;
}

static int run_try(const struct invocation *invocation, struct error *error)
{
    struct try_options options = {0};
    struct runner runner = {.program = invocation->program};
    int status = EXIT_FAILURE;
    if (!read_options(invocation, &options, &runner, error) || !choose_recorder(&runner, error))
        status = EXIT_USAGE;
    else if (database_open(invocation, STORE_CREATE, &runner.db, error))
        status = try(invocation, &options, &runner, error);
    sqlite3_close(runner.db);
    text_list_free(&options.only);
    return status;
}

static const struct option_spec options[] = {
    {"only", REMEDY_LIST, "try exactly these remedies (default: those that the advice names)"},
    {"layers", "PATTERN", "compile only the layers that match, such as 'model.layers.*.mlp'"},
    {"top", "N", "compile each of the N heaviest blocks alone"},
    {"batch", "N", "the baseline's value of {batch} in the command (default: 1)"},
    {"budget", "SECONDS", "end with what is known after this long"},
    {"timeout", "SECONDS", "give up a run that makes no progress for this long"},
    FORMAT_OPTION,
    {0},
};

const struct command try_command = {
    .name = "try",
    .operands = "-- COMMAND...",
    .summary = "apply the advice to a PyTorch program, check its outputs and measure the gain",
    .examples = "memprof try -- python train.py\n"
                "memprof try --only compile,bf16_autocast --budget 600 -- python train.py\n"
                "memprof try --top 3 -- python infer.py\n"
                "memprof try --batch 8 --format json -- python infer.py --batch {batch}",
    .options = options,
    .runs_program = true,
    .run = run_try,
};
