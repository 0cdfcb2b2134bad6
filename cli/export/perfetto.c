/* Each device of each rank is a process. Its threads are the steps, and for each stream the layers
 * and the tasks. Its counters are the bandwidth of the tasks that run. */
#include "cli/export/export.h"

#include "analyzers/results/lineage.h"
#include "analyzers/results/tasks.h"
#include "schema/util/sentence.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_LANES = 4096 };

/* Keeps every sum of two times in range, whatever the file says. */
static const int64_t MAX_NS = INT64_MAX / 4;

/* The last is for tasks whose source gives only the sum. */
enum { COUNTER_COUNT = 3 };
static const char *const counter_names[] = {"read GB/s", "write GB/s", "read + write GB/s"};

/* Slices on one thread must nest, so tasks of a stream that overlap get a lane each. */
struct lane {
    int64_t stream, end_ns, step;
    int64_t task_thread, layer_thread; /* 0 until it has a slice */
    bool counted;                      /* its task is part of the counters */
    double gb_per_s[COUNTER_COUNT];
    struct layer_chain open_layers;
};

struct trace {
    struct json *json;
    const struct summary *summary;
    struct lineage lineage;
    int64_t last_id; /* of processes and threads alike */
    int64_t process, rank, device;
    int64_t clock_ns;                /* where a task goes that has no start */
    bool has_counter[COUNTER_COUNT]; /* a counter starts with the first task that knows its bytes */
    ARRAY(struct lane) lanes;
};

static int64_t bounded_ns(int64_t ns)
{
    return MIN(MAX(ns, 0), MAX_NS);
}

static void begin_event(struct trace *trace, const char *phase, const char *name, int64_t thread,
                        int64_t time_ns)
{
    json_begin_object(trace->json, NULL);
    json_text(trace->json, "ph", phase);
    json_text(trace->json, "name", name ? name : "");
    json_integer(trace->json, "pid", trace->process);
    json_integer(trace->json, "tid", thread);
    json_real(trace->json, "ts", time_ns / 1e3);
}

static void end_arguments_and_event(struct trace *trace)
{
    json_end_object(trace->json);
    json_end_object(trace->json);
}

/* Frees `name`. */
static void name_track(struct trace *trace, const char *what, int64_t thread, char *name)
{
    begin_event(trace, "M", what, thread, 0);
    json_begin_object(trace->json, "args");
    json_text(trace->json, "name", name);
    end_arguments_and_event(trace);
    free(name);
}

static int64_t add_thread(struct trace *trace, const char *content, int64_t stream)
{
    name_track(trace, "thread_name", ++trace->last_id,
               is_known(stream) ? text_format("stream %" PRId64 " %s", stream, content)
                                : text_copy(content));
    return trace->last_id;
}

static void write_counters(struct trace *trace, int64_t time_ns)
{
    begin_event(trace, "C", report_traffic_name(trace->summary->level), trace->process, time_ns);
    json_begin_object(trace->json, "args");
    for (int i = 0; i < COUNTER_COUNT; i++) {
        double sum = 0;
        ARRAY_EACH (lane, &trace->lanes)
            sum = sum_known(sum, lane->counted ? lane->gb_per_s[i] : 0);
        if (trace->has_counter[i])
            json_real(trace->json, counter_names[i], round(sum * 1e3) / 1e3);
    }
    end_arguments_and_event(trace);
}

static void retire_tasks(struct trace *trace, int64_t until_ns)
{
    for (;;) {
        struct lane *first = NULL;
        ARRAY_EACH (lane, &trace->lanes)
            if (lane->counted && lane->end_ns <= until_ns &&
                (!first || lane->end_ns < first->end_ns))
                first = lane;
        if (!first)
            return;
        first->counted = false;
        write_counters(trace, first->end_ns);
    }
}

/* Layers that the lane's last task ran in end with it, unless `next` goes on in them. */
static void move_layers(struct trace *trace, struct lane *lane, const struct layer_chain *next,
                        int64_t start_ns)
{
    struct layer_chain *open = &lane->open_layers;
    size_t kept = 0;
    while (kept < open->depth && kept < next->depth && open->ids[kept] == next->ids[kept])
        kept++;
    for (size_t i = open->depth; i-- > kept;) {
        begin_event(trace, "E", lineage_path(&trace->lineage, open->ids[i]), lane->layer_thread,
                    lane->end_ns);
        json_end_object(trace->json);
    }
    for (size_t i = kept; i < next->depth; i++) {
        if (!lane->layer_thread)
            lane->layer_thread = add_thread(trace, "layers", lane->stream);
        begin_event(trace, "B", lineage_path(&trace->lineage, next->ids[i]), lane->layer_thread,
                    start_ns);
        json_end_object(trace->json);
    }
    *open = *next;
}

static void close_layers(struct trace *trace, struct lane *lane)
{
    move_layers(trace, lane, &(struct layer_chain){0}, lane->end_ns);
}

static void end_process(struct trace *trace)
{
    retire_tasks(trace, INT64_MAX);
    ARRAY_EACH (lane, &trace->lanes)
        close_layers(trace, lane);
    trace->lanes.count = 0;
    trace->clock_ns = 0;
    memset(trace->has_counter, 0, sizeof trace->has_counter);
}

static bool write_steps(struct trace *trace, sqlite3 *db, struct error *error)
{
    struct query steps = select_steps(db, trace->summary->id, trace->rank);
    int64_t thread = 0, end_ns = 0;
    for (struct step_row step; query_read_next(&steps, &step, NULL);) {
        int64_t own_start_ns = bounded_ns(step.start_ns);
        int64_t start_ns = MAX(own_start_ns, end_ns);
        end_ns = MAX(start_ns, own_start_ns + bounded_ns(step.time_ns));
        thread = thread ? thread : add_thread(trace, "steps", UNKNOWN);
        begin_event(trace, "X", step.kind, thread, start_ns);
        json_real(trace->json, "dur", (end_ns - start_ns) / 1e3);
        json_begin_object(trace->json, "args");
        json_integer(trace->json, "step", step.step);
        json_bool(trace->json, "steady", step.steady);
        json_integer(trace->json, "read_bytes", step.read_bytes);
        json_integer(trace->json, "write_bytes", step.write_bytes);
        json_text(trace->json, "basis", step.basis);
        end_arguments_and_event(trace);
    }
    return query_end(&steps, error);
}

static bool enter_process(struct trace *trace, sqlite3 *db, int64_t rank, int64_t device,
                          struct error *error)
{
    bool same_rank = trace->process && trace->rank == rank;
    if (same_rank && trace->device == device)
        return true;
    end_process(trace);
    trace->process = ++trace->last_id;
    trace->rank = rank;
    trace->device = device;
    struct sentence name = {0};
    sentence_add(&name, "%s rank %" PRId64, trace->summary->name, rank);
    if (is_known(device))
        sentence_add(&name, " device %" PRId64, device);
    name_track(trace, "process_name", trace->process, name.text);
    return same_rank || write_steps(trace, db, error);
}

static struct lane *free_lane(struct trace *trace, int64_t stream, int64_t start_ns)
{
    ARRAY_EACH (lane, &trace->lanes)
        if (lane->stream == stream && lane->end_ns <= start_ns)
            return lane;
    if (trace->lanes.count == MAX_LANES)
        return NULL;
    struct lane *lane = ARRAY_PUSH(&trace->lanes);
    lane->stream = stream;
    return lane;
}

static void write_slice(struct trace *trace, const struct task_row *task, const struct lane *lane,
                        int64_t start_ns)
{
    begin_event(trace, "X", task->name, lane->task_thread, start_ns);
    json_real(trace->json, "dur", (lane->end_ns - start_ns) / 1e3);
    json_text(trace->json, "cat", task->kind);
    json_begin_object(trace->json, "args");
    json_text(trace->json, "layer", task->layer);
    json_text(trace->json, "op", task->op);
    json_text(trace->json, "phase", task->phase);
    json_integer(trace->json, "read_bytes", task->read_bytes);
    json_integer(trace->json, "write_bytes", task->write_bytes);
    json_integer(trace->json, "total_bytes", task->total_bytes);
    json_text(trace->json, "basis", task->basis);
    end_arguments_and_event(trace);
}

static bool write_task(struct trace *trace, const struct task_row *task, struct error *error)
{
    int64_t start_ns = task->start_ns;
    int64_t duration_ns = bounded_ns(task->duration_ns);
    start_ns = bounded_ns(is_known(start_ns) ? start_ns : trace->clock_ns);
    trace->clock_ns = MAX(trace->clock_ns, start_ns + duration_ns);
    retire_tasks(trace, start_ns);
    struct lane *lane = free_lane(trace, task->stream, start_ns);
    if (!lane)
        return FAIL(error, "a device has more than %d streams or overlapping tasks", MAX_LANES);

    if (lane->step != task->step)
        close_layers(trace, lane);
    struct layer_chain layers = lineage_chain(&trace->lineage, task->layer);
    move_layers(trace, lane, &layers, start_ns);
    if (!lane->task_thread)
        lane->task_thread = add_thread(trace, "tasks", lane->stream);
    lane->step = task->step;
    lane->end_ns = start_ns + duration_ns;
    write_slice(trace, task, lane, start_ns);

    bool is_split = is_known(task->read_bytes) || is_known(task->write_bytes);
    const int64_t bytes[] = {task->read_bytes, task->write_bytes,
                             is_split ? UNKNOWN : task->total_bytes};
    lane->counted = false;
    for (int i = 0; i < COUNTER_COUNT; i++) {
        lane->gb_per_s[i] = ratio_of(known_to_real(bytes[i]), duration_ns);
        trace->has_counter[i] |= !isnan(lane->gb_per_s[i]);
        lane->counted |= !isnan(lane->gb_per_s[i]);
    }
    if (lane->counted)
        write_counters(trace, start_ns);
    return true;
}

bool export_perfetto(FILE *out, sqlite3 *db, const struct report *report, struct error *error)
{
    struct trace trace = {.json = json_open(out, false), .summary = &report->summary};
    bool ok = lineage_load(db, report->summary.id, &trace.lineage, error);
    json_begin_object(trace.json, NULL);
    json_begin_array(trace.json, "traceEvents");
    struct query tasks = select_tasks(db, report->summary.id);
    for (struct task_row task; ok && !ferror(out) && query_read_next(&tasks, &task, NULL);) {
        ok = enter_process(&trace, db, task.rank, task.device, error) &&
             write_task(&trace, &task, error);
    }
    end_process(&trace);
    json_end_array(trace.json);
    json_text(trace.json, "displayTimeUnit", "ns");
    json_end_object(trace.json);
    json_close(trace.json);
    free(trace.lanes.items);
    lineage_free(&trace.lineage);
    return query_end(&tasks, error) && ok;
}
