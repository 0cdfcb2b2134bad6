#include "collectors/kineto/trace_file.h"

#include "collectors/input/gpu.h"
#include "collectors/kineto/collectives.h"
#include "collectors/trace/host_events.h"
#include "schema/util/match.h"

#include <string.h>

/* Longer than any kernel. It also keeps sums of times far from overflow. */
static const int64_t max_duration_ns = 24LL * 3600 * 1000 * 1000 * 1000;

static int64_t integer_arg(const struct trace_event *event, const char *key)
{
    return node_integer(node_member(event->args, key));
}

static int64_t size_arg(const struct trace_event *event, const char *key)
{
    int64_t size = integer_arg(event, key);
    return size >= 0 ? size : UNKNOWN;
}

static int32_t small_size_arg(const struct trace_event *event, const char *key)
{
    int64_t size = integer_arg(event, key);
    return size >= 0 && size <= INT32_MAX ? (int32_t)size : -1;
}

/* 0 for none. These ids count up, so their low bits tell them apart. */
static uint32_t external_id_of(const struct trace_event *event)
{
    const struct node *id = node_member(event->args, "External id");
    int64_t number = node_integer(id ? id : node_member(event->args, "external id"));
    return number > 0 ? (uint32_t)number : 0;
}

static struct trace_process *process_of(struct trace_file *file, const struct trace_event *event)
{
    struct trace_process *current = file->current;
    bool is_current =
        current && strcmp(intern_key(&file->host_pids, current->id), event->pid_text) == 0;
    return is_current ? current : trace_file_process(file, event->pid_text);
}

static void read_extent(const struct node *list, uint32_t extent[3])
{
    const struct node *item = NULL;
    for (int i = 0; i < 3 && (item = node_next(list, item)); i++)
        extent[i] =
            node_integer(item) > 0 && node_integer(item) <= UINT32_MAX ? node_integer(item) : 0;
}

static uint32_t kernel_of(struct trace_file *file, const char *name,
                          const struct trace_event *event)
{
    struct kernel_key key = {intern_text(&file->names, name, NULL),
                             .registers = small_size_arg(event, "registers per thread"),
                             .shared_bytes = small_size_arg(event, "shared memory")};
    read_extent(node_member(event->args, "grid"), key.grid);
    read_extent(node_member(event->args, "block"), key.block);
    uint32_t *position = id_cache_slot(&file->kernel_positions, &key, sizeof key);
    if (!*position) {
        *ARRAY_PUSH(&file->kernels) = key;
        *position = file->kernels.count;
    }
    return *position;
}

static void describe_collective(struct trace_file *file, const struct trace_event *event,
                                struct device_event *task)
{
    struct collective collective;
    if (!collective_of_event(event, &collective))
        return;
    task->copy_bytes = collective.size_bytes;
    collective.operation = intern_keep(&file->names, collective.operation);
    collective.group_ranks = intern_keep(&file->names, collective.group_ranks);
    task->collective = intern(&file->collectives, &collective, sizeof collective, NULL);
}

static void take_device_event(struct trace_file *file, const struct trace_event *event,
                              enum task_kind kind)
{
    if (!is_plausible_time(event->start_ns) || event->duration_ns < 0 ||
        event->duration_ns > max_duration_ns) {
        file->invalid_count++;
        return;
    }
    const char *name = kind == TASK_MEMCPY   ? gpu_copy_name(event->name)
                       : kind == TASK_MEMSET ? FILL_ON_DEVICE
                                             : event->name;
    int64_t device = size_arg(event, "device"), graph = size_arg(event, "graph id");
    struct lane lane = {.stream = integer_arg(event, "stream"),
                        .device = device <= INT32_MAX ? device : UNKNOWN,
                        .graph = is_known(graph) ? (uint32_t)graph : 0,
                        .kind = kind,
                        .track = intern_text(&file->gpu_pids, event->pid_text, NULL),
                        .preceding_process = file->current ? file->current->id : 0};
    *ARRAY_PUSH(&file->events) = (struct device_event){
        .start_ns = event->start_ns,
        .duration_ns = event->duration_ns,
        .correlation = integer_arg(event, "correlation"),
        .external_id = external_id_of(event),
        .copy_bytes = kind == TASK_COLLECTIVE ? UNKNOWN : size_arg(event, "bytes"),
        .kernel = kernel_of(file, name, event),
        .lane = intern(&file->lanes, &lane, sizeof lane, NULL)};
    if (kind == TASK_COLLECTIVE)
        describe_collective(file, event, &file->events.items[file->events.count - 1]);
}

static void take_counted_kernel(struct trace_file *file, const struct trace_event *event)
{
    struct counted_kernel counted = {.read_bytes = size_arg(event, "dram__bytes_read.sum"),
                                     .write_bytes = size_arg(event, "dram__bytes_write.sum")};
    file->is_counter_mode = true;
    if (!is_known(counted.read_bytes) && !is_known(counted.write_bytes))
        return;
    counted.kernel = kernel_of(file, event->name, event);
    struct trace_process *process = trace_file_current_process(file);
    *ARRAY_PUSH(&process->counted_kernels) = counted;
}

static void take_api_call(struct trace_file *file, const struct trace_event *event)
{
    struct trace_process *process = file->current = process_of(file, event);
    timeline_add_runtime_call(
        process->timeline,
        &(struct host_span){event->thread, event->start_ns, event->duration_ns, event->name});
    enum launch_kind kind;
    if (!launch_kind_of_call(event->name, &kind))
        return;
    int64_t correlation = integer_arg(event, "correlation");
    if (!is_known(correlation) || !is_plausible_time(event->start_ns))
        return;
    bool is_brief = event->duration_ns > 0 && event->duration_ns <= UINT32_MAX;
    *ARRAY_PUSH(&process->launches) =
        (struct launch){correlation,           event->start_ns,
                        event->thread,         is_brief ? event->duration_ns / 2 : 0,
                        external_id_of(event), kind};
}

/* These are half of a trace's ops, and they never launch anything. */
static bool only_makes_a_view(const char *name)
{
    return text_starts_with(name, "aten::") &&
           MATCH_ANY(name + strlen("aten::"), text_is, "as_strided", "empty", "empty_strided",
                     "empty_like", "view", "t", "transpose", "_unsafe_view", "slice", "select",
                     "expand", "unsqueeze");
}

static void add_op_call(struct trace_process *process, const struct trace_event *event)
{
    collective_add_span(process->timeline, event);
    uint32_t external_id = external_id_of(event);
    if (external_id && is_plausible_time(event->start_ns) && event->duration_ns >= 0 &&
        event->duration_ns <= max_duration_ns)
        *ARRAY_PUSH(&process->op_calls) = (struct op_call){
            external_id, event->thread, event->start_ns, event->start_ns + event->duration_ns};
}

static void take_op(struct trace_file *file, const struct trace_event *event)
{
    struct trace_process *process = file->current = process_of(file, event);
    if (only_makes_a_view(event->name)) {
        /* A view's backward may well launch something, and finds its layer by this number. */
        if (integer_arg(event, "Sequence number") >= 0)
            host_event_add(process->timeline, event, 0);
        return;
    }
    host_event_add(process->timeline, event, arguments_pack(&file->arguments, event->args));
    add_op_call(process, event);
}

static void take_other_event(struct trace_file *file, const struct trace_event *event)
{
    /* A third of the events are these arrows, which only repeat the correlation ids. */
    if (event->phase == 'M' || strcmp(event->category, "ac2g") == 0)
        return;
    struct trace_process *process = process_of(file, event);
    host_event_add(process->timeline, event, 0);
    if (strcmp(event->category, "user_annotation") == 0)
        add_op_call(process, event);
}

static void take_allocation(struct trace_file *file, const struct trace_event *event)
{
    int64_t held_bytes = allocations_add(&process_of(file, event)->allocations, event);
    if (held_bytes > file->peak_memory_bytes)
        file->peak_memory_bytes = held_bytes;
}

static bool is_in(const struct trace_event *event, const char *category, const char *old_name)
{
    return event->phase == 'X' &&
           (strcmp(event->category, category) == 0 || strcmp(event->category, old_name) == 0);
}

static void take_event(void *context, const struct trace_event *event)
{
    struct trace_file *file = context;
    if (event->phase == 'i' &&
        (!strcmp(event->name, "[memory]") || !strcmp(event->name, "[OutOfMemory]")))
        take_allocation(file, event);
    else if (is_in(event, "cpu_op", "Operator"))
        take_op(file, event);
    else if (is_in(event, "cuda_runtime", "Runtime") || is_in(event, "cuda_driver", "Driver"))
        take_api_call(file, event);
    else if (is_in(event, "kernel", "Kernel"))
        take_device_event(file, event, gpu_kernel_kind(event->name));
    else if (is_in(event, "gpu_memcpy", "Memcpy"))
        take_device_event(file, event, TASK_MEMCPY);
    else if (is_in(event, "gpu_memset", "Memset"))
        take_device_event(file, event, TASK_MEMSET);
    else if (strcmp(event->category, "cuda_profiler_range") == 0)
        take_counted_kernel(file, event);
    else if (strcmp(event->category, "hardware_counters") == 0)
        samples_add(&file->samples, event);
    else
        take_other_event(file, event);
}

static const char *const header_keys[] = {"deviceProperties", "distributedInfo",
                                          "baseTimeNanoseconds", "host_name", NULL};

static void take_header(void *context, const struct node *member)
{
    struct trace_file *file = context;
    if (strcmp(member->key, "distributedInfo") == 0) {
        int64_t rank = node_integer(node_member(member, "rank"));
        file->rank = rank >= 0 && rank <= INT32_MAX ? rank : UNKNOWN;
    } else if (strcmp(member->key, "baseTimeNanoseconds") == 0) {
        int64_t base_ns = node_integer(member);
        file->base_ns = base_ns > 0 && base_ns <= INT64_MAX / 2 ? base_ns : 0;
    } else if (strcmp(member->key, "host_name") == 0) {
        file->host = intern_text(&file->names, node_text(member), NULL);
    } else {
        for (const struct node *gpu = NULL; (gpu = node_next(member, gpu));)
            *ARRAY_PUSH(&file->gpus) = (struct listed_gpu){
                node_integer(node_member(gpu, "id")),
                intern_text(&file->names, node_text(node_member(gpu, "name")), NULL),
                node_integer(node_member(gpu, "numSms")),
                node_integer(node_member(gpu, "totalGlobalMem"))};
    }
}

static bool read_events(struct trace_file *file, const char *path, bool mends_json,
                        stream_progress *progress, struct error *error)
{
    *file = (struct trace_file){.path = path, .rank = UNKNOWN};
    struct trace_handler handler = {take_event, take_header, header_keys,
                                    file,       progress,    mends_json ? &file->repairs : NULL};
    return trace_read(path, &handler, &file->fault, error);
}

bool trace_file_gather(struct trace_file *file, const char *path, stream_progress *progress,
                       struct error *error)
{
    if (!read_events(file, path, false, progress, error))
        return false;
    /* Only a file that needs it pays for the slower reader. */
    if (strstr(file->fault.message, TRACE_INVALID_JSON)) {
        trace_file_free(file);
        if (!read_events(file, path, true, progress, error))
            return false;
    }
    if (file->processes.count == MAX_TRACE_PIDS || intern_count(&file->gpu_pids) >= MAX_TRACE_PIDS)
        return FAIL(error, "%s: its pids reach the limit of %d; import the ranks' own traces", path,
                    MAX_TRACE_PIDS);
    id_cache_free(&file->kernel_positions);
    id_cache_free(&file->arguments.ids);
    trace_file_split(file);
    if (file->samples.all.count && file->processes.count == 1)
        samples_apply(file, file->processes.items[0]);
    return true;
}

void trace_file_free(struct trace_file *file)
{
    ARRAY_EACH (process, &file->processes)
        trace_process_free(*process);
    free(file->processes.items);
    free(file->gpus.items);
    free(file->events.items);
    free(file->samples.all.items);
    arguments_free(&file->arguments);
    intern_free(&file->host_pids);
    intern_free(&file->gpu_pids);
    intern_free(&file->names);
    intern_free(&file->lanes);
    intern_free(&file->collectives);
    free(file->kernels.items);
    id_cache_free(&file->kernel_positions);
}
