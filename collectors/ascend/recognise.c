#include "collectors/ascend/recognise.h"

#include "collectors/ascend/forms.h"
#include "collectors/ascend/l2_cache.h"
#include "collectors/input/foreign_db.h"
#include "schema/util/match.h"

enum { HEAD_BYTES = 64 * 1024 };

#define HEADER_OF(first, second)                                                                   \
    &(const struct csv_layout)                                                                     \
    {                                                                                              \
        (const struct csv_column[]){{{first}, true}, {{second}, true}}, 2                          \
    }

/* A header is looked for only in a file that has the keyword, which saves most of the work. */
static const struct {
    enum part_kind kind;
    const char *keyword;
    const struct csv_layout *layout;
} tables[] = {
    {PART_TASK_TABLE, "duration", &task_table_layout},
    /* One that lacks a column, which its reader will name. */
    {PART_TASK_TABLE, "Data Types", HEADER_OF("Input Data Types", "Output Data Types")},
    {PART_KERNEL_PROFILE, "block", &kernel_info_layout},
    {PART_KERNEL_PROFILE, "block", &kernel_cores_layout},
    {PART_MINDSPORE, "full", &mindspore_ops_layout},
    {PART_MINDSPORE, "full", &mindspore_times_layout},
    {PART_L2_CACHE, "victim", &l2_cache_layout},
    {PART_TASKLESS, "MB/s", HEADER_OF("Read(MB/s)", "Write(MB/s)")},
    {PART_TASKLESS, "Core Type", HEADER_OF("OP Type", "Total Time(us)")},
    {PART_TASKLESS, "API Name", HEADER_OF("API Name", "Time(us)")},
    {PART_TASKLESS, "With AICore", HEADER_OF("Name", "Device Self Duration(us)")},
    {PART_TASKLESS, "Not Overlapped", HEADER_OF("Computing", "Communication(Not Overlapped)")},
};

/* Of all Chrome traces, only Ascend's give their times as strings. */
static bool has_quoted_time(const char *head)
{
    const char *time = strstr(head, "\"ts\"");
    return time && time[4 + strspn(time + 4, ": \t\r\n")] == '"';
}

static bool is_timeline(const char *head, const char *name)
{
    /* These two repeat tracks of the full timeline, and have no tasks. */
    if (nocase_starts(name, "step_trace") || nocase_starts(name, "msprof_tx"))
        return false;
    return has_quoted_time(head) || strstr(head, "\"Ascend Hardware\"") ||
           strstr(head, "\"Task Type\"") || strstr(head, "\"torch_to_npu\"");
}

static enum part_kind recognise_name(const char *path, const char *name)
{
    if (nocase_starts(name, "trace_view.json"))
        return PART_TIMELINE;
    if (!nocase_ends(name, ".csv") && !nocase_ends(name, ".csv.gz"))
        return PART_NONE;
    if (nocase_starts(name, "kernel_details") || nocase_starts(name, "op_summary"))
        return PART_TASK_TABLE;
    bool is_kernel_file = nocase_starts(name, "OpBasicInfo") || nocase_starts(name, "Memory");
    return is_kernel_file && strstr(path, "OPPROF") ? PART_KERNEL_PROFILE : PART_NONE;
}

static bool database_is_export(const char *path)
{
    sqlite3 *db;
    struct error ignored;
    if (!foreign_db_open(path, &db, &ignored))
        return false;
    bool is_export = foreign_db_has_column(db, "STRING_IDS", "value") &&
                     foreign_db_has_column(db, "TASK", "globalTaskId");
    sqlite3_close(db);
    return is_export;
}

static enum part_kind recognise_head(const char *path, const char *name, const char *head)
{
    if (strcmp(head, "SQLite format 3") == 0) {
        bool has_export_name =
            nocase_starts(name, "msprof_") || nocase_starts(name, "ascend_pytorch_");
        return has_export_name || database_is_export(path) ? PART_DATABASE : PART_NONE;
    }
    if (nocase_starts(name, "profiler_info") || nocase_starts(name, "info.json"))
        return strstr(head, "_config\"") || strstr(head, "\"DeviceInfo\"") ? PART_RAW : PART_NONE;

    char opening = head[strspn(head, "\xef\xbb\xbf \t\r\n")];
    if (opening == '[' && is_timeline(head, name))
        return PART_TIMELINE;
    if (opening == '{')
        return PART_NONE;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (strcasestr(head, tables[i].keyword) && csv_has_header(path, tables[i].layout))
            return tables[i].kind;
    return recognise_name(path, name);
}

enum part_kind recognise_file(const char *path, const char *name)
{
    char *head = allocate(HEAD_BYTES, 1);
    stream_peek(path, head, HEAD_BYTES);
    enum part_kind kind = recognise_head(path, name, head);
    free(head);
    return kind;
}
