#include "collectors/ascend/twins.h"

#include "schema/util/search.h"

#include "collectors/ascend/names.h"
#include "schema/util/match.h"

#include <sys/param.h>

/* Bounds the search for one kernel. A device runs only a few collectives at once. */
enum { MAX_CONCURRENT_COLLECTIVES = 64 };

struct collective_span {
    int64_t device;
    int64_t start_ns;
    int64_t end_ns;
};

static bool carries_a_collective(const struct dump_task *task)
{
    return nocase_ends(task->name, "AicpuKernel") || nocase_ends(task->name, "AivKernel") ||
           nocase_starts(task->name, "aiv_") ||
           nocase_starts(task->name, "RunAicpuRpcSrvLaunchV2") ||
           (nocase_starts(task->op_type, "hcom_") && !nocase_starts(task->name, "hcom_"));
}

bool twins_hold(struct twins *twins, const struct dump_task *task)
{
    if (task->start_ns < 0 || task->duration_ns < 0)
        return false;
    if (!carries_a_collective(task)) {
        if (core_is_collective(task->core_type))
            *ARRAY_PUSH(&twins->collectives) = (struct collective_span){
                task->device, task->start_ns, task->start_ns + task->duration_ns};
        return false;
    }
    struct dump_task *copy = ARRAY_PUSH(&twins->held);
    *copy = *task;
    const char **texts[] = {&copy->name,           &copy->op_type,        &copy->core_type,
                            &copy->inputs.shapes,  &copy->inputs.dtypes,  &copy->outputs.shapes,
                            &copy->outputs.dtypes, &copy->inputs.formats, &copy->outputs.formats};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = intern_keep(&twins->texts, *texts[i]);
    return true;
}

ORDER_BY(compare_spans, struct collective_span, RISING(device), RISING(start_ns));

static bool starts_by(const void *span, const void *key)
{
    return compare_spans(span, key) <= 0;
}

/* The two are timed by different hardware, so either may start first or last longer. */
static bool is_covered(const struct twins *twins, const struct dump_task *task)
{
    const struct collective_span *spans = twins->collectives.items;
    int64_t end_ns = task->start_ns + task->duration_ns;
    struct collective_span key = {task->device, end_ns};
    size_t low = ARRAY_COUNT_BEFORE(&twins->collectives, &key, starts_by);
    for (size_t back = 1; back <= MIN(low, MAX_CONCURRENT_COLLECTIVES); back++) {
        const struct collective_span *span = &spans[low - back];
        int64_t shared_ns = MIN(end_ns, span->end_ns) - MAX(task->start_ns, span->start_ns);
        if (span->device == task->device &&
            shared_ns >= MIN(task->duration_ns, span->end_ns - span->start_ns) / 2)
            return true;
    }
    return false;
}

size_t twins_drop(struct twins *twins)
{
    ARRAY_SORT(&twins->collectives, compare_spans);
    size_t count = twins->held.count, kept = 0;
    ARRAY_EACH (task, &twins->held)
        if (!is_covered(twins, task))
            twins->held.items[kept++] = *task;
    twins->held.count = kept;
    return count - kept;
}

void twins_free(struct twins *twins)
{
    free(twins->held.items);
    free(twins->collectives.items);
    intern_free(&twins->texts);
}
