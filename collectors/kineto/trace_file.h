/* One torch.profiler trace. Its events come in no useful order, so what matters of them is gathered
 * first (gather.c, on any thread) and then joined and stored (join.c). */
#pragma once

#include "collectors/kineto/arguments.h"
#include "collectors/trace/timeline.h"

struct device_event {
    int64_t start_ns;
    int64_t duration_ns;
    int64_t correlation; /* shared with the call that launched it */
    int64_t external_id; /* shared with the op that launched it */
    int64_t stream;
    int64_t copy_bytes;
    int32_t device; /* negative where unknown */
    uint32_t kernel;
    uint32_t graph; /* where the trace states it */
    enum task_kind kind;
};

/* A kernel under Kineto's counter mode, which has bytes but no real time and no correlation. */
struct counted_kernel {
    uint32_t kernel;
    int64_t read_bytes;
    int64_t write_bytes;
};

struct kernel_key {
    int64_t name;
    struct launch_config config;
};

enum launch_kind { LAUNCH_KERNEL, LAUNCH_COPY, LAUNCH_GRAPH };

struct launch {
    int64_t correlation;
    int64_t start_ns;
    int64_t thread;
    uint32_t half_duration_ns;
    enum launch_kind kind;
};

struct op_start {
    int64_t external_id;
    int64_t time_ns;
    int64_t thread;
};

struct listed_gpu {
    int64_t id;
    uint32_t name;
    int64_t cores;
    int64_t memory_bytes;
};

struct trace_file {
    const char *path;
    struct error fault; /* where reading stopped early; otherwise empty */

    int64_t rank; /* this and the next: UNKNOWN where the trace does not say */
    int64_t pid;
    uint32_t host;
    int64_t base_ns; /* what times count from */
    ARRAY(struct listed_gpu) gpus;

    ARRAY(struct device_event) events;
    ARRAY(struct counted_kernel) counted_kernels;
    ARRAY(struct launch) launches;
    ARRAY(struct op_start) op_starts;
    struct timeline *timeline;
    struct argument_lists arguments;
    struct intern_table names;
    struct intern_table kernels; /* of struct kernel_key */

    int64_t invalid_count;
    int64_t peak_memory_bytes;
    bool is_counter_mode;
};

/* Release `file` with trace_file_free() whatever the result. `progress` may be NULL. */
bool trace_file_gather(struct trace_file *file, const char *path, stream_progress *progress,
                       struct error *error);
void trace_file_free(struct trace_file *file);

/* What the files of a session share. Empty when zeroed. */
struct join_totals {
    struct intern_table graphs;
    uint32_t pass_count;
    int64_t unlaunched_count; /* tasks whose launch is not in the trace */
    int64_t graph_task_count;
};

void trace_file_store(const struct trace_file *file, int64_t rank, uint32_t stretch,
                      struct join_totals *totals, struct writer *writer);

/* For `events`, `launches` and `op_starts`, which are sorted by their items' first member. */
int compare_leading_ids(const void *left, const void *right);
