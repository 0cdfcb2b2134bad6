/* Answers, from a finished timeline, what a thread was doing at a launch. */
#include "collectors/join/spans.h"

#include "schema/util/search.h"

#include <sys/param.h>

/* Where a user's step marks lie inside the profiler's, the outer ones count. */
int64_t timeline_step_at(const struct timeline *timeline, int64_t time_ns)
{
    int64_t step_mark = UNKNOWN;
    INTERVALS_AROUND (step, &timeline->steps, (struct moment){time_ns})
        step_mark = step->number;
    return step_mark;
}

uint32_t spans_layer_from(const struct timeline *timeline, const struct interval *span,
                          int64_t time_ns)
{
    for (; span; span = intervals_outer(&timeline->spans, span, time_ns))
        if (span->kind == SPAN_BACKWARD || span->kind == timeline->layer_kind)
            return span->layer;
    return 0;
}

static void take_op(const struct timeline *timeline, const struct interval *op, uint32_t call,
                    struct placement *placement)
{
    placement->op_call = call;
    placement->op_name = intern_key(&timeline->labels, op->label);
    placement->op_details_id = op->op_details_id;
}

/* Called from the innermost span outwards. A closure may run the whole model inside the
 * optimizer's step, so there the innermost span decides. */
static void apply_span(const struct timeline *timeline, const struct interval *span,
                       struct placement *placement)
{
    uint32_t position = intervals_position(&timeline->spans, span);
    bool is_module = span->kind >= SPAN_MODULE;
    if (span->kind == SPAN_OP && span->label && !placement->op_call)
        take_op(timeline, span, position, placement);
    if (span->phase == PHASE_BACKWARD)
        placement->phase = PHASE_BACKWARD;
    else if (is_module || span->kind == SPAN_PASS)
        placement->pass = position;
    if (!placement->phase && span->kind == SPAN_OPTIMIZER)
        placement->phase = PHASE_OPTIMIZER;
    else if (!placement->phase && placement->pass)
        placement->phase = PHASE_FORWARD;
}

static struct placement infer_placement(struct timeline *timeline, struct moment at,
                                        const struct interval *innermost)
{
    struct placement placement = {.step_mark = timeline_step_at(timeline, at.time_ns)};
    waits_add_launch(&timeline->waits, at.thread, at.time_ns);
    INTERVALS_AROUND (span, &timeline->collective_spans, at)
        placement.collective = span->number;
    bool has_sequence = false, in_collective = false, reduces_bucket = false;
    for (const struct interval *span = innermost; span;
         span = intervals_outer(&timeline->spans, span, at.time_ns)) {
        apply_span(timeline, span, &placement);
        has_sequence |= span->number != 0;
        /* DDP reduces the gradients of many layers at once, when the last of them is ready. */
        in_collective |= span->phase == PHASE_BACKWARD && span_label_has(timeline, span, "c10d::");
        reduces_bucket |= in_collective && span_label_has(timeline, span, "AccumulateGrad");
    }
    if (!placement.phase && has_sequence)
        placement.phase = PHASE_FORWARD;
    if (placement.phase != PHASE_OPTIMIZER && !reduces_bucket &&
        timeline->layer_kind != SPAN_IGNORED)
        placement.layer = spans_layer_from(timeline, innermost, at.time_ns);
    return placement;
}

static const struct interval *find_stated(const struct timeline *timeline, struct moment at,
                                          enum span_kind kind)
{
    INTERVALS_AROUND (span, &timeline->stated, at)
        if (span->kind == kind)
            return span;
    return NULL;
}

const char *timeline_stated_op(const struct timeline *timeline, struct moment at)
{
    const struct interval *op = find_stated(timeline, at, SPAN_OP);
    return op ? intern_key(&timeline->labels, op->label) : NULL;
}

static void apply_stated(const struct timeline *timeline, struct moment at,
                         struct placement *placement)
{
    const struct interval *module = find_stated(timeline, at, SPAN_PATH);
    const struct interval *op = find_stated(timeline, at, SPAN_OP);
    const struct interval *pass = find_stated(timeline, at, SPAN_PASS);
    if (module) {
        placement->layer = module->layer;
        placement->phase = module->phase;
    }
    if (op)
        take_op(timeline, op, timeline->spans.count + intervals_position(&timeline->stated, op),
                placement);
    if (pass)
        placement->pass = intervals_position(&timeline->stated, pass);
    placement->is_instrumented =
        timeline->has_stated_passes && (op || (pass && pass->is_instrumented));
}

struct placement timeline_place(struct timeline *timeline, struct moment launch)
{
    struct moment at = {launch.time_ns, spans_thread(timeline, launch.thread)};
    struct placement placement =
        infer_placement(timeline, at, intervals_innermost(&timeline->spans, at));
    apply_stated(timeline, launch, &placement);
    return placement;
}

static bool is_on_thread_up_to(const void *span, const void *thread)
{
    return ((const struct interval *)span)->thread <= *(const uint32_t *)thread;
}

struct placement timeline_place_on_any_thread(const struct timeline *timeline, int64_t time_ns)
{
    struct placement best = {0};
    const struct interval *spans = timeline->stated.items;
    for (size_t first = 0; first < timeline->stated.count;) {
        uint32_t thread = spans[first].thread;
        struct placement placement = {0};
        apply_stated(timeline, (struct moment){time_ns, thread}, &placement);
        if (placement.op_call)
            return placement;
        best = best.layer ? best : placement;
        first = ARRAY_COUNT_BEFORE(&timeline->stated, &thread, is_on_thread_up_to);
    }
    return best;
}

struct placement timeline_place_in(struct timeline *timeline, struct moment start, int64_t end_ns,
                                   int64_t time_ns)
{
    struct moment at = {MAX(MIN(time_ns, end_ns - 1), start.time_ns),
                        spans_thread(timeline, start.thread)};
    const struct interval *innermost = intervals_innermost(&timeline->spans, at);
    /* An op inside the named span would have been named instead, so it did not make the launch. */
    for (const struct interval *span = innermost; span && span->start_ns >= start.time_ns;
         span = intervals_outer(&timeline->spans, span, at.time_ns)) {
        if (span->start_ns == start.time_ns && span->end_ns >= end_ns)
            break;
        if (span->kind == SPAN_OP)
            innermost = intervals_outer(&timeline->spans, span, at.time_ns);
    }
    return infer_placement(timeline, at, innermost);
}

void timeline_set_op_store(struct timeline *timeline, struct op_store op_store)
{
    timeline->op_store = op_store;
}

void timeline_label(struct timeline *timeline, const struct placement *placement, struct task *task,
                    struct writer *writer)
{
    task->layer_id = layer_tree_store(&timeline->layers, placement->layer, writer);
    if (placement->phase)
        task->phase = placement->phase;
    if (placement->collective && task->kind == TASK_COLLECTIVE && !task->collective_id) {
        const struct collective *collective =
            &timeline->collectives.items[placement->collective - 1];
        task->collective_id = writer_collective(writer, collective);
        if (!is_known(task->copy_bytes))
            task->copy_bytes = collective->size_bytes;
    }
    uint32_t *op_id = &timeline->op_ids[placement->op_call];
    if (placement->op_call && !*op_id) {
        *op_id =
            placement->op_details_id
                ? timeline->op_store.store(timeline->op_store.context, placement, task->layer_id)
                : writer_op(writer, writer_signature(writer, placement->op_name, NULL, 0),
                            task->layer_id, NULL, 0);
        if (timeline->frames.count && placement->op_call <= timeline->spans.count)
            writer_op_source(
                writer, *op_id,
                stacks_op_source(timeline, &timeline->spans.items[placement->op_call - 1]));
    }
    task->op_id = *op_id;
}
