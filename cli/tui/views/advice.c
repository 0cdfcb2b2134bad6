/* The list of changes, with the chosen one in full, and the batch curve. */
#include "cli/tui/source.h"
#include "cli/tui/views/advice_text.h"
#include "cli/tui/views/batch_curve.h"
#include "cli/tui/views/views.h"
#include "schema/facts.h"

enum { USUAL_ITEM_ROWS = 10 };

#define FIELD(...) COLUMN(struct action_summary, __VA_ARGS__, NULL)

static const struct grid_column columns[] = {
    {FIELD(remedy, "REMEDY", AS_TEXT), 2},
    {FIELD(summary, "CHANGE", AS_TEXT), .least_cells = 30, .shorten = draw_cut},
    {FIELD(layer, "WHERE", AS_TEXT), 3, .least_cells = 40, .shorten = draw_tail},
    {FIELD(saved_bytes, "SAVES", AS_BYTES), .has_basis = true},
    {FIELD(saved_percent, "SHARE", AS_PERCENT), 1},
    {FIELD(saved_ns, "TIME", AS_NS), .has_basis = true},
};

static const struct action_summary heaviest_row = {
    "layers", .summary = "What to do about the heaviest layers", .saved_bytes = NAN,
    .saved_percent = NAN, .saved_ns = NAN};

/* A last row, which on a narrow screen is the way to the plots. */
static const struct action_summary curve_row = {
    "curve", .summary = "Plot traffic against batch size", .saved_bytes = NAN, .saved_percent = NAN,
    .saved_ns = NAN};

static bool load(struct app *app, struct pane *pane, struct error *error)
{
    struct batch_curve *curve = pane->state;
    struct grid *grid = &pane->grid;
    (void)error;
    *curve = batch_curve_of(&app->report.summary);
    grid_add_columns(grid, columns, COUNT_OF(columns));
    grid_sort_at_first_by(grid, AS_ADDED);
    /* A gain is a prediction, whatever it starts from. */
    ARRAY_EACH (item, &app->report.summary.actions.list)
        grid_add_row(grid, item)->basis = basis_name(BASIS_ESTIMATED);
    if (app->report.summary.actions.heaviest.count)
        grid_add_row(grid, &heaviest_row)->hides_unknown = true;
    if (curve->bytes_per_sample.count)
        grid_add_row(grid, &curve_row)->hides_unknown = true;
    grid_arrange(grid);
    return true;
}

static void unload(struct pane *pane)
{
    batch_curve_free(pane->state);
}

/* The chosen one, and those after it that are likely to fit. */
static void draw_items_from(const struct summary *summary, size_t index, struct area area)
{
    do {
        draw_heading(&area, "Advice %zu of %zu", index + 1, summary->actions.list.count);
        draw_advice_in_full(&area, summary, index, false);
        take_top(&area, 1);
    } while (++index < summary->actions.list.count && area.height >= USUAL_ITEM_ROWS);
}

static void draw(struct app *app, struct pane *pane, struct area area)
{
    const struct summary *summary = &app->report.summary;
    const struct batch_curve *curve = pane->state;
    const struct action_summary *item = grid_selected_fields(&pane->grid);
    bool is_wide = area.width >= WIDE_CELLS;

    if (is_wide || !summary->actions.list.count) {
        take_top(&area, 1);
        draw_wrapped(&area, STYLE_PLAIN,
                     summary->kind->verdict ? summary->kind->verdict
                                            : "There is no advice for this kind of step.");
        take_top(&area, 1);
    }
    if (!summary->actions.list.count) {
        draw_heaviest(&area, &summary->actions);
        batch_curve_draw(curve, area);
        return;
    }
    grid_draw(&pane->grid,
              take_top(&area, MIN((int)pane->grid.rows.count + 1, MAX(area.height / 3, 2))));
    take_top(&area, is_wide);
    if (item == &curve_row) {
        batch_curve_draw(curve, area);
        return;
    }
    if (is_wide && curve->bytes_per_sample.count) {
        batch_curve_draw(curve, take_right(&area, area.width * 2 / 5));
        take_right(&area, PANEL_GAP);
    }
    if (item == &heaviest_row)
        draw_heaviest(&area, &summary->actions);
    else if (item)
        draw_items_from(summary, item - summary->actions.list.items, area);
}

static bool act(struct app *app, struct pane *pane, struct request request)
{
    const struct action_summary *item = grid_selected_fields(&pane->grid);
    if (source_act(app, request, item ? item->source : NULL, NULL))
        return true;
    if (request.action != ACTION_OPEN || !item || item == &curve_row || item == &heaviest_row)
        return false;
    open_advice_page(app, item - app->report.summary.actions.list.items);
    return true;
}

const struct view advice_view = {
    .title = "Advice",
    .state_bytes = sizeof(struct batch_curve),
    .hints =
        (const struct hint[]){
            {ACTION_DOWN, "choose"}, {ACTION_OPEN, "in full"}, {ACTION_EDIT, "edit"}, {0}},
    .load = load,
    .unload = unload,
    .draw = draw,
    .act = act,
};
