/* The runs of the unchanged command. */
#include "analyzers/results/summary.h"
#include "cli/database.h"
#include "cli/message.h"
#include "cli/record.h"
#include "cli/try/conductor.h"

/* That is no reason to throw the trials away. */
static void note_late_failure(struct conductor *conductor, const struct run_log *log)
{
    trial_add_note(
        conductor->experiment, &conductor->experiment->baseline,
        text_format("The unchanged command failed when it ran after the trials: %s", log->reason));
    conductor->has_late_failure = true;
}

static void check_baseline(struct conductor *conductor, const struct run *run)
{
    const struct run_log *log = &run->log;
    bool is_first = conductor->runner->run_count == 1;
    if (conductor->has_failed || !log->failure || (!is_first && run_was_cut_short(run)))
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
                                    "cannot be compared with it. It must be able to run twice, "
                                    "whatever files the first run left");
    else if (log->reason && text_starts_with(log->reason, "EOFError"))
        error_set(conductor->error, "nothing was tried: the program has no terminal here, so pipe "
                                    "the answers that it asks for into memprof");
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

void baseline_repeat(struct conductor *conductor, const char *session_name)
{
    const struct output_check *outputs = &conductor->experiment->baseline.outputs;
    bool was_repeatable = outputs->match != OUTPUTS_DIFFER;
    struct run run;
    conductor_run(conductor, &conductor->experiment->baseline,
                  (struct run_request){.title = "baseline again", .session_name = session_name},
                  &run);
    check_baseline(conductor, &run);
    if (was_repeatable && outputs->match == OUTPUTS_DIFFER)
        message("warning: the unchanged program gave other outputs this time, so a trial's "
                "may be impossible to check. Does it resume from a checkpoint that the last "
                "run wrote, or use a random generator of its own?");
    run_log_close(&run.log);
}

static bool collect_no_tasks(struct writer *writer, void *context, struct error *error)
{
    (void)context, (void)error;
    writer_source(writer, TIMED_ONLY_SOURCE, LEVEL_DRAM);
    writer_note(writer, NOTE_INFO, "No device work was recorded. The view `trials` has the times.");
    return true;
}

/* Trials belong to a session, even where there was nothing to record. */
static void store_empty_baseline(struct conductor *conductor)
{
    struct trial *baseline = &conductor->experiment->baseline;
    char *command = command_text(conductor->runner->program);
    struct new_session session = {conductor->name, command, baseline->batch, collect_no_tasks};
    conductor_check(conductor, database_add_session(conductor->runner->db, &session,
                                                    &baseline->session_id, conductor->error));
    free(command);
}

void baseline_measure(struct conductor *conductor)
{
    struct runner *runner = conductor->runner;
    struct trial *baseline = &conductor->experiment->baseline;
    struct run *run = &conductor->first_run;
    conductor_run(conductor, baseline,
                  (struct run_request){.title = "baseline", .session_name = conductor->name}, run);
    check_baseline(conductor, run);
    conductor->experiment->step = run->log.step;
    /* Only now is a short program's length known, so that its last steps can be traced. */
    if (conductor_may_go_on(conductor) && run->log.end != RUN_STOPPED && runner->recorder)
        baseline_repeat(conductor, conductor->name);
    if (conductor->has_failed)
        return;
    if (is_known(baseline->session_id)) {
        conductor_check(conductor,
                        database_print_notes(runner->db, baseline->session_id, conductor->error));
        return;
    }
    if (runner->recorder && conductor_may_go_on(conductor))
        message("no work on %s was recorded, so there are no bytes and no advice",
                runner->recorder->device);
    runner->recorder = NULL;
    store_empty_baseline(conductor);
}
