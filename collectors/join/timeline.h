/* What one process's threads were doing: from a launch's thread and time to its op, layer, phase,
 * pass and step. Every collector joins launches to layers through this.
 *
 * Add spans and flows in any order, call timeline_finish(), then place launches. nvtx.h adds NVTX
 * and ROCTx ranges, and launches.h finds a task's launch by its correlation id or graph node. */
#pragma once

#include "collectors/join/intervals.h"
#include "collectors/join/layer_tree.h"

struct host_span {
    uint32_t thread;
    int64_t start_ns;
    int64_t duration_ns;
    const char *name;
    /* Where the name follows no convention: SPAN_OP, SPAN_RANGE, SPAN_PATH for a range known to
     * be a module's, or SPAN_IGNORED for a Python function. */
    enum span_kind kind;
    int64_t sequence;       /* autograd's number, or negative */
    bool is_backward;       /* it has a forward thread, whose op had the same number */
    uint32_t op_details_id; /* the collector's own id for an op's arguments, or 0 */
};

/* False where its times are unknown or impossible. */
static inline bool host_span_end(const struct host_span *span, int64_t *end_ns)
{
    return is_known(span->start_ns) && span->duration_ns >= 0 &&
           !__builtin_add_overflow(span->start_ns, span->duration_ns, end_ns);
}

/* Where a launch was made. Ids are 0 for none. */
struct placement {
    uint32_t op_call;    /* tells the calls of the innermost op apart */
    const char *op_name; /* lasts as long as the timeline */
    uint32_t op_details_id;
    uint32_t layer;      /* a node of the layer tree */
    uint32_t pass;       /* at most timeline_span_count() */
    uint32_t collective; /* the timeline's own number for its description */
    enum phase phase;
    int64_t step_mark;
    bool is_instrumented;
};

/* Stores a call of an op that has an op_details_id, and gives the id from writer_op(). */
struct op_store {
    uint32_t (*store)(void *context, const struct placement *placement, uint32_t layer_id);
    void *context;
};

struct timeline;

struct timeline *timeline_new(void);
void timeline_free(struct timeline *timeline);

/* A span with an impossible time is left out. */
void timeline_add_span(struct timeline *timeline, const struct host_span *given);

/* A span from hooks inside the framework, which leaves nothing to infer and overrides other spans.
 * It is a SPAN_PATH with a layer and phase, a SPAN_PASS, or a SPAN_OP, which alone has `op_name`.
 * Once there is such a pass, other spans only mark steps. */
void timeline_add_stated(struct timeline *timeline, struct interval span, const char *op_name);
struct layer_tree *timeline_layers(struct timeline *timeline);

/* A call of the CUDA, HIP or ACL runtime. Long ones that launch no kernel become host waits. */
void timeline_add_runtime_call(struct timeline *timeline, const struct host_span *call);

/* A call of a Python function, named "file(line): function". The profiler takes the line as the
 * function is entered, so it stands for the function and not for any call made in it. */
void timeline_add_function(struct timeline *timeline, const struct host_span *call);

/* The frames around an op, from the innermost outwards, with ";" between them. Where a trace has no
 * function events, as before PyTorch 1.11, their lines are those of the calls. */
void timeline_add_stack(struct timeline *timeline, const struct host_span *op, const char *stack);

/* Describes the collectives that are launched during a span. The outermost such span counts. */
void timeline_add_collective(struct timeline *timeline, const struct host_span *during,
                             struct collective collective);

/* One end of a flow from a forward op to its backward node. */
void timeline_add_flow(struct timeline *timeline, int64_t id, bool is_backward_end,
                       struct moment at);

void timeline_finish(struct timeline *timeline);

uint32_t timeline_span_count(const struct timeline *timeline);

/* Layers come from the best kind of span that there is, which this gives; else SPAN_IGNORED. */
enum span_kind timeline_layer_kind(const struct timeline *timeline);

/* The step mark that holds at that time, on every thread; or UNKNOWN. */
int64_t timeline_step_at(const struct timeline *timeline, int64_t time_ns);

struct placement timeline_place(struct timeline *timeline, struct moment launch);

/* The same, where the source names the op or range that made the launch, by its start and end.
 * Launches and ops are timed by different clocks, so `time_ns` only chooses among the modules and
 * ranges inside that span. */
struct placement timeline_place_in(struct timeline *timeline, struct moment start, int64_t end_ns,
                                   int64_t time_ns);

/* For an event with no thread, from the stated spans alone: that of the thread which is in an op at
 * that time, or else in a layer. */
struct placement timeline_place_on_any_thread(const struct timeline *timeline, int64_t time_ns);

/* Needed only where ops have details. Other ops are stored by name alone. */
void timeline_set_op_store(struct timeline *timeline, struct op_store op_store);

/* Sets the task's op, layer and phase, and what it lacks of a collective, and stores what is new.
 */
void timeline_label(struct timeline *timeline, const struct placement *placement, struct task *task,
                    struct writer *writer);

/* The name of the innermost stated op at that moment, or NULL. */
const char *timeline_stated_op(const struct timeline *timeline, struct moment at);

/* Call it after placing every launch. Stores the waits of the threads that launched, without
 * overlap, and with `base_ns` added to their times. */
void timeline_store_waits(struct timeline *timeline, int64_t rank, int64_t base_ns,
                          struct writer *writer);
