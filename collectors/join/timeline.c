#include "collectors/join/spans.h"

struct timeline *timeline_new(void)
{
    return allocate(1, sizeof(struct timeline));
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    free(timeline->spans.items);
    free(timeline->stated.items);
    free(timeline->steps.items);
    free(timeline->compilations.items);
    free(timeline->frames.items);
    free(timeline->backward_calls.items);
    free(timeline->forward_ops);
    free(timeline->collective_spans.items);
    free(timeline->collectives.items);
    free(timeline->op_ids);
    free(timeline->flow_ends.items);
    intern_free(&timeline->threads);
    intern_free(&timeline->labels);
    intern_free(&timeline->sizes);
    intern_free(&timeline->signatures);
    intern_free(&timeline->sharded);
    free(timeline->entered.items);
    layer_tree_free(&timeline->layers);
    waits_free(&timeline->waits);
    free(timeline);
}

void timeline_add_span(struct timeline *timeline, const struct host_span *given)
{
    struct span_name name = span_name_parse(given->name, given->kind);
    struct interval span = {.start_ns = given->start_ns, .kind = name.kind};
    if (name.kind != SPAN_STEP && given->duration_ns >= SHORTEST_HOST_WAIT_NS)
        waits_add_span(&timeline->waits, spans_thread(timeline, given->thread), given);
    if (name.kind == SPAN_IGNORED || !host_span_end(given, &span.end_ns))
        return;
    if (name.kind == SPAN_STEP) {
        span.number = name.step;
        intervals_add(&timeline->steps, span);
        return;
    }
    span.thread = spans_thread(timeline, given->thread);
    span.label = intern(&timeline->labels, name.label, name.label_length, NULL);
    span.number = given->sequence >= 0 ? (uint32_t)given->sequence + 1 : 0;
    if (name.kind >= SPAN_RANGE && name.kind > timeline->layer_kind)
        timeline->layer_kind = name.kind;

    /* Before PyTorch 1.10 the engine had no span of its own around a node, so each gets one. */
    if (name.kind == SPAN_OP && (given->is_backward || strstr(given->name, "::AccumulateGrad"))) {
        struct interval engine = span;
        engine.kind = SPAN_BACKWARD;
        intervals_add(&timeline->spans, engine);
    }
    /* This one is a whole compiled graph: it links to its backward, but explains no kernel. */
    if (name.kind == SPAN_OP && strncmp(given->name, "CompiledFunction", 16) == 0)
        span.label = 0;
    else if (name.kind == SPAN_OP)
        span.op_details_id = given->op_details_id;
    intervals_add(&timeline->spans, span);
}

void timeline_add_stated(struct timeline *timeline, struct interval span, const char *op_name)
{
    span.label = op_name ? intern_text(&timeline->labels, op_name, NULL) : 0;
    timeline->has_stated_passes |= span.kind == SPAN_PASS;
    intervals_add(&timeline->stated, span);
}

void timeline_add_collective(struct timeline *timeline, const struct host_span *during,
                             struct collective collective)
{
    struct interval span = {.start_ns = during->start_ns,
                            .number = timeline->collectives.count + 1};
    if (!host_span_end(during, &span.end_ns))
        return;
    span.thread = spans_thread(timeline, during->thread);
    intervals_add(&timeline->collective_spans, span);
    collective.operation = intern_keep(&timeline->labels, collective.operation);
    collective.group_ranks = intern_keep(&timeline->labels, collective.group_ranks);
    *ARRAY_PUSH(&timeline->collectives) = collective;
}

struct layer_tree *timeline_layers(struct timeline *timeline)
{
    return &timeline->layers;
}

void timeline_add_flow(struct timeline *timeline, int64_t id, bool is_backward_end,
                       struct moment at)
{
    if (is_known(id) && is_known(at.time_ns))
        *ARRAY_PUSH(&timeline->flow_ends) =
            (struct flow_end){id, {at.time_ns, spans_thread(timeline, at.thread)}, is_backward_end};
}

/* A closure, such as Lightning's training step, runs inside the optimizer's span. The optimizer's
 * own work cannot begin before the backward pass does. The spans need not be sorted. */
static void leave_out_closures(struct timeline *timeline)
{
    interval_index steps = {0};
    ARRAY_EACH (span, &timeline->spans)
        if (span->kind == SPAN_OPTIMIZER)
            intervals_add(&steps,
                          (struct interval){span->start_ns, span->end_ns,
                                            .number = intervals_position(&timeline->spans, span)});
    intervals_sort(&steps);
    ARRAY_EACH (span, &timeline->spans) {
        if (span->kind != SPAN_BACKWARD)
            continue;
        INTERVALS_AROUND (step, &steps, (struct moment){span->start_ns}) {
            struct interval *own = &timeline->spans.items[step->number - 1];
            if (own->start_ns == step->start_ns || span->start_ns < own->start_ns)
                own->start_ns = span->start_ns;
        }
    }
    free(steps.items);
}

static void mark_backward_spans(struct timeline *timeline)
{
    ARRAY_EACH (span, &timeline->spans) {
        struct interval *outer = span->outer ? &timeline->spans.items[span->outer - 1] : NULL;
        if (span->kind == SPAN_BACKWARD || (outer && outer->phase == PHASE_BACKWARD))
            span->phase = PHASE_BACKWARD;
        /* A node inside the engine's span for it needs none of its own, but may have the number. */
        if (span->kind == SPAN_BACKWARD && outer && outer->kind == SPAN_BACKWARD &&
            outer->label == span->label) {
            outer->number = span->number;
            span->kind = SPAN_IGNORED;
        }
    }
}

/* The nearest span around this one that is a layer, unless backward work starts in between. */
static uint32_t enclosing_layer(const struct timeline *timeline, const struct interval *span)
{
    int64_t time_ns = span->start_ns;
    while ((span = intervals_outer(&timeline->spans, span, time_ns)) && span->kind != SPAN_BACKWARD)
        if (span->kind == timeline->layer_kind)
            return span->layer;
    return 0;
}

/* Activation checkpointing calls modules again during the backward pass, without their parents.
 * So forward calls are named first, and the others take the layer that their module had there. */
static void name_layers(struct timeline *timeline)
{
    uint32_t *forward_layer = allocate(intern_count(&timeline->labels) + 1, sizeof *forward_layer);
    for (int in_backward = 0; in_backward <= 1; in_backward++) {
        ARRAY_EACH (span, &timeline->spans) {
            if (span->kind != timeline->layer_kind ||
                (span->phase == PHASE_BACKWARD) != in_backward)
                continue;
            const char *label = intern_key(&timeline->labels, span->label);
            uint32_t parent = enclosing_layer(timeline, span);
            if (in_backward && !parent && forward_layer[span->label])
                span->layer = forward_layer[span->label];
            else
                span->layer =
                    layer_tree_child(&timeline->layers, parent, span->kind, label, strlen(label));
            if (in_backward)
                continue;
            forward_layer[span->label] = span->layer;
            layer_tree_set_source(&timeline->layers, span->layer, stacks_source_of(timeline, span));
        }
    }
    free(forward_layer);
}

void timeline_finish(struct timeline *timeline)
{
    if (timeline->has_stated_passes)
        timeline->spans.count = 0;
    leave_out_closures(timeline);
    intervals_sort(&timeline->spans);
    intervals_sort(&timeline->stated);
    intervals_sort(&timeline->frames);
    intervals_sort(&timeline->backward_calls);
    intervals_sort(&timeline->collective_spans);
    intervals_sort(&timeline->steps);
    intervals_sort(&timeline->compilations);
    timeline->op_ids = allocate(timeline_span_count(timeline) + 1, sizeof *timeline->op_ids);
    mark_backward_spans(timeline);
    if (timeline->layer_kind != SPAN_IGNORED)
        name_layers(timeline);
    if (timeline->layer_kind != SPAN_IGNORED || timeline->frames.count)
        backward_link(timeline);
}

uint32_t timeline_span_count(const struct timeline *timeline)
{
    return timeline->spans.count + timeline->stated.count;
}

enum span_kind timeline_layer_kind(const struct timeline *timeline)
{
    return timeline->layer_kind;
}
