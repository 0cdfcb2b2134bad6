#include "collectors/trace/host_events.h"

static struct host_span span_of(const struct trace_event *event, enum span_kind kind)
{
    return (struct host_span){event->thread, event->start_ns, event->duration_ns, event->name,
                              kind,          .sequence = -1};
}

struct host_span host_event_op(const struct trace_event *event)
{
    struct host_span span = span_of(event, SPAN_OP);
    span.sequence = node_integer(node_member(event->args, "Sequence number"));
    span.is_backward =
        span.sequence >= 0 && node_integer(node_member(event->args, "Fwd thread id")) > 0;
    return span;
}

void host_event_add(struct timeline *timeline, const struct trace_event *event,
                    uint32_t op_details_id)
{
    const char *category = event->category;
    if ((event->phase == 's' || event->phase == 'f') &&
        (strcmp(category, "fwdbwd") == 0 || strcmp(category, "forward_backward") == 0))
        timeline_add_flow(timeline, node_integer(event->id), event->phase == 'f',
                          (struct moment){event->start_ns, event->thread});
    if (event->phase != 'X')
        return;
    struct host_span span;
    if (strcmp(category, "cpu_op") == 0 || strcmp(category, "Operator") == 0) {
        span = host_event_op(event);
        timeline_add_stack(timeline, &span, node_text(node_member(event->args, "Call stack")));
    } else if (strcmp(category, "user_annotation") == 0) {
        span = span_of(event, SPAN_RANGE);
    } else if (strcmp(category, "python_function") == 0) {
        span = span_of(event, SPAN_IGNORED);
        timeline_add_function(timeline, &span);
    } else {
        return;
    }
    span.op_details_id = op_details_id;
    timeline_add_span(timeline, &span);
}
