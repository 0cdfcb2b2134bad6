/* PID.torch, from the Python module: which layer and op each thread was in.
 *
 *   layer   ID PARENT_ID CLASS PATH
 *   span    THREAD START END LAYER_ID f|b|o      forward, backward or optimizer work
 *   spans   HEX      many spans, each as those five fields in little-endian 64-bit numbers
 *   pass    THREAD START END LAYER_ID INSTRUMENTED      an outermost module call
 *   op      THREAD START END NAME OPERAND... PLACE...
 *   source  LAYER_ID PLACE...                    where it is called; 0 is the optimizer
 *   group   THREAD START END SIZE RANKS          of the collective launched then
 *   load    START END CALL                       the main thread waited for a DataLoader
 *   period  LAYER_ID CALLS MEDIAN_NS             between passes, with tracing off
 *   rank N, memory PEAK_BYTES, note TEXT
 *
 * An operand is "v:ARGUMENT:TEXT", or for an input or output tensor
 * "i:ARGUMENT:DTYPE:DIMS:STRIDES:ROLE:ADDRESS" and the same with "o".
 * A place is "s:FILE:LINE" in the user's code, or "l:FILE:LINE" in a library. */
#pragma once

#include "collectors/join/timeline.h"

struct torch_log {
    struct writer *writer;
    struct timeline *timeline;
    int64_t rank;              /* or UNKNOWN */
    int64_t peak_memory_bytes; /* or UNKNOWN */
    text_list operand_lists;   /* by op_details_id */
    ARRAY(struct torch_period) periods;
    ARRAY(struct host_wait) loads;    /* their rank is not set */
    ARRAY(struct host_wait) slow_ops; /* likewise */
    struct intern_table layers;       /* the layer tree's node for each LAYER_ID */
    struct intern_table texts;        /* of places and calls */
    uint32_t optimizer_layer;
};

/* Adds to `timeline`. A process without the file gives an empty log. Free it whatever the result.
 */
bool torch_log_read(struct torch_log *log, const char *path, struct timeline *timeline,
                    struct writer *writer, int64_t *invalid_lines, struct error *error);
void torch_log_free(struct torch_log *log);

/* Call it after labelling the tasks: only layers that were stored get a period. */
void torch_log_store_periods(const struct torch_log *log, int64_t rank);
