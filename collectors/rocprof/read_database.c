/* rocprofv3's SQLite output, rocpd. Each process has its own tables, whose names end with its UUID.
 * The file's views are not used, since they could run anything. */
#include "collectors/input/foreign_db.h"
#include "collectors/rocprof/profile.h"

#include <string.h>
#include <yajl/yajl_tree.h>

#define KERNEL_TABLE "rocpd_kernel_dispatch"

enum { SMALLEST_ROW_BYTES = 6 };

struct reading {
    struct profile *profile;
    struct rocprof_process *process;
    sqlite3 *db;
    const char *uuid;
    int64_t most_rows; /* that a file of this size can hold; a join of repeated ids gives more */
    struct intern_table kernels; /* positions among the dispatches, by event */
};

/* A member of the JSON object in a column. Free the result, which is NULL where there is none. */
static char *json_member(const char *json, const char *key)
{
    /* yajl's tree is freed by recursion, so a text that may be nested deeply is not parsed. */
    enum { MAX_BRACKETS = 8192 };
    size_t brackets = 0;
    for (const char *at = json; at && (at = strpbrk(at, "[{")); at++)
        brackets++;
    if (!json || brackets > MAX_BRACKETS || !strstr(json, key))
        return NULL;
    yajl_val tree = yajl_tree_parse(json, NULL, 0);
    yajl_val value = yajl_tree_get(tree, (const char *[]){key, NULL}, yajl_t_any);
    char *text = text_copy(YAJL_IS_NUMBER(value) ? value->u.number.r : YAJL_GET_STRING(value));
    yajl_tree_free(tree);
    return text;
}

static const char *text_at(const struct query *row, int column)
{
    const char *text = query_text(row, column);
    return text ? text : "";
}

static int64_t agent_at(const struct query *row, int column)
{
    int64_t number = query_integer(row, column);
    return number >= 0 && number <= INT32_MAX ? number : UNKNOWN;
}

static void take_process(struct reading *reading, const struct query *row)
{
    reading->process->pid = query_integer(row, 0);
    reading->process->host = profile_intern(reading->profile, query_text(row, 1));
}

static void take_agent(struct reading *reading, const struct query *row)
{
    char *count = json_member(query_text(row, 3), "cu_count");
    profile_add_agent(reading->profile, agent_at(row, 0), text_at(row, 1), text_at(row, 2),
                      count ? strtoll(count, NULL, 10) : UNKNOWN);
    free(count);
}

static void take_definition(struct reading *reading, const struct query *row)
{
    profile_define_counter(reading->profile, text_at(row, 0), text_at(row, 1));
}

#define TASK_COLUMNS "t.start, t.end, t.stream_id, e.stack_id"
enum { START, END, STREAM, CORRELATION, FIRST_OWN };

static struct dispatch dispatch_of(const struct query *row)
{
    struct dispatch dispatch = dispatch_unknown();
    dispatch_set_times(&dispatch, query_integer(row, START), query_integer(row, END));
    dispatch.stream = query_integer(row, STREAM);
    dispatch.correlation = query_integer(row, CORRELATION);
    return dispatch;
}

static void take_kernel(struct reading *reading, const struct query *row)
{
    enum { EVENT = FIRST_OWN, ID, NAME, AGENT, REGISTERS, SHARED_BYTES, GRID, BLOCK = GRID + 3 };
    struct dispatch stated = dispatch_of(row);
    stated.id = query_integer(row, ID);
    stated.name = profile_intern(reading->profile, query_text(row, NAME));
    stated.agent = agent_at(row, AGENT);
    stated.config.registers = query_integer(row, REGISTERS);
    stated.config.shared_bytes = query_integer(row, SHARED_BYTES);
    for (int i = 0; i < 3; i++) {
        stated.config.grid[i] = query_integer(row, GRID + i);
        stated.config.block[i] = query_integer(row, BLOCK + i);
    }
    const struct dispatch *kernel = process_add_kernel(reading->process, &stated);
    int64_t event = query_integer(row, EVENT);
    *intern_value(&reading->kernels, &event, sizeof event) =
        kernel - reading->process->dispatches.items + 1;
}

static void take_copy(struct reading *reading, const struct query *row)
{
    enum { DIRECTION = FIRST_OWN, SIZE, SOURCE, DESTINATION };
    struct dispatch copy = dispatch_of(row);
    copy.copy_bytes = query_integer(row, SIZE);
    process_add_copy(reading->profile, reading->process, copy, text_at(row, DIRECTION),
                     agent_at(row, SOURCE), agent_at(row, DESTINATION));
}

static void take_value(struct reading *reading, const struct query *row)
{
    int64_t event = query_integer(row, 0);
    uint32_t position = *intern_value(&reading->kernels, &event, sizeof event);
    if (!position)
        return;
    struct dispatch *kernel = &reading->process->dispatches.items[position - 1];
    counts_add(dispatch_counts(reading->profile, kernel),
               process_add_counter(reading->process, text_at(row, 1)), query_real(row, 2));
}

static void take_region(struct reading *reading, const struct query *row)
{
    char *label = json_member(query_text(row, 6), "message");
    struct api_call call = {text_at(row, 0),       label ? label : text_at(row, 1),
                            query_integer(row, 2), query_integer(row, 3),
                            query_integer(row, 4), query_integer(row, 5)};
    process_add_call(reading->process, &call);
    free(label);
}

/* "@name" stands for the process's table rocpd_name. A launch is known by its event's stack_id:
 * the column correlation_id is something else. */
static const struct {
    const char *sql;
    void (*take_row)(struct reading *reading, const struct query *row);
} queries[] = {
    {"SELECT p.pid, n.hostname FROM @info_process p LEFT JOIN @info_node n ON n.id = p.nid",
     take_process},
    {"SELECT logical_index, name, product_name, extdata FROM @info_agent", take_agent},
    {"SELECT name, expression FROM @info_pmc", take_definition},
    {"SELECT " TASK_COLUMNS ", t.event_id, t.dispatch_id, s.display_name, a.logical_index,"
     " s.arch_vgpr_count, t.group_segment_size, grid_size_x, grid_size_y, grid_size_z,"
     " workgroup_size_x, workgroup_size_y, workgroup_size_z"
     " FROM @kernel_dispatch t LEFT JOIN @event e ON e.id = t.event_id"
     " LEFT JOIN @info_kernel_symbol s ON s.id = t.kernel_id"
     " LEFT JOIN @info_agent a ON a.id = t.agent_id",
     take_kernel},
    {"SELECT " TASK_COLUMNS ", n.string, t.size, source.logical_index, destination.logical_index"
     " FROM @memory_copy t LEFT JOIN @event e ON e.id = t.event_id"
     " LEFT JOIN @string n ON n.id = t.name_id"
     " LEFT JOIN @info_agent source ON source.id = t.src_agent_id"
     " LEFT JOIN @info_agent destination ON destination.id = t.dst_agent_id",
     take_copy},
    {"SELECT v.event_id, c.name, v.value FROM @pmc_event v CROSS JOIN @info_pmc c ON c.id = "
     "v.pmc_id",
     take_value},
    {"SELECT c.string, n.string, t.tid, e.stack_id, r.start, r.end, e.extdata"
     " FROM @region r LEFT JOIN @event e ON e.id = r.event_id"
     " LEFT JOIN @string c ON c.id = e.category_id LEFT JOIN @string n ON n.id = r.name_id"
     " LEFT JOIN @info_thread t ON t.id = r.tid",
     take_region},
};

/* Release the result with sqlite3_free(). */
static char *with_table_names(const char *sql, const char *uuid)
{
    sqlite3_str *text = sqlite3_str_new(NULL);
    for (const char *mark; (mark = strchr(sql, '@'));) {
        int length = (int)strcspn(mark + 1, " ");
        sqlite3_str_appendf(text, "%.*sdump.\"rocpd_%.*s%w\"", (int)(mark - sql), sql, length,
                            mark + 1, uuid);
        sql = mark + 1 + length;
    }
    sqlite3_str_appendall(text, sql);
    char *result = sqlite3_str_finish(text);
    if (!result)
        memory_exhausted();
    return result;
}

static bool read_process(struct reading *reading, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(queries); i++) {
        char *sql = with_table_names(queries[i].sql, reading->uuid);
        struct query rows = query_begin(reading->db, sql, "");
        int64_t row_count = 0;
        while (query_next(&rows) && ++row_count <= reading->most_rows)
            queries[i].take_row(reading, &rows);
        ok = query_end(&rows, error) &&
             (row_count <= reading->most_rows || FAIL(error, "its ids repeat"));
        sqlite3_free(sql);
    }
    intern_free(&reading->kernels);
    if (!ok)
        error_prefix(error, "it is damaged or not of rocpd's schema 3; try `rocpd convert -f csv`");
    return ok;
}

/* The schema is written first, so a file that is cut off is recognised too. */
bool rocprof_is_database(const char *path)
{
    enum { HEAD_BYTES = 256 * 1024 };
    return foreign_db_is_sqlite(path) && stream_head_has(path, HEAD_BYTES, "rocpd_info_");
}

bool rocprof_read_database(struct profile *profile, const struct rocprof_file *file,
                           struct error *error)
{
    sqlite3 *db;
    if (!foreign_db_open(file->path, &db, error))
        return false;
    struct query tables = query_begin(db,
                                      "SELECT name FROM dump.sqlite_master WHERE type = 'table'"
                                      " AND name GLOB '" KERNEL_TABLE "*' ORDER BY name",
                                      "");
    int64_t pages = 0, page_bytes = 0;
    bool ok = query_scalar(db, &pages, error, "PRAGMA dump.page_count", "") &&
              query_scalar(db, &page_bytes, error, "PRAGMA dump.page_size", "");
    while (ok && profile->processes.count <= ROCPROF_MAX_PROCESSES && query_next(&tables))
        ok = read_process(&(struct reading){profile, profile_add_process(profile, file->path), db,
                                            text_at(&tables, 0) + strlen(KERNEL_TABLE),
                                            pages * page_bytes / SMALLEST_ROW_BYTES},
                          error);
    struct error later_error;
    ok = query_end(&tables, ok ? error : &later_error) && ok;
    return foreign_db_close(db, file->path, ok, error);
}
