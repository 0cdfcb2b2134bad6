/* The session on show against an earlier one: totals, predictions, and the rows that changed. */
#include "cli/report/diff.h"
#include "cli/output/diff_columns.h"
#include "cli/tui/views/views.h"

#include <string.h>

enum {
    GROUPING_COUNT = BY_KERNEL + 1,
    LABEL_CELLS = 21,
    FIGURE_CELLS = 11,
    SIDE_LABEL_CELLS = 7,
    NAME_CELLS = 26
};

struct comparison {
    bool grouping_is_chosen;
    struct diff diff;
};

/* What stayed, and then what was saved or added. */
static void draw_change_bar(struct area line, double kept, double change)
{
    int cells = line.width;
    draw_fill(take_left(&line, round(fmax(kept, 0) * cells)), STYLE_FAINT, GLYPH_FULL);
    for (int i = round(fmax(fabs(change), 0) * cells); i > 0; i--)
        draw_text(&line, change < 0 ? STYLE_GOOD : STYLE_BAD, change < 0 ? "-" : "+");
}

static void draw_change_legend(struct area *line)
{
    draw_text(line, STYLE_GOOD, "-");
    draw_text(line, STYLE_FAINT, "less ");
    draw_text(line, STYLE_BAD, "+");
    draw_text(line, STYLE_FAINT, "more");
}

static const struct grid_bars change_bars = {draw_change_bar, draw_change_legend, 2};

static void add_row(struct grid *grid, const struct diff *diff, const struct diff_row *fields)
{
    const double sides[][2] = {
        [MEASURE_BYTES] = {fields->before_bytes, fields->after_bytes},
        [MEASURE_TENSOR_BYTES] = {fields->before_tensor_bytes, fields->after_tensor_bytes},
        [MEASURE_TIME] = {fields->before_ns, fields->after_ns},
    };
    double before = fmax(sides[diff->measure][0], 0), after = fmax(sides[diff->measure][1], 0);
    struct grid_row *row = grid_add_row(grid, fields);
    row->bar[0] = fmin(before, after);
    row->bar[1] = after - before;
}

#define IS_FIELD(column, field) ((column)->offset == offsetof(struct diff_row, field))

static void add_figure_column(struct grid *grid, const struct diff *diff,
                              const struct column *column)
{
    const char *before = diff->before.kind->basis, *after = diff->after.kind->basis;
    struct grid_column *added = grid_add_column(grid, *column, 0);
    added->basis = IS_FIELD(column, before_bytes)  ? before
                   : IS_FIELD(column, after_bytes) ? after

                                                   : NULL;
    added->has_basis = added->basis && *basis_mark(added->basis);
    added->hides_unknown = IS_FIELD(column, status);
    if (diff->measure == MEASURE_TIME)
        return;
    if (IS_FIELD(column, time_change_percent)) {
        added->column.heading = "TIME %";
        added->drop_order = 1;
    } else if (column->quantity == AS_NS) {
        added->drop_order = 3;
    }
}

static void fill_grid(struct grid *grid, const struct diff *diff)
{
    struct column columns[DIFF_MAX_COLUMNS];
    size_t count = diff_screen_columns(diff, columns);
    struct grid_column *name = grid_add_column(grid, columns[0], 0);
    name->least_cells = NAME_CELLS;
    name->shorten = diff->grouping == BY_LAYER ? draw_tail : NULL;
    for (size_t i = 1; i < count; i++)
        add_figure_column(grid, diff, &columns[i]);
    grid->bars = &change_bars;
    grid_sort_at_first_by(grid, AS_ADDED);
    ARRAY_EACH (row, &diff->rows)
        add_row(grid, diff, row);
    grid_arrange(grid);
}

static bool load(struct app *app, struct pane *pane, struct error *error)
{
    struct comparison *comparison = pane->state;
    const struct summary *summary = &app->report.summary;
    struct diff_request request = {app->before_id, summary->id,
                                   summary->kind->is_main ? NULL : summary->kind->name,
                                   comparison->grouping_is_chosen, comparison->diff.grouping};
    if (!diff_load(app->db, &request, &comparison->diff, error))
        return false;
    fill_grid(&pane->grid, &comparison->diff);
    return true;
}

static void unload(struct pane *pane)
{
    struct comparison *comparison = pane->state;
    enum grouping grouping = comparison->diff.grouping;
    diff_free(&comparison->diff);
    comparison->diff.grouping = grouping;
}

static void draw_side(struct area line, const char *label, const struct summary *summary)
{
    char *description = report_describe_run(summary);
    draw_format(&line, STYLE_FAINT, "%-*s", SIDE_LABEL_CELLS, label);
    draw_cut(&line, STYLE_PLAIN, description);
    free(description);
}

static void draw_figure(struct area *line, enum style style, struct shown figure)
{
    struct area cell = take_left(line, FIGURE_CELLS);
    draw_right(&cell, style, figure.text);
}

static void draw_total(const struct diff *diff, enum diff_figure figure, struct area line)
{
    const struct diff_total *total = &diff->totals[figure];
    enum quantity quantity = diff_figures[figure].quantity;
    bool is_traffic = diff_is_traffic(figure);
    draw_format(&line, STYLE_PLAIN, "%-*s", LABEL_CELLS, diff_figures[figure].heading);
    draw_figure(
        &line, STYLE_PLAIN,
        show_with_basis(quantity, total->before, is_traffic ? diff->before.kind->basis : NULL));
    draw_format(&line, STYLE_FAINT, "  %s", glyph(GLYPH_ARROW_RIGHT));
    draw_figure(
        &line, STYLE_STRONG,
        show_with_basis(quantity, total->after, is_traffic ? diff->after.kind->basis : NULL));
    bool is_same = total->within_noise || fabs(total->change_percent) < 0.05;
    draw_figure(&line,
                is_same                     ? STYLE_PLAIN
                : total->change_percent < 0 ? STYLE_GOOD
                                            : STYLE_BAD,
                show(AS_CHANGE, total->change_percent));
    draw_format(&line, STYLE_FAINT, "  %s", diff_remark(diff, figure));
}

static void draw_totals(const struct diff *diff, struct area *area)
{
    for (enum diff_figure figure = 0; figure < DIFF_FIGURE_COUNT; figure++)
        if (diff_shows_total(diff, figure))
            draw_total(diff, figure, take_top(area, 1));
    const struct diff_shift *rise = diff->shifts.items;
    if (diff->shifts.count && rise->change_ns > 0) {
        struct area line = take_top(area, 1);
        draw_format(&line, STYLE_BAD, "Time rose most in %s: %s to %s", rise->work,
                    show_ns(rise->before_ns).text, show_ns(rise->after_ns).text);
    }
}

static void draw_change(struct area cell, const char *label, double bytes, double percent,
                        double ns)
{
    draw_format(&cell, STYLE_FAINT, "%s ", label);
    draw_format(&cell, STYLE_PLAIN, "%s (%s) %s", show_bytes(bytes).text,
                show(AS_CHANGE, percent).text, show_ns(ns).text);
}

static void draw_predictions(const struct diff *diff, struct area *area, size_t most)
{
    enum { KIND_CELLS = 10, CHANGE_CELLS = 37 };
    if (isnan(diff->curve_bytes) && !diff->predictions.count)
        return;
    draw_heading(area, "What the advice predicted, and the change in %s",
                 diff->predicts_by_layer ? "the layers that it named" : "the whole step");
    if (!isnan(diff->curve_bytes)) {
        struct area line = take_top(area, 1);
        draw_format(&line, STYLE_PLAIN, "For batch %.0f the curve gave %s a step; it is %s.",
                    diff->after.kind->samples, show_bytes(diff->curve_bytes).text,
                    show_bytes(diff->after.kind->bytes).text);
    }
    for (size_t i = 0; i < MIN(diff->predictions.count, most); i++) {
        const struct diff_prediction *item = &diff->predictions.items[i];
        struct area line = take_top(area, 1);
        struct area kind = take_left(&line, KIND_CELLS);
        draw_text(&kind, STYLE_STRONG, item->kind);
        draw_change(take_left(&line, CHANGE_CELLS - 5), "", item->predicted_bytes,
                    item->predicted_percent, item->predicted_ns);
        struct area actual = take_left(&line, CHANGE_CELLS);
        if (isnan(item->actual_bytes))
            draw_text(&actual, STYLE_FAINT,
                      item->applied || item->is_side_effect ? "cannot be told apart"
                                                            : "not applied");
        else
            draw_change(actual, "actual", item->actual_bytes, item->actual_percent,
                        item->actual_ns);
        char *range = diff_describe_range(diff, item);
        if (range) {
            struct area below = take_top(area, 1);
            take_left(&below, KIND_CELLS);
            draw_format(&below, STYLE_FAINT, " range %s", range);
        }
        free(range);
        if (line.width < CHANGE_CELLS)
            continue;
        if (item->overlaps)
            draw_format(&line, STYLE_PLAIN, "Shares layers with %s. ", item->overlaps);
        draw_cut(&line, STYLE_FAINT, item->summary);
    }
}

/* What a narrow table leaves out. */
static void draw_selection(const struct diff_row *row, struct area line)
{
    draw_tail(&line, STYLE_STRONG, row->name);
    draw_item(&line, STYLE_PLAIN, "%s %s %s", show_ns(row->before_ns).text,
              glyph(GLYPH_ARROW_RIGHT), show_ns(row->after_ns).text);
    if (row->merged_layers > 0)
        draw_item(&line, STYLE_PLAIN, "merged with %.0f below", row->merged_layers);
}

static void draw(struct app *app, struct pane *pane, struct area area)
{
    (void)app;
    const struct diff *diff = &((const struct comparison *)pane->state)->diff;
    draw_side(take_top(&area, 1), "Before", &diff->before);
    draw_side(take_top(&area, 1), "After", &diff->after);
    ARRAY_EACH (warning, &diff->warnings)
        draw_wrapped(&area, STYLE_WARNING, *warning);
    take_top(&area, area.height > 16);
    draw_totals(diff, &area);
    draw_predictions(diff, &area, area.height / 6);
    draw_heading(&area, "Changes by %s", grouping_name(diff->grouping));
    const struct diff_row *selected = grid_selected_fields(&pane->grid);
    if (selected && area.height > 4)
        draw_selection(selected, take_bottom(&area, 1));
    grid_draw(&pane->grid, area);
}

static bool act(struct app *app, struct pane *pane, struct request request)
{
    (void)app;
    struct comparison *comparison = pane->state;
    if (request.action != ACTION_GROUP)
        return false;
    pane_unload(pane);
    comparison->diff.grouping = (comparison->diff.grouping + 1) % GROUPING_COUNT;
    comparison->grouping_is_chosen = true;
    return true;
}

/* The row as it is in the later session. */
static bool find_subject(struct app *app, struct pane *pane, struct subject *subject)
{
    const struct diff_row *row = grid_selected_fields(&pane->grid);
    if (!row)
        return false;
    if (row->status && strcmp(row->status, "vanished") == 0) {
        app_notify(app, "Only the earlier session has %s", row->name);
        return false;
    }
    subject_set(subject, ((const struct comparison *)pane->state)->diff.grouping, row->name);
    return true;
}

const struct view diff_view = {
    .title = "Diff",
    .state_bytes = sizeof(struct comparison),
    .hints = (const struct hint[]){{ACTION_OPEN, "open"}, {ACTION_GROUP, "group"}, {0}},
    .load = load,
    .unload = unload,
    .draw = draw,
    .act = act,
    .find_subject = find_subject,
};
