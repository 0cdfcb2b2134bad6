#include "cli/try/conductor.h"

#include "analyzers/trials/judge.h"
#include "cli/message.h"
#include "cli/try/output.h"
#include "cli/try/print.h"
#include "schema/util/units.h"

bool conductor_may_go_on(const struct conductor *conductor)
{
    return !conductor->has_failed && !runner_stop_signal();
}

double conductor_time_left_ns(const struct conductor *conductor)
{
    return conductor->deadline_ns ? (double)(conductor->deadline_ns - clock_ns(CLOCK_MONOTONIC))
                                  : INFINITY;
}

void conductor_check(struct conductor *conductor, bool ok)
{
    conductor->has_failed |= !ok;
}

void conductor_store(struct conductor *conductor)
{
    trials_judge(conductor->experiment);
    if (!conductor->has_failed)
        conductor_check(conductor, experiment_store(conductor->runner->db, conductor->experiment,
                                                    conductor->error));
}

char *conductor_label(const struct experiment *experiment, const struct trial *trial)
{
    bool has_own_batch = trial->batch != experiment->baseline.batch;
    return trial_label(trial->remedy, trial->layers, has_own_batch ? (double)trial->batch : NAN);
}

static void take_first_run(struct experiment *experiment, struct trial *trial,
                           const struct run *run)
{
    const struct run_log *log = &run->log;
    trial->wall_ns = run->wall_ns;
    trial->peak_memory_bytes = log->peak_memory_bytes;
    trial->warm_up_ns = log->warm_up_ns;
    ARRAY_EACH (line, &log->lines)
        *ARRAY_PUSH(&trial->lines) = *line;
    ARRAY_EACH (note, &log->notes)
        trial_add_note(experiment, trial, text_copy(*note));
}

static void forget_times(struct experiment *experiment, struct trial *baseline)
{
    baseline->times.count = 0;
    trial_add_note(experiment, baseline,
                   text_copy("The first run's time is left out: it had delays that did not recur, "
                             "as when a library fills its cache on disk."));
}

/* A trial is as bad as its worst run. But a repeat that we cut short says nothing about it. */
static void take_run(struct experiment *experiment, struct trial *trial, const struct run *run)
{
    const struct run_log *log = &run->log;
    bool is_first = !trial->times.count;
    if (is_first)
        take_first_run(experiment, trial, run);
    if (is_known(run->session_id))
        trial->session_id = run->session_id;
    if (log->outputs.match > trial->outputs.match ||
        (log->outputs.match == trial->outputs.match &&
         log->outputs.difference > trial->outputs.difference))
        trial->outputs = log->outputs;
    if (!log->failure) {
        if (log->restarts_times)
            forget_times(experiment, trial);
        *ARRAY_PUSH(&trial->times) = log->time;
    } else if (is_first || !run_was_cut_short(run)) {
        trial->status = log->failure;
        trial->reason = log->reason;
        trial->last_output = run->last_output;
    }
}

/* A baseline's failure is the user's to debug. A trial's output explains only an early end. */
static size_t lines_to_show(const struct run *run, bool is_baseline)
{
    enum { TRACEBACK_LINES = 12 };
    if (is_baseline)
        return run_was_cut_short(run) ? 0 : SIZE_MAX;
    return run->log.failure == TRIAL_CRASHED || run->log.failure == TRIAL_TOO_FEW_STEPS
               ? TRACEBACK_LINES
               : 0;
}

static void tell_result(const struct trial *trial, const struct run_request *request,
                        const struct run *run)
{
    const char *title = request->title;
    const struct run_log *log = &run->log;
    if (log->failure) {
        char *status = status_words(trial_status_names[log->failure]);
        message("%s: %s%s%s", title, status, log->reason ? ". " : "",
                log->reason ? log->reason : "");
        output_print(run->last_output, lines_to_show(run, request->is_baseline));
        free(status);
        return;
    }
    char speedup[32] = "";
    if (!isnan(trial->speedup))
        snprintf(speedup, sizeof speedup, ", %.2fx", trial->speedup);
    message("%s: %s a step%s%s (took %.0f s)", title, show_ns(log->time.step_ns).text, speedup,
            trial->outputs.match == OUTPUTS_DIFFER ? ", with other results" : "",
            run->wall_ns / NS_PER_S);
}

void conductor_run(struct conductor *conductor, struct trial *trial, struct run_request request,
                   struct run *run)
{
    struct experiment *experiment = conductor->experiment;
    sqlite3 *db = conductor->runner->db;
    request.trial = trial;
    request.is_baseline = trial == &experiment->baseline;
    if (!request.deadline_ns)
        request.deadline_ns = conductor->deadline_ns;
    conductor_check(conductor, runner_run(conductor->runner, &request, run, conductor->error));
    if (conductor->has_failed)
        return;
    take_run(experiment, trial, run);
    if (request.is_baseline && !run->log.failure) {
        conductor->run_ns = fmin(conductor->run_ns, run->wall_ns);
        trial->warm_up_ns = fmin(trial->warm_up_ns, run->log.warm_up_ns);
    }
    if (is_known(run->session_id))
        conductor_check(conductor, trial_read_session(db, experiment, trial, conductor->error));
    trials_judge(experiment);
    tell_result(trial, &request, run);
}
