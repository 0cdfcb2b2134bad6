#include "collectors/merge/copy.h"

#include "schema/memory_window.h"
#include "schema/metric_columns.h"

struct copy {
    sqlite3 *db;
    int64_t session_id;
    struct renumbering shift;
    struct intern_table *device_ranks;
    struct writer *writer;
    /* From the ids in the file, which may be anything, to the writer's. */
    struct intern_table layers, kernels, signatures, ops, collectives;
    struct metric_cursor metrics;
    bool is_damaged;
};

static void map_add(struct intern_table *map, int64_t old_id, uint32_t new_id)
{
    *intern_value(map, &old_id, sizeof old_id) = new_id;
}

/* NULL gives 0. An id that leads nowhere is damage. */
static uint32_t mapped(struct copy *copy, struct intern_table *map, int64_t old_id)
{
    uint32_t new_id = *intern_value(map, &old_id, sizeof old_id);
    copy->is_damaged |= !new_id && is_known(old_id);
    return new_id;
}

/* NULL gives 0. */
static int64_t checked(struct copy *copy, int64_t code, int64_t max)
{
    bool fits = code >= 0 && code <= max;
    copy->is_damaged |= !fits && is_known(code);
    return fits ? code : 0;
}

static int64_t shifted(struct copy *copy, int64_t number, int64_t shift)
{
    return checked(copy, number, MERGE_MAX_NUMBER) + shift;
}

static const char *required_text(struct copy *copy, const struct query *row, int column)
{
    const char *text = query_text(row, column);
    copy->is_damaged |= !text;
    return text ? text : "";
}

/* Such a rank's tasks go back to their process, and its other rows only repeat that process's. */
static bool is_device_rank(const struct copy *copy, int64_t rank)
{
    return intern_find(copy->device_ranks, &rank, sizeof rank);
}

static void copy_process(struct copy *copy, const struct query *row)
{
    if (is_device_rank(copy, query_integer(row, 0)))
        return;
    writer_process(copy->writer, shifted(copy, query_integer(row, 0), copy->shift.rank),
                   query_integer(row, 1), query_text(row, 2));
}

static void copy_layer(struct copy *copy, const struct query *row)
{
    uint32_t parent_id = mapped(copy, &copy->layers, query_integer(row, 3));
    map_add(&copy->layers, query_integer(row, 0),
            writer_layer(copy->writer, required_text(copy, row, 1), query_text(row, 2), parent_id));
}

static void copy_kernel(struct copy *copy, const struct query *row)
{
    struct launch_config config = {.registers = query_integer(row, 9),
                                   .shared_bytes = query_integer(row, 10)};
    for (int i = 0; i < 3; i++) {
        config.grid[i] = checked(copy, query_integer(row, 3 + i), INT64_MAX);
        config.block[i] = checked(copy, query_integer(row, 6 + i), INT64_MAX);
    }
    map_add(&copy->kernels, query_integer(row, 0),
            writer_kernel(copy->writer, required_text(copy, row, 1), &config, query_text(row, 2)));
}

static void read_shape(struct copy *copy, const char *text, struct shape *shape)
{
    copy->is_damaged |= !shape_parse(text ? text : "", shape);
}

static void copy_signature(struct copy *copy, const struct query *row)
{
    ARRAY(struct operand) operands = {0};
    struct query list = query_begin(
        copy->db,
        "SELECT direction = 'output', argument, dtype, role, shape, strides, value, format"
        " FROM operand WHERE session_id = ? AND signature_id = ? ORDER BY position",
        "ii", copy->session_id, query_integer(row, 0));
    while (query_next(&list)) {
        struct operand *operand = ARRAY_PUSH(&operands);
        operand->is_output = query_integer(&list, 0) == 1;
        operand->argument = (int)checked(copy, query_integer(&list, 1), INT32_MAX);
        operand->dtype = dtype_from_name(query_text(&list, 2));
        operand->role = role_from_name(query_text(&list, 3));
        read_shape(copy, query_text(&list, 4), &operand->shape);
        read_shape(copy, query_text(&list, 5), &operand->strides);
        operand->value = text_copy(query_text(&list, 6));
        operand_set_format(operand, query_text(&list, 7));
    }
    struct error ignored;
    copy->is_damaged |= !query_end(&list, &ignored);
    map_add(&copy->signatures, query_integer(row, 0),
            writer_signature(copy->writer, required_text(copy, row, 1), operands.items,
                             operands.count));
    ARRAY_EACH (operand, &operands)
        free((char *)operand->value);
    free(operands.items);
}

/* Its addresses come as "position address position address ...". */
static void copy_op(struct copy *copy, const struct query *row)
{
    enum { MAX_POSITION = 1 << 16 };
    ARRAY(int64_t) addresses = {0};
    const char *text = query_text(row, 3);
    for (char *end; text && *text; text = end) {
        size_t position = checked(copy, strtoll(text, &end, 10), MAX_POSITION);
        while (addresses.count <= position)
            *ARRAY_PUSH(&addresses) = 0;
        addresses.items[position] = strtoll(end, &end, 10);
    }
    uint32_t signature_id = mapped(copy, &copy->signatures, query_integer(row, 1));
    uint32_t layer_id = mapped(copy, &copy->layers, query_integer(row, 2));
    copy->is_damaged |= !signature_id;
    if (!copy->is_damaged)
        map_add(&copy->ops, query_integer(row, 0),
                writer_op(copy->writer, signature_id, layer_id, addresses.items, addresses.count));
    free(addresses.items);
}

static struct source source_of(const struct query *row)
{
    return (struct source){query_text(row, 1), query_text(row, 2), query_integer(row, 3) == 1};
}

static void copy_op_source(struct copy *copy, const struct query *row)
{
    writer_op_source(copy->writer, mapped(copy, &copy->ops, query_integer(row, 0)), source_of(row));
}

static void copy_layer_source(struct copy *copy, const struct query *row)
{
    writer_layer_source(copy->writer, mapped(copy, &copy->layers, query_integer(row, 0)),
                        source_of(row));
}

static void copy_autograd_op(struct copy *copy, const struct query *row)
{
    writer_autograd_op(copy->writer, mapped(copy, &copy->ops, query_integer(row, 0)));
}

static void copy_collective(struct copy *copy, const struct query *row)
{
    struct collective collective = {query_text(row, 1), UNKNOWN, query_integer(row, 2),
                                    query_text(row, 3), query_text(row, 4)};
    map_add(&copy->collectives, query_integer(row, 0),
            writer_collective(copy->writer, &collective));
}

static void copy_task(struct copy *copy, const struct query *row)
{
    int64_t rank = query_integer(row, 0), device = query_integer(row, 1);
    if (is_device_rank(copy, rank))
        rank = *intern_value(copy->device_ranks, &rank, sizeof rank);
    struct task task = {.rank = shifted(copy, rank, copy->shift.rank),
                        .device =
                            is_known(device) ? shifted(copy, device, copy->shift.device) : UNKNOWN,
                        .stream = query_integer(row, 2),
                        .start_ns = query_integer(row, 3),
                        .duration_ns = query_integer(row, 4),
                        .launch_ns = query_integer(row, 5),
                        .step_mark = query_integer(row, 6),
                        .copy_bytes = query_integer(row, 7),
                        .read_bytes = query_integer(row, 8),
                        .write_bytes = query_integer(row, 9),
                        .total_bytes = query_integer(row, 19),
                        .metrics = metric_cursor_find(&copy->metrics, query_integer(row, 20)),
                        .kernel_id = mapped(copy, &copy->kernels, query_integer(row, 10)),
                        .op_id = mapped(copy, &copy->ops, query_integer(row, 11)),
                        .layer_id = mapped(copy, &copy->layers, query_integer(row, 12)),
                        .collective_id = mapped(copy, &copy->collectives, query_integer(row, 21)),
                        .pass = checked(copy, query_integer(row, 13), UINT32_MAX),
                        .graph = checked(copy, query_integer(row, 14), UINT32_MAX),
                        .stretch = shifted(copy, query_integer(row, 15), copy->shift.stretch),
                        .kind = checked(copy, query_integer(row, 16), TASK_COLLECTIVE),
                        .phase = checked(copy, query_integer(row, 17), PHASE_OPTIMIZER),
                        .instrumented = checked(copy, query_integer(row, 18), 1)};
    copy->is_damaged |= !task.kernel_id;
    if (!copy->is_damaged)
        writer_task(copy->writer, &task);
}

static void copy_wait(struct copy *copy, const struct query *row)
{
    if (is_device_rank(copy, query_integer(row, 0)))
        return;
    struct host_wait wait = {.rank = shifted(copy, query_integer(row, 0), copy->shift.rank),
                             .start_ns = query_integer(row, 1),
                             .end_ns = query_integer(row, 2),
                             .kind = checked(copy, query_integer(row, 3), WAIT_PROFILER),
                             .name = required_text(copy, row, 4),
                             .op = query_text(row, 5)};
    writer_host_wait(copy->writer, &wait);
}

static void copy_stretch(struct copy *copy, const struct query *row)
{
    writer_stretch(copy->writer, shifted(copy, query_integer(row, 0), copy->shift.stretch),
                   query_integer(row, 1), query_integer(row, 2));
}

static void copy_energy(struct copy *copy, const struct query *row)
{
    writer_energy(copy->writer, shifted(copy, query_integer(row, 0), copy->shift.device),
                  query_integer(row, 1), query_integer(row, 2));
}

static void copy_period(struct copy *copy, const struct query *row)
{
    if (is_device_rank(copy, query_integer(row, 0)))
        return;
    writer_untraced_period(copy->writer, shifted(copy, query_integer(row, 0), copy->shift.rank),
                           mapped(copy, &copy->layers, query_integer(row, 1)),
                           query_integer(row, 2), query_integer(row, 3));
}

static bool copy_memory_windows(struct copy *copy, struct error *error)
{
    memory_window_list windows = {0};
    struct intern_table texts = {0};
    bool ok = memory_windows_load(copy->db, copy->session_id, &windows, &texts, error);
    ARRAY_EACH (window, &windows) {
        window->rank = shifted(copy, window->rank, copy->shift.rank);
        writer_memory_window(copy->writer, window);
    }
    memory_windows_free(&windows);
    intern_free(&texts);
    return ok;
}

/* Each comes after those that it refers to. */
static const struct {
    const char *table;
    const char *sql;
    void (*copy_row)(struct copy *copy, const struct query *row);
} tables[] = {
    {"process", "SELECT rank, pid, host FROM process WHERE session_id = ?", copy_process},
    {"layer", "SELECT id, path, class, parent_id FROM layer WHERE session_id = ? ORDER BY id",
     copy_layer},
    {"kernel",
     "SELECT id, full_name, core_type, grid_x, grid_y, grid_z, block_x, block_y, block_z,"
     " registers, shared_bytes FROM kernel WHERE session_id = ?",
     copy_kernel},
    {"signature", "SELECT id, name FROM signature WHERE session_id = ?", copy_signature},
    {"op_call",
     "SELECT id, signature_id, layer_id,"
     " (SELECT group_concat(printf('%d %d', position, address), ' ') FROM operand_address a"
     "  WHERE a.session_id = c.session_id AND a.op_id = c.id)"
     " FROM op_call c WHERE session_id = ? ORDER BY id",
     copy_op},
    {"op_source",
     "SELECT op_id, user, library, is_function FROM op_source x JOIN source_line s"
     " ON s.session_id = x.session_id AND s.id = source_id WHERE x.session_id = ?",
     copy_op_source},
    {"layer_source",
     "SELECT layer_id, user, library, is_function FROM layer_source x JOIN source_line s"
     " ON s.session_id = x.session_id AND s.id = source_id WHERE x.session_id = ?",
     copy_layer_source},
    {"autograd_op", "SELECT op_id FROM autograd_op WHERE session_id = ?", copy_autograd_op},
    {"collective",
     "SELECT id, operation, group_size, group_ranks, algorithm FROM collective"
     " WHERE session_id = ?",
     copy_collective},
    {"task",
     "SELECT rank, device, stream, start_ns, duration_ns, launch_ns, step_mark, copy_bytes,"
     " read_bytes, write_bytes, kernel_id, op_id, layer_id, pass, graph, stretch, kind, phase,"
     " instrumented, total_bytes, id, (SELECT collective_id FROM task_collective x"
     " WHERE x.session_id = task.session_id AND task_id = id)"
     " FROM task WHERE session_id = ? ORDER BY id",
     copy_task},
    {"host_wait",
     "SELECT rank, start_ns, end_ns, kind, name, op FROM host_wait WHERE session_id = ?"
     " ORDER BY id",
     copy_wait},
    {"stretch", "SELECT id, start_ns, end_ns FROM stretch WHERE session_id = ?", copy_stretch},
    {"energy_reading",
     "SELECT device, time_ns, millijoules FROM energy_reading WHERE session_id = ?", copy_energy},
    {"untraced_period",
     "SELECT rank, layer_id, calls, period_ns FROM untraced_period WHERE session_id = ?",
     copy_period},
};

bool copy_facts(sqlite3 *db, int64_t session_id, struct renumbering shift,
                struct intern_table *device_ranks, struct writer *writer, struct error *error)
{
    struct copy copy = {db, session_id, shift, device_ranks, writer};
    copy.metrics = metric_cursor_begin(db, session_id);
    bool ok = copy_memory_windows(&copy, error);
    for (size_t i = 0; ok && i < COUNT_OF(tables); i++) {
        struct query rows = query_begin(db, tables[i].sql, "i", session_id);
        while (!copy.is_damaged && !writer_failed(writer) && query_next(&rows))
            tables[i].copy_row(&copy, &rows);
        ok = query_end(&rows, error);
        if (ok && copy.is_damaged)
            ok = FAIL(error, "the database is damaged: table %s holds an impossible value",
                      tables[i].table);
    }
    ok = query_end(&copy.metrics.query, error) && ok;
    intern_free(&copy.layers);
    intern_free(&copy.kernels);
    intern_free(&copy.signatures);
    intern_free(&copy.ops);
    intern_free(&copy.collectives);
    return ok;
}
