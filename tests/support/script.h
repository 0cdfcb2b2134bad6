/* Makes a session in test.db from a script of ops, run for several steps, and analyses it. */
#pragma once

#include "schema/facts.h"

#include <stddef.h>

#define SAME_CALL ""
#define OUTSIDE_MODULES ""

/* One op that launches one task. */
struct script_op {
    const char *name;
    /* "x:8,64 w1:64,64 > y:8,64": inputs, then outputs, in bfloat16. A name is one tensor
     * throughout the script. Those that start with "w" are weights, and with "kv" a KV cache. A
     * shape may be followed by strides, as in "x:8,64/128,1". "=7" is a value. NULL for a task
     * with no op, and SAME_CALL for a further task of the op before. A "#" is the step's number. */
    const char *tensors;
    double time_us;
    const char *layer; /* within the block; or OUTSIDE_MODULES */
    double wait_us;    /* the device is idle before it */
    double read_mb;    /* measured, unless 0 */
    double write_mb;   /* with read_mb */
    enum phase phase;
    enum task_kind kind;
    double message_mb; /* of a collective or a copy, unless 0 */
    double load_us;    /* an Ascend core's pipes, unless 0 */
    double compute_us; /* with load_us */
    int64_t blocks;    /* of its launch, unless 0 */
    double request_mb; /* a GPU's counters: what it asks of L2, unless 0 */
    double sm_active, tensor_active, issue_active; /* with request_mb */
    bool is_tracked;                               /* by autograd */
};

struct script {
    const struct script_op *ops;
    size_t op_count;
    const char *device; /* an H100 if NULL */
    int64_t batch;      /* stated, unless 0 */
    int blocks;         /* the ops run this often in a step, in layers "net.0", "net.1", ... */
    bool is_import;     /* and not a recording */
    double untraced_us; /* the step's period with tracing off; 0 for the same as with it on */
    double hiccup_us;   /* one step pauses for this long after its first block */
    double peak_memory_mb;
    bool is_float32; /* and not bfloat16 */
};

#define SCRIPT_OPS(array) .ops = (array), .op_count = sizeof(array) / sizeof((array)[0])

void script_run(struct script script);
