/* What collectors know about a run, and analyzers read back. Ids count from 1, and 0 is none. */
#pragma once

#include "schema/metric.h"

/* These codes are stored, so they never change. */
enum task_kind { TASK_KERNEL = 0, TASK_MEMCPY = 1, TASK_MEMSET = 2, TASK_COLLECTIVE = 3 };
enum phase { PHASE_NONE = 0, PHASE_FORWARD = 1, PHASE_BACKWARD = 2, PHASE_OPTIMIZER = 3 };

/* Weakest first, so that the basis of a sum is the least of its known parts'. */
enum basis { BASIS_NONE = 0, BASIS_ESTIMATED = 1, BASIS_EXTRAPOLATED = 2, BASIS_MEASURED = 3 };

static inline enum basis weaker_basis(enum basis a, enum basis b)
{
    return a == BASIS_NONE || (b != BASIS_NONE && b < a) ? b : a;
}

enum level { LEVEL_DRAM, LEVEL_GM };
enum severity { NOTE_INFO, NOTE_WARNING };

#define OPTIMIZER_LAYER "(optimizer)"
#define NO_LAYER "(no layer)"
#define GRAPH_POOLS_LAYER "(CUDA graphs)" /* for the memory that they reserve */

/* The kernel names of copies and fills, the same for every source. */
#define COPY_TO_DEVICE "Memcpy HtoD"
#define COPY_TO_HOST "Memcpy DtoH"
#define COPY_ON_DEVICE "Memcpy DtoD"
#define COPY_TO_PEER "Memcpy PtoP"
#define FILL_ON_DEVICE "Memset"

/* The full names of uploads whose source tells the kind of host memory. */
#define COPY_FROM_PAGEABLE COPY_TO_DEVICE " (pageable)"
#define COPY_FROM_PINNED COPY_TO_DEVICE " (pinned)"

/* Names in the `counters` view that analyzers and reports look for. Collectors may add others;
 * a name that starts with "lost_" is shown as a loss. */
#define COUNTER_LOST_RECORDS "lost_records"            /* dropped before we saw them */
#define COUNTER_INVALID_RECORDS "lost_invalid_records" /* seen, but set aside as impossible */
#define COUNTER_LOST_SAMPLES "lost_samples"
#define COUNTER_SAMPLED_BYTES "sampled_bytes"           /* all that the DRAM counters saw */
#define COUNTER_OUTSIDE_BYTES "outside_task_bytes"      /* of those, while no task ran */
#define COUNTER_SHARED_BYTES "shared_bytes"             /* of those, while tasks ran side by side */
#define COUNTER_SAMPLE_INTERVAL_NS "sample_interval_ns" /* on the most coarsely sampled device */
#define COUNTER_CLOCK_OFFSET_NS "clock_offset_ns"       /* of samples from tasks, where largest */
#define COUNTER_RUN_NS "run_ns"                         /* the program's whole time */
#define COUNTER_TRACED_NS "traced_ns"                   /* of that, with tracing on */
#define COUNTER_PEAK_MEMORY_BYTES "peak_memory_bytes"   /* the most that tensors held at once */

/* Start from task_unknown(). Times are on the source's own clock. */
struct task {
    int64_t rank;
    int64_t device;
    int64_t stream;
    int64_t start_ns;
    int64_t duration_ns;
    int64_t launch_ns;  /* when the host asked for it */
    int64_t step_mark;  /* the step that the source itself puts it in */
    int64_t copy_bytes; /* the size of a copy, fill or collective */
    int64_t read_bytes; /* measured only: estimates are the analyzers' work */
    int64_t write_bytes;
    int64_t total_bytes;           /* only from sources that do not tell reads from writes */
    struct metric_values *metrics; /* or NULL */
    uint32_t kernel_id;
    uint32_t op_id;
    uint32_t layer_id;
    uint32_t collective_id;
    uint32_t pass;    /* shared by the tasks of one outermost module call, or else graph replay */
    uint32_t graph;   /* the CUDA graph that it was replayed from */
    uint32_t stretch; /* tasks in different stretches have unrecorded work between them */
    enum task_kind kind;
    enum phase phase;
    bool instrumented; /* ran while the profiler held the host up, so gaps mean nothing */
};

static inline struct task task_unknown(void)
{
    return (struct task){.device = UNKNOWN,
                         .stream = UNKNOWN,
                         .start_ns = UNKNOWN,
                         .duration_ns = UNKNOWN,
                         .launch_ns = UNKNOWN,
                         .step_mark = UNKNOWN,
                         .copy_bytes = UNKNOWN,
                         .read_bytes = UNKNOWN,
                         .write_bytes = UNKNOWN,
                         .total_bytes = UNKNOWN};
}

/* These codes are stored too. WAIT_OTHER is any other long call, such as an allocation. */
enum wait_kind {
    WAIT_OTHER = 0,
    WAIT_SYNCHRONISE = 1,
    WAIT_COPY = 2,
    WAIT_DATA_LOADING = 3,
    WAIT_PROFILER = 4, /* memprof held the program back */
};

/* A call in which the host launched nothing. Times are on the clock of a task's launch_ns. */
struct host_wait {
    int64_t rank;
    int64_t start_ns;
    int64_t end_ns;
    enum wait_kind kind;
    const char *name; /* such as "cudaStreamSynchronize" */
    const char *op;   /* the framework's op that made the call, or NULL */
};

/* Shorter waits are not stored: they cost no more than a few launches. */
enum { SHORTEST_HOST_WAIT_NS = 50000 };

/* What a source states of a collective. Any of it may be NULL or UNKNOWN. */
struct collective {
    const char *operation; /* in the source's words */
    int64_t size_bytes;    /* the larger of a rank's input and output; for HCCL, one rank's part */
    int64_t group_size;
    const char *group_ranks; /* the same text on each of them */
    const char *algorithm;
};

/* Where an op or a module was called. Each place is "file:line", or NULL. */
struct source {
    const char *user;    /* the innermost frame of the user's own code */
    const char *library; /* the innermost frame of a library other than torch, inside that one */
    bool is_function;    /* the lines stand for whole functions, and not for the call itself */
};

/* A grid or block of 0 is unknown. */
struct launch_config {
    int64_t grid[3];
    int64_t block[3];
    int64_t registers;
    int64_t shared_bytes;
};

static inline struct launch_config launch_config_unknown(void)
{
    return (struct launch_config){.registers = UNKNOWN, .shared_bytes = UNKNOWN};
}

/* As the views spell them. The "none" values give NULL. */
const char *phase_name(enum phase phase);
const char *basis_name(enum basis basis);
const char *level_name(enum level level);
const char *severity_name(enum severity severity);

/* BASIS_NONE for NULL and any other text. */
enum basis basis_from_name(const char *name);
