/* MindSpore's older profiler: framework_raw has each op of the graph with its tensors as JSON, and
 * aicore_intermediate its mean time. There are no start times. */
#include "collectors/ascend/forms.h"

#include "schema/util/intern.h"
#include "schema/util/match.h"

#include <stdio.h>
#include <yajl/yajl_tree.h>

enum { NAME, OP_TYPE, OP_INFO, STREAM, BLOCKS };
enum { TIME_MS = NAME + 1 };
enum { MAX_OP_INFO_BRACKETS = 4096, FIRST_GENERATION_MHZ = 1000 };

static const struct csv_column op_columns[] = {
    [NAME] = {{"full_op_name"}, .required = true},
    [OP_TYPE] = {{"op_type"}, .required = true},
    [OP_INFO] = {{"op_info"}, .required = true},
    [STREAM] = {{"stream_id"}},
    [BLOCKS] = {{"block_dim"}},
};

static const struct csv_column time_columns[] = {
    [NAME] = {{"full_op_name"}, .required = true},
    [TIME_MS] = {{"execution_time"}, .required = true, .shows_locale = true},
};

const struct csv_layout mindspore_ops_layout = {op_columns, COUNT_OF(op_columns)};
const struct csv_layout mindspore_times_layout = {time_columns, COUNT_OF(time_columns)};

struct times {
    struct intern_table names;
    ARRAY(int64_t) durations_ns;
};

static bool read_times(const char *path, struct times *times, struct sink *sink,
                       struct error *error)
{
    struct csv *csv = csv_open(path, &mindspore_times_layout, worker_progress);
    while (csv_next(csv)) {
        bool is_new;
        csv_require(csv, NAME);
        csv_require(csv, TIME_MS);
        intern_text(&times->names, csv_text(csv, NAME), &is_new);
        if (is_new)
            *ARRAY_PUSH(&times->durations_ns) = number_scaled(csv_number(csv, TIME_MS), 6);
    }
    return sink_close_csv(sink, csv, path, error);
}

/* "2,24" or [2, 24]. */
static void print_value(FILE *list, yajl_val value)
{
    if (YAJL_IS_STRING(value))
        fputs(value->u.string, list);
    for (size_t i = 0; YAJL_IS_ARRAY(value) && i < value->u.array.len; i++) {
        yajl_val item = value->u.array.values[i];
        fprintf(list, "%s%s", i ? "," : "", YAJL_IS_NUMBER(item) ? item->u.number.r : "-1");
    }
}

/* One field of the tensors whose keys start with `direction`, as the newer exports list them. */
static char *list_field(yajl_val op_info, const char *direction, const char *field)
{
    char *text = NULL;
    size_t size_bytes;
    FILE *list = open_memstream(&text, &size_bytes);
    if (!list)
        memory_exhausted();
    const char *separator = "";
    for (size_t i = 0; i < op_info->u.object.len; i++) {
        if (!nocase_starts(op_info->u.object.keys[i], direction))
            continue;
        fputs(separator, list);
        print_value(list, yajl_tree_get(op_info->u.object.values[i], (const char *[]){field, NULL},
                                        yajl_t_any));
        separator = ";";
    }
    if (fclose(list) != 0)
        memory_exhausted();
    return text;
}

/* NULL for anything but an object. yajl frees a tree by recursion, so the depth is bounded. */
static yajl_val parse_op_info(const char *text)
{
    size_t brackets = 0;
    for (const char *at = text; (at = strpbrk(at, "[{")); at++)
        brackets++;
    yajl_val op_info = brackets <= MAX_OP_INFO_BRACKETS ? yajl_tree_parse(text, NULL, 0) : NULL;
    if (YAJL_IS_OBJECT(op_info))
        return op_info;
    yajl_tree_free(op_info);
    return NULL;
}

static void add_op(struct csv *csv, const struct times *times, struct sink *sink)
{
    csv_require(csv, NAME);
    csv_require(csv, OP_TYPE);
    yajl_val op_info = parse_op_info(*csv_text(csv, OP_INFO) ? csv_text(csv, OP_INFO) : "{}");
    if (!op_info) {
        csv_fail(csv, "column \"op_info\" does not hold a JSON object of tensors");
        return;
    }
    char *lists[] = {
        list_field(op_info, "input", "shape"),  list_field(op_info, "input", "data_type"),
        list_field(op_info, "output", "shape"), list_field(op_info, "output", "data_type"),
        list_field(op_info, "input", "format"), list_field(op_info, "output", "format")};
    struct dump_task task = dump_task_unknown();
    task.name = csv_text(csv, NAME);
    task.op_type = csv_text(csv, OP_TYPE);
    task.inputs = (struct tensor_list){lists[0], lists[1], lists[4]};
    task.outputs = (struct tensor_list){lists[2], lists[3], lists[5]};
    task.stream = csv_integer(csv, STREAM);
    task.blocks = csv_integer(csv, BLOCKS);
    uint32_t id = intern_find(&times->names, task.name, strlen(task.name));
    task.duration_ns =
        id && id <= times->durations_ns.count ? times->durations_ns.items[id - 1] : UNKNOWN;
    if (*lists[1] && tensors_dtype(lists[1]) == DTYPE_UNKNOWN)
        writer_note(sink_writer(sink), NOTE_WARNING,
                    "This MindSpore release did not name the types of some tensors, so "
                    "estimates may be off by the ratio of two types' sizes.");
    sink_add(sink, &task);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        free(lists[i]);
    yajl_tree_free(op_info);
}

static bool read_ops(const char *path, const struct times *times, struct sink *sink,
                     struct error *error)
{
    struct csv *csv = csv_open(path, &mindspore_ops_layout, worker_progress);
    while (csv_next(csv))
        add_op(csv, times, sink);
    return sink_close_csv(sink, csv, path, error);
}

static void add_times_alone(const struct times *times, struct sink *sink)
{
    for (size_t i = 0; i < times->durations_ns.count; i++) {
        struct dump_task task = dump_task_unknown();
        task.name = intern_key(&times->names, i + 1);
        task.duration_ns = times->durations_ns.items[i];
        sink_add(sink, &task);
    }
}

bool mindspore_read(const struct dump *dump, struct sink *sink, struct error *error)
{
    struct times times = {0};
    const char *ops_path = NULL;
    bool ok = true;
    ARRAY_EACH (part, &dump->task_parts) {
        if (csv_has_header((*part)->path, &mindspore_ops_layout))
            ops_path = (*part)->path;
        else
            ok = ok && read_times((*part)->path, &times, sink, error);
    }
    if (ok && ops_path)
        ok = read_ops(ops_path, &times, sink, error);
    else if (ok)
        add_times_alone(&times, sink);
    /* These files date from before any other training chip. */
    chip_observe_clock(&sink_findings(sink)->chip, FIRST_GENERATION_MHZ);
    intern_free(&times.names);
    free(times.durations_ns.items);
    return ok;
}
