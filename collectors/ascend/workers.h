/* Threads that read dumps side by side and take turns at the one writer. The turn goes round in a
 * fixed order, so the same input gives the same ids on the same number of cores. */
#pragma once

#include "collectors/importer.h"

struct worker;

struct work {
    size_t job_count;
    size_t max_workers;
    int64_t total_bytes; /* that the jobs will read */
    bool (*run_job)(size_t job, struct worker *worker, void *context, struct error *error);
    void *context;
};

/* Reports progress from the calling thread meanwhile. The first failure stops the other jobs. */
bool workers_run(const struct work *work, const struct import_request *request,
                 struct error *error);

/* Returns at once where the worker has the turn already. A job's end passes it on. */
struct writer *worker_take_turn(struct worker *worker);
void worker_pass_turn(struct worker *worker);

bool worker_should_stop(const struct worker *worker);

/* A stream_progress for the files that a job reads. */
void worker_progress(const char *path, int64_t done_bytes, int64_t total_bytes);
