/* Reads kernels, copies, fills and graph replays, and joins each to its launch. */
#include "collectors/input/gpu.h"
#include "collectors/nsys/export.h"
#include "schema/id_cache.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* A kernel is its name and the shape of its launch. */
struct kernel_key {
    int64_t name_id;
    struct launch_config config;
};

/* A row of any of the four tables. */
typedef struct {
    int64_t start, end, process, device, stream, correlation, node, graph;
    struct kernel_key kernel;
    int64_t dynamic_shared_bytes;
    int64_t bytes, copy_kind, source_kind;
} row;

#define TASK_FIELDS                                                                                \
    GET(row, start), GET(row, end), GET_AS(row, process, "globalPid"),                             \
        GET_AS(row, device, "deviceId"), GET_AS(row, stream, "streamId"),                          \
        GET_AS(row, correlation, "correlationId"), GET_AS(row, node, "graphNodeId"),               \
        GET_AS(row, graph, "graphId")

static const struct field kernel_fields[] = {
    TASK_FIELDS,
    GET_AS(row, kernel.name_id, "demangledName"),
    GET_AS(row, kernel.config.grid[0], "gridX"),
    GET_AS(row, kernel.config.grid[1], "gridY"),
    GET_AS(row, kernel.config.grid[2], "gridZ"),
    GET_AS(row, kernel.config.block[0], "blockX"),
    GET_AS(row, kernel.config.block[1], "blockY"),
    GET_AS(row, kernel.config.block[2], "blockZ"),
    GET_AS(row, kernel.config.registers, "registersPerThread"),
    GET_AS(row, kernel.config.shared_bytes, "staticSharedMemory"),
    GET_AS(row, dynamic_shared_bytes, "dynamicSharedMemory"),
    {0}};
static const struct field other_fields[] = {TASK_FIELDS,
                                            GET(row, bytes),
                                            GET_AS(row, copy_kind, "copyKind"),
                                            GET_AS(row, source_kind, "srcKind"),
                                            {0}};

struct task_reader {
    struct nsys_export *export;
    struct id_cache kernels; /* twice the kernel's id, plus 1 for a collective */
    bool holds_tasks;        /* until samples have been shared among them */
    ARRAY(struct task) held;
};

static void describe_kernel(struct task_reader *reader, const row *event, struct task *task)
{
    struct kernel_key key = event->kernel;
    key.config.shared_bytes = add_known(key.config.shared_bytes, event->dynamic_shared_bytes);
    uint32_t *known = id_cache_slot(&reader->kernels, &key, sizeof key);
    if (!*known) {
        const char *name = nsys_string(reader->export, key.name_id);
        name = name ? name : "unnamed kernel";
        *known = 2 * writer_kernel(reader->export->writer, name, &key.config, NULL) +
                 (gpu_kernel_kind(name) == TASK_COLLECTIVE);
    }
    task->kernel_id = *known / 2;
    task->kind = *known % 2 ? TASK_COLLECTIVE : TASK_KERNEL;
}

static void describe_transfer(struct task_reader *reader, const row *event, struct task *task,
                              const char *name)
{
    task->copy_bytes = event->bytes >= 0 ? event->bytes : UNKNOWN;
    task->kernel_id = writer_kernel(reader->export->writer, name, NULL, NULL);
}

static void describe_copy(struct task_reader *reader, const row *event, struct task *task)
{
    /* By copyKind. From 3 to 7 one side is a CUDA array, and from 11 on the memory is unified. */
    static const char *const names[] = {
        "Memcpy",       COPY_TO_DEVICE, COPY_TO_HOST,   COPY_TO_DEVICE, COPY_TO_HOST,
        COPY_ON_DEVICE, COPY_ON_DEVICE, COPY_ON_DEVICE, COPY_ON_DEVICE, "Memcpy HtoH",
        COPY_TO_PEER,   COPY_TO_DEVICE, COPY_TO_HOST,   COPY_TO_PEER};
    bool is_listed = event->copy_kind > 0 && event->copy_kind < (int64_t)COUNT_OF(names);
    task->kind = TASK_MEMCPY;
    const char *name = names[is_listed ? event->copy_kind : 0];
    enum { PAGEABLE, PINNED }; /* srcKind is one less than CUPTI's number */
    if (strcmp(name, COPY_TO_DEVICE) == 0 && event->source_kind == PAGEABLE)
        name = COPY_FROM_PAGEABLE;
    else if (strcmp(name, COPY_TO_DEVICE) == 0 && event->source_kind == PINNED)
        name = COPY_FROM_PINNED;
    describe_transfer(reader, event, task, name);
}

static void describe_fill(struct task_reader *reader, const row *event, struct task *task)
{
    task->kind = TASK_MEMSET;
    describe_transfer(reader, event, task, FILL_ON_DEVICE);
}

/* Without this task the GPU would seem idle during the replay. */
static void describe_replay(struct task_reader *reader, const row *event, struct task *task)
{
    char *name = text_format("CUDA graph %" PRId64, MAX(event->graph, 0));
    task->kernel_id = writer_kernel(reader->export->writer, name, NULL, NULL);
    free(name);
    reader->export->totals->whole_graphs++;
}

static const struct task_table {
    const char *name;
    const struct field *fields;
    void (*describe)(struct task_reader *reader, const row *event, struct task *task);
} tables[] = {{NSYS_KERNELS, kernel_fields, describe_kernel},
              {NSYS_COPIES, other_fields, describe_copy},
              {NSYS_FILLS, other_fields, describe_fill},
              {NSYS_GRAPHS, other_fields, describe_replay}};

/* Copies, fills and older exports have no graphId, but a node's id holds it in its upper half. */
static uint32_t graph_of(const row *event)
{
    return event->node > 0 ? MAX(event->node >> 32, 1) : (uint32_t)MAX(event->graph, 0);
}

static bool label(struct nsys_export *export, struct nsys_process *process, const row *event,
                  struct task *task)
{
    struct task_origin origin = {(uint32_t)event->correlation,
                                 host_calls_node(&process->calls, MAX(event->node, 0))};
    if (!host_calls_label(&process->calls, origin, task, export->writer))
        return false;
    export->totals->unlaunched_tasks += !is_known(task->launch_ns);
    export->totals->uncaptured_tasks +=
        origin.node && !host_calls_capture_of(&process->calls, origin.node).time_ns;
    export->totals->has_layers |= task->layer_id != 0;
    return true;
}

static void take_task(struct task_reader *reader, const struct task_table *table, const row *event)
{
    struct nsys_export *export = reader->export;
    struct nsys_process *process = nsys_process_of(export, event->process);
    struct task task = task_unknown();
    task.start_ns = nsys_time(export, event->start);
    int64_t end_ns = nsys_time(export, event->end);
    /* CUPTI gives times of 0 for a task that it could not time. */
    if (!process || !is_known(task.start_ns) || end_ns < task.start_ns || event->end == 0) {
        export->totals->invalid_rows++;
        return;
    }
    task.duration_ns = end_ns - task.start_ns;
    task.rank = process->rank;
    task.device = nsys_gpu_id(export, process, event->device);
    task.stream = event->stream;
    task.graph = graph_of(event);
    table->describe(reader, event, &task);
    if (!label(export, process, event, &task))
        return;
    if (!export->last_ns)
        nsys_describe_gpu(export, task.device);
    export->first_ns = MIN(export->first_ns, task.start_ns);
    export->last_ns = MAX(export->last_ns, end_ns);
    if (reader->holds_tasks)
        *ARRAY_PUSH(&reader->held) = task;
    else
        writer_task(export->writer, &task);
}

struct cursor {
    struct query rows;
    row next;
    bool has_next;
};

static void advance(struct cursor *cursor)
{
    cursor->has_next = query_read_next(&cursor->rows, &cursor->next, NULL);
}

/* Each table is roughly in order of time, and merging them keeps the stored tasks so too. */
static bool read_tables(struct task_reader *reader, struct error *error)
{
    struct cursor cursors[COUNT_OF(tables)];
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        cursors[i].rows =
            foreign_db_rows(reader->export->db, tables[i].name, tables[i].fields, NULL);
        advance(&cursors[i]);
    }
    while (!writer_failed(reader->export->writer)) {
        struct cursor *earliest = NULL;
        for (struct cursor *cursor = cursors; cursor < cursors + COUNT_OF(cursors); cursor++)
            if (cursor->has_next && (!earliest || cursor->next.start < earliest->next.start))
                earliest = cursor;
        if (!earliest)
            break;
        take_task(reader, &tables[earliest - cursors], &earliest->next);
        advance(earliest);
    }
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(cursors); i++)
        ok &= query_end(&cursors[i].rows, error);
    return ok;
}

bool nsys_store_tasks(struct nsys_export *export, struct error *error)
{
    struct task_reader reader = {export, .holds_tasks = nsys_has_gpu_metrics(export)};
    export->first_ns = INT64_MAX;
    bool ok = read_tables(&reader, error);
    id_cache_free(&reader.kernels);
    /* The host's side is freed early, to make room for the samples. */
    ARRAY_EACH (process, &export->processes) {
        timeline_store_waits(process->calls.timeline, process->rank, 0, export->writer);
        host_calls_free(&process->calls);
        process->calls = (struct host_calls){0};
    }
    if (ok && reader.held.count)
        ok = nsys_apply_gpu_metrics(export, reader.held.items, reader.held.count, error);
    ARRAY_EACH (task, &reader.held) {
        writer_task(export->writer, task);
        free(task->metrics);
    }
    free(reader.held.items);
    return ok;
}
