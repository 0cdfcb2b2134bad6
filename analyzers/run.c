#include "analyzers/run.h"

#include "schema/device_load.h"
#include "schema/memory_window.h"

#include <string.h>

/* Many kernels and signatures have one name. Where names never repeat, a table of them all would
 * cost more than it saves. */
static const char *share_name(struct run *run, const char *name)
{
    enum { MOST_SHARED_NAMES = 20000 };
    name = name ? name : "";
    uint32_t id = intern_count(&run->shared_names) < MOST_SHARED_NAMES
                      ? intern_text(&run->shared_names, name, NULL)
                      : intern_find(&run->shared_names, name, strlen(name));
    if (id)
        return intern_key(&run->shared_names, id);
    char **latest =
        run->rare_names.count ? &run->rare_names.items[run->rare_names.count - 1] : NULL;
    return latest && strcmp(*latest, name) == 0 ? *latest
                                                : (*ARRAY_PUSH(&run->rare_names) = text_copy(name));
}

static void load_session(struct run *run)
{
    typedef struct {
        struct run run;
        const char *vendor;
    } row;
    static const struct field fields[] = {
        GET_AS(row, run.level, "level = 'gm'"),
        GET_AS(row, run.is_recorded, "recorded"),
        GET_AS(row, run.origin_ns, "coalesce(origin_ns, 0)"),
        GET_AS(row, run.stated_batch, "batch"),
        GET_AS(row, run.peak_memory_bytes,
               "(SELECT value FROM counter WHERE session_id = ?1 AND name = ?2)"),
        GET_AS(row, run.has_unread_failure,
               "EXISTS (SELECT 1 FROM counter WHERE session_id = ?1 AND name = ?3)"),
        GET(row, vendor),
        {0}};
    struct query query =
        query_select(run->db, fields, "FROM session WHERE id = ?1", "itt", run->session_id,
                     COUNTER_PEAK_MEMORY_BYTES, COUNTER_UNREAD_FAILURES);
    row session = {*run};
    query_read_next(&query, &session, NULL);
    *run = session.run;
    run->vendor = vendor_named(session.vendor);
    run->device.level = run->level;
    rows_end_query(run->rows, &query);
    run->rows->failed = run->rows->failed ||
                        !device_load(&run->device, run->db, run->session_id, &run->rows->failure);
}

/* A row of any table whose ids count from 1, which lets them index an array. */
typedef struct {
    int64_t id, parent_id, signature_id, layer_id, source_id;
    const char *name, *class_name;
    struct kernel kernel;
} numbered_row;

static const struct field source_fields[] = {
    GET(numbered_row, id), GET_AS(numbered_row, name, "coalesce(user, library)"), {0}};

static void add_source(struct run *run, const numbered_row *row)
{
    *ARRAY_PUSH(&run->sources) = intern_keep(&run->layer_texts, row->name);
}

#define GET_SOURCE(table, owner, column)                                                           \
    GET_AS(numbered_row, source_id,                                                                \
           "(SELECT source_id FROM " table " x WHERE x.session_id = " owner                        \
           ".session_id AND " column " = id)")

static const struct field layer_fields[] = {GET(numbered_row, id),
                                            GET_AS(numbered_row, name, "coalesce(path, '')"),
                                            GET_AS(numbered_row, class_name, "class"),
                                            GET(numbered_row, parent_id),
                                            GET_SOURCE("layer_source", "layer", "layer_id"),
                                            {0}};

static void add_layer(struct run *run, const numbered_row *row)
{
    /* A parent comes before its children, so that no walk upwards can loop. */
    uint32_t parent_id = checked_id(row->parent_id, run->layers.count);
    *ARRAY_PUSH(&run->layers) = (struct layer){
        intern_keep(&run->layer_texts, row->name), intern_keep(&run->layer_texts, row->class_name),
        parent_id, checked_id(row->source_id, run->sources.count)};
}

#define GET_EXTENT(member, column)                                                                 \
    GET_AS(numbered_row, kernel.config.member, "max(coalesce(" column ", 0), 0)")

static const struct field kernel_fields[] = {
    GET(numbered_row, id),
    GET(numbered_row, name),
    GET_AS(numbered_row, kernel.full_name, "full_name"),
    GET_AS(numbered_row, kernel.core_type, "core_type"),
    GET_EXTENT(grid[0], "grid_x"),
    GET_EXTENT(grid[1], "grid_y"),
    GET_EXTENT(grid[2], "grid_z"),
    GET_EXTENT(block[0], "block_x"),
    GET_EXTENT(block[1], "block_y"),
    GET_EXTENT(block[2], "block_z"),
    GET_AS(numbered_row, kernel.config.registers, "registers"),
    GET_AS(numbered_row, kernel.config.shared_bytes, "shared_bytes"),
    {0}};

static void add_kernel(struct run *run, const numbered_row *row)
{
    struct kernel *kernel = ARRAY_PUSH(&run->kernels);
    kernel->name = share_name(run, row->name);
    kernel->full_name = share_name(run, row->kernel.full_name);
    kernel->core_type = row->kernel.core_type ? share_name(run, row->kernel.core_type) : NULL;
    kernel->config = row->kernel.config;
}

static const struct field signature_fields[] = {
    GET(numbered_row, id), GET(numbered_row, name), {0}};

static void add_signature(struct run *run, const numbered_row *row)
{
    ARRAY_PUSH(&run->signatures)->name = share_name(run, row->name);
}

static const struct field op_fields[] = {GET(numbered_row, id),
                                         GET(numbered_row, signature_id),
                                         GET(numbered_row, layer_id),
                                         GET_SOURCE("op_source", "op_call", "op_id"),
                                         {0}};

static void add_op(struct run *run, const numbered_row *row)
{
    *ARRAY_PUSH(&run->ops) = (struct op_call){checked_id(row->signature_id, run->signatures.count),
                                              checked_id(row->layer_id, run->layers.count),
                                              checked_id(row->source_id, run->sources.count)};
}

static void load_numbered(struct run *run, const char *table, const struct field *fields,
                          void (*add)(struct run *, const numbered_row *))
{
    struct session_rows *rows = run->rows;
    char *clauses = text_format("FROM %s WHERE session_id = ? ORDER BY id", table);
    struct query query = query_select(run->db, fields, clauses, "i", run->session_id);
    free(clauses);
    numbered_row row = {0};
    for (int64_t id = 1; !rows->failed && query_read_next(&query, &row, NULL); id++) {
        rows->failed = row.id != id;
        if (rows->failed)
            error_set(&rows->failure, "rows are missing from table %s; import or record it again",
                      table);
        add(run, &row);
    }
    rows_end_query(rows, &query);
}

typedef struct {
    int64_t signature_id, argument;
    bool is_output;
    const char *dtype, *shape, *strides, *role, *value, *format;
} operand_row;

static const struct field operand_fields[] = {
    GET(operand_row, signature_id),
    GET(operand_row, argument),
    GET_AS(operand_row, is_output, "direction = 'output'"),
    GET(operand_row, dtype),
    GET(operand_row, shape),
    GET(operand_row, strides),
    GET(operand_row, role),
    GET(operand_row, value),
    GET(operand_row, format),
    {0}};

static struct operand operand_of(const operand_row *row)
{
    struct operand operand = {.is_output = row->is_output,
                              .argument = row->argument > 0 ? (int)(row->argument & INT32_MAX) : 0,
                              .dtype = dtype_from_name(row->dtype),
                              .role = role_from_name(row->role),
                              .value = text_copy(row->value)};
    if (!operand.value && !(row->shape && shape_parse(row->shape, &operand.shape)))
        operand.shape = (struct shape){.rank = 1, .dims = {-1}};
    if (row->strides && !shape_parse(row->strides, &operand.strides))
        operand.strides.rank = 0;
    operand_set_format(&operand, row->format);
    return operand;
}

void run_load_operands(const struct run *run, const uint32_t *ids, size_t count)
{
    if (count == 0)
        return;
    struct query query =
        query_select(run->db, operand_fields,
                     "FROM operand WHERE session_id = ? AND signature_id BETWEEN ? AND ?"
                     " ORDER BY signature_id, position",
                     "irr", run->session_id, ids[0], ids[count - 1]);
    for (operand_row row; query_read_next(&query, &row, NULL);) {
        int64_t id = row.signature_id;
        for (; count > 1 && *ids < id; count--)
            ids++;
        if (*ids != id)
            continue;
        struct signature *signature = &run->signatures.items[id];
        signature->operands =
            reallocate(signature->operands, signature->operand_count + 1, sizeof(struct operand));
        signature->operands[signature->operand_count++] = operand_of(&row);
    }
    rows_end_query(run->rows, &query);
}

static void load_first_operands(struct run *run)
{
    ARRAY(uint32_t) ids = {0};
    for (uint32_t id = 1; id < run->signatures.count && id < RESIDENT_SIGNATURES; id++)
        *ARRAY_PUSH(&ids) = id;
    run_load_operands(run, ids.items, ids.count);
    free(ids.items);
}

void signature_drop_operands(struct signature *signature)
{
    for (size_t i = 0; i < signature->operand_count; i++)
        free((char *)signature->operands[i].value);
    free(signature->operands);
    *signature = (struct signature){signature->name};
}

void run_load(struct run *run, struct session_rows *rows)
{
    *run = (struct run){rows->db, rows->session_id, rows};
    ARRAY_PUSH(&run->layers)->parent_id = 0;
    *ARRAY_PUSH(&run->kernels) =
        (struct kernel){.name = "", .full_name = "", .config = launch_config_unknown()};
    ARRAY_PUSH(&run->signatures)->name = "";
    ARRAY_PUSH(&run->ops)->signature_id = 0;
    ARRAY_PUSH(&run->kinds)->samples = UNKNOWN;
    *ARRAY_PUSH(&run->sources) = NULL;
    load_session(run);
    load_numbered(run, "source_line", source_fields, add_source);
    load_numbered(run, "layer", layer_fields, add_layer);
    load_numbered(run, "kernel", kernel_fields, add_kernel);
    load_numbered(run, "signature", signature_fields, add_signature);
    load_numbered(run, "op_call", op_fields, add_op);
    load_first_operands(run);
}

void run_free(struct run *run)
{
    intern_free(&run->layer_texts);
    ARRAY_EACH (signature, &run->signatures)
        signature_drop_operands(signature);
    intern_free(&run->kind_names);
    ARRAY_EACH (mean_step, &run->mean_steps) {
        ARRAY_EACH (site, &mean_step->sites) {
            free(site->metrics);
            free(site->collective);
        }
        free(mean_step->sites.items);
        free(mean_step->stalls);
    }
    text_list_free(&run->rare_names);
    intern_free(&run->shared_names);
    free(run->sources.items);
    free(run->layers.items);
    free(run->kernels.items);
    free(run->signatures.items);
    free(run->ops.items);
    free(run->kinds.items);
    free(run->mean_steps.items);
}

uint32_t common_layer(const struct run *run, uint32_t a, uint32_t b)
{
    while (a != b) {
        uint32_t *later = a > b ? &a : &b;
        *later = run->layers.items[*later].parent_id;
    }
    return a;
}
