#include "cli/export/html.h"

#include "cli/export/export.h"
#include "cli/output/ranking_columns.h"
#include "cli/output/text.h"
#include "cli/report/collectives.h"
#include "cli/report/hierarchy.h"
#include "cli/report/memory.h"

#include <string.h>
#include <sys/param.h>

enum { OPEN_ROWS = 15, MAX_ROWS = 2000 };

static const char page_head[] =
    "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
    "<meta http-equiv=Content-Security-Policy"
    " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n<style>\n"
    ":root { color-scheme: light dark; --read: #3b7dd8; --write: #e8913a; --faint: #8884 }\n"
    "body { font: 15px/1.45 system-ui, sans-serif; max-width: 78em; margin: 2em auto;"
    " padding: 0 1em }\n"
    "h1 { font-size: 1.4em; margin-bottom: 0 } h2 { font-size: 1.15em; margin-top: 1.8em }\n"
    "h1, p, li { overflow-wrap: anywhere } li p { margin: .2em 0 }"
    " li { margin-bottom: .4em }\n"
    "table { border-collapse: collapse; width: 100%; font-size: .85em }\n"
    "th, td { padding: .25em .4em; border-bottom: 1px solid var(--faint); text-align: right;"
    " white-space: nowrap; font-variant-numeric: tabular-nums }\n"
    ".text { text-align: left; white-space: normal } .scroll { overflow-x: auto }\n"
    ".text:nth-child(2) { overflow-wrap: anywhere; min-width: 15em }\n"
    ".bar { width: 7em; min-width: 4em; text-align: left } .bar span { display: inline-block; "
    "height: .8em }\n"
    ".read { background: var(--read); fill: var(--read) }\n"
    ".write { background: var(--write); fill: var(--write) }\n"
    ".warning { font-weight: bold } summary { cursor: pointer; margin: .5em 0 }\n"
    "code { background: var(--faint); padding: .1em .3em }\n"
    "svg { width: 100%; max-width: 60em } svg text { font-size: 12px; fill: currentColor }\n"
    "svg line { stroke: var(--faint) } svg .peak { stroke: currentColor; stroke-dasharray: 4 }\n"
    "</style>\n";

void html_element(FILE *out, const char *tag, const char *text)
{
    char *valid = text_valid(text, "\n");
    fprintf(out, "<%s>", tag);
    for (const char *letter = valid; *letter; letter++) {
        if (strchr("<>&\"'", *letter))
            fprintf(out, "&#%d;", *letter);
        else
            fputc(*letter, out);
    }
    fprintf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
    free(valid);
}

static void print_owned(FILE *out, const char *tag, char *text)
{
    if (!text)
        return;
    html_element(out, tag, text);
    fputc('\n', out);
    free(text);
}

static void print_bar(FILE *out, const struct ranking_row *row, const struct ranking_row *heaviest)
{
    double read = ratio_of(is_unsplit(row) ? row->bytes : row->read_bytes, heaviest->bytes);
    double write = ratio_of(row->write_bytes, heaviest->bytes);
    fprintf(out,
            "<td class=bar><span class=read style=\"width:%.1f%%\"></span>"
            "<span class=write style=\"width:%.1f%%\"></span></td>",
            100 * fmax(read, 0), 100 * fmax(write, 0));
}

static void print_headings(FILE *out, const struct column *columns, size_t count)
{
    fputs("<div class=scroll><table>\n<tr><th></th>", out);
    for (size_t i = 0; i < count; i++)
        html_element(out, columns[i].quantity == AS_TEXT ? "th class=text" : "th",
                     columns[i].heading);
}

static void print_cells(FILE *out, const struct column *columns, size_t count, const void *row,
                        size_t place)
{
    fprintf(out, "</tr>\n<tr><td>%zu</td>", place + 1);
    for (size_t i = 0; i < count; i++) {
        char *text = column_show(&columns[i], column_cell(&columns[i], row));
        html_element(out, columns[i].quantity == AS_TEXT ? "td class=text" : "td", text);
        free(text);
    }
}

static void print_rows(FILE *out, const struct ranking *ranking, size_t first, size_t end)
{
    struct column columns[RANKING_COLUMN_COUNT];
    size_t count = ranking_screen_columns(ranking, end, INT32_MAX, columns);
    if (ranking->grouping == BY_LAYER)
        columns[count++] = ranking_column(BY_LAYER, RANKING_MAIN_OP);
    print_headings(out, columns, count);
    for (size_t place = first; place < end; place++) {
        print_cells(out, columns, count, &ranking->rows.items[place], place);
        print_bar(out, &ranking->rows.items[place], ranking->rows.items);
    }
    fputs("</tr>\n</table></div>\n", out);
}

static void print_first_rows(FILE *out, const struct column *columns, size_t column_count,
                             const void *rows, size_t row_count, size_t row_bytes)
{
    if (!row_count)
        return;
    print_headings(out, columns, column_count);
    for (size_t i = 0; i < MIN(row_count, OPEN_ROWS); i++)
        print_cells(out, columns, column_count, (const char *)rows + i * row_bytes, i);
    fputs("</tr>\n</table></div>\n", out);
}

static void print_collectives(FILE *out, const struct collectives *collectives)
{
    if (!collectives->rows.count)
        return;
    fputs("<h2>Communication</h2>\n", out);
    print_owned(out, "p", collectives_describe(collectives));
    struct column columns[SHOWN_COLLECTIVE_COLUMNS];
    size_t count =
        collectives_known_columns(collectives, MIN(collectives->rows.count, OPEN_ROWS), columns);
    print_first_rows(out, columns, count, collectives->rows.items, collectives->rows.count,
                     sizeof *collectives->rows.items);
}

static void print_memory(FILE *out, const struct memory_use *use)
{
    if (!use->peak)
        return;
    fputs("<h2>What is in memory</h2>\n", out);
    print_owned(out, "p", memory_describe_peak(use));
    ARRAY_EACH (tensor, &use->oversized)
        html_element(out, "p", tensor->summary);
    print_owned(out, "p", memory_describe_limits(use));
    print_first_rows(out, memory_layer_columns + 1, MEMORY_LAYER_COLUMN_COUNT - 1, use->categories,
                     MEMORY_CATEGORY_COUNT, sizeof *use->categories);
    print_first_rows(out, memory_tensor_columns, MEMORY_TENSOR_COLUMN_COUNT, use->tensors.items,
                     use->tensors.count, sizeof *use->tensors.items);
}

static bool print_hierarchy(FILE *out, sqlite3 *db, const struct summary *summary,
                            struct error *error)
{
    struct hierarchy hierarchy;
    bool ok = hierarchy_load(&(struct selection){db, summary}, true, &hierarchy, error);
    for (enum hierarchy_part part = 0; ok && part < SHOW_HIERARCHY; part++) {
        struct hierarchy_table table = hierarchy_table(&hierarchy, part, true);
        if (!table.row_count)
            continue;
        html_element(out, "h2", table.title);
        print_first_rows(out, table.columns, table.column_count, table.rows, table.row_count,
                         table.row_bytes);
        print_owned(out, "p", hierarchy_caption(summary, &hierarchy, part));
    }
    hierarchy_free(&hierarchy);
    return ok;
}

static void print_ranking(FILE *out, const struct ranking *ranking, size_t row_count)
{
    if (!row_count)
        return;
    fprintf(out, "<h2>By %s</h2>\n", grouping_name(ranking->grouping));
    print_rows(out, ranking, 0, MIN(row_count, OPEN_ROWS));
    if (row_count <= OPEN_ROWS)
        return;
    size_t end = MIN(row_count, MAX_ROWS);
    fprintf(out, "<details><summary>Rows %d to %zu of %zu</summary>\n", OPEN_ROWS + 1, end,
            row_count);
    print_rows(out, ranking, OPEN_ROWS, end);
    fputs("</details>\n", out);
}

static void print_advice(FILE *out, const struct summary *summary)
{
    if (!summary->kind->verdict && !summary->actions.list.count)
        return;
    fputs("<h2>Advice</h2>\n", out);
    html_element(out, "p", summary->kind->verdict);
    fputs("<ol>\n", out);
    ARRAY_EACH (action, &summary->actions.list) {
        fputs("<li>", out);
        html_element(out, "b", action->summary);
        struct action_fields fields = action_fields(summary->kind, action, true);
        ARRAY_EACH (field, &fields.list)
            print_owned(out, "p", text_format("%s: %s", field->label, field->text));
        action_fields_free(&fields);
        fputs("<p>To check: ", out);
        html_element(out, "code",
                     action->try_command ? action->try_command : action->check_command);
        fputs("</p></li>\n", out);
    }
    fputs("</ol>\n", out);
    if (summary->actions.heaviest.count)
        html_element(out, "h2", heaviest_title(&summary->actions));
    text_list lines = heaviest_lines(&summary->actions);
    ARRAY_EACH (line, &lines)
        html_element(out, "p", *line);
    text_list_free(&lines);
}

static void print_regions(FILE *out, const struct summary *summary)
{
    if (!summary->regions.count)
        return;
    fputs("<h2>Where memory sets the pace</h2>\n<ul>\n", out);
    ARRAY_EACH (region, &summary->regions)
        print_owned(out, "li", report_describe_region(region));
    fputs("</ul>\n", out);
}

static void print_stalls(FILE *out, const struct summary *summary)
{
    if (!summary->stalls.count)
        return;
    fputs("<h2>Where the device stalls</h2>\n<ul>\n", out);
    ARRAY_EACH (stall, &summary->stalls)
        print_owned(out, "li", report_describe_stall(stall));
    fputs("</ul>\n", out);
}

static void print_caveats(FILE *out, const struct report *report)
{
    const struct summary *summary = &report->summary;
    fputs("<h2>Notes</h2>\n<ul>\n", out);
    ARRAY_EACH (caveat, &report->caveats)
        html_element(out, caveat->is_warning ? "li class=warning" : "li", caveat->text);
    print_owned(out, "li",
                text_format("Stored on %s from %s; exported by memprof " MEMPROF_VERSION ".",
                            summary->created_at, summary->source));
    fputs("</ul>\n", out);
}

bool export_html(FILE *out, sqlite3 *db, const struct report *report, struct error *error)
{
    const struct summary *summary = &report->summary;
    fputs(page_head, out);
    print_owned(out, "title", text_format("memprof: %s", summary->name));
    print_owned(out, "h1", report_describe_run(summary));
    print_owned(out, "p", report_describe_step(summary));
    print_owned(out, "p", report_describe_peaks(summary));
    bool ran_out = memory_has_run_out(&report->memory);
    if (ran_out)
        print_memory(out, &report->memory);
    print_ranking(out, &report->ranking, report->ranked_rows);
    print_stalls(out, summary);
    print_advice(out, summary);
    if (!html_plot_bandwidth(out, db, summary, error))
        return false;
    html_plot_batch_curve(out, summary);
    print_ranking(out, &report->classes, report->classes.rows.count);
    print_regions(out, summary);
    print_collectives(out, &report->collectives);
    if (!ran_out)
        print_memory(out, &report->memory);
    if (!print_hierarchy(out, db, summary, error))
        return false;
    print_caveats(out, report);
    fputs("</html>\n", out);
    return true;
}
