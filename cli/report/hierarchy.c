#include "cli/report/hierarchy.h"

#include "cli/output/text.h"
#include "schema/facts.h"
#include "schema/util/sentence.h"

#include <string.h>
#include <sys/param.h>

#define PATH(...) COLUMN(struct path_row, __VA_ARGS__, NULL)
#define PIPE(...) COLUMN(struct pipe_row, __VA_ARGS__, NULL)
#define TENSOR(...) COLUMN(struct intermediate_row, __VA_ARGS__, NULL)
#define MATMUL(...) COLUMN(struct matmul_row, __VA_ARGS__, NULL)

/* A screen that is too narrow loses columns from the end. */
static const struct column path_columns[] = {PATH(path, "PATH", AS_TEXT),
                                             PATH(bytes, "BYTES", AS_BYTES),
                                             PATH(basis, "BASIS", AS_TEXT),
                                             PATH(carrier, "CARRIED BY", AS_TEXT),
                                             PATH(bytes_per_s, "GB/s", AS_BYTES_PER_S),
                                             PATH(percent_of_peak, "OF PEAK", AS_PERCENT),
                                             {0}};

static const struct column pipe_columns[] = {PIPE(pipe, "PIPE", AS_TEXT),
                                             PIPE(busy_ns, "BUSY", AS_NS),
                                             PIPE(busy_percent, "OF TIME", AS_PERCENT),
                                             {0}};

static const struct column intermediate_columns[] = {TENSOR(op, "WRITTEN BY", AS_TEXT),
                                                     TENSOR(next_op, "READ BY", AS_TEXT),
                                                     TENSOR(bytes, "SIZE", AS_BYTES),
                                                     TENSOR(l2_ratio, "x L2", AS_NUMBER),
                                                     TENSOR(batch_in_l2, "BATCH IN L2", AS_ID),
                                                     TENSOR(ub_ratio, "x UB", AS_NUMBER),
                                                     TENSOR(count, "COUNT", AS_ID),
                                                     TENSOR(shape, "SHAPE", AS_TEXT),
                                                     TENSOR(l1_ratio, "x L1", AS_NUMBER),
                                                     TENSOR(l0c_ratio, "x L0C", AS_NUMBER),
                                                     TENSOR(batch_in_ub, "IN UB", AS_ID),
                                                     TENSOR(layer, "FIRST IN", AS_TEXT),
                                                     TENSOR(dtype, NULL, AS_TEXT),
                                                     TENSOR(batch_in_l1, NULL, AS_ID),
                                                     TENSOR(batch_in_l0c, NULL, AS_ID),
                                                     {0}};

static const struct column matmul_columns[] = {MATMUL(size, "M x N x K", AS_TEXT),
                                               MATMUL(time_ns, "TIME", AS_NS),
                                               MATMUL(flops_per_byte, "FLOP/B", AS_NUMBER),
                                               MATMUL(tile, "TILE", AS_TEXT),
                                               MATMUL(left_reads, "A READ", AS_RATIO),
                                               MATMUL(right_reads, "B READ", AS_RATIO),
                                               MATMUL(tiled_read_bytes, "LOADS", AS_BYTES),
                                               MATMUL(measured_read_bytes, "MEASURED", AS_BYTES),
                                               MATMUL(input_bytes, "INPUTS", AS_BYTES),
                                               MATMUL(calls, "CALLS", AS_NUMBER),
                                               MATMUL(batch_in_tile, "BATCH IN TILE", AS_ID),
                                               MATMUL(op, "OP", AS_TEXT),
                                               MATMUL(layer, "FIRST IN", AS_TEXT),
                                               MATMUL(matmul_batch, NULL, AS_ID),
                                               MATMUL(m, NULL, AS_ID),
                                               MATMUL(n, NULL, AS_ID),
                                               MATMUL(k, NULL, AS_ID),
                                               MATMUL(tile_m, NULL, AS_ID),
                                               MATMUL(tile_n, NULL, AS_ID),
                                               {0}};

#define ROWS(array)                                                                                \
    .rows = (const char *)(array).items, .row_count = (array).count,                               \
    .row_bytes = sizeof *(array).items
#define NEEDS_SHAPES " They are found from the ops' shapes, and kept for one rank."

struct hierarchy_table hierarchy_table(const struct hierarchy *hierarchy, enum hierarchy_part part,
                                       bool is_for_screen)
{
    static const struct column *const columns[] = {path_columns, pipe_columns, intermediate_columns,
                                                   matmul_columns};
    struct hierarchy_table table = (struct hierarchy_table[]){
        {"paths", "Bytes on each path", ROWS(hierarchy->paths)},
        {"pipes", "Time on each pipe",
         "No pipe times. A recording on an NVIDIA GPU has them, and an Ascend profile with "
         "--aic-metrics=PipeUtilization.",
         ROWS(hierarchy->pipes)},
        {"intermediates", "Largest intermediates", "No intermediates." NEEDS_SHAPES,
         ROWS(hierarchy->intermediates)},
        {"matmuls", "Reuse in matmuls", "No matmuls." NEEDS_SHAPES, ROWS(hierarchy->matmuls)},
    }[part];
    for (const struct column *column = columns[part]; column->name; column++)
        if (!is_for_screen ||
            (column->heading &&
             (column <= columns[part] + 1 ||
              column_is_ever_known(column, table.rows, table.row_count, table.row_bytes))))
            table.columns[table.column_count++] = *column;
    for (size_t i = 0; hierarchy->has_infinity_cache && i < table.column_count; i++) {
        if (strcmp(table.columns[i].name, "l2_ratio") == 0)
            table.columns[i].heading = "x CACHE";
        if (strcmp(table.columns[i].name, "batch_in_l2") == 0)
            table.columns[i].heading = "BATCH IN CACHE";
    }
    return table;
}

static const char *cache_name(const struct hierarchy *hierarchy)
{
    return hierarchy->has_infinity_cache ? "the Infinity Cache" : "L2";
}

static bool is_on_ascend(const struct summary *summary)
{
    return strcmp(summary->level, level_name(LEVEL_GM)) == 0;
}

static void caption_paths(struct sentence *text, const struct summary *summary,
                          const struct hierarchy *hierarchy)
{
    if (!isnan(hierarchy->l2_hit_rate))
        sentence_add(text, "L2 hit rate: %s.", show_percent(100 * hierarchy->l2_hit_rate).text);
    else
        sentence_add(text, "The L2 hit rate is unknown (%s gives it).",
                     is_on_ascend(summary) ? "--aic-metrics=L2Cache" : "Nsight Compute");
    if (!is_on_ascend(summary)) {
        sentence_add(text, " Rates are over the time in which tasks ran, and those of copies over "
                           "the copies' own.");
        if (isnan(hierarchy->metrics_coverage) && strcmp(summary->source, "cupti") == 0)
            sentence_add(text, " No L2 or SM counters were sampled in these steps; "
                               "MEMPROF_COUNTERS=all samples them throughout.");
        if (hierarchy->metrics_coverage < PATH_WHOLE_COVERAGE)
            sentence_add(text, " L2, PCIe and SM figures are of only %s of the tasks' time.",
                         show_percent(100 * hierarchy->metrics_coverage).text);
        return;
    }
    sentence_add(text, " GM bytes include L2 hits.");
    if (hierarchy->paths.count && isnan(hierarchy->paths.items[hierarchy->paths.count - 1].bytes))
        sentence_add(text, " The paths inside the cores need --aic-metrics=MemoryAccess.");
}

static void caption_intermediates(struct sentence *text, const struct summary *summary,
                                  const struct hierarchy *hierarchy)
{
    if (isnan(summary->l2_bytes)) {
        sentence_add(text, "The chip's sizes are unknown; name it with `memprof import --device`.");
        return;
    }
    sentence_add(text, "%s holds %.3g MiB.",
                 hierarchy->has_infinity_cache ? "The Infinity Cache" : "L2",
                 summary->l2_bytes / (1 << 20));
    if (!isnan(summary->ub_bytes + summary->l1_bytes + summary->l0c_bytes))
        sentence_add(text, " One core has %.0f KiB of UB, %.0f KiB of L1 and %.0f KiB of L0C.",
                     summary->ub_bytes / 1024, summary->l1_bytes / 1024, summary->l0c_bytes / 1024);
    if (summary->kind->samples > 0)
        sentence_add(
            text,
            " BATCH IN is the largest batch at which the tensor alone would stay there; this "
            "run's is %.0f.",
            summary->kind->samples);
    else
        sentence_add(text, " To see the batch at which each would fit, state this run's with "
                           "--batch when you record or import.");
}

static void caption_matmuls(struct sentence *text, const struct summary *summary,
                            const struct hierarchy *hierarchy)
{
    bool has_tile = false, is_measured = false;
    ARRAY_EACH (row, &hierarchy->matmuls) {
        has_tile |= row->tile != NULL;
        is_measured |= !isnan(row->measured_read_bytes);
    }
    sentence_add(text, "TIME is per step, and bytes are per call.");
    if (has_tile)
        sentence_add(
            text,
            " TILE is the largest that fits in %s. How often the inputs A and B are read, and the "
            "bytes of those LOADS, are estimates for that tile; L2 serves some of them.",
            is_on_ascend(summary) ? "L0C" : "an SM's accumulator registers");
    else
        sentence_add(text, " Tiles are unknown for the matmuls of experts, and on a chip whose "
                           "accumulator memprof does not know.");
    if (is_measured)
        sentence_add(text, " MEASURED is what was read from %s.",
                     is_on_ascend(summary) ? "GM" : "DRAM");
}

char *hierarchy_caption(const struct summary *summary, const struct hierarchy *hierarchy,
                        enum hierarchy_part part)
{
    struct sentence text = {0};
    if (part == SHOW_PATHS)
        caption_paths(&text, summary, hierarchy);
    else if (part == SHOW_PIPES && !is_on_ascend(summary))
        sentence_add(&text,
                     "Means over the SMs: the time with a warp to run, the time in which "
                     "the tensor cores worked, and the slots for instructions that were used.");
    else if (part == SHOW_PIPES)
        sentence_add(&text,
                     "Pipes work side by side, so the shares may add up to more than 100%%.");
    else if (part == SHOW_INTERMEDIATES)
        caption_intermediates(&text, summary, hierarchy);
    else
        caption_matmuls(&text, summary, hierarchy);
    return text.text;
}

/* Text columns count as wide as their widest cell, up to a limit past which they are elided. */
static size_t columns_that_fit(const struct hierarchy_table *table, size_t row_count, int width)
{
    enum { MOST_TEXT_CELLS = 22, GAP_CELLS = 2 };
    size_t count = 0;
    for (; count < table->column_count; count++) {
        const struct column *column = &table->columns[count];
        int cells = text_width(column->heading);
        for (size_t i = 0; i < row_count; i++) {
            char *shown =
                column_show(column, column_cell(column, table->rows + i * table->row_bytes));
            cells = MAX(cells, MIN(text_width(shown), MOST_TEXT_CELLS));
            free(shown);
        }
        width -= cells + (count ? GAP_CELLS : 0);
        if (width < 0 && count > 1)
            break;
    }
    return count;
}

static void print_table(FILE *out, enum format format, const struct hierarchy_table *rows,
                        size_t row_count)
{
    bool is_text = format == FORMAT_TEXT;
    size_t count =
        is_text ? columns_that_fit(rows, row_count, text_table_width()) : rows->column_count;
    table_print(out, format, rows->columns, count, rows->rows, row_count, rows->row_bytes);
}

static struct json *begin_json(FILE *out, const struct summary *summary,
                               const struct hierarchy *hierarchy)
{
    struct json *json = report_begin_json(out, summary);
    json_text(json, "step_kind", summary->kind->name);
    json_real(json, "l2_hit_rate", hierarchy->l2_hit_rate);
    json_real(json, "metrics_coverage", hierarchy->metrics_coverage);
    return json;
}

void hierarchy_print(FILE *out, const struct report *report, const struct hierarchy *hierarchy,
                     enum hierarchy_part wanted, enum format format)
{
    const struct summary *summary = &report->summary;
    size_t top = report->request.top;
    struct json *json = format == FORMAT_JSON ? begin_json(out, summary, hierarchy) : NULL;
    if (format == FORMAT_TEXT) {
        text_print_paragraph(out, "", report_describe_run(summary));
        text_print_paragraph(out, "", report_describe_step(summary));
        report_print_selection(out, report);
    }
    for (enum hierarchy_part part = 0; part < SHOW_HIERARCHY; part++) {
        if (wanted != SHOW_HIERARCHY && wanted != part)
            continue;
        struct hierarchy_table table = hierarchy_table(hierarchy, part, format == FORMAT_TEXT);
        size_t count =
            top && part >= SHOW_INTERMEDIATES ? MIN(top, table.row_count) : table.row_count;
        if (json) {
            json_rows(json, table.key, table.columns, table.column_count, table.rows, count,
                      table.row_bytes);
        } else if (format == FORMAT_CSV) {
            print_table(out, format, &table, count);
        } else if (count) {
            fprintf(out,
                    count < table.row_count ? "\n%s (%zu of %zu; --top 0 shows all)\n" : "\n%s\n",
                    table.title, count, table.row_count);
            print_table(out, format, &table, count);
            text_print_paragraph(out, "", hierarchy_caption(summary, hierarchy, part));
        } else if (wanted == part || part != SHOW_PIPES || is_on_ascend(summary)) {
            fputc('\n', out);
            text_print_paragraph(out, "", text_copy(table.if_empty));
        }
    }
    if (format == FORMAT_TEXT)
        report_print_caveats(out, report, true);
    if (json) {
        json_end_object(json);
        json_close(json);
    }
}

static char *describe_counters(const struct hierarchy *hierarchy)
{
    struct sentence line = {0};
    ARRAY_EACH (path, &hierarchy->paths) {
        if (!path->is_on_chip || !(path->bytes > 0))
            continue;
        sentence_list(&line, ", ", "%s %s", path->path, show_bytes(path->bytes).text);
        if (!isnan(path->percent_of_peak))
            sentence_add(&line, " (%.0f%% of peak)", path->percent_of_peak);
    }
    const char *opening = "pipes busy: ";
    ARRAY_EACH (pipe, &hierarchy->pipes) {
        if (!(pipe->busy_percent >= 0.5))
            continue;
        sentence_list(&line, *opening ? "; " : ", ", "%s%s %.0f%%", opening, pipe->pipe,
                      pipe->busy_percent);
        opening = "";
    }
    if (!isnan(hierarchy->l2_hit_rate))
        sentence_list(&line, "; ", "L2 hit rate %s",
                      show_percent(100 * hierarchy->l2_hit_rate).text);
    if (line.text && hierarchy->metrics_coverage < PATH_WHOLE_COVERAGE)
        sentence_add(&line, "; measured for %s of the tasks' time",
                     show_percent(100 * hierarchy->metrics_coverage).text);
    return line.text;
}

/* Of those that take a notable part of L2, the one whose repeats add up to most bytes. */
static char *describe_intermediate(const struct hierarchy *hierarchy)
{
    static const double NOTABLE_L2_RATIO = 0.25;
    const struct intermediate_row *best = NULL;
    ARRAY_EACH (row, &hierarchy->intermediates)
        if (row->l2_ratio >= NOTABLE_L2_RATIO &&
            (!best || row->count * row->bytes > best->count * best->bytes))
            best = row;
    if (!best)
        return NULL;
    struct sentence line = {0};
    sentence_add(&line, "A tensor of %s passes ", show_bytes(best->bytes).text);
    if (best->op && best->op == best->next_op) /* equal texts have one address */
        sentence_add(&line, "between kernels of %s", best->op);
    else
        sentence_add(&line, "from %s to %s", best->op ? best->op : NO_OP,
                     best->next_op ? best->next_op : NO_OP);
    if (best->count > 1)
        sentence_add(&line, " in %.0f places", best->count);
    sentence_add(&line, ": %s times %s", show(AS_NUMBER, best->l2_ratio).text,
                 cache_name(hierarchy));
    if (!isnan(best->ub_ratio))
        sentence_add(&line, ", %s times a core's UB", show(AS_NUMBER, best->ub_ratio).text);
    if (best->batch_in_l2 > 0)
        sentence_add(&line, "; it fits in %s up to batch %.0f", cache_name(hierarchy),
                     best->batch_in_l2);
    return line.text;
}

void hierarchy_print_briefly(FILE *out, const struct hierarchy *hierarchy)
{
    char *counters = describe_counters(hierarchy), *intermediate = describe_intermediate(hierarchy);
    if (counters || intermediate)
        fputs("\nOn the chip (--show hierarchy gives the tables)\n", out);
    text_print_paragraph(out, "  - ", counters);
    text_print_paragraph(out, "  - ", intermediate);
}
