/* The report that a newcomer reads at a glance. */
#include "cli/report/report.h"

#include "cli/report/memory.h"

#include "cli/output/ranking_columns.h"
#include "cli/output/table.h"
#include "cli/output/text.h"
#include "cli/report/collectives.h"
#include "cli/report/hierarchy.h"
#include "schema/util/sentence.h"

#include <inttypes.h>
#include <string.h>

enum {
    SHOWN_CLASSES = 4,
    SHOWN_REGIONS = 3,
    SHOWN_SOURCES = 3,
    SHOWN_ADVICE = 2,
    MIN_WIDTH_FOR_OPS = 100
};

/* "layer1.0 (add)", since the op explains why a block has traffic of its own. */
static char *row_label(const struct ranking_row *row)
{
    if (!row->main_op || text_table_width() < MIN_WIDTH_FOR_OPS)
        return text_copy(row->name);
    const char *colon = strrchr(row->main_op, ':');
    return text_format("%s (%s)", row->name, colon ? colon + 1 : row->main_op);
}

static void print_ranking(FILE *out, const struct report *report)
{
    struct column columns[RANKING_COLUMN_COUNT + 1] = {{.heading = "", .quantity = AS_ID}};
    size_t count = 1 + ranking_screen_columns(&report->ranking, report->shown_rows,
                                              text_table_width(), columns + 1);
    struct table *table = table_begin(out, FORMAT_TEXT, columns, count);
    table_fit(table, text_table_width());
    for (size_t i = 0; i < report->shown_rows; i++) {
        const struct ranking_row *row = &report->ranking.rows.items[i];
        char *label = row_label(row);
        struct cell cells[RANKING_COLUMN_COUNT] = {cell_integer((int64_t)i + 1), cell_text(label)};
        for (size_t j = 2; j < count; j++)
            cells[j] = column_cell(&columns[j], row);
        table_cells(table, cells);
        free(label);
    }
    table_end(table);
}

static double row_percent(const struct ranking *ranking, const struct ranking_row *row)
{
    return ranking->is_by_time ? row->time_percent : row->share_percent;
}

static void print_remainder(FILE *out, const struct report *report)
{
    const struct ranking *ranking = &report->ranking;
    struct sentence line = {0};
    double percent = NAN;
    for (size_t i = report->shown_rows; i < report->ranked_rows; i++)
        percent = sum_known(percent, row_percent(ranking, &ranking->rows.items[i]));
    if (report->ranked_rows > report->shown_rows)
        sentence_add(&line, "%zu more", report->ranked_rows - report->shown_rows);
    if (!isnan(percent))
        sentence_add(&line, ", with %s of the %s", show_percent(percent).text,
                     ranking->is_by_time                     ? "time"
                     : kind_is_partial(report->summary.kind) ? "known bytes"
                                                             : "bytes");
    if (line.text)
        sentence_add(&line, " (--top 0 shows all).");
    bool has_classes = false;
    ARRAY_EACH (row, &ranking->rows)
        has_classes |= row->class_name && report->classes.rows.count > 1;
    for (size_t i = 0; has_classes && i < report->classes.rows.count && i < SHOWN_CLASSES; i++) {
        const struct ranking_row *row = &report->classes.rows.items[i];
        sentence_list(&line, i ? ", " : " ", "%s%s %s", i ? "" : "By class: ", row->name,
                      show_percent(row_percent(&report->classes, row)).text);
    }
    text_print_paragraph(out, "    ", line.text);
}

/* Where the heaviest layers are called. Repeated blocks share a line, so it is given once. */
static void print_sources(FILE *out, const struct report *report)
{
    const struct ranking_row *rows = report->ranking.rows.items;
    const char *last_source = NULL;
    for (size_t i = 0, shown = 0; i < report->shown_rows && shown < SHOWN_SOURCES; i++) {
        const struct ranking_row *row = &rows[i];
        bool is_new = row->source != NULL;
        for (const struct ranking_row *other = rows; is_new && other < row; other++)
            is_new = other->source != row->source || other->library_source != row->library_source;
        if (!is_new)
            continue;
        struct sentence line = {0};
        bool is_function = row->source_kind && strcmp(row->source_kind, "function") == 0;
        /* Equal texts have one address. */
        if (row->source == last_source)
            sentence_add(&line, "Row %zu: the same", i + 1);
        else
            sentence_add(&line, "Row %zu: %s%s", i + 1, is_function ? "in the function at " : "",
                         row->source);
        last_source = row->source;
        if (row->library_source && row->library_source != row->source) {
            const char *installed = strstr(row->library_source, "-packages/");
            sentence_add(&line, ", then %s",
                         installed ? installed + strlen("-packages/") : row->library_source);
        }
        text_print_paragraph(out, "    ", line.text);
        shown++;
    }
}

void report_print_selection(FILE *out, const struct report *report)
{
    const struct ranking_filter *filter = &report->request.filter;
    const struct ranking_row *total = &report->ranking.total;
    struct sentence line = {0};
    if (filter->phase)
        sentence_add(&line, "Only the %s phase", filter->phase);
    if (filter->one_rank)
        sentence_add(&line, "%s rank %" PRId64, filter->phase ? " of" : "Only", filter->rank);
    if (line.text)
        sentence_add(&line, " is ranked: %s, in tasks that take %s", show_bytes(total->bytes).text,
                     show_ns(total->time_ns).text);
    text_print_paragraph(out, "", line.text);
}

static void print_regions(FILE *out, const struct summary *summary)
{
    for (size_t i = 0; i < summary->regions.count && i < SHOWN_REGIONS; i++) {
        if (summary->regions.items[i].busy_ns < summary->kind->busy_ns / 100)
            break;
        fputs(i ? "" : "\nWhere memory sets the pace\n", out);
        text_print_paragraph(out, "  - ", report_describe_region(&summary->regions.items[i]));
    }
}

void report_print_stalls(FILE *out, const struct summary *summary)
{
    fputs(summary->stalls.count ? "\nWhere the device stalls\n" : "", out);
    ARRAY_EACH (stall, &summary->stalls)
        text_print_paragraph(out, "  - ", report_describe_stall(stall));
}

static void print_advice(FILE *out, const struct summary *summary)
{
    if (summary->kind->verdict &&
        (!summary->actions.list.count || report_waits_for_host(summary))) {
        fputc('\n', out);
        text_print_paragraph(out, "", text_copy(summary->kind->verdict));
    }
    if (summary->actions.list.count)
        fputs("\nTry first (`memprof advise` gives the evidence and the rest)\n", out);
    for (size_t i = 0; i < summary->actions.list.count && i < SHOWN_ADVICE; i++) {
        const struct action_summary *item = &summary->actions.list.items[i];
        char label[] = {' ', ' ', (char)('1' + i), ' ', '\0'};
        text_print_paragraph(out, label, action_describe(summary->kind, item));
        text_print_paragraph(out, "    ", text_copy(item->how));
    }
}

void report_print_caveats(FILE *out, const struct report *report, bool only_warnings)
{
    ARRAY_EACH (caveat, &report->caveats) {
        if (only_warnings && !caveat->is_warning)
            break;
        fputs(caveat == report->caveats.items ? "\nNotes\n" : "", out);
        text_print_paragraph(
            out, "  - ", text_format("%s%s", caveat->is_warning ? "Warning: " : "", caveat->text));
    }
}

/* The traffic of loading, or of half a first step, is not what its owner came for. */
static bool failed_before_a_step(const struct report *report)
{
    const struct report_request *request = &report->request;
    return memory_has_run_out(&report->memory) && !request->grouping_given && !request->step_kind &&
           (report->summary.kind->steady_steps <= 1 || !report->summary.has_layers);
}

void report_print_text(FILE *out, const struct report *report, const struct hierarchy *hierarchy)
{
    if (failed_before_a_step(report)) {
        memory_print(out, &report->memory, report->request.top, FORMAT_TEXT);
        fputs("\n`memprof report --by kernel` ranks the work that was done until then.\n", out);
        report_print_caveats(out, report, true);
        return;
    }
    text_print_paragraph(out, "", report_describe_run(&report->summary));
    text_print_paragraph(out, "", report_describe_step(&report->summary));
    text_print_paragraph(out, "", report_describe_peaks(&report->summary));
    report_print_selection(out, report);
    bool ran_out = memory_has_run_out(&report->memory);
    if (ran_out)
        memory_print_briefly(out, &report->memory);
    print_advice(out, &report->summary);
    fputc('\n', out);
    print_ranking(out, report);
    print_remainder(out, report);
    print_sources(out, report);
    if (!report->request.filter.phase && !report->request.filter.one_rank)
        heaviest_print(out, &report->summary.actions);
    print_regions(out, &report->summary);
    report_print_stalls(out, &report->summary);
    collectives_print(out, &report->collectives, report->request.top == 0);
    if (!ran_out)
        memory_print_briefly(out, &report->memory);
    hierarchy_print_briefly(out, hierarchy);
    report_print_caveats(out, report, false);
}
