#include "cli/try/conduct.h"

#include "analyzers/trials/judge.h"
#include "cli/database.h"
#include "cli/record.h"
#include "cli/try/output.h"
#include "cli/try/print.h"
#include "cli/try/progress.h"
#include "schema/util/sentence.h"
#include "schema/util/units.h"

#include <inttypes.h>
#include <sys/param.h>

/* Runs of one side, beyond which its spread is taken as it is. */
enum { MOST_RUNS_IN_DOUBT = 2, MOST_BASELINE_RUNS = 4, MOST_WINNER_RUNS = 3 };
enum { MOST_RUNS_TO_DECIDE = 5 }; /* of each, while the trial to recommend is in doubt */

struct conductor {
    struct runner *runner;
    const struct try_options *options;
    struct experiment *experiment;
    struct run first_run; /* whose log says which remedies apply */
    char *name;
    int64_t deadline_ns; /* 0 for none */
    double run_ns;       /* of the quickest baseline, since the first may fill caches */
    bool has_late_baseline, has_late_failure;
    struct error *error;
    bool has_failed;
};

static bool may_go_on(const struct conductor *conductor)
{
    return !conductor->has_failed && !runner_stop_signal();
}

static double time_left_ns(const struct conductor *conductor)
{
    return conductor->deadline_ns ? (double)(conductor->deadline_ns - clock_ns(CLOCK_MONOTONIC))
                                  : INFINITY;
}

static void check(struct conductor *conductor, bool ok)
{
    conductor->has_failed |= !ok;
}

static void judge_and_store(struct conductor *conductor)
{
    trials_judge(conductor->experiment);
    if (!conductor->has_failed)
        check(conductor,
              experiment_store(conductor->runner->db, conductor->experiment, conductor->error));
}

static char *label_of(const struct experiment *experiment, const struct trial *trial)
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
    struct sentence notes = {0};
    ARRAY_EACH (note, &log->notes)
        sentence_list(&notes, " ", "%s", *note);
    trial->notes = experiment_keep(experiment, notes.text);
}

static bool was_cut_short(const struct run *run)
{
    return run->log.failure == TRIAL_INTERRUPTED || run->log.failure == TRIAL_OUT_OF_TIME;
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
        *ARRAY_PUSH(&trial->times) = log->time;
    } else if (is_first || !was_cut_short(run)) {
        trial->status = log->failure;
        trial->reason = log->reason;
        trial->last_output = run->last_output;
    }
}

static bool is_programs_failure(enum trial_status status)
{
    return status == TRIAL_CRASHED || status == TRIAL_HUNG || status == TRIAL_OUT_OF_MEMORY ||
           status == TRIAL_TOO_FEW_STEPS;
}

static void tell_result(const struct trial *trial, const char *title, const struct run *run)
{
    const struct run_log *log = &run->log;
    if (log->failure) {
        char *status = status_words(trial_status_names[log->failure]);
        progress_say("%s: %s%s%s", title, status, log->reason ? ". " : "",
                     log->reason ? log->reason : "");
        if (is_programs_failure(log->failure))
            output_print(run->last_output);
        free(status);
        return;
    }
    char speedup[32] = "";
    if (!isnan(trial->speedup))
        snprintf(speedup, sizeof speedup, ", %.2fx", trial->speedup);
    progress_say("%s: %s a step%s%s (took %.0f s)", title, show_ns(log->time.step_ns).text, speedup,
                 trial->outputs.match == OUTPUTS_DIFFER ? ", with other results" : "",
                 run->wall_ns / NS_PER_S);
}

/* Gives the trial the run's figures, and leaves the run's log open. */
static void run_once(struct conductor *conductor, struct trial *trial, struct run_request request,
                     struct run *run)
{
    struct experiment *experiment = conductor->experiment;
    sqlite3 *db = conductor->runner->db;
    request.trial = trial;
    request.is_baseline = trial == &experiment->baseline;
    if (!request.deadline_ns)
        request.deadline_ns = conductor->deadline_ns;
    check(conductor, runner_run(conductor->runner, &request, run, conductor->error));
    if (conductor->has_failed)
        return;
    take_run(experiment, trial, run);
    if (request.is_baseline && !run->log.failure) {
        conductor->run_ns = fmin(conductor->run_ns, run->wall_ns);
        trial->warm_up_ns = fmin(trial->warm_up_ns, run->log.warm_up_ns);
    }
    if (is_known(run->session_id))
        check(conductor, trial_read_session(db, experiment, trial, conductor->error));
    trials_judge(experiment);
    tell_result(trial, request.title, run);
}

/* That is no reason to throw the trials away. */
static void note_late_failure(struct conductor *conductor, const struct run_log *log)
{
    struct trial *baseline = &conductor->experiment->baseline;
    struct sentence notes = {text_copy(baseline->notes)};
    sentence_list(&notes, " ", "The unchanged command failed when it ran after the trials: %s",
                  log->reason);
    baseline->notes = experiment_keep(conductor->experiment, notes.text);
    conductor->has_late_failure = true;
}

static void check_baseline(struct conductor *conductor, const struct run *run)
{
    const struct run_log *log = &run->log;
    bool is_first = conductor->runner->run_count == 1;
    if (conductor->has_failed || !log->failure || (!is_first && was_cut_short(run)))
        return;
    if (conductor->has_late_baseline) {
        note_late_failure(conductor, log);
        return;
    }
    conductor->has_failed = true;
    if (log->failure == TRIAL_INTERRUPTED)
        error_set(conductor->error, "nothing was tried");
    else if (log->failure == TRIAL_OUT_OF_TIME)
        error_set(conductor->error, "nothing was tried: raise --budget");
    else if (!is_first)
        error_set(conductor->error, "the unchanged command failed when it ran again, so trials "
                                    "cannot be compared with it");
    else if (log->failure == TRIAL_TOO_FEW_STEPS && !log->phase)
        error_set(conductor->error,
                  "`try` can change only PyTorch programs, in a Python of 3.9 or later that reads "
                  "PYTHONPATH. For any other, use `memprof record` and `memprof advise`, and "
                  "compare your change with `memprof diff`");
    else if (log->failure == TRIAL_TOO_FEW_STEPS)
        error_set(conductor->error, "nothing was tried: `try` times a model that is called again "
                                    "and again, so give the program more steps to do");
    else if (log->failure == TRIAL_RECOMPILES)
        error_set(conductor->error, "nothing was tried: the program has no steady steps to time. "
                                    "TORCH_LOGS=recompiles shows why it compiles again");
    else
        error_set(conductor->error, "nothing was tried: the command fails without any change");
}

static void repeat_baseline(struct conductor *conductor, const char *session_name)
{
    struct run run;
    run_once(conductor, &conductor->experiment->baseline,
             (struct run_request){.title = "baseline again", .session_name = session_name}, &run);
    check_baseline(conductor, &run);
    run_log_close(&run.log);
}

static bool collect_no_tasks(struct writer *writer, void *context, struct error *error)
{
    (void)context, (void)error;
    writer_source(writer, "try", LEVEL_DRAM);
    writer_note(writer, NOTE_INFO, "No device work was recorded. The view `trials` has the times.");
    return true;
}

/* Trials belong to a session, even where there was nothing to record. */
static void store_empty_baseline(struct conductor *conductor)
{
    struct trial *baseline = &conductor->experiment->baseline;
    char *command = command_text(conductor->runner->program);
    struct new_session session = {conductor->name, command, baseline->batch, collect_no_tasks};
    check(conductor, database_add_session(conductor->runner->db, &session, &baseline->session_id,
                                          conductor->error));
    free(command);
}

static void measure_baseline(struct conductor *conductor)
{
    struct runner *runner = conductor->runner;
    struct trial *baseline = &conductor->experiment->baseline;
    struct run *run = &conductor->first_run;
    run_once(conductor, baseline,
             (struct run_request){.title = "baseline", .session_name = conductor->name}, run);
    check_baseline(conductor, run);
    conductor->experiment->step = run->log.step;
    /* Only now is a short program's length known, so that its last steps can be traced. */
    if (may_go_on(conductor) && run->log.end != RUN_STOPPED && runner->recorder)
        repeat_baseline(conductor, conductor->name);
    if (conductor->has_failed)
        return;
    if (is_known(baseline->session_id)) {
        check(conductor, database_print_notes(runner->db, baseline->session_id, conductor->error));
        return;
    }
    if (runner->recorder && may_go_on(conductor))
        progress_say("no work on %s was recorded, so there are no bytes and no advice",
                     runner->recorder->device);
    runner->recorder = NULL;
    store_empty_baseline(conductor);
}

static size_t count_planned(const struct experiment *experiment)
{
    size_t count = 0;
    ARRAY_EACH (trial, &experiment->trials)
        count += trial->is_planned;
    return count;
}

static void repeat_trial(struct conductor *conductor, struct trial *trial)
{
    char *label = label_of(conductor->experiment, trial), *title = text_format("%s again", label);
    struct run run;
    run_once(conductor, trial, (struct run_request){.title = title}, &run);
    run_log_close(&run.log);
    free(title);
    free(label);
    judge_and_store(conductor);
}

/* A repeat finds the compiler's caches filled, so it takes about as long as the baseline. */
static bool has_time_for_runs(const struct conductor *conductor, int runs)
{
    return may_go_on(conductor) && time_left_ns(conductor) > runs * conductor->run_ns;
}

/* Under a budget, time is kept back to confirm a winner, and a hang may take half of the rest. */
static void share_budget(const struct conductor *conductor, struct run_request *request)
{
    struct experiment *experiment = conductor->experiment;
    double run_ns = conductor->run_ns;
    if (!conductor->deadline_ns)
        return;
    if (trials_best(experiment) && has_time_for_runs(conductor, 4))
        request->deadline_ns = conductor->deadline_ns - llround(2 * run_ns);
    request->longest_pause_ns = llround(fmax(time_left_ns(conductor) / 2, 2 * run_ns));
}

static void run_trial(struct conductor *conductor, struct trial *trial)
{
    struct experiment *experiment = conductor->experiment;
    trial->is_planned = false;
    if (!has_time_for_runs(conductor, trials_best(experiment) ? 2 : 1)) {
        trial->reason = may_go_on(conductor) ? "The budget did not leave time for it."
                                             : "memprof was interrupted before its turn.";
        return;
    }
    size_t done = 0;
    ARRAY_EACH (other, &experiment->trials)
        done += !isnan(other->wall_ns);
    char *label = label_of(experiment, trial);
    char *name = text_format("%s+%s", conductor->name, label);
    char *title = trial->is_combination ? text_copy(label)
                                        : text_format("%s (%zu of %zu)", label, done + 1,
                                                      done + 1 + count_planned(experiment));
    struct run_request request = {.title = title, .session_name = name};
    share_budget(conductor, &request);
    struct run run;
    run_once(conductor, trial, request, &run);
    run_log_close(&run.log);
    free(title);
    free(name);
    free(label);
    judge_and_store(conductor);
}

static void announce_plan(const struct experiment *experiment)
{
    struct sentence labels = {0};
    ARRAY_EACH (trial, &experiment->trials) {
        char *label = label_of(experiment, trial);
        if (trial->is_planned)
            sentence_list(&labels, ", ", "%s", label);
        free(label);
    }
    if (labels.text)
        progress_say("to try: %s", labels.text);
    free(labels.text);
}

static void run_planned_trials(struct conductor *conductor)
{
    struct experiment *experiment = conductor->experiment;
    for (size_t i = 0; count_planned(experiment); i = (i + 1) % experiment->trials.count) {
        if (!experiment->trials.items[i].is_planned)
            continue;
        run_trial(conductor, &experiment->trials.items[i]);
        plan_fallback(conductor->options, &conductor->first_run.log, i, experiment);
    }
}

/* Shows whether the machine has changed its pace since the trials began. */
static void repeat_baseline_late(struct conductor *conductor)
{
    conductor->has_late_baseline = true;
    repeat_baseline(conductor, NULL);
    judge_and_store(conductor);
}

static void settle_doubts(struct conductor *conductor)
{
    ARRAY_EACH (trial, &conductor->experiment->trials) {
        if (trial_is_in_doubt(trial) && !conductor->has_late_baseline &&
            has_time_for_runs(conductor, 3))
            repeat_baseline_late(conductor);
        while (trial_is_in_doubt(trial) && trial->times.count < MOST_RUNS_IN_DOUBT &&
               has_time_for_runs(conductor, 2))
            repeat_trial(conductor, trial);
    }
}

/* Where all winners together are no better than one, they get another chance without the least. */
static void combine_winners(struct conductor *conductor)
{
    struct experiment *experiment = conductor->experiment;
    for (size_t left_out = 0; left_out < 2 && may_go_on(conductor); left_out++) {
        if (!plan_combination(&conductor->first_run.log, left_out, experiment))
            return;
        run_planned_trials(conductor);
        const struct trial *combination = &experiment->trials.items[experiment->trials.count - 1];
        if (combination == trials_best(experiment) || combination->status == TRIAL_NOT_TRIED)
            return;
    }
}

/* The winner, the baseline, or NULL once it is confirmed. */
static struct trial *next_to_confirm(const struct conductor *conductor, struct trial *best)
{
    struct trial *baseline = &conductor->experiment->baseline;
    if (best->times.count < 2)
        return best;
    if (!conductor->has_late_baseline)
        return baseline;
    if (conductor->has_late_failure)
        return NULL;
    struct trial *next = trial_to_repeat(baseline, best);
    size_t most_runs = trial_is_in_doubt(best) || !best->is_recommended ? MOST_RUNS_TO_DECIDE
                       : next == baseline                               ? MOST_BASELINE_RUNS
                                                                        : MOST_WINNER_RUNS;
    return next && next->times.count < most_runs ? next : NULL;
}

/* The best of many trials owes something to luck, so it runs again, with no profiler near. If that
 * dethrones it, the next best is confirmed in turn. */
static void confirm(struct conductor *conductor, struct trial *(*choose)(struct experiment *))
{
    struct trial *best, *next;
    while ((best = choose(conductor->experiment)) && has_time_for_runs(conductor, 1) &&
           (next = next_to_confirm(conductor, best))) {
        if (next == best)
            repeat_trial(conductor, best);
        else
            repeat_baseline_late(conductor);
    }
}

bool conduct_experiment(struct runner *runner, const struct try_options *options,
                        struct experiment *experiment, struct error *error)
{
    struct conductor conductor = {
        runner,
        options,
        experiment,
        .name = default_session_name(runner->program),
        .deadline_ns = options->budget_ns ? clock_ns(CLOCK_MONOTONIC) + options->budget_ns : 0,
        .run_ns = INFINITY,
        .error = error};
    experiment->baseline = trial_new("baseline");
    experiment->baseline.batch = options->batch;
    measure_baseline(&conductor);
    if (!conductor.has_failed)
        check(&conductor, plan_trials(runner->db, options, &conductor.first_run.log,
                                      runner->recorder, experiment, error));
    judge_and_store(&conductor);
    if (may_go_on(&conductor))
        announce_plan(experiment);
    /* The second run shows how much times and outputs differ with no change at all. */
    if (count_planned(experiment) && experiment->baseline.times.count < 2 &&
        has_time_for_runs(&conductor, 2))
        repeat_baseline(&conductor, NULL);
    run_planned_trials(&conductor);
    settle_doubts(&conductor);
    combine_winners(&conductor);
    confirm(&conductor, trials_best);
    confirm(&conductor, trials_recommended); /* another one, if the best stayed too uncertain */
    judge_and_store(&conductor);
    run_log_close(&conductor.first_run.log);
    free(conductor.name);
    return !conductor.has_failed;
}
