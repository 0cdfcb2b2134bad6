#include "cli/try/run.h"

#include "cli/message.h"
#include "cli/record.h"
#include "cli/try/output.h"
#include "schema/util/sentence.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

/* Loading and compiling show no progress for minutes, and a first run may download its model. */
enum { STEP_TIMEOUT_S = 300, START_TIMEOUT_S = 900, FIRST_TIMEOUT_S = 1800, TIMES_BASELINE = 3 };

/* For a program that has failed to print its traceback. */
enum { FAILURE_GRACE_S = 2 };

static const int stop_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
static volatile sig_atomic_t stop_signal;

struct watch {
    struct runner *runner;
    const struct run_request *request;
    struct run_log *log;
    const char *output_path;
    off_t output_bytes;
    int64_t began_ns, progress_ns, printed_ns, failed_ns;
    bool has_ended_run;
};

static void note_stop_signal(int number)
{
    stop_signal = number;
}

static void handle_stop_signals(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART | SA_RESETHAND}, old;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        if (sigaction(stop_signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(stop_signals[i], &action, NULL);
}

int runner_stop_signal(void)
{
    return stop_signal;
}

bool runner_open(struct runner *runner, struct error *error)
{
    handle_stop_signals(note_stop_signal);
    return folder_create(&runner->folder, NULL, error) &&
           input_open(&runner->input, runner->folder.path, error);
}

void runner_close(struct runner *runner)
{
    if (runner->folder.control) {
        input_close(&runner->input);
        folder_close(&runner->folder, false);
    }
    handle_stop_signals(SIG_DFL);
}

static bool is_starting(const struct run_log *log)
{
    return !log->phase || text_is(log->phase, "startup");
}

static bool is_stepping(const struct run_log *log)
{
    return text_is(log->phase, "timing") || text_is(log->phase, "tracing");
}

static void show_progress(const char *title, const char *activity, int64_t steps,
                          int64_t elapsed_ns)
{
    char step[32] = "";
    if (steps)
        snprintf(step, sizeof step, ", step %" PRId64, steps);
    message_progress("%s: %s%s, %" PRId64 " s", title, activity, step, elapsed_ns / NS_PER_S);
}

static const char *activity(const struct run_log *log)
{
    return log->end                        ? "ending"
           : is_starting(log)              ? "starting"
           : text_is(log->phase, "warmup") ? "warming up"
                                           : log->phase;
}

static int64_t timeout_ns(const struct watch *watch)
{
    const struct runner *runner = watch->runner;
    int64_t least_s = watch->request->is_baseline ? FIRST_TIMEOUT_S
                      : is_stepping(watch->log)   ? STEP_TIMEOUT_S
                                                  : START_TIMEOUT_S;
    if (runner->timeout_ns)
        return runner->timeout_ns;
    return MAX(least_s * NS_PER_S,
               watch->request->is_baseline ? 0 : TIMES_BASELINE * runner->longest_pause_ns);
}

/* Until its first step, a baseline that prints is taken to be getting somewhere, unless the user
 * has set a limit. It still counts as a pause, since every trial will start as slowly. */
static bool has_printed(struct watch *watch)
{
    struct stat output;
    if (!watch->request->is_baseline || !is_starting(watch->log) || watch->runner->timeout_ns ||
        stat(watch->output_path, &output) != 0 || output.st_size == watch->output_bytes)
        return false;
    watch->output_bytes = output.st_size;
    return true;
}

static void check_clock(struct watch *watch, int64_t now_ns)
{
    const struct run_request *request = watch->request;
    struct run_log *log = watch->log;
    int64_t pause_ns = now_ns - watch->progress_ns;
    bool is_over_share = request->longest_pause_ns && pause_ns > request->longest_pause_ns;
    if (request->is_baseline)
        watch->runner->longest_pause_ns = MAX(watch->runner->longest_pause_ns, pause_ns);
    int64_t silence_ns = MIN(pause_ns, now_ns - watch->printed_ns);
    if (silence_ns > timeout_ns(watch) || (is_over_share && is_stepping(log)))
        run_log_fail(log, TRIAL_HUNG,
                     text_format("It made no progress for %.0f s while %s.",
                                 (double)pause_ns / NS_PER_S, activity(log)));
    else if (is_over_share && request->has_others_waiting && !text_is(log->phase, "compiling"))
        run_log_fail(log, TRIAL_OUT_OF_TIME,
                     text_format("It did no step for %.0f s while %s, and other trials needed the "
                                 "rest of the budget.",
                                 (double)pause_ns / NS_PER_S, activity(log)));
    else if (request->deadline_ns && now_ns > request->deadline_ns)
        run_log_fail(log, TRIAL_OUT_OF_TIME,
                     text_format("The budget ran out after %.0f s, while it was %s.",
                                 (double)(now_ns - watch->began_ns) / NS_PER_S, activity(log)));
}

static bool wants_end(void *context)
{
    struct watch *watch = context;
    struct run_log *log = watch->log;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    input_play(&watch->runner->input);
    if (run_log_read(log))
        watch->progress_ns = now_ns;
    if (has_printed(watch))
        watch->printed_ns = now_ns;
    show_progress(watch->request->title, activity(log), log->steps, now_ns - watch->began_ns);

    if (log->failure && !watch->failed_ns) /* one that check_clock() finds gets no grace */
        watch->failed_ns = now_ns;
    if (log->end != RUN_STOPPED && !log->failure)
        check_clock(watch, now_ns);
    bool is_in_grace = now_ns - watch->failed_ns < (int64_t)FAILURE_GRACE_S * NS_PER_S;
    watch->has_ended_run |= log->end == RUN_STOPPED || (log->failure && !is_in_grace);
    return watch->has_ended_run;
}

static char *describe_exit(int status)
{
    int number = status - STATUS_SIGNAL_BASE;
    if (number == SIGKILL)
        return text_copy("It was killed, as happens when the host runs out of memory.");
    if (number > 0 && number < SIGRTMIN)
        return text_format("It was ended by signal %d (%s).", number, strsignal(number));
    return text_format("It exited with status %d.", status);
}

static void explain_exit(const struct watch *watch, int status)
{
    char *lines = output_last_lines(watch->output_path), *exception = output_find_exception(lines);
    bool is_out_of_memory =
        exception && (strcasestr(exception, "out of memory") || strstr(exception, "MemoryError"));
    run_log_fail(watch->log, is_out_of_memory ? TRIAL_OUT_OF_MEMORY : TRIAL_CRASHED,
                 exception && status < STATUS_SIGNAL_BASE ? text_copy(exception)
                                                          : describe_exit(status));
    free(exception);
    free(lines);
}

/* Finds the failures that the Python module cannot report. True if there is none of any kind. */
static bool check_end(void *context, int status)
{
    const struct watch *watch = context;
    struct run_log *log = watch->log;
    run_log_read(log);
    if (stop_signal && log->end != RUN_STOPPED)
        run_log_fail(log, TRIAL_INTERRUPTED, NULL);
    else if (status && log->end != RUN_STOPPED)
        explain_exit(watch, status);
    else if (isnan(log->time.step_ns))
        run_log_fail(log, TRIAL_TOO_FEW_STEPS,
                     text_copy(!log->phase        ? "It did not import PyTorch."
                               : is_starting(log) ? "It called no torch.nn.Module."
                                                  : "It ended before enough steps were timed."));
    return !log->failure;
}

/* A program that ended by itself the first time has not been traced. */
static bool is_worth_storing(void *context, int status)
{
    const struct watch *watch = context;
    show_progress(watch->request->title, "analysing", 0,
                  clock_ns(CLOCK_MONOTONIC) - watch->began_ns);
    return check_end(context, status) &&
           (watch->log->end == RUN_STOPPED || watch->runner->run_count > 1);
}

static text_list trial_settings(const struct runner *runner, const struct run_request *request,
                                const char *log_path, bool is_traced)
{
    const struct trial *trial = request->trial;
    char *remedies = text_replace(request->is_baseline ? "" : trial->remedy, "+", ",");
    text_list settings = {0};
    *ARRAY_PUSH(&settings) = text_format("MEMPROF_TRIAL=%s", runner->folder.path);
    *ARRAY_PUSH(&settings) = text_format("MEMPROF_TRIAL_RESULT=%s", log_path);
    *ARRAY_PUSH(&settings) = text_format("MEMPROF_TRIAL_REMEDIES=%s", remedies);
    *ARRAY_PUSH(&settings) =
        text_format("MEMPROF_TRIAL_LAYERS=%s", trial->layers ? trial->layers : "");
    *ARRAY_PUSH(&settings) = text_format("MEMPROF_TRIAL_TRACE=%d", is_traced);
    if (!getenv("PYTHONHASHSEED"))
        *ARRAY_PUSH(&settings) = text_copy("PYTHONHASHSEED=0");
    /* Output that is still in a buffer would be lost when the program is killed. */
    *ARRAY_PUSH(&settings) = text_copy("PYTHONUNBUFFERED=1");
    free(remedies);
    return settings;
}

static bool run_timed(char **command, struct supervisor *supervisor, struct error *error)
{
    struct program program = {.supervisor = supervisor};
    text_list settings = {0};
    program_hold_signals(&program);
    bool started = settings_add_python_path(&settings, error) &&
                   program_start(&program, command, &settings, error);
    while (started && program_is_running(&program))
        continue;
    program_release_signals(&program);
    text_list_free(&settings);
    if (started)
        check_end(supervisor->context, program.status);
    return started;
}

static bool run_recorded(const struct watch *watch, char **command, struct supervisor *supervisor,
                         int64_t *session_id, struct error *error)
{
    char *note = watch->request->is_baseline
                     ? NULL
                     : text_format("This is a trial: `memprof try` applied %s to the program.",
                                   watch->request->trial->remedy);
    struct record_request request = {
        .name = watch->request->session_name,
        .note = note,
        .batch = watch->request->trial->batch,
        .recorder = watch->runner->recorder,
        .options = {command, {.all = true}, .supervisor = supervisor, .tell = message},
        .is_worth_storing = is_worth_storing,
    };
    struct record_result result;
    bool ok = record_session(watch->runner->db, &request, &result, error);
    *session_id = result.session_id;
    free(note);
    if (ok || !result.has_run)
        return ok;
    /* The times and outputs hold without a session. */
    message("%s: %s", watch->request->title, error->message);
    error->message[0] = '\0';
    return true;
}

/* The time and outputs come before the trace, and hold without it. */
static void excuse_unfinished_trace(struct run_log *log)
{
    if (log->failure != TRIAL_OUT_OF_TIME || !text_is(log->phase, "tracing"))
        return;
    log->failure = TRIAL_NOT_TRIED;
    log->reason = NULL;
    *ARRAY_PUSH(&log->notes) = "The budget ran out before its bytes were measured.";
}

bool runner_run(struct runner *runner, const struct run_request *request, struct run *run,
                struct error *error)
{
    *run = (struct run){.session_id = UNKNOWN};
    int number = ++runner->run_count;
    char *log_path = text_format("%s/%d.result", runner->folder.path, number);
    char *output_path = text_format("%s/%d.output", runner->folder.path, number);
    char *batch = text_format("%" PRId64, request->trial->batch);
    text_list command = command_with(runner->program, BATCH_PLACEHOLDER, batch);

    bool is_traced = request->session_name && runner->recorder;
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    struct watch watch = {runner, request, &run->log, output_path, 0, began_ns, began_ns};
    bool ok = run_log_open(&run->log, log_path, runner->texts, error) &&
              input_rewind(&runner->input, error);
    struct supervisor supervisor = {trial_settings(runner, request, log_path, is_traced),
                                    runner->input.path,
                                    output_path,
                                    wants_end,
                                    &watch,
                                    &stop_signal};
    ok =
        ok && (is_traced ? run_recorded(&watch, command.items, &supervisor, &run->session_id, error)
                         : run_timed(command.items, &supervisor, error));
    message_end_progress();
    if (!request->is_baseline && !isnan(run->log.time.step_ns))
        excuse_unfinished_trace(&run->log);
    run->wall_ns = (double)(clock_ns(CLOCK_MONOTONIC) - began_ns);
    char *last_output = run->log.failure ? output_last_lines(output_path) : NULL;
    run->last_output = intern_keep(runner->texts, last_output);
    remove(output_path);

    free(last_output);
    text_list_free(&supervisor.settings);
    text_list_free(&command);
    free(batch);
    free(output_path);
    free(log_path);
    return ok;
}
