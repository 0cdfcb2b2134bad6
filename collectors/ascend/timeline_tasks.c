/* The tasks of a timeline, for a dump that has them in no other form: names and times only. */
#include "collectors/ascend/forms.h"

#include "collectors/trace/reader.h"

#include "collectors/ascend/names.h"
#include "schema/util/match.h"

enum { MAX_COLLECTIVE_PROCESSES = 1024 };

struct iteration {
    int64_t start_ns, end_ns, number;
};

struct reading {
    struct sink *sink;
    bool has_tasks;
    ARRAY(int64_t) collective_pids;
    struct iteration iteration; /* the last one seen; msprof writes it before its tasks */
};

/* Waits, events, copies and the parts of a collective share the kernels' tracks. First-generation
 * chips give them all the type "Other", and then only the name tells: "EVENT_WAIT". */
bool timeline_is_kernel(const char *name, const char *task_type)
{
    if (MATCH_ANY(task_type, nocase_starts, "AI_", "AIV", "MIX_", "DSA", "KERNEL_"))
        return true;
    return strcasecmp(task_type, "Other") == 0 && !nocase_starts(name, "Memcopy") &&
           name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")] && !strchr(name, ' ');
}

/* Its parts lie on the same tracks, and each has a "task type". */
static bool is_collective(const struct reading *reading, const struct trace_event *event)
{
    ARRAY_EACH (pid, &reading->collective_pids)
        if (*pid == event->pid)
            return !node_member(event->args, "task type");
    return false;
}

static void add_task(struct reading *reading, const struct trace_event *event,
                     const char *core_type)
{
    struct dump_task task = dump_task_unknown();
    task.name = event->name;
    task.core_type = strcasecmp(core_type, "Other") == 0 ? "" : core_type;
    task.start_ns = event->start_ns;
    task.duration_ns = event->duration_ns;
    if (!core_is_collective(core_type))
        task.stream = event->thread;
    if (task.start_ns >= reading->iteration.start_ns && task.start_ns < reading->iteration.end_ns)
        task.step_mark = reading->iteration.number;
    /* Despite its name, this time is in microseconds. */
    task.counters.values[SIDE_CUBE][AIC_CORE_NS] =
        1000 * node_real(node_member(event->args, "Aicore Time(ms)"));
    task.counters.values[SIDE_CUBE][AIC_CYCLES] =
        node_real(node_member(event->args, "Total Cycle"));
    sink_add(reading->sink, &task);
    reading->has_tasks = true;
}

static void add_event(void *context, const struct trace_event *event)
{
    struct reading *reading = context;
    if (event->phase == 'M' && strcmp(event->name, "process_name") == 0 &&
        core_is_collective(node_text(node_member(event->args, "name"))) &&
        reading->collective_pids.count < MAX_COLLECTIVE_PROCESSES)
        *ARRAY_PUSH(&reading->collective_pids) = event->pid;
    if (event->phase != 'X')
        return;
    const char *task_type = node_text(node_member(event->args, "Task Type"));
    if (strcmp(event->category, "Iteration Time") == 0)
        reading->iteration =
            (struct iteration){event->start_ns, add_known(event->start_ns, event->duration_ns),
                               node_integer(node_member(event->args, "Iteration ID"))};
    else if (timeline_is_kernel(event->name, task_type))
        add_task(reading, event, task_type);
    else if (is_collective(reading, event))
        add_task(reading, event, "HCCL");
}

bool timeline_read_tasks(const struct dump *dump, struct sink *sink, struct error *error)
{
    struct reading reading = {sink};
    struct trace_handler handler = {add_event, .context = &reading, .progress = worker_progress};
    struct error fault = {""}; /* noted already, when the file was read for its launches */
    bool ok = true;
    ARRAY_EACH (part, &dump->task_parts)
        ok = ok && trace_read((*part)->path, &handler, &fault, error);
    free(reading.collective_pids.items);
    return ok && (reading.has_tasks || !fault.message[0] || FAIL(error, "%s", fault.message));
}
