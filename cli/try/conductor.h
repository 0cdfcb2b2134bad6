/* The state of an experiment under way, which order.c and baseline.c share. */
#pragma once

#include "cli/try/plan.h"
#include "cli/try/run.h"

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

/* Remembers a failure, whose message is in `error`. */
void conductor_check(struct conductor *conductor, bool ok);

/* False after a failure or an interruption. */
bool conductor_may_go_on(const struct conductor *conductor);

/* Infinite without a budget. */
double conductor_time_left_ns(const struct conductor *conductor);

/* Runs the trial or the baseline once, gives it the run's figures and says how it went. Close the
 * run's log afterwards. */
void conductor_run(struct conductor *conductor, struct trial *trial, struct run_request request,
                   struct run *run);

/* Judges and stores all that is known so far. */
void conductor_store(struct conductor *conductor);

/* The caller frees it. */
char *conductor_label(const struct experiment *experiment, const struct trial *trial);

/* Unless this fails, the baseline has a time and a session afterwards. */
void baseline_measure(struct conductor *conductor);

/* `session_name` is NULL for a run that is only timed. */
void baseline_repeat(struct conductor *conductor, const char *session_name);
