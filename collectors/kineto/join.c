/* Joins each device event of a trace to its launch, and through that to its op, layer and step. */
#include "collectors/kineto/trace_file.h"

#include "schema/id_cache.h"

enum { MAX_CLOCK_SKEW_NS = 10 * 1000 };

/* What ran for one launch of a CUDA graph. Traces seldom name graphs, so this tells them apart. */
struct replay {
    uint64_t task_count;
    uint64_t kernel_checksum;
};

struct join {
    const struct trace_file *file;
    const struct trace_process *process;
    struct writer *writer;
    struct join_totals *totals;
    struct task first_task;        /* with what all of the process's tasks share */
    uint32_t *kernel_ids;          /* by the file's kernel */
    struct replay *replays;        /* by launch */
    struct id_cache signature_ids; /* by an op's name and list of arguments */
};

static uint32_t kernel_id(struct join *join, uint32_t kernel)
{
    if (!join->kernel_ids[kernel]) {
        const struct kernel_key *key = &join->file->kernels.items[kernel - 1];
        struct launch_config config = {{key->grid[0], key->grid[1], key->grid[2]},
                                       {key->block[0], key->block[1], key->block[2]},
                                       key->registers >= 0 ? key->registers : UNKNOWN,
                                       key->shared_bytes >= 0 ? key->shared_bytes : UNKNOWN};
        const char *name = intern_key(&join->file->names, key->name);
        join->kernel_ids[kernel] = writer_kernel(join->writer, name, &config, NULL);
    }
    return join->kernel_ids[kernel];
}

static uint32_t store_op(void *context, const struct placement *placement, uint32_t layer_id)
{
    struct join *join = context;
    uintptr_t key[] = {(uintptr_t)placement->op_name, placement->op_details_id};
    uint32_t *id = id_cache_slot(&join->signature_ids, key, sizeof key);
    if (!*id)
        *id = arguments_store(&join->file->arguments, placement->op_details_id, placement->op_name,
                              join->writer);
    return writer_op(join->writer, *id, layer_id, NULL, 0);
}

static void take_placement(struct join *join, const struct placement *placement, struct task *task)
{
    timeline_label(join->process->timeline, placement, task, join->writer);
    task->step_mark = placement->step_mark;
    task->pass = placement->pass ? join->totals->pass_count + placement->pass : 0;
}

static struct placement place_launch(const struct join *join, const struct launch *launch)
{
    return timeline_place(join->process->timeline, launch_moment(launch));
}

/* The op or range that the trace names as the event's launcher, or NULL. `launch` may be NULL. */
static const struct op_call *named_launcher(const struct trace_process *process,
                                            const struct device_event *event,
                                            const struct launch *launch)
{
    struct op_call key = {!event->external_id && launch ? launch->external_id : event->external_id};
    const struct op_call *call =
        process->op_calls.count ? bsearch(&key, process->op_calls.items, process->op_calls.count,
                                          sizeof key, compare_op_calls)
                                : NULL;
    if (!call || key.external_id != event->correlation)
        return call;
    /* Some versions of Kineto fill "External id" with the correlation, so this may be chance. */
    bool is_near = launch && launch->start_ns >= call->start_ns - MAX_CLOCK_SKEW_NS &&
                   launch->start_ns <= call->end_ns + MAX_CLOCK_SKEW_NS;
    return is_near ? call : NULL;
}

/* Correlations rise with time, so a lost launch lies in the step of both its neighbours. */
static int64_t step_between_launches(const struct join *join, int64_t correlation)
{
    const struct trace_process *process = join->process;
    size_t next = launches_count_before(&process->launches, correlation);
    if (next == 0 || next == process->launches.count)
        return UNKNOWN;
    int64_t step = timeline_step_at(process->timeline, process->launches.items[next].start_ns);
    return step == timeline_step_at(process->timeline, process->launches.items[next - 1].start_ns)
               ? step
               : UNKNOWN;
}

static void tally_replays(struct join *join)
{
    const struct trace_process *process = join->process;
    ARRAY_EACH (event, &process->events) {
        const struct launch *launch = launches_find(&process->launches, event->correlation);
        if (!launch || launch->kind != LAUNCH_GRAPH)
            continue;
        struct replay *replay = &join->replays[launch - process->launches.items];
        uint64_t id = kernel_id(join, event->kernel);
        replay->task_count++;
        replay->kernel_checksum += id * id * id;
    }
}

/* A graph's tasks ran no op: whichever op is around the replay says nothing about them. */
static void place_replayed(struct join *join, const struct device_event *event,
                           const struct launch *launch, struct task *task)
{
    size_t index = launch - join->process->launches.items;
    struct placement placement = place_launch(join, launch);
    placement.op_call = 0;
    if (!placement.pass)
        placement.pass = timeline_span_count(join->process->timeline) + 1 + index;
    take_placement(join, &placement, task);
    uint32_t graph = trace_file_lane(join->file, event)->graph;
    struct replay identity = graph ? (struct replay){0, graph} : join->replays[index];
    task->graph = intern(&join->totals->graphs, &identity, sizeof identity, NULL);
    join->totals->graph_task_count++;
}

static void place_event(struct join *join, const struct device_event *event, struct task *task)
{
    const struct trace_process *process = join->process;
    const struct launch *launch = launches_find(&process->launches, event->correlation);
    if (launch)
        task->launch_ns = join->file->base_ns + launch->start_ns;
    if (launch && launch->kind == LAUNCH_GRAPH) {
        place_replayed(join, event, launch, task);
        return;
    }
    const struct op_call *launcher = named_launcher(process, event, launch);
    struct placement placement = {0};
    if (launcher) {
        int64_t time_ns = launch ? launch_moment(launch).time_ns : launcher->start_ns;
        placement = timeline_place_in(process->timeline,
                                      (struct moment){launcher->start_ns, launcher->thread},
                                      launcher->end_ns, time_ns);
    } else if (launch) {
        placement = place_launch(join, launch);
    } else {
        placement.step_mark = step_between_launches(join, event->correlation);
        join->totals->unlaunched_count++;
        join->totals->early_count += process->launches.count && event->correlation > 0 &&
                                     event->correlation < process->launches.items[0].correlation;
    }
    take_placement(join, &placement, task);
}

static void store_event(struct join *join, const struct device_event *event)
{
    struct task task = join->first_task;
    const struct lane *lane = trace_file_lane(join->file, event);
    task.device = lane->device;
    task.stream = lane->stream;
    task.start_ns = join->file->base_ns + event->start_ns;
    task.duration_ns = event->duration_ns;
    task.copy_bytes = event->copy_bytes;
    task.kind = lane->kind;
    task.kernel_id = kernel_id(join, event->kernel);
    if (event->collective)
        task.collective_id = writer_collective(
            join->writer, intern_key(&join->file->collectives, event->collective));
    if (join->process->measured) {
        const struct measured_bytes *bytes =
            &join->process->measured[event - join->process->events.items];
        task.read_bytes = bytes->read_bytes;
        task.write_bytes = bytes->write_bytes;
        task.total_bytes = bytes->total_bytes;
    }
    place_event(join, event, &task);
    writer_task(join->writer, &task);
}

/* Counter mode runs kernels one at a time, so they pair with launches by order if none is lost. */
static void store_counted_kernels(struct join *join)
{
    const struct trace_process *process = join->process;
    ARRAY(const struct launch *) launches = {0};
    ARRAY_EACH (launch, &process->launches)
        if (launch->kind == LAUNCH_KERNEL)
            *ARRAY_PUSH(&launches) = launch;
    for (size_t i = 0; i < process->counted_kernels.count; i++) {
        const struct counted_kernel *counted = &process->counted_kernels.items[i];
        struct task task = join->first_task;
        task.kernel_id = kernel_id(join, counted->kernel);
        task.read_bytes = counted->read_bytes;
        task.write_bytes = counted->write_bytes;
        task.instrumented = true;
        if (launches.count == process->counted_kernels.count) {
            struct placement placement = place_launch(join, launches.items[i]);
            take_placement(join, &placement, &task);
        } else {
            join->totals->unlaunched_count++;
        }
        writer_task(join->writer, &task);
    }
    free(launches.items);
}

void trace_process_store(const struct trace_file *file, const struct trace_process *process,
                         const struct task *first_task, struct join_totals *totals,
                         struct writer *writer)
{
    uint32_t span_count = timeline_span_count(process->timeline);
    struct join join = {.file = file,
                        .process = process,
                        .writer = writer,
                        .totals = totals,
                        .first_task = *first_task,
                        .kernel_ids = allocate(file->kernels.count + 1, sizeof(uint32_t)),
                        .replays = allocate(process->launches.count, sizeof(struct replay))};

    timeline_set_op_store(process->timeline, (struct op_store){store_op, &join});
    tally_replays(&join);
    for (size_t i = 0; i < process->events.count && !writer_failed(writer); i++)
        store_event(&join, &process->events.items[i]);
    if (!process->events.count)
        store_counted_kernels(&join);
    if (process->events.count)
        timeline_store_waits(process->timeline, first_task->rank, file->base_ns, writer);
    totals->pass_count += span_count + process->launches.count;

    free(join.kernel_ids);
    free(join.replays);
    id_cache_free(&join.signature_ids);
}
