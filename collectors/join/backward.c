/* Finds the forward layer of backward work: by flow, else by autograd's sequence number. */
#include "collectors/join/spans.h"
#include "schema/util/search.h"

struct forward_op {
    uint32_t number;
    struct moment at;
};

typedef ARRAY(struct forward_op) forward_op_list;

ORDER_BY(compare_flow_ends, struct flow_end, RISING(id), RISING(at.time_ns));

static uint32_t *forward_op_of(const struct timeline *timeline, const struct interval *backward)
{
    return &timeline->forward_ops[backward - timeline->spans.items];
}

static void link_to(struct timeline *timeline, struct interval *backward, struct moment forward)
{
    const struct interval *op = intervals_innermost(&timeline->spans, forward);
    backward->layer = spans_layer_from(timeline, op, forward.time_ns);
    *forward_op_of(timeline, backward) = op ? intervals_position(&timeline->spans, op) : 0;
}

static struct interval *backward_span_at(const struct timeline *timeline, struct moment at)
{
    INTERVALS_AROUND (span, &timeline->spans, at)
        if (span->kind == SPAN_BACKWARD)
            return span;
    return NULL;
}

static void link_by_flows(struct timeline *timeline)
{
    ARRAY_SORT(&timeline->flow_ends, compare_flow_ends);
    const struct flow_end *forward = NULL;
    ARRAY_EACH (end, &timeline->flow_ends) {
        if (!end->is_backward_end) {
            forward = end;
        } else if (forward && forward->id == end->id) {
            struct interval *span = backward_span_at(timeline, end->at);
            if (span)
                link_to(timeline, span, forward->at);
        }
    }
}

ORDER_BY(compare_forward_ops, struct forward_op, RISING(number), RISING(at.time_ns));

static bool is_before(const void *op, const void *key)
{
    return compare_forward_ops(op, key) < 0;
}

/* Ops show the number that the next node will get, so the last one to show it made that node. */
static void link_by_number(struct timeline *timeline, const forward_op_list *ops,
                           struct interval *backward)
{
    struct forward_op key = {backward->number, {backward->start_ns}};
    size_t count = ARRAY_COUNT_BEFORE(ops, &key, is_before);
    const struct forward_op *last = count ? &ops->items[count - 1] : NULL;
    if (last && last->number == key.number)
        link_to(timeline, backward, last->at);
}

static void link_by_numbers(struct timeline *timeline)
{
    forward_op_list ops = {0};
    ARRAY_EACH (span, &timeline->spans)
        if (span->kind == SPAN_OP && span->number && span->phase != PHASE_BACKWARD)
            *ARRAY_PUSH(&ops) = (struct forward_op){span->number, {span->start_ns, span->thread}};
    ARRAY_SORT(&ops, compare_forward_ops);
    ARRAY_EACH (span, &timeline->spans)
        if (span->kind == SPAN_BACKWARD && span->number && !span->layer)
            link_by_number(timeline, &ops, span);
    free(ops.items);
}

/* AccumulateGrad has no forward op, but the engine runs it as soon as its gradient is ready, which
 * is right after a node of the layer that owns the parameter. */
static void link_accumulations(struct timeline *timeline)
{
    const struct interval *previous = NULL;
    ARRAY_EACH (span, &timeline->spans) {
        if (span->kind != SPAN_BACKWARD)
            continue;
        if (!span->layer && previous && previous->thread == span->thread &&
            span_label_has(timeline, span, "AccumulateGrad")) {
            span->layer = previous->layer;
            *forward_op_of(timeline, span) = *forward_op_of(timeline, previous);
        }
        previous = span;
    }
}

void backward_link(struct timeline *timeline)
{
    timeline->forward_ops = allocate(timeline->spans.count, sizeof *timeline->forward_ops);
    link_by_flows(timeline);
    link_by_numbers(timeline);
    link_accumulations(timeline);
}
