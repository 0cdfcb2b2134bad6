/* Keeps a timeline's Python frames, and finds the source lines of a moment among them. */
#include "collectors/join/frames.h"
#include "collectors/join/spans.h"

static enum frame_owner add_frame(struct timeline *timeline, const struct host_span *during,
                                  const char *name, size_t length, enum frame_owner least)
{
    char *place = NULL;
    enum frame_owner owner = frame_parse(name, length, &place);
    struct interval frame = {.start_ns = during->start_ns, .number = owner};
    if (owner >= least && host_span_end(during, &frame.end_ns)) {
        frame.thread = spans_thread(timeline, during->thread);
        frame.label = intern_text(&timeline->labels, place, NULL);
        intervals_add(&timeline->frames, frame);
    }
    free(place);
    return owner;
}

void timeline_add_function(struct timeline *timeline, const struct host_span *call)
{
    timeline->has_function_events = true;
    add_frame(timeline, call, call->name, strlen(call->name), FRAME_LIBRARY);
    struct interval span = {.start_ns = call->start_ns};
    if (text_starts_with(call->name, "<built-in method run_backward ") &&
        !__builtin_add_overflow(call->start_ns, call->duration_ns, &span.end_ns)) {
        span.number = spans_thread(timeline, call->thread);
        intervals_add(&timeline->backward_calls, span);
    }
}

void timeline_add_stack(struct timeline *timeline, const struct host_span *op, const char *stack)
{
    size_t first = timeline->frames.count;
    enum frame_owner owner = FRAME_IGNORED;
    while (*stack && owner != FRAME_USER) {
        size_t length = strcspn(stack, ";");
        owner = add_frame(timeline, op, stack, length,
                          timeline->frames.count > first ? FRAME_USER : FRAME_LIBRARY);
        stack += length + (stack[length] == ';');
    }
    /* Of two intervals with the same times, the first is the outer one. */
    if (timeline->frames.count == first + 2) {
        struct interval *frames = &timeline->frames.items[first];
        uint32_t library_label = frames[0].label;
        frames[0].label = frames[1].label;
        frames[0].number = FRAME_USER;
        frames[1].label = library_label;
        frames[1].number = FRAME_LIBRARY;
    }
}

struct source stacks_source_of(const struct timeline *timeline, const struct interval *span)
{
    struct source source = {.is_function = timeline->has_function_events};
    INTERVALS_AROUND (frame, &timeline->frames, ((struct moment){span->start_ns, span->thread})) {
        const char *place = intern_key(&timeline->labels, frame->label);
        if (frame->end_ns < span->end_ns && frame->start_ns == span->start_ns)
            continue; /* called by the span, within the clock's resolution */
        if (frame->number == FRAME_USER) {
            source.user = place;
            break;
        }
        if (!source.library)
            source.library = place;
    }
    return source;
}

/* The forward op of backward work, and any other op itself. */
static const struct interval *origin_of(const struct timeline *timeline, const struct interval *op)
{
    /* A module that checkpointing runs again has frames of its own. */
    const struct interval *span = op;
    do
        span = intervals_outer(&timeline->spans, span, op->start_ns);
    while (span && span->kind != SPAN_BACKWARD && span->kind < SPAN_MODULE);
    if (!span || span->kind != SPAN_BACKWARD)
        return op;
    uint32_t forward = timeline->forward_ops[span - timeline->spans.items];
    return forward ? &timeline->spans.items[forward - 1] : op;
}

struct source stacks_op_source(const struct timeline *timeline, const struct interval *op)
{
    struct interval origin = *origin_of(timeline, op);
    struct source source = stacks_source_of(timeline, &origin);
    const struct interval *backward =
        source.user
            ? NULL
            : intervals_innermost(&timeline->backward_calls, (struct moment){origin.start_ns});
    if (!backward)
        return source;
    /* On autograd's own thread, the user's line is the one that called backward(). */
    origin.thread = backward->number;
    struct source caller = stacks_source_of(timeline, &origin);
    caller.library = source.library ? source.library : caller.library;
    return caller;
}
