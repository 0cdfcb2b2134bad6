#include "cli/output/ranking_columns.h"

#define FIELD(...) COLUMN(struct ranking_row, __VA_ARGS__)

static const struct column all_columns[RANKING_COLUMN_COUNT] = {
    [RANKING_NAME] = FIELD(name, NULL, AS_TEXT, "what the row sums"),
    [RANKING_READ] = FIELD(read_bytes, "READ", AS_BYTES, "bytes read in one step"),
    [RANKING_WRITE] = FIELD(write_bytes, "WRITE", AS_BYTES, "bytes written in one step"),
    [RANKING_BYTES] = FIELD(bytes, "BYTES", AS_BYTES, "bytes read and written in one step"),
    [RANKING_SHARE] = FIELD(share_percent, "SHARE", AS_PERCENT, "of the step's bytes"),
    [RANKING_TIME] = FIELD(time_ns, "TIME", AS_NS, "the tasks' time in one step"),
    [RANKING_TIME_SHARE] = FIELD(time_percent, "OF TIME", AS_PERCENT, "of all tasks' time"),
    [RANKING_RATE] = FIELD(bytes_per_s, "GB/s", AS_BYTES_PER_S, "bytes over time"),
    [RANKING_PEAK] = FIELD(percent_of_peak, "OF PEAK", AS_PERCENT, "of the device's bandwidth"),
    [RANKING_TENSOR_BYTES] =
        FIELD(tensor_bytes, "TENSORS", AS_BYTES, "the size of the ops' inputs and outputs"),
    [RANKING_TENSOR_RATIO] = FIELD(tensor_ratio, "vs TENSORS", AS_RATIO,
                                   "bytes over tensor bytes: re-reading above 1, reuse below"),
    [RANKING_CALLS] = FIELD(calls, "TASKS", AS_NUMBER, "kernels, copies and fills in one step"),
    [RANKING_BASIS] = FIELD(basis, "BASIS", AS_TEXT, "measured, extrapolated or estimated"),
    [RANKING_LEVEL] = FIELD(level, "LEVEL", AS_TEXT, "dram (beyond L2) or gm (L2 hits included)"),
    [RANKING_CLASS] = {"class", "CLASS", AS_TEXT, offsetof(struct ranking_row, class_name),
                       "the layer's class"},
    [RANKING_MAIN_OP] = FIELD(main_op, "MAIN OP", AS_TEXT, "the op that moves most of its bytes"),
    [RANKING_BOUND] = FIELD(bound, "BOUND", AS_TEXT, "what sets the pace for most of its time"),
    [RANKING_CAUSE] = FIELD(cause, "CAUSE", AS_TEXT, "what lies behind that bound"),
    [RANKING_SOURCE] = FIELD(source, "SOURCE", AS_TEXT, "the line that calls it"),
    [RANKING_LIBRARY_SOURCE] = FIELD(library_source, NULL, AS_TEXT, "the line in a library"),
    [RANKING_SOURCE_KIND] =
        FIELD(source_kind, NULL, AS_TEXT, "line, or function if no more is known"),
};

struct column ranking_column(enum grouping grouping, enum ranking_column which)
{
    static const char *const headings[] = {"LAYER", "CLASS", "OP", "KERNEL"};
    struct column column = all_columns[which];
    if (which == RANKING_NAME) {
        column.name = grouping_name(grouping);
        column.heading = headings[grouping];
    }
    return column;
}

size_t ranking_all_columns(enum grouping grouping, struct column columns[RANKING_COLUMN_COUNT])
{
    size_t count = grouping == BY_LAYER ? RANKING_COLUMN_COUNT : RANKING_CLASS;
    for (size_t i = 0; i < count; i++)
        columns[i] = ranking_column(grouping, i);
    return count;
}

/* One with a `min_width` is left out of narrower screens, and where it is wholly unknown. */
struct screen_column {
    enum ranking_column which;
    int min_width;
};

static const struct screen_column byte_screen[] = {
    {RANKING_NAME},       {RANKING_READ},       {RANKING_WRITE},
    {RANKING_BYTES},      {RANKING_SHARE},      {RANKING_TIME},
    {RANKING_RATE, 90},   {RANKING_PEAK, 100},  {RANKING_TENSOR_RATIO, 130},
    {RANKING_BOUND, 115}, {RANKING_CAUSE, 145}, {RANKING_BASIS},
};

static const struct screen_column time_screen[] = {
    {RANKING_NAME}, {RANKING_TIME}, {RANKING_TIME_SHARE}, {RANKING_CALLS}};

size_t ranking_screen_columns(const struct ranking *ranking, size_t row_count, int width,
                              struct column columns[RANKING_COLUMN_COUNT])
{
    bool has_bytes = !ranking->is_by_time;
    bool is_split = !isnan(sum_known(ranking->total.read_bytes, ranking->total.write_bytes));
    const struct screen_column *screen = has_bytes ? byte_screen : time_screen;
    size_t count = 0;
    for (size_t i = 0; i < (has_bytes ? COUNT_OF(byte_screen) : COUNT_OF(time_screen)); i++) {
        enum ranking_column which = screen[i].which;
        if (is_split ? which == RANKING_BYTES : which == RANKING_READ || which == RANKING_WRITE)
            continue;
        columns[count] = ranking_column(ranking->grouping, which);
        count +=
            !screen[i].min_width || (screen[i].min_width <= width &&
                                     column_is_ever_known(&columns[count], ranking->rows.items,
                                                          row_count, sizeof *ranking->rows.items));
    }
    return count;
}
