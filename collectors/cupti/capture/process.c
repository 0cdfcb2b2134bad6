#include "collectors/cupti/capture/process.h"

#include "schema/util/search.h"

#include <inttypes.h>

/* Launches after the last task that came back were still in CUPTI's buffers. */
static int64_t launches_never_reported(const struct cuda_log *cuda)
{
    uint32_t last_reported = 0;
    ARRAY_EACH (origin, &cuda->origins)
        if (origin->correlation > last_reported)
            last_reported = origin->correlation;
    int64_t count = 0;
    ARRAY_EACH (launch, &cuda->calls.launches)
        count += launch->correlation > last_reported;
    return count;
}

/* If tracing is switched off during a launch, CUPTI 13.0 may give that launch's id to all later
 * ones of the thread. Joined to it, their tasks would seem to lie outside the capture window. */
static void drop_launches_with_stuck_ids(struct cuda_log *cuda)
{
    enum { MOST_LAUNCHES_WITH_ONE_ID = 8 };
    launch_list *launches = &cuda->calls.launches;
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < launches->count; first = end) {
        while (end < launches->count &&
               launches->items[end].correlation == launches->items[first].correlation)
            end++;
        for (size_t i = first; end - first <= MOST_LAUNCHES_WITH_ONE_ID && i < end; i++)
            launches->items[kept++] = launches->items[i];
    }
    if (kept < launches->count)
        writer_note(cuda->writer, NOTE_INFO,
                    "CUPTI gave %zu launches no id of their own, so their tasks have layers only "
                    "from steps that match them.",
                    launches->count - kept);
    launches->count = kept;
}

static void label_tasks(struct process *process)
{
    struct cuda_log *cuda = &process->cuda;
    host_calls_finish(&cuda->calls);
    drop_launches_with_stuck_ids(cuda);
    if (!process->task_count)
        return;
    struct task *tasks = cuda->tasks->all.items + process->first_task;
    for (size_t i = 0; i < process->task_count; i++)
        if (!host_calls_label(&cuda->calls, cuda->origins.items[i], &tasks[i], cuda->writer))
            tasks[i].stretch = SET_ASIDE;
    copy_ops_to_graph_tasks(tasks, process->task_count);
}

bool process_read(struct process *process, const char *folder, int64_t pid, struct task_list *tasks,
                  struct writer *writer, int64_t *invalid_lines, struct error *error)
{
    *process = (struct process){.pid = pid, .first_task = tasks->all.count};
    char *cuda_path = text_format("%s/%" PRId64 ".cuda", folder, pid);
    char *torch_path = text_format("%s/%" PRId64 ".torch", folder, pid);
    struct cuda_log *cuda = &process->cuda;
    bool ok = cuda_log_read(cuda, cuda_path, tasks, writer, invalid_lines, error) &&
              torch_log_read(&process->torch, torch_path, cuda->calls.timeline, writer,
                             invalid_lines, error);
    if (ok) {
        process->task_count = cuda->origins.count;
        process->rank = is_known(process->torch.rank) ? process->torch.rank : cuda->rank;
        process->was_cut_off = cuda->began && !cuda->ended && cuda->calls.launches.count;
        int64_t lost = process->was_cut_off ? launches_never_reported(cuda) : 0;
        if (lost)
            writer_count(writer, COUNTER_LOST_RECORDS, lost);
        label_tasks(process);
        ok = memory_log_read(&process->memory, folder, pid, cuda->calls.timeline, invalid_lines,
                             error);
    }
    free(cuda_path);
    free(torch_path);
    return ok;
}

ORDER_BY(by_start, struct blocking_call, RISING(start.time_ns));

static bool starts_before(const void *call, const void *op)
{
    return ((const struct blocking_call *)call)->start.time_ns <
           ((const struct host_wait *)op)->start_ns;
}

/* A wait inside the op says more, and may be our own. The waits must be in order. */
static bool is_mostly_waiting(const struct process *process, const struct host_wait *op)
{
    double waits_ns = 0;
    const struct blocking_call *calls = process->cuda.waits.items;
    for (size_t i = ARRAY_COUNT_BEFORE(&process->cuda.waits, op, starts_before);
         i < process->cuda.waits.count && calls[i].start.time_ns < op->end_ns; i++)
        waits_ns += (double)(calls[i].end_ns - calls[i].start.time_ns);
    return 2 * waits_ns > (double)(op->end_ns - op->start_ns);
}

void process_store_waits(struct process *process, struct writer *writer)
{
    ARRAY_EACH (call, &process->cuda.waits) {
        const char *op = timeline_stated_op(process->cuda.calls.timeline, call->start);
        writer_host_wait(writer, &(struct host_wait){process->rank, call->start.time_ns,
                                                     call->end_ns, call->kind, call->name, op});
    }
    ARRAY_EACH (load, &process->torch.loads) {
        load->rank = process->rank;
        writer_host_wait(writer, load);
    }
    ARRAY_SORT(&process->cuda.waits, by_start);
    ARRAY_EACH (op, &process->torch.slow_ops) {
        op->rank = process->rank;
        if (!is_mostly_waiting(process, op))
            writer_host_wait(writer, op);
    }
}

void process_free(struct process *process)
{
    cuda_log_free(&process->cuda);
    memory_log_free(&process->memory);
    torch_log_free(&process->torch);
}
