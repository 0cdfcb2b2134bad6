/* What the Python module says about one run, in lines of tab-separated fields. Those are described
 * where they are written, in collectors/torch/memprof_torch/trial. */
#pragma once

#include "analyzers/trials/blocks.h"
#include "analyzers/trials/trial.h"

#include <stdio.h>

/* The baseline's word on a remedy. */
struct offer {
    const char *remedy;
    const char *group; /* NULL, "precision", or one of which at most one remedy can be applied */
    const char *text;  /* what it does, or why it does not apply */
    bool applies, is_in_use;
};

typedef ARRAY(struct offer) offer_list;

enum run_end {
    RUN_GOES_ON,
    RUN_STOPPED /* and waits to be killed */,
    RUN_FINISHED /* by itself */
};

struct run_log {
    struct intern_table *texts; /* borrowed; owns all text */
    FILE *file;

    const char *phase; /* NULL until the program has imported torch */
    int64_t steps;
    enum run_end end;
    enum trial_status failure; /* TRIAL_NOT_TRIED for none */
    const char *reason;

    const char *step;
    struct run_time time;
    bool restarts_times; /* the first baseline had delays that do not recur */
    double warm_up_ns, peak_memory_bytes;
    struct output_check outputs;
    offer_list offers;
    block_list blocks;
    ARRAY(struct added_line) lines;
    ARRAY(const char *) notes;
};

/* Makes an empty file at `path`. Close the log whether or not this succeeds. */
bool run_log_open(struct run_log *log, const char *path, struct intern_table *texts,
                  struct error *error);
void run_log_close(struct run_log *log);

/* Takes in the whole lines that have been added since the last call. False if there were none. */
bool run_log_read(struct run_log *log);

/* Only the first failure counts. Frees `reason`. */
void run_log_fail(struct run_log *log, enum trial_status failure, char *reason);

/* Where the baseline says nothing of a remedy, it is taken to apply. */
struct offer run_log_offer(const struct run_log *baseline, const char *remedy);
