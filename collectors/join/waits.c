#include "collectors/join/spans.h"

#include <sys/param.h>

/* Shorter ops and Python functions between two launches are ordinary launch overhead. */
enum { SHORTEST_HOST_WORK_NS = 1000 * 1000 };

static bool loads_data(const char *name)
{
    const char *file = strstr(name, "dataloader.py(");
    return text_starts_with(name, "enumerate(DataLoader)") || (file && strstr(file, "): __next__"));
}

static void add_call(struct waits *waits, struct long_call call, const struct host_span *span)
{
    call.start_ns = span->start_ns;
    if (span->start_ns <= 0 || span->start_ns > INT64_MAX / 4 || span->duration_ns > INT64_MAX / 4)
        return;
    call.end_ns = span->start_ns + span->duration_ns;
    call.name = intern_text(&waits->names, span->name, NULL);
    *ARRAY_PUSH(&waits->calls) = call;
}

void waits_add_span(struct waits *waits, uint32_t thread, const struct host_span *span)
{
    if (loads_data(span->name))
        add_call(waits, (struct long_call){.thread = thread, .kind = WAIT_DATA_LOADING}, span);
    else if (span->duration_ns >= SHORTEST_HOST_WORK_NS)
        add_call(waits, (struct long_call){.thread = thread, .is_host_work = true}, span);
}

void timeline_add_runtime_call(struct timeline *timeline, const struct host_span *call)
{
    if (call->duration_ns < SHORTEST_HOST_WAIT_NS || strstr(call->name, "Launch"))
        return;
    enum wait_kind kind = strstr(call->name, "Synchronize") ? WAIT_SYNCHRONISE
                          : strstr(call->name, "Memcpy")    ? WAIT_COPY
                                                            : WAIT_OTHER;
    uint32_t thread = spans_thread(timeline, call->thread);
    add_call(&timeline->waits, (struct long_call){.thread = thread, .kind = kind}, call);
}

void waits_add_launch(struct waits *waits, uint32_t thread, int64_t time_ns)
{
    intern(&waits->launching_threads, &thread, sizeof thread, NULL);
    size_t count = waits->launch_times_ns.count;
    if (!count || waits->launch_times_ns.items[count - 1] != time_ns)
        *ARRAY_PUSH(&waits->launch_times_ns) = time_ns;
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* Outer calls come before the calls inside them. */
ORDER_BY(compare_calls, struct long_call, RISING(start_ns), FALLING(end_ns), RISING(is_host_work));

static int locate_in_call(const void *call, const void *time)
{
    const struct long_call *span = call;
    int64_t time_ns = *(const int64_t *)time;
    return time_ns < span->start_ns ? 1 : time_ns >= span->end_ns ? -1 : 0;
}

/* Any thread's launch counts: during backward(), the caller waits and another thread launches. */
static bool contains_launch(const struct waits *waits, const struct long_call *call)
{
    return bsearch(call, waits->launch_times_ns.items, waits->launch_times_ns.count,
                   sizeof(int64_t), locate_in_call);
}

/* Watchdogs, prefetchers and loggers wait all the time, and the device does not depend on them. */
static void drop_background_threads(struct waits *waits)
{
    size_t kept = 0;
    ARRAY_EACH (call, &waits->calls)
        if (intern_find(&waits->launching_threads, &call->thread, sizeof call->thread))
            waits->calls.items[kept++] = *call;
    waits->calls.count = kept;
}

/* The innermost call that takes most of the time of `outer`, which names it best. NULL if a
 * runtime call or data loading lies inside, since that is a wait of its own. */
static const struct long_call *main_part(const struct long_call *outer, const struct long_call *end)
{
    const struct long_call *part = outer;
    for (const struct long_call *inner = outer + 1; inner < end && inner->start_ns < outer->end_ns;
         inner++) {
        if (inner->thread != outer->thread)
            continue;
        if (!inner->is_host_work)
            return NULL;
        if (inner->end_ns - inner->start_ns > (outer->end_ns - outer->start_ns) / 2)
            part = inner;
    }
    return part;
}

/* Of nested ATen ops the outermost is the one that the user wrote: aten::item, and not
 * aten::_local_scalar_dense. */
static const char *calling_op(const struct timeline *timeline, const struct long_call *call)
{
    struct moment at = {call->start_ns + (call->end_ns - call->start_ns) / 2, call->thread};
    const char *op = NULL;
    INTERVALS_AROUND (span, &timeline->spans, at) {
        if (span->kind != SPAN_OP || !span->label ||
            span->end_ns - span->start_ns < call->end_ns - call->start_ns)
            continue;
        if (op && !span_label_has(timeline, span, "aten::"))
            break;
        op = intern_key(&timeline->labels, span->label);
    }
    return op;
}

void timeline_store_waits(struct timeline *timeline, int64_t rank, int64_t base_ns,
                          struct writer *writer)
{
    struct waits *waits = &timeline->waits;
    drop_background_threads(waits);
    ARRAY_SORT(&waits->calls, compare_calls);
    ARRAY_SORT(&waits->launch_times_ns, compare_times);
    int64_t stored_until_ns = 0;
    ARRAY_EACH (call, &waits->calls) {
        if (call->end_ns <= stored_until_ns || (call->is_host_work && contains_launch(waits, call)))
            continue;
        const struct long_call *named =
            call->is_host_work ? main_part(call, waits->calls.items + waits->calls.count) : call;
        if (!named)
            continue;
        const char *name = intern_key(&waits->names, named->name);
        const char *op = calling_op(timeline, named);
        writer_host_wait(writer,
                         &(struct host_wait){rank, base_ns + MAX(call->start_ns, stored_until_ns),
                                             base_ns + call->end_ns, call->kind, name,
                                             op && strcmp(op, name) != 0 ? op : NULL});
        stored_until_ns = call->end_ns;
    }
}

void waits_free(struct waits *waits)
{
    free(waits->calls.items);
    free(waits->launch_times_ns.items);
    intern_free(&waits->names);
    intern_free(&waits->launching_threads);
}
