/* One torch.profiler trace. Its events come in no useful order, so what matters of them is gathered
 * first (gather.c, on any thread), split by process (processes.c), and then joined and stored
 * (join.c). */
#pragma once

#include "collectors/join/launches.h"
#include "collectors/kineto/allocations.h"
#include "collectors/kineto/arguments.h"
#include "collectors/kineto/samples.h"

/* What long runs of device events have in common. It is a key, so it has no padding. */
struct lane {
    int64_t stream;
    int64_t device;
    uint32_t graph; /* where the trace states it */
    enum task_kind kind;
    uint32_t track;             /* its pid, in `gpu_pids` */
    uint32_t preceding_process; /* the id of the current process, or 0 */
};

/* There are millions of these and of the structs below, so they are kept small. */
struct device_event {
    int64_t start_ns;
    int64_t duration_ns;
    int64_t correlation; /* shared with the call that launched it */
    int64_t copy_bytes;
    uint32_t external_id; /* shared with the op that launched it, or 0 */
    uint32_t kernel;      /* its position in `kernels`, from 1 */
    uint32_t lane;
    uint32_t collective; /* its id in `collectives`, or 0 */
};

/* A kernel under Kineto's counter mode, which has bytes but no real time and no correlation. */
struct counted_kernel {
    uint32_t kernel;
    int64_t read_bytes;
    int64_t write_bytes;
};

struct kernel_key {
    uint32_t name;
    uint32_t grid[3], block[3];
    int32_t registers, shared_bytes; /* negative where unknown */
};

/* An op or range, by the id that its launches and kernels repeat. */
struct op_call {
    uint32_t external_id;
    uint32_t thread;
    int64_t start_ns;
    int64_t end_ns;
};

struct listed_gpu {
    int64_t id;
    uint32_t name;
    int64_t cores;
    int64_t memory_bytes;
};

typedef ARRAY(struct device_event) device_event_list;

/* A trace has one of these, unless it was merged from several. */
struct trace_process {
    uint32_t id; /* from 1, in the order of appearance */
    char *label; /* what a merging tool added to the pid, or "" */
    int64_t pid; /* this and the next: UNKNOWN where the trace does not say */
    int64_t rank;
    size_t track_count;

    device_event_list events;
    struct measured_bytes *measured; /* by event; NULL without counter samples */
    size_t measured_count;
    ARRAY(struct counted_kernel) counted_kernels;
    launch_list launches;
    ARRAY(struct op_call) op_calls;
    allocation_list allocations;
    struct timeline *timeline;
};

enum { MAX_TRACE_PIDS = 16 * 1024 };

struct trace_file {
    const char *path;
    struct error fault; /* where reading stopped early; otherwise empty */
    struct json_repairs repairs;

    int64_t rank; /* UNKNOWN where the header does not say */
    uint32_t host;
    int64_t base_ns; /* what times count from */
    ARRAY(struct listed_gpu) gpus;

    /* Once the file is gathered, only those with tasks are left, in the order of their ranks. */
    ARRAY(struct trace_process *) processes;
    bool ranks_are_guessed;
    struct trace_process *current; /* that of the latest op or launch */
    device_event_list events;      /* until they are given to their processes */
    struct intern_table host_pids, gpu_pids;

    struct counter_samples samples;
    struct argument_lists arguments;
    struct intern_table names;
    struct intern_table lanes, collectives;
    ARRAY(struct kernel_key) kernels;
    struct id_cache kernel_positions;

    int64_t invalid_count;
    int64_t peak_memory_bytes;
    bool is_counter_mode;
};

static inline const struct lane *trace_file_lane(const struct trace_file *file,
                                                 const struct device_event *event)
{
    return intern_key(&file->lanes, event->lane);
}

/* Sums of a few such times cannot overflow. */
static inline bool is_plausible_time(int64_t time_ns)
{
    return time_ns > 0 && time_ns <= INT64_MAX / 4;
}

/* Release `file` with trace_file_free() whatever the result. `progress` may be NULL. */
bool trace_file_gather(struct trace_file *file, const char *path, stream_progress *progress,
                       struct error *error);
void trace_file_free(struct trace_file *file);

/* While gathering: the process of a host event, which is added where it is new. */
struct trace_process *trace_file_process(struct trace_file *file, const char *pid_text);
struct trace_process *trace_file_current_process(struct trace_file *file);

/* After gathering: gives each device event to its process, and each process its rank. */
void trace_file_split(struct trace_file *file);
void trace_process_free(struct trace_process *process);

/* Sets the process's `measured` and `measured_count` from another profiler's counters. */
struct byte_source;
void trace_process_borrow_bytes(const struct trace_file *file, struct trace_process *process,
                                int64_t rank, const struct byte_source *source);

/* What the files of a session share. Empty when zeroed. */
struct join_totals {
    struct intern_table graphs;
    uint32_t pass_count;
    int64_t unlaunched_count; /* tasks whose launch is not in the trace */
    int64_t early_count;      /* of those, the ones that were launched before it began */
    int64_t graph_task_count;
};

/* `first_task` has the rank and stretch that all of the process's tasks get. */
void trace_process_store(const struct trace_file *file, const struct trace_process *process,
                         const struct task *first_task, struct join_totals *totals,
                         struct writer *writer);

int compare_op_calls(const void *left, const void *right);
