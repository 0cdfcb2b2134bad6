/* The output of `msprof op`: a folder for each launch, with OpBasicInfo.csv and, for each metric
 * group, a file that has a row for each core. It has no shapes and no start times. */
#include "collectors/ascend/forms.h"

#include "schema/util/match.h"

#include <inttypes.h>

enum { NAME, DURATION, CLOCK, OP_TYPE, BLOCKS, MIX_BLOCKS, DEVICE };
enum { CORE_BLOCK, CORE_NAME };

/* Up to here, published profiles have a row for every block. None shows a larger launch. */
enum { MAX_CHECKED_BLOCKS = 48 };

/* Of a launch's files, that with the fewest rows of cores. */
struct shortest_file {
    const char *path;
    int64_t rows;
};

static const struct csv_column info_columns[] = {
    [NAME] = {{"Op Name"}, .required = true},
    [DURATION] = {{"Task Duration(us)"}, .required = true, .shows_locale = true},
    [CLOCK] = {{"Rated Freq"}},
    [OP_TYPE] = {{"Op Type"}, .required = true},
    [BLOCKS] = {{"Block Dim", "Block Num"}, .required = true},
    [MIX_BLOCKS] = {{"Mix Block Dim", "Mix Block Num"}},
    [DEVICE] = {{"Device Id"}},
};

static const struct csv_column core_columns[] = {
    [CORE_BLOCK] = {{"block_id"}, .required = true},
    [CORE_NAME] = {{"sub_block_id"}, .required = true},
};

const struct csv_layout kernel_info_layout = {info_columns, COUNT_OF(info_columns)};
const struct csv_layout kernel_cores_layout = {core_columns, COUNT_OF(core_columns)};

/* Several files have the cycles, so each is summed by itself. */
static bool read_cores(const char *path, struct counters *counters, struct shortest_file *shortest,
                       struct sink *sink, struct error *error)
{
    struct counter_csv file;
    struct counters total, core;
    counters_clear(&total);
    counter_csv_open(&file, path, &kernel_cores_layout, worker_progress);
    int64_t rows = 0;
    for (; csv_next(file.csv); rows++) {
        csv_require(file.csv, CORE_BLOCK);
        csv_require(file.csv, CORE_NAME);
        if (csv_excess_cells(file.csv) < 0)
            csv_fail(file.csv, "the row has fewer cells than the header");
        counter_csv_read(&file, &core);
        bool is_vector = nocase_starts(csv_text(file.csv, CORE_NAME), "vector");
        counters_add_core(&total, &core, is_vector ? SIDE_VECTOR : SIDE_CUBE);
    }
    counters_fill(counters, &total);
    if (!shortest->path || rows < shortest->rows)
        *shortest = (struct shortest_file){path, rows};
    return sink_close_csv(sink, file.csv, path, error);
}

static const char *core_type_of(const char *op_type)
{
    if (strcasecmp(op_type, "vector") == 0)
        return "AI_VECTOR_CORE";
    if (strcasecmp(op_type, "cube") == 0)
        return "AI_CORE";
    return strcasecmp(op_type, "mix") == 0 ? "MIX_AIC" : op_type;
}

static void check_rows(struct shortest_file file, int64_t blocks, int64_t mix_blocks,
                       struct sink *sink)
{
    if (!file.path || blocks < 1 || blocks > MAX_CHECKED_BLOCKS)
        return;
    int64_t cores = blocks + (mix_blocks > 0 && mix_blocks <= 2 * blocks ? mix_blocks : 0);
    if (file.rows >= cores)
        return;
    writer_incomplete(sink_writer(sink));
    writer_note(sink_writer(sink), NOTE_WARNING,
                "%s has rows for %" PRId64 " of the kernel's %" PRId64 " cores, so its sums are "
                "too low; copy the whole file.",
                file.path, file.rows, cores);
}

static bool read_info(const char *path, struct dump_task task, struct shortest_file shortest,
                      struct sink *sink, struct error *error)
{
    struct csv *csv = csv_open(path, &kernel_info_layout, worker_progress);
    bool has_row = false;
    for (; csv_next(csv); has_row = true) {
        csv_require(csv, NAME);
        csv_require(csv, OP_TYPE);
        task.name = task.op_type = csv_text(csv, NAME);
        task.core_type = core_type_of(csv_text(csv, OP_TYPE));
        task.duration_ns = number_scaled(csv_number(csv, DURATION), 3);
        task.blocks = csv_integer(csv, BLOCKS);
        check_rows(shortest, task.blocks, csv_integer(csv, MIX_BLOCKS), sink);
        task.device = csv_integer(csv, DEVICE);
        chip_observe_clock(&sink_findings(sink)->chip, known_to_real(csv_integer(csv, CLOCK)));
        sink_add(sink, &task);
        counters_clear(&task.counters);
    }
    if (!has_row) {
        writer_incomplete(sink_writer(sink));
        writer_note(sink_writer(sink), NOTE_WARNING, "%s has no rows, so its kernel is left out.",
                    path);
    }
    return sink_close_csv(sink, csv, path, error);
}

static bool read_launch(const struct part *const *parts, size_t count, struct sink *sink,
                        struct error *error)
{
    struct dump_task task = dump_task_unknown();
    const char *info_path = NULL;
    struct shortest_file shortest = {0};
    for (size_t i = 0; i < count; i++) {
        if (nocase_starts(parts[i]->name, "OpBasicInfo") ||
            csv_has_header(parts[i]->path, &kernel_info_layout))
            info_path = parts[i]->path;
        else if (!read_cores(parts[i]->path, &task.counters, &shortest, sink, error))
            return false;
    }
    /* Summed over cores, cycles and times no longer tell the chip; the stated clock does. */
    for (enum core_side side = 0; side < SIDE_COUNT; side++)
        task.counters.values[side][AIC_CORE_NS] = NAN;
    if (info_path)
        return read_info(info_path, task, shortest, sink, error);

    writer_note(sink_writer(sink), NOTE_WARNING,
                "%s has no OpBasicInfo.csv beside it, so the kernel's name and time are unknown.",
                parts[0]->path);
    task.name = task.op_type = "(unnamed kernel)";
    sink_add(sink, &task);
    return true;
}

bool kernel_profile_read(const struct dump *dump, struct sink *sink, struct error *error)
{
    const struct part *const *parts = dump->task_parts.items;
    for (size_t first = 0, end = 0; first < dump->task_parts.count; first = end) {
        while (end < dump->task_parts.count &&
               strcmp(parts[end]->folder, parts[first]->folder) == 0)
            end++;
        if (!read_launch(parts + first, end - first, sink, error))
            return false;
    }
    return true;
}
