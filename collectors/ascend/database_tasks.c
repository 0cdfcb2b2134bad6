/* The tasks of a SQLite export, with their counters. */
#include "collectors/ascend/forms.h"

#include "collectors/ascend/database.h"

/* The strings tell the metric group: they have the counters' names, and are far fewer. */
void database_survey(struct dump *dump)
{
    sqlite3 *db;
    struct error ignored;
    if (!foreign_db_open(dump_path(dump), &db, &ignored))
        return;
    struct query names =
        query_begin(db, "SELECT value FROM STRING_IDS WHERE value GLOB 'ai[cv]_*'", "");
    while (query_next(&names)) {
        struct counter_name name;
        if (counter_from_database(query_text(&names, 0), &name) && name.group > dump->group)
            dump->group = name.group;
    }
    query_end(&names, &ignored);
    struct query first =
        query_begin(db,
                    "SELECT min(startNs), deviceId FROM TASK"
                    " JOIN COMPUTE_TASK_INFO USING (globalTaskId) WHERE startNs > 0",
                    "");
    if (query_next(&first)) {
        dump->first_start_ns = query_integer(&first, 0);
        dump->first_device = query_integer(&first, 1);
    }
    query_end(&first, &ignored);
    sqlite3_close(db);
}

/* The rows of TASK_PMU_INFO, read in step with the tasks. */
struct counter_rows {
    struct query query;
    bool has_row;
    int64_t task_id; /* whose counters these are */
    struct counters counters;
};

static void begin_counters(sqlite3 *db, struct counter_rows *rows)
{
    const char *sql = foreign_db_has_column(db, "TASK_PMU_INFO", "value")
                          ? "SELECT globalTaskId, " STRING_OF(
                                "p.name") ", value"
                                          " FROM TASK_PMU_INFO p ORDER BY globalTaskId"
                          : "SELECT 1 WHERE 0";
    *rows = (struct counter_rows){query_begin(db, sql, ""), .task_id = UNKNOWN};
    rows->has_row = query_next(&rows->query);
    counters_clear(&rows->counters);
}

/* The replays of a graph may share an id, and then share its counters. */
static const struct counters *counters_of(struct counter_rows *rows, int64_t task_id)
{
    if (task_id != rows->task_id)
        counters_clear(&rows->counters);
    rows->task_id = task_id;
    for (; rows->has_row && query_integer(&rows->query, 0) <= task_id;
         rows->has_row = query_next(&rows->query)) {
        struct counter_name name;
        if (query_integer(&rows->query, 0) == task_id &&
            counter_from_database(query_text(&rows->query, 1), &name))
            counters_set(&rows->counters, &name, query_real(&rows->query, 2));
    }
    return &rows->counters;
}

/* Kernels and collectives start with the same columns. */
enum { START, DURATION, DEVICE, NAME, OP_TYPE, KERNEL_COLUMNS };
enum {
    TASK_ID = KERNEL_COLUMNS,
    STREAM,
    BLOCKS,
    CORE_TYPE,
    INPUT_SHAPES,
    INPUT_DTYPES,
    OUTPUT_SHAPES,
    OUTPUT_DTYPES,
    INPUT_FORMATS,
    OUTPUT_FORMATS
};
enum { MESSAGE_COUNT = KERNEL_COLUMNS, MESSAGE_TYPE, ALGORITHM };

static struct dump_task task_of_row(const struct query *row)
{
    struct dump_task task = dump_task_unknown();
    task.start_ns = query_integer(row, START);
    task.duration_ns = query_integer(row, DURATION);
    task.device = query_integer(row, DEVICE);
    task.name = query_text(row, NAME);
    task.op_type = query_text(row, OP_TYPE);
    return task;
}

/* clang-format off */
static const char kernels_sql[] =
    "SELECT startNs, endNs - startNs, deviceId, " STRING_OF("i.name") ", " STRING_OF("i.opType") ","
    " globalTaskId, streamId, i.%s, " STRING_OF("i.taskType") ","
    STRING_OF("i.inputShapes") ", " STRING_OF("i.inputDataTypes") ","
    STRING_OF("i.outputShapes") ", " STRING_OF("i.outputDataTypes") ","
    STRING_OF("%s") ", " STRING_OF("%s")
    " FROM COMPUTE_TASK_INFO i JOIN TASK USING (globalTaskId) ORDER BY globalTaskId, startNs";

static const char collectives_sql[] =
    "SELECT startNs, endNs - startNs, %s, " STRING_OF("o.opName") ", " STRING_OF("%s") ", %s, "
    STRING_OF("%s") " FROM COMMUNICATION_OP o ORDER BY startNs";
/* clang-format on */

static bool read_kernels(sqlite3 *db, struct sink *sink, struct error *error)
{
    if (!foreign_db_has_column(db, "COMPUTE_TASK_INFO", "globalTaskId"))
        return true;
    bool is_newer = foreign_db_has_column(db, "COMPUTE_TASK_INFO", "blockNum");
    bool has_formats = foreign_db_has_column(db, "COMPUTE_TASK_INFO", "inputFormats");
    char *sql = text_format(kernels_sql, is_newer ? "blockNum" : "blockDim",
                            has_formats ? "i.inputFormats" : "NULL",
                            has_formats ? "i.outputFormats" : "NULL");
    struct query row = query_begin(db, sql, "");
    struct counter_rows counter_rows;
    begin_counters(db, &counter_rows);
    for (bool is_wanted = true; is_wanted && query_next(&row);) {
        struct dump_task task = task_of_row(&row);
        task.stream = query_integer(&row, STREAM);
        task.blocks = query_integer(&row, BLOCKS);
        task.core_type = query_text(&row, CORE_TYPE);
        task.inputs =
            (struct tensor_list){query_text(&row, INPUT_SHAPES), query_text(&row, INPUT_DTYPES),
                                 query_text(&row, INPUT_FORMATS)};
        task.outputs =
            (struct tensor_list){query_text(&row, OUTPUT_SHAPES), query_text(&row, OUTPUT_DTYPES),
                                 query_text(&row, OUTPUT_FORMATS)};
        task.counters = *counters_of(&counter_rows, query_integer(&row, TASK_ID));
        is_wanted = sink_add(sink, &task);
    }
    free(sql);
    bool counters_ok = query_end(&counter_rows.query, error);
    return query_end(&row, error) && counters_ok;
}

static bool read_collectives(sqlite3 *db, const struct dump *dump, struct sink *sink,
                             struct error *error)
{
    if (!foreign_db_has_column(db, "COMMUNICATION_OP", "opName"))
        return true;
    bool has_sizes = foreign_db_has_column(db, "COMMUNICATION_OP", "count") &&
                     foreign_db_has_column(db, "ENUM_HCCL_DATA_TYPE", "name");
    char *sql = text_format(
        collectives_sql,
        foreign_db_has_column(db, "COMMUNICATION_OP", "deviceId") ? "deviceId" : "NULL",
        foreign_db_has_column(db, "COMMUNICATION_OP", "opType") ? "o.opType" : "NULL",
        has_sizes ? "count, (SELECT name FROM ENUM_HCCL_DATA_TYPE WHERE id = dataType)"
                  : "NULL, NULL",
        foreign_db_has_column(db, "COMMUNICATION_OP", "algType") ? "o.algType" : "NULL");
    struct query row = query_begin(db, sql, "");
    for (bool is_wanted = true; is_wanted && query_next(&row);) {
        struct dump_task task = task_of_row(&row);
        task.core_type = "HCCL";
        if (query_text(&row, MESSAGE_TYPE))
            host_add_message(sink_host(sink), task.name,
                             tensors_message_bytes(query_integer(&row, MESSAGE_COUNT),
                                                   query_text(&row, MESSAGE_TYPE)),
                             query_text(&row, ALGORITHM));
        if (!is_known(task.device))
            task.device = dump->first_device;
        is_wanted = sink_add(sink, &task);
    }
    free(sql);
    return query_end(&row, error);
}

/* Both tables are optional, and the name is mostly only the family's. */
static void read_chip(sqlite3 *db, struct sink *sink)
{
    struct error ignored;
    struct chip_evidence *chip = &sink_findings(sink)->chip;
    struct query name = query_begin(db, "SELECT name FROM NPU_INFO", "");
    const struct device *named = query_next(&name) ? device_find(query_text(&name, 0)) : NULL;
    if (named && named->level == LEVEL_GM)
        chip->named = named;
    query_end(&name, &ignored);

    int64_t megahertz;
    if (query_scalar(db, &megahertz, &ignored, "SELECT max(freq) FROM AICORE_FREQ", ""))
        chip_observe_clock(chip, known_to_real(megahertz));
}

bool database_read_tasks(const struct dump *dump, struct sink *sink, struct error *error)
{
    ARRAY_EACH (part, &dump->task_parts) {
        sqlite3 *db;
        if (!foreign_db_open((*part)->path, &db, error))
            return false;
        bool ok = read_kernels(db, sink, error) && read_collectives(db, dump, sink, error);
        read_chip(db, sink);
        worker_progress((*part)->path, (*part)->size_bytes, (*part)->size_bytes);
        if (!foreign_db_close(db, (*part)->path, ok, error))
            return false;
    }
    return true;
}
