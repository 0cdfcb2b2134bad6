/* One SQLite export of Nsight Systems, while it is imported. */
#pragma once

#include "collectors/importer.h"
#include "collectors/input/foreign_db.h"
#include "collectors/join/launches.h"

#define NSYS_KERNELS "CUPTI_ACTIVITY_KIND_KERNEL"
#define NSYS_COPIES "CUPTI_ACTIVITY_KIND_MEMCPY"
#define NSYS_FILLS "CUPTI_ACTIVITY_KIND_MEMSET"
#define NSYS_GRAPHS "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"

/* A process that has tasks. */
struct nsys_process {
    int64_t id; /* what its globalPid and its threads' globalTid share */
    int64_t rank;
    struct host_calls calls;
};

/* A GPU as one process numbers it, and as the machine does. */
struct nsys_gpu_use {
    int64_t pid;
    int64_t cuda_id;
    int64_t gpu_id;
};

/* Over all the files of a session. */
struct nsys_totals {
    int64_t ranks;
    int64_t invalid_rows;
    int64_t unlaunched_tasks;
    int64_t whole_graphs;     /* replays that the export gives without their kernels */
    int64_t uncaptured_tasks; /* of graphs that were made before the profile began */
    int64_t measured_tasks;
    bool has_layers;
    bool has_sizes;
};

struct nsys_export {
    sqlite3 *db;
    const struct import_request *request;
    struct writer *writer;
    struct nsys_totals *totals;
    int64_t epoch_ns;          /* when the capture began, or UNKNOWN */
    int64_t first_ns, last_ns; /* of its tasks */
    struct intern_table string_ids;
    text_list strings;
    ARRAY(struct nsys_process) processes; /* by rising id */
    ARRAY(struct nsys_gpu_use) gpu_uses;
};

/* export.c */

/* Reads what the other parts look up: strings, the start time, processes and their GPUs. */
bool nsys_export_load(struct nsys_export *export, struct error *error);
void nsys_export_free(struct nsys_export *export);

/* NULL for an id that the export lacks. */
const char *nsys_string(const struct nsys_export *export, int64_t id);

/* A positive time that can be compared between files; UNKNOWN for an impossible one. */
int64_t nsys_time(const struct nsys_export *export, int64_t time_ns);

/* The process of a globalPid or globalTid; NULL if it has no tasks. */
struct nsys_process *nsys_process_of(const struct nsys_export *export, int64_t global_id);

/* The low bits of a globalTid are the thread, and the next as many are the pid. */
enum { NSYS_ID_BITS = 24, NSYS_ID_MASK = (1 << NSYS_ID_BITS) - 1 };

/* The machine's number for a GPU that the process calls `cuda_id`. */
int64_t nsys_gpu_id(const struct nsys_export *export, const struct nsys_process *process,
                    int64_t cuda_id);

/* Makes that GPU the session's device, unless it has one. Gives its peak bytes a second, or 0. */
double nsys_describe_gpu(const struct nsys_export *export, int64_t gpu_id);

/* host.c: gives each process its launches, ranges and graph nodes. */
bool nsys_read_host(struct nsys_export *export, struct error *error);

/* tasks.c: stores the tasks and then the host's waits. */
bool nsys_store_tasks(struct nsys_export *export, struct error *error);

/* gpu_metrics.c: gives tasks their bytes from the DRAM samples. */
bool nsys_has_gpu_metrics(const struct nsys_export *export);
bool nsys_apply_gpu_metrics(struct nsys_export *export, struct task *tasks, size_t task_count,
                            struct error *error);
