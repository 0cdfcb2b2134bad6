#include "collectors/ascend/host.h"

#include "schema/util/search.h"

#include <string.h>

enum {
    START_TOLERANCE_NS = 2, /* the exports round one start time each in its own way */
    MAX_SIMULTANEOUS_TASKS = 64,
};

void host_free(struct host *host)
{
    timeline_free(host->timeline);
    free(host->op_spans.items);
    intern_free(&host->labels);
    free(host->launches.items);
    intern_free(&host->collectives);
    free(host->messages.items);
}

void host_add_op(struct host *host, const struct host_span *span)
{
    bool is_plain = span_name_parse(span->name, SPAN_OP).kind == SPAN_OP;
    bool has_namespace = strstr(span->name, "::");
    bool is_in_doubt = is_plain && !has_namespace && span->sequence < 0;
    if (!is_in_doubt)
        timeline_add_span(host->timeline, span);
    int64_t end_ns;
    if ((is_in_doubt || (is_plain && has_namespace)) && host_span_end(span, &end_ns))
        intervals_add(&host->op_spans,
                      (struct interval){
                          span->start_ns, end_ns, span->thread,
                          .label = is_in_doubt ? intern_text(&host->labels, span->name, NULL) : 0});
}

void host_add_api_call(struct host *host, const struct host_span *span)
{
    /* Timelines write "AscendCL@aclrtSynchronizeStream". Other calls than aclrt* launch ops. */
    struct host_span call = *span;
    call.name = strstr(span->name, "aclrt");
    if (call.name)
        timeline_add_runtime_call(host->timeline, &call);
}

void host_add_range(struct host *host, struct host_span *span, const char *domain)
{
    /* torch_npu marks each collective by itself; Huawei's tools put modules in this domain. */
    if (strcmp(domain, "communication") == 0)
        return;
    span->kind = strcasecmp(domain, "Module") == 0 ? SPAN_MODULE : SPAN_RANGE;
    timeline_add_span(host->timeline, span);
}

void host_add_launch(struct host *host, const struct task_launch *launch)
{
    if (launch->task_start_ns >= 0 && launch->at.time_ns >= 0)
        *ARRAY_PUSH(&host->launches) = *launch;
}

void host_add_message(struct host *host, const char *collective, int64_t bytes,
                      const char *algorithm)
{
    bool added;
    uint32_t id = intern_text(&host->collectives, collective, &added);
    if (added)
        *ARRAY_PUSH(&host->messages) = (struct collective){
            .size_bytes = bytes,
            .group_size = UNKNOWN,
            .algorithm = algorithm && *algorithm ? intern_keep(&host->labels, algorithm) : NULL};
    else if (host->messages.items[id - 1].size_bytes != bytes)
        host->messages.items[id - 1].size_bytes = UNKNOWN;
}

struct collective host_message(const struct host *host, const char *collective)
{
    uint32_t id = intern_find(&host->collectives, collective, strlen(collective));
    return id ? host->messages.items[id - 1] : (struct collective){NULL, UNKNOWN, UNKNOWN};
}

static bool encloses(const struct interval *outer, const struct interval *inner)
{
    return outer->thread == inner->thread && inner->start_ns < outer->end_ns;
}

/* A span inside an op, like aclnnAddmm inside aten::addmm, is torch_npu's own and is dropped. One
 * around ops is the user's label. One that stands alone is the launch of a custom kernel. */
static void sort_out_op_spans(struct host *host)
{
    intervals_sort(&host->op_spans);
    const struct interval *spans = host->op_spans.items, *outermost_op = NULL;
    size_t count = host->op_spans.count;
    for (size_t i = 0, next_op = 0; i < count; i++) {
        const struct interval *span = &spans[i];
        if (outermost_op && encloses(outermost_op, span))
            continue;
        if (!span->label) {
            outermost_op = span;
            continue;
        }
        while (next_op < count && (next_op < i || spans[next_op].label))
            next_op++;
        bool holds_ops = next_op < count && encloses(span, &spans[next_op]);
        struct host_span sorted = {span->thread,
                                   span->start_ns,
                                   span->end_ns - span->start_ns,
                                   intern_key(&host->labels, span->label),
                                   holds_ops ? SPAN_RANGE : SPAN_OP,
                                   .sequence = -1};
        timeline_add_span(host->timeline, &sorted);
    }
    free(host->op_spans.items);
    memset(&host->op_spans, 0, sizeof host->op_spans);
}

ORDER_BY(compare_launches, struct task_launch, RISING(task_start_ns), RISING(at.time_ns));

void host_finish(struct host *host)
{
    sort_out_op_spans(host);
    ARRAY_SORT(&host->launches, compare_launches);
    timeline_finish(host->timeline);
}

static bool is_too_early(const void *launch, const void *task_start_ns)
{
    return *(const int64_t *)task_start_ns - ((const struct task_launch *)launch)->task_start_ns >
           START_TOLERANCE_NS;
}

const struct task_launch *host_find_launch(const struct host *host, int64_t task_start_ns,
                                           int64_t stream)
{
    if (task_start_ns < 0)
        return NULL;
    const struct task_launch *launches = host->launches.items, *found = NULL;
    size_t low = ARRAY_COUNT_BEFORE(&host->launches, &task_start_ns, is_too_early);
    for (size_t i = low; i < host->launches.count && i < low + MAX_SIMULTANEOUS_TASKS; i++) {
        if (launches[i].task_start_ns - task_start_ns > START_TOLERANCE_NS)
            break;
        if (!found || launches[i].stream == stream)
            found = &launches[i];
    }
    return found;
}
