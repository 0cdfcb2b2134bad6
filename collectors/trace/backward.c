/* Finds the forward layer of backward work: by flow, else by autograd's sequence number. */
#include "collectors/trace/spans.h"

struct forward_op {
    uint32_t number;
    struct moment at;
};

struct forward_ops {
    ARRAY(struct forward_op) by_number;
};

static int compare_flow_ends(const void *left, const void *right)
{
    const struct flow_end *a = left, *b = right;
    if (a->id != b->id)
        return COMPARE(a->id, b->id);
    return COMPARE(a->at.time_ns, b->at.time_ns);
}

static struct span *backward_span_at(const struct timeline *timeline, struct moment at)
{
    struct span *span = spans_innermost(timeline, at);
    while (span && span->kind != SPAN_BACKWARD)
        span = spans_outer(timeline, span, at.time_ns);
    return span;
}

static void link_by_flows(struct timeline *timeline)
{
    ARRAY_SORT(&timeline->flow_ends, compare_flow_ends);
    const struct flow_end *forward = NULL;
    ARRAY_EACH (end, &timeline->flow_ends) {
        if (!end->is_backward_end) {
            forward = end;
        } else if (forward && forward->id == end->id) {
            struct span *span = backward_span_at(timeline, end->at);
            if (span)
                span->layer = spans_layer_at(timeline, forward->at);
        }
    }
}

static int compare_forward_ops(const void *left, const void *right)
{
    const struct forward_op *a = left, *b = right;
    if (a->number != b->number)
        return COMPARE(a->number, b->number);
    return COMPARE(a->at.time_ns, b->at.time_ns);
}

/* Ops show the number that the next node will get, so the last one to show it made that node. */
static uint32_t layer_by_number(const struct timeline *timeline, const struct forward_ops *ops,
                                const struct span *backward)
{
    struct forward_op key = {backward->number, {backward->start_ns}};
    const struct forward_op *items = ops->by_number.items;
    size_t low = 0, high = ops->by_number.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_forward_ops(&items[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low && items[low - 1].number == key.number ? spans_layer_at(timeline, items[low - 1].at)
                                                      : 0;
}

static void link_by_numbers(struct timeline *timeline)
{
    struct forward_ops ops = {0};
    ARRAY_EACH (span, &timeline->spans)
        if (span->kind == SPAN_OP && span->number && !span->in_backward)
            *ARRAY_PUSH(&ops.by_number) =
                (struct forward_op){span->number, {span->start_ns, span->thread}};
    ARRAY_SORT(&ops.by_number, compare_forward_ops);
    ARRAY_EACH (span, &timeline->spans)
        if (span->kind == SPAN_BACKWARD && span->number && !span->layer)
            span->layer = layer_by_number(timeline, &ops, span);
    free(ops.by_number.items);
}

/* AccumulateGrad has no forward op, but the engine runs it as soon as its gradient is ready, which
 * is right after a node of the layer that owns the parameter. */
static void link_accumulations(struct timeline *timeline)
{
    const struct span *previous = NULL;
    ARRAY_EACH (span, &timeline->spans) {
        if (span->kind != SPAN_BACKWARD)
            continue;
        if (!span->layer && previous && previous->thread == span->thread &&
            span_label_has(timeline, span, "AccumulateGrad"))
            span->layer = previous->layer;
        previous = span;
    }
}

void backward_link(struct timeline *timeline)
{
    link_by_flows(timeline);
    link_by_numbers(timeline);
    link_accumulations(timeline);
}
