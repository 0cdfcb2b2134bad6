/* The inside of a timeline, shared by the files that build and search it. */
#pragma once

#include "collectors/join/timeline.h"
#include "collectors/join/waits.h"

#include <string.h>

struct flow_end {
    int64_t id;
    struct moment at;
    bool is_backward_end;
};

struct timeline {
    interval_index spans;               /* whose meaning is inferred from their names */
    interval_index stated;              /* from timeline_add_stated() */
    interval_index steps, compilations; /* these hold for every thread, and are put on thread 0 */
    interval_index frames; /* of Python; a label is "file:line", and a number an enum frame_owner */
    interval_index backward_calls; /* on thread 0; a number is the thread that waits in one */
    bool has_function_events;
    uint32_t *forward_ops; /* by the index of a SPAN_BACKWARD: the position of its forward op */
    interval_index collective_spans; /* a number is a position in `collectives`, from 1 */
    ARRAY(struct collective) collectives;
    ARRAY(struct flow_end) flow_ends;
    struct intern_table threads, labels;
    struct layer_tree layers;
    enum span_kind layer_kind;
    bool has_stated_passes;
    struct waits waits;
    struct op_store op_store;
    uint32_t *op_ids; /* by op call, once stored */

    /* For nvtx.c: */
    struct writer *sizes_writer;    /* set where ops keep their sizes */
    struct intern_table sizes;      /* as text, by op_details_id */
    struct intern_table signatures; /* their ids, by op name and sizes */
    struct intern_table sharded;    /* FSDP's modules, by name */
    ARRAY(struct moment) entered;   /* when each of those last began; time UNKNOWN once it ended */
};

/* The timeline's own number for a thread, which `spans`, `flow_ends` and `waits` go by. */
static inline uint32_t spans_thread(struct timeline *timeline, uint32_t thread)
{
    return intern(&timeline->threads, &thread, sizeof thread, NULL);
}

static inline bool span_label_has(const struct timeline *timeline, const struct interval *span,
                                  const char *part)
{
    return span->label && strstr(intern_key(&timeline->labels, span->label), part);
}

/* The layer node of `span`, or else of the nearest span around it that decides the layer. */
uint32_t spans_layer_from(const struct timeline *timeline, const struct interval *span,
                          int64_t time_ns);

/* The frames around a span's start. For an op of the backward pass, those of its forward op. */
struct source stacks_source_of(const struct timeline *timeline, const struct interval *span);
struct source stacks_op_source(const struct timeline *timeline, const struct interval *op);

/* Gives each SPAN_BACKWARD its forward op, and that op's layer. */
void backward_link(struct timeline *timeline);
