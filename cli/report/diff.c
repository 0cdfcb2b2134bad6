#include "cli/report/diff.h"

#include "cli/output/diff_columns.h"
#include "cli/output/table.h"
#include "cli/output/text.h"
#include "cli/report/report.h"
#include "schema/util/sentence.h"

#include <string.h>

#define PREDICTION(field, quantity) COLUMN(struct diff_prediction, field, NULL, quantity, NULL)

static const struct column prediction_columns[] = {
    PREDICTION(kind, AS_TEXT),
    PREDICTION(summary, AS_TEXT),
    PREDICTION(items, AS_ID),
    PREDICTION(predicted_bytes, AS_BYTES),
    PREDICTION(predicted_percent, AS_CHANGE),
    PREDICTION(predicted_ns, AS_NS),
    PREDICTION(actual_bytes, AS_BYTES),
    PREDICTION(actual_percent, AS_CHANGE),
    PREDICTION(actual_ns, AS_NS),
    PREDICTION(overlaps, AS_TEXT),
    PREDICTION(remedies, AS_TEXT),
    PREDICTION(predicted_bytes_low, AS_BYTES),
    PREDICTION(predicted_bytes_high, AS_BYTES),
};

#define SHIFT(field, heading, quantity) COLUMN(struct diff_shift, field, heading, quantity, NULL)

static const struct column shift_columns[] = {
    SHIFT(work, "WHERE THE TIME CHANGED", AS_TEXT),
    SHIFT(before_ns, "BEFORE", AS_NS),
    SHIFT(after_ns, "AFTER", AS_NS),
    SHIFT(change_ns, "CHANGE", AS_NS),
};

static void print_side(FILE *out, const char *label, const struct summary *summary)
{
    struct sentence line = {report_describe_run(summary)};
    if (summary->kind->basis) {
        sentence_add(&line, "; %s, ", report_traffic_name(summary->level));
        report_say_basis(&line, summary->kind);
    }
    text_print_paragraph(out, label, line.text);
}

static void print_totals(FILE *out, const struct diff *diff)
{
    static const struct column columns[] = {
        {.heading = ""},
        {.heading = "BEFORE", .quantity = AS_NUMBER},
        {.heading = "AFTER", .quantity = AS_NUMBER},
        {.heading = "CHANGE", .quantity = AS_CHANGE},
        {.heading = ""},
    };
    struct table *table = table_begin(out, FORMAT_TEXT, columns, COUNT_OF(columns));
    for (enum diff_figure figure = 0; figure < DIFF_FIGURE_COUNT; figure++) {
        const struct diff_total *total = &diff->totals[figure];
        if (!diff_shows_total(diff, figure))
            continue;
        struct shown before = show(diff_figures[figure].quantity, total->before);
        struct shown after = show(diff_figures[figure].quantity, total->after);
        table_cells(table,
                    (struct cell[]){cell_text(diff_figures[figure].heading), cell_text(before.text),
                                    cell_text(after.text), cell_real(total->change_percent),
                                    cell_text(diff_remark(diff, figure))});
    }
    table_end(table);
}

static void print_shifts(FILE *out, const struct diff *diff)
{
    if (diff->shifts.count == 0)
        return;
    struct table *table = table_begin(out, FORMAT_TEXT, shift_columns, COUNT_OF(shift_columns));
    ARRAY_EACH (shift, &diff->shifts)
        table_row(table, shift);
    table_end(table);
    fputc('\n', out);
}

static void print_rows(FILE *out, const struct diff *diff, size_t shown_rows)
{
    struct column columns[DIFF_MAX_COLUMNS];
    size_t count = diff_screen_columns(diff, columns);
    /* Beside the bytes, these two would repeat a heading. */
    for (size_t i = 0; i < count && diff->measure != MEASURE_TIME; i++) {
        if (columns[i].offset == offsetof(struct diff_row, after_ns))
            columns[i].heading = "TIME AFTER";
        if (columns[i].offset == offsetof(struct diff_row, time_change_percent))
            columns[i].heading = "TIME %";
    }
    struct table *table = table_begin(out, FORMAT_TEXT, columns, count);
    table_fit(table, text_table_width());
    for (size_t i = 0; i < shown_rows; i++) {
        struct diff_row row = diff->rows.items[i];
        char *merged = text_format("merged with %.0f below", row.merged_layers);
        row.status = row.merged_layers > 0 ? merged : row.status ? row.status : "";
        table_row(table, &row);
        free(merged);
    }
    table_end(table);
}

static void print_remainder(FILE *out, const struct diff *diff, size_t shown_rows)
{
    if (shown_rows == diff->rows.count)
        return;
    double change_bytes = NAN;
    size_t new_rows = 0, vanished = 0;
    for (size_t i = shown_rows; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        change_bytes = sum_known(change_bytes, row->change_bytes);
        new_rows += row->status && strcmp(row->status, "new") == 0;
        vanished += row->status && strcmp(row->status, "vanished") == 0;
    }
    struct sentence line = {0};
    sentence_add(&line, "%zu more", diff->rows.count - shown_rows);
    if (new_rows)
        sentence_add(&line, ", %zu new", new_rows);
    if (vanished)
        sentence_add(&line, ", %zu vanished", vanished);
    if (!isnan(change_bytes))
        sentence_add(&line, "; together they change by %s", show_bytes(change_bytes).text);
    sentence_add(&line, " (--top 0 shows all).");
    text_print_paragraph(out, "", line.text);
}

static char *describe_change(double bytes, double percent, double ns)
{
    if (isnan(bytes))
        return text_copy(show_ns(ns).text);
    return text_format("%s (%s of the step), %s", show_bytes(bytes).text,
                       show(AS_CHANGE, percent).text, show_ns(ns).text);
}

char *diff_describe_range(const struct diff *diff, const struct diff_prediction *item)
{
    double low = item->predicted_bytes_low, high = item->predicted_bytes_high;
    const struct diff_total *total =
        &diff->totals[diff->by_token ? DIFF_BYTES_AT_EQUAL_TOKENS : DIFF_BYTES];
    double change = total->after - total->before;
    if (!item->applied || isnan(low) || isnan(change))
        return NULL;
    return text_format("%s for the whole step, whose %s is %s it", show_byte_range(low, high).text,
                       show_bytes(change).text,
                       low <= change && change <= high ? "within" : "outside");
}

static void print_prediction(FILE *out, const struct diff_prediction *item)
{
    struct sentence line = {0};
    sentence_add(&line, "%s: %s", item->kind, item->summary);
    if (item->items > 1)
        sentence_add(&line, ", and %.0f more", item->items - 1);
    text_print_paragraph(out, "  - ", line.text);
    text_print_paragraph(
        out, "    predicted  ",
        describe_change(item->predicted_bytes, item->predicted_percent, item->predicted_ns));
    line.text = isnan(item->actual_bytes)
                    ? text_copy("cannot be told apart")
                    : describe_change(item->actual_bytes, item->actual_percent, item->actual_ns);
    if (item->overlaps)
        sentence_add(
            &line, isnan(item->actual_bytes) ? " from %s" : ", without the layers counted under %s",
            item->overlaps);
    text_print_paragraph(out, "    actual     ", line.text);
}

/* Shorter tasks only make an idle device wait longer, and a removed launch saves more than its
 * task. */
static char *describe_idle_step(const struct diff *diff)
{
    if (!diff->predicts_by_layer || !(diff->before.kind->idle_percent >= NOTABLE_IDLE_PERCENT))
        return NULL;
    const struct diff_total *time =
        &diff->totals[diff->by_token ? DIFF_TIME_AT_EQUAL_TOKENS : DIFF_TIME];
    return text_format(
        "Predicted times are the step's, and actual ones those of the layers' tasks. "
        "They differ, as the device was %.0f%% idle: the step changed by %s.",
        diff->before.kind->idle_percent, show_ns(time->after - time->before).text);
}

static void print_predictions(FILE *out, const struct diff *diff)
{
    if (!isnan(diff->curve_bytes))
        fprintf(out, "\nFor batch %.0f, the batch curve predicted %s a step; it is %s.\n",
                diff->after.kind->samples, show_bytes(diff->curve_bytes).text,
                show_bytes(diff->after.kind->bytes).text);
    struct sentence unapplied = {0}, side_effects = {0};
    struct diff_prediction sum = {"together", "these share layers, so go by their sum"};
    bool shares_layers = false;
    size_t printed = 0;
    ARRAY_EACH (item, &diff->predictions) {
        if (!item->applied) {
            sentence_list(item->is_side_effect ? &side_effects : &unapplied, ", ", "%s (%s)",
                          item->kind, item->remedies);
            continue;
        }
        if (printed++ == 0)
            fprintf(out, "\nAdvice that seems to have been applied, and the change in %s\n",
                    diff->predicts_by_layer ? "the layers that it named" : "the whole step");
        print_prediction(out, item);
        text_print_paragraph(out, "    range      ", diff_describe_range(diff, item));
        sum.predicted_bytes += or_zero(item->predicted_bytes);
        sum.predicted_percent += or_zero(item->predicted_percent);
        sum.predicted_ns += item->predicted_ns;
        sum.actual_bytes += or_zero(item->actual_bytes);
        sum.actual_percent += or_zero(item->actual_percent);
        sum.actual_ns += or_zero(item->actual_ns);
        shares_layers |= item->overlaps != NULL;
    }
    if (shares_layers)
        print_prediction(out, &sum);
    if (printed)
        text_print_paragraph(out, "  ", describe_idle_step(diff));
    if (unapplied.text) {
        fputc('\n', out);
        text_print_paragraph(out, "Advice that was not applied: ", unapplied.text);
    }
    text_print_paragraph(
        out, "Gone, but not scored, as other layers changed far more: ", side_effects.text);
}

void diff_print_text(FILE *out, const struct diff *diff, size_t shown_rows)
{
    print_side(out, "Before  ", &diff->before);
    print_side(out, "After   ", &diff->after);
    ARRAY_EACH (warning, &diff->warnings)
        text_print_paragraph(out, "Warning: ", text_copy(*warning));
    fputc('\n', out);
    print_totals(out, diff);
    fputc('\n', out);
    print_shifts(out, diff);
    print_rows(out, diff, shown_rows);
    print_remainder(out, diff, shown_rows);
    print_predictions(out, diff);
}

static void write_side(struct json *json, const char *key, const struct summary *summary)
{
    json_begin_object(json, key);
    report_write_session(json, summary);
    json_text(json, "step_kind", summary->kind->name);
    json_text(json, "basis", summary->kind->basis);
    json_real(json, "samples", summary->kind->samples);
    json_real(json, "tokens", summary->kind->tokens);
    json_end_object(json);
}

static void write_totals(struct json *json, const struct diff *diff)
{
    json_begin_object(json, "totals");
    for (enum diff_figure figure = 0; figure < DIFF_FIGURE_COUNT; figure++) {
        const struct diff_total *total = &diff->totals[figure];
        json_begin_object(json, diff_figures[figure].name);
        json_cell(json, "before", cell_figure(diff_figures[figure].quantity, total->before));
        json_cell(json, "after", cell_figure(diff_figures[figure].quantity, total->after));
        json_real(json, "change_percent", total->change_percent);
        json_bool(json, "within_noise", total->within_noise);
        json_end_object(json);
    }
    json_end_object(json);
}

static void write_predictions(struct json *json, const struct diff *diff)
{
    json_begin_array(json, "predictions");
    ARRAY_EACH (item, &diff->predictions) {
        json_begin_object(json, NULL);
        json_members(json, prediction_columns, COUNT_OF(prediction_columns), item);
        json_bool(json, "applied", item->applied);
        json_end_object(json);
    }
    json_end_array(json);
}

void diff_print_json(FILE *out, const struct diff *diff, size_t shown_rows)
{
    static const char *const measures[] = {"bytes", "tensor_bytes", "time_ns"};
    struct column columns[DIFF_MAX_COLUMNS];
    struct json *json = json_open(out, true);
    json_begin_object(json, NULL);
    write_side(json, "before", &diff->before);
    write_side(json, "after", &diff->after);
    json_text(json, "by", grouping_name(diff->grouping));
    json_text(json, "measure", measures[diff->measure]);
    write_totals(json, diff);
    json_rows(json, "rows", columns, diff_all_columns(diff, columns), diff->rows.items, shown_rows,
              sizeof *diff->rows.items);
    json_text(json, "time_basis", diff->is_traced ? "traced" : "untraced");
    json_bool(json, "by_token", diff->by_token);
    JSON_ROWS(json, "time_shifts", shift_columns, &diff->shifts);
    write_predictions(json, diff);
    json_cell(json, "curve_bytes", cell_figure(AS_BYTES, diff->curve_bytes));
    json_begin_array(json, "warnings");
    ARRAY_EACH (warning, &diff->warnings)
        json_text(json, NULL, *warning);
    json_end_array(json);
    json_end_object(json);
    json_close(json);
}
