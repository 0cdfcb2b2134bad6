/* Which trials to run, from the command line, the baseline's advice and what its program allows. */
#pragma once

#include "cli/try/run_log.h"

struct try_options {
    text_list only;     /* remedy ids; empty to go by the advice */
    const char *layers; /* a pattern, or NULL */
    int64_t top;        /* 0 unless given */
    int64_t batch;      /* the baseline's; UNKNOWN where the command has no {batch} */
    int64_t budget_ns;  /* 0 for none */
};

/* Adds a trial for each remedy worth a word. Those to be run are planned; the others have their
 * status and reason. `has_steps` says whether the baseline's session holds device work. */
bool plan_trials(sqlite3 *db, const struct try_options *options, const struct run_log *baseline,
                 bool has_steps, struct experiment *experiment, struct error *error);

/* Where the trial at that index has failed to compile the model, plans a simpler way to. */
void plan_fallback(const struct try_options *options, const struct run_log *baseline, size_t failed,
                   struct experiment *experiment);

/* Plans the winners together, but for the `left_out` slowest. False if fewer than two remain. */
bool plan_combination(const struct run_log *baseline, size_t left_out,
                      struct experiment *experiment);
