/* Runs the command once, unattended, with a trial's remedies applied. */
#pragma once

#include "cli/try/input.h"
#include "cli/try/run_log.h"
#include "collectors/record/recorder.h"

#define BATCH_PLACEHOLDER "{batch}"

/* What all runs of one command share. */
struct runner {
    sqlite3 *db;
    char **program;
    const struct recorder *recorder; /* NULL where runs are only timed */
    int64_t timeout_ns;              /* the longest that a run may make no progress; 0 to choose */
    struct intern_table *texts;

    struct capture_folder folder;
    struct input input;
    int run_count;
    int64_t longest_pause_ns; /* in the progress of a baseline */
};

/* From here to runner_close(), the first Ctrl-C or other signal to stop only ends the current run.
 * Close the runner whether or not this succeeds. */
bool runner_open(struct runner *runner, struct error *error);
void runner_close(struct runner *runner);

/* That signal, or 0. */
int runner_stop_signal(void);

struct run_request {
    const struct trial *trial;
    bool is_baseline;
    const char *title;        /* for the progress line */
    const char *session_name; /* NULL for a run that is only timed */
    int64_t deadline_ns;      /* on CLOCK_MONOTONIC; 0 for none */
    int64_t longest_pause_ns; /* that the budget allows; 0 for any */
    bool has_others_waiting;
};

struct run {
    struct run_log log; /* with a failure unless it has a time */
    int64_t session_id; /* UNKNOWN where none was stored */
    const char *last_output;
    double wall_ns;
};

/* By the budget or the user, which says nothing about the program. */
static inline bool run_was_cut_short(const struct run *run)
{
    return run->log.failure == TRIAL_INTERRUPTED || run->log.failure == TRIAL_OUT_OF_TIME;
}

/* A run that fails is no failure here; a command that cannot be started is. Close the run's log
 * whether or not this succeeds. */
bool runner_run(struct runner *runner, const struct run_request *request, struct run *run,
                struct error *error);
