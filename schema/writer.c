#include "schema/writer.h"

#include "schema/device_ranks.h"
#include "schema/id_cache.h"
#include "schema/kernel_name.h"
#include "schema/memory_window.h"
#include "schema/metric_columns.h"
#include "schema/row_batch.h"
#include "schema/util/format.h"
#include "schema/util/intern.h"
#include "schema/util/utf8.h"

#include <malloc.h>
#include <string.h>

struct writer {
    struct session_rows rows;
    struct row_batch tasks, ops, op_sources; /* the tables with millions of rows */

    char *source;
    enum level level;
    bool incomplete;
    bool recorded;
    const char *kernels_vendor; /* the first that a kernel's name shows */
    struct device device;
    int64_t origin_ns;
    int64_t task_count;
    int64_t wait_count, memory_window_count;
    uint32_t op_count, kernel_count, signature_count;
    struct device_ranks device_ranks;

    struct intern_table notes, layers, sources, collectives;
    struct id_cache kernels, signatures;
    ARRAY(char) key; /* scratch, for the key of a kernel or signature */
};

struct writer *writer_begin(sqlite3 *db, const char *name, const char *command, int64_t batch)
{
    struct writer *writer = allocate(1, sizeof *writer);
    struct session_rows *rows = &writer->rows;
    rows->db = db;
    writer->tasks = (struct row_batch){rows, "task"};
    writer->ops = (struct row_batch){rows, "op_call"};
    writer->op_sources = (struct row_batch){rows, "op_source"};
    writer->origin_ns = UNKNOWN;
    rows->failed = !query_run(db, &rows->failure,
                              "INSERT INTO session (name, source, level, command, batch)"
                              " VALUES (?, 'unknown', 'dram', ?, ?)",
                              "tti", name, command, batch);
    rows->session_id = sqlite3_last_insert_rowid(db);
    return writer;
}

static void store_device(struct session_rows *rows, const struct device *device)
{
#define SET_FIGURE(name) SET(name, device->name ? device->name : NAN)
#define SET_SIZE(name) SET_ID(name, device->name)
    ROW_INSERT(rows, "device", SET(name, *device->name ? device->name : NULL),
               SET(assumed, device->assumed), SET_FIGURE(bandwidth_bytes_per_s),
               SET_FIGURE(matrix_flops_per_s), SET_FIGURE(vector_flops_per_s),
               SET_SIZE(memory_bytes), SET_SIZE(l2_bytes), SET_SIZE(cores), SET_SIZE(ub_bytes),
               SET_SIZE(l1_bytes), SET_SIZE(l0a_bytes), SET_SIZE(l0b_bytes), SET_SIZE(l0c_bytes),
               SET_FIGURE(l2_bandwidth_bytes_per_s), SET_FIGURE(l2_request_bandwidth_bytes_per_s),
               SET_FIGURE(pcie_bandwidth_bytes_per_s));
}

static bool store_summary(const struct writer *writer, struct error *error)
{
    return query_run(writer->rows.db, error,
                     "UPDATE session SET source = coalesce(?, source), level = ?, complete = ?,"
                     " origin_ns = ?, vendor = ?, recorded = ? WHERE id = ?",
                     "ttnitni", writer->source, level_name(writer->level), !writer->incomplete,
                     writer->origin_ns, writer_vendor(writer)->name, writer->recorded,
                     writer->rows.session_id);
}

bool writer_end(struct writer *writer, int64_t *session_id, struct error *error)
{
    struct session_rows *rows = &writer->rows;
    row_batch_end(&writer->tasks);
    row_batch_end(&writer->ops);
    row_batch_end(&writer->op_sources);
    store_device(rows, &writer->device);
    bool ok = rows_finish(rows, error) &&
              device_ranks_split(&writer->device_ranks, rows->db, rows->session_id, error) &&
              store_summary(writer, error);
    if (!ok)
        error_prefix(error, "cannot write to the database");
    if (session_id)
        *session_id = rows->session_id;
    device_ranks_free(&writer->device_ranks);
    intern_free(&writer->notes);
    intern_free(&writer->layers);
    intern_free(&writer->sources);
    intern_free(&writer->collectives);
    id_cache_free(&writer->kernels);
    id_cache_free(&writer->signatures);
    free(writer->key.items);
    free(writer->source);
    free(writer);
    /* Analysis comes next, and cannot reuse what the collectors' threads have freed. */
    malloc_trim(0);
    return ok;
}

bool writer_failed(const struct writer *writer)
{
    return writer->rows.failed;
}

int64_t writer_task_count(const struct writer *writer)
{
    return writer->task_count;
}

void writer_source(struct writer *writer, const char *source, enum level level)
{
    free(writer->source);
    writer->source = text_copy(source);
    writer->level = level;
}

enum level writer_level(const struct writer *writer)
{
    return writer->level;
}

const struct vendor *writer_vendor(const struct writer *writer)
{
    const struct vendor *vendor =
        vendor_of_session(writer->source, writer->level, writer->device.name);
    return vendor->name ? vendor : vendor_named(writer->kernels_vendor);
}

void writer_incomplete(struct writer *writer)
{
    writer->incomplete = true;
}

void writer_recorded(struct writer *writer)
{
    writer->recorded = true;
}

struct device *writer_device(struct writer *writer)
{
    return &writer->device;
}

void writer_note(struct writer *writer, enum severity severity, const char *format, ...)
{
    char text[2048];
    FORMAT_INTO(text, format);

    bool added;
    uint32_t id = intern_text(&writer->notes, text, &added);
    if (added)
        ROW_INSERT(&writer->rows, "note", SET(id, id), SET(severity, severity_name(severity)),
                   SET(text, text));
}

void writer_count(struct writer *writer, const char *name, int64_t amount)
{
    ROW_WRITE(&writer->rows, "INSERT INTO counter",
              "ON CONFLICT (session_id, name) DO UPDATE SET value = value + excluded.value",
              SET(name, name), SET(value, amount));
}

void writer_count_largest(struct writer *writer, const char *name, int64_t value)
{
    ROW_WRITE(&writer->rows, "INSERT INTO counter",
              "ON CONFLICT (session_id, name) DO UPDATE SET value = excluded.value"
              " WHERE abs(excluded.value) > abs(value)",
              SET(name, name), SET(value, value));
}

void writer_process(struct writer *writer, int64_t rank, int64_t pid, const char *host)
{
    ROW_WRITE(&writer->rows, "REPLACE INTO process", "", SET(rank, rank), SET(pid, pid),
              SET(host, host));
}

uint32_t writer_layer(struct writer *writer, const char *path, const char *class_name,
                      uint32_t parent_id)
{
    /* Paths that differ only in invalid bytes are stored alike, so they are one layer. */
    char *repaired = utf8_repaired(path);
    bool added;
    uint32_t id = intern_text(&writer->layers, repaired ? repaired : path, &added);
    if (added)
        ROW_INSERT(&writer->rows, "layer", SET(id, id), SET(path, path), SET(class, class_name),
                   SET_ID(parent_id, parent_id));
    free(repaired);
    return id;
}

static void key_append(struct writer *writer, const void *data, size_t size_bytes)
{
    ARRAY_RESERVE(&writer->key, writer->key.count + size_bytes);
    memcpy(writer->key.items + writer->key.count, data, size_bytes);
    writer->key.count += size_bytes;
}

static void key_append_text(struct writer *writer, const char *text)
{
    key_append(writer, text ? text : "", (text ? strlen(text) : 0) + 1);
}

static uint32_t key_take_id(struct writer *writer, struct id_cache *cache, uint32_t *count,
                            bool *added)
{
    uint32_t *id = id_cache_slot(cache, writer->key.items, writer->key.count);
    writer->key.count = 0;
    *added = !*id;
    if (*added)
        *id = ++*count;
    return *id;
}

uint32_t writer_kernel(struct writer *writer, const char *name, const struct launch_config *config,
                       const char *core_type)
{
    struct launch_config launch = config ? *config : launch_config_unknown();
    key_append_text(writer, name);
    key_append_text(writer, core_type);
    key_append(writer, &launch, sizeof launch);
    bool added;
    uint32_t id = key_take_id(writer, &writer->kernels, &writer->kernel_count, &added);
    if (!added)
        return id;

    char *full_name = kernel_name_demangle(name);
    char *short_name = kernel_name_shorten(full_name);
    if (!writer->kernels_vendor)
        writer->kernels_vendor = vendor_of_kernel(short_name)->name;
    ROW_INSERT(&writer->rows, "kernel", SET(id, id), SET(name, short_name),
               SET(full_name, full_name), SET_ID(grid_x, launch.grid[0]),
               SET_ID(grid_y, launch.grid[1]), SET_ID(grid_z, launch.grid[2]),
               SET_ID(block_x, launch.block[0]), SET_ID(block_y, launch.block[1]),
               SET_ID(block_z, launch.block[2]), SET(registers, launch.registers),
               SET(shared_bytes, launch.shared_bytes), SET(core_type, core_type));
    free(short_name);
    free(full_name);
    return id;
}

static void key_append_operand(struct writer *writer, const struct operand *operand)
{
    int header[] = {operand->is_output, operand->argument,   !operand->value,      operand->dtype,
                    operand->role,      operand->shape.rank, operand->strides.rank};
    key_append(writer, header, sizeof header);
    key_append(writer, operand->shape.dims, operand->shape.rank * sizeof(int64_t));
    key_append(writer, operand->strides.dims, operand->strides.rank * sizeof(int64_t));
    key_append_text(writer, operand->value);
    key_append_text(writer, operand->format);
}

static void insert_operand(struct writer *writer, uint32_t signature_id, int position,
                           const struct operand *operand)
{
    char shape[SHAPE_TEXT_BYTES], strides[SHAPE_TEXT_BYTES];
    ROW_INSERT(
        &writer->rows, "operand", SET(signature_id, signature_id), SET(position, position),
        SET(direction, operand->is_output ? "output" : "input"), SET(argument, operand->argument),
        SET(dtype, dtype_name(operand->dtype)),
        SET(shape, operand->value ? NULL : shape_format(&operand->shape, shape)),
        SET(strides, operand->strides.rank ? shape_format(&operand->strides, strides) : NULL),
        SET(role, role_name(operand->role)), SET(value, operand->value),
        SET(format, *operand->format ? operand->format : NULL));
}

uint32_t writer_signature(struct writer *writer, const char *name, const struct operand *operands,
                          size_t operand_count)
{
    key_append_text(writer, name);
    for (size_t i = 0; i < operand_count; i++)
        key_append_operand(writer, &operands[i]);
    bool added;
    uint32_t id = key_take_id(writer, &writer->signatures, &writer->signature_count, &added);
    if (!added)
        return id;

    ROW_INSERT(&writer->rows, "signature", SET(id, id), SET(name, name));
    for (size_t i = 0; i < operand_count; i++)
        insert_operand(writer, id, (int)i, &operands[i]);
    return id;
}

uint32_t writer_op(struct writer *writer, uint32_t signature_id, uint32_t layer_id,
                   const int64_t *addresses, size_t address_count)
{
    uint32_t id = ++writer->op_count;
    ROW_BATCH_ADD(&writer->ops, SET(id, id), SET_ID(signature_id, signature_id),
                  SET_ID(layer_id, layer_id));
    for (size_t i = 0; i < address_count; i++)
        if (addresses[i])
            ROW_INSERT(&writer->rows, "operand_address", SET(op_id, id), SET(position, i),
                       SET(address, addresses[i]));
    return id;
}

static uint32_t key_intern(struct writer *writer, struct intern_table *table, bool *added)
{
    uint32_t id = intern(table, writer->key.items, writer->key.count, added);
    writer->key.count = 0;
    return id;
}

uint32_t writer_collective(struct writer *writer, const struct collective *collective)
{
    key_append_text(writer, collective->operation);
    key_append_text(writer, collective->group_ranks);
    key_append_text(writer, collective->algorithm);
    key_append(writer, &collective->group_size, sizeof collective->group_size);
    bool added;
    uint32_t id = key_intern(writer, &writer->collectives, &added);
    if (added)
        ROW_INSERT(&writer->rows, "collective", SET(id, id), SET(operation, collective->operation),
                   SET(group_size, collective->group_size),
                   SET(group_ranks, collective->group_ranks),
                   SET(algorithm, collective->algorithm));
    return id;
}

static uint32_t source_id(struct writer *writer, struct source source)
{
    key_append_text(writer, source.user);
    key_append_text(writer, source.library);
    key_append(writer, &source.is_function, sizeof source.is_function);
    bool added;
    uint32_t id = key_intern(writer, &writer->sources, &added);
    if (added)
        ROW_INSERT(&writer->rows, "source_line", SET(id, id), SET(user, source.user),
                   SET(library, source.library), SET(is_function, source.is_function));
    return id;
}

void writer_op_source(struct writer *writer, uint32_t op_id, struct source source)
{
    if (!source.user && !source.library)
        return;
    uint32_t id = source_id(writer, source);
    ROW_BATCH_ADD(&writer->op_sources, SET(op_id, op_id), SET(source_id, id));
}

void writer_layer_source(struct writer *writer, uint32_t layer_id, struct source source)
{
    if (!source.user && !source.library)
        return;
    uint32_t id = source_id(writer, source);
    ROW_WRITE(&writer->rows, "INSERT OR IGNORE INTO layer_source", "", SET(layer_id, layer_id),
              SET(source_id, id));
}

void writer_autograd_op(struct writer *writer, uint32_t op_id)
{
    ROW_WRITE(&writer->rows, "INSERT OR IGNORE INTO autograd_op", "", SET(op_id, op_id));
}

void writer_task(struct writer *writer, const struct task *task)
{
    int64_t id = ++writer->task_count;
    uint32_t layer_id = task->phase == PHASE_OPTIMIZER
                            ? writer_layer(writer, OPTIMIZER_LAYER, NULL, 0)
                            : task->layer_id;
    if (is_known(task->start_ns) &&
        (!is_known(writer->origin_ns) || task->start_ns < writer->origin_ns))
        writer->origin_ns = task->start_ns;
    device_ranks_add(&writer->device_ranks, task);

#define SET_OWN(name) SET(name, task->name)
    ROW_BATCH_ADD(&writer->tasks, SET(id, id), SET_OWN(rank), SET_OWN(device), SET_OWN(stream),
                  SET_OWN(start_ns), SET_OWN(duration_ns), SET_OWN(launch_ns), SET_OWN(kind),
                  SET_ID(kernel_id, task->kernel_id), SET_ID(op_id, task->op_id),
                  SET_ID(layer_id, layer_id), SET_ID(phase, task->phase), SET_OWN(step_mark),
                  SET_ID(pass, task->pass), SET_ID(graph, task->graph),
                  SET(stretch, (int)task->stretch), SET_OWN(instrumented), SET_OWN(copy_bytes),
                  SET_OWN(read_bytes), SET_OWN(write_bytes), SET_OWN(total_bytes));
    if (task->collective_id)
        ROW_INSERT(&writer->rows, "task_collective", SET(task_id, id),
                   SET(collective_id, task->collective_id));
    if (metric_values_any(task->metrics, 0, METRIC_COUNT - 1))
        METRICS_INSERT(&writer->rows, "task_metric", task->metrics, SET(task_id, id));
}

void writer_host_wait(struct writer *writer, const struct host_wait *wait)
{
    ROW_INSERT(&writer->rows, "host_wait", SET(id, ++writer->wait_count), SET(rank, wait->rank),
               SET(start_ns, wait->start_ns), SET(end_ns, wait->end_ns), SET(kind, wait->kind),
               SET(name, wait->name), SET(op, wait->op));
}

void writer_memory_window(struct writer *writer, const struct memory_window *window)
{
    memory_window_store(&writer->rows, ++writer->memory_window_count, window);
}

void writer_stretch(struct writer *writer, uint32_t id, int64_t start_ns, int64_t end_ns)
{
    ROW_INSERT(&writer->rows, "stretch", SET_ID(id, id), SET(start_ns, start_ns),
               SET(end_ns, end_ns));
}

void writer_energy(struct writer *writer, int64_t device, int64_t time_ns, int64_t millijoules)
{
    ROW_WRITE(&writer->rows, "REPLACE INTO energy_reading", "", SET(device, device),
              SET(time_ns, time_ns), SET(millijoules, millijoules));
}

void writer_untraced_period(struct writer *writer, int64_t rank, uint32_t layer_id, int64_t calls,
                            int64_t period_ns)
{
    ROW_WRITE(&writer->rows, "REPLACE INTO untraced_period", "", SET(rank, rank),
              SET_ID(layer_id, layer_id), SET(calls, calls), SET(period_ns, period_ns));
}
