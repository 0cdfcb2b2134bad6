/* The step's collectives, with their bandwidths and waits. */
#include "cli/report/collectives.h"
#include "cli/tui/source.h"
#include "cli/tui/views/views.h"

enum { LEAST_ROWS_FOR_TEXT = 12, SOURCE_ROWS = 4 };

static bool load(struct app *app, struct pane *pane, struct error *error)
{
    static const int drop_orders[SHOWN_COLLECTIVE_COLUMNS] = {0, 1, 3, 4, 0, 1, 5, 1, 2, 1};
    if (!app->report.collectives.rows.count)
        return FAIL(error, "This kind of step has no collectives.");
    for (size_t i = 0; i < SHOWN_COLLECTIVE_COLUMNS; i++)
        grid_add_column(&pane->grid, collective_columns[i], drop_orders[i]);
    grid_sort_at_first_by(&pane->grid, AS_ADDED);
    ARRAY_EACH (row, &app->report.collectives.rows)
        grid_add_row(&pane->grid, row);
    grid_arrange(&pane->grid);
    return true;
}

static void draw(struct app *app, struct pane *pane, struct area area)
{
    const struct collective_row *selected = grid_selected_fields(&pane->grid);
    draw_heading(&area, "%s", pane->view->title);
    if (area.height >= LEAST_ROWS_FOR_TEXT) {
        draw_owned(&area, STYLE_PLAIN, collectives_describe(&app->report.collectives));
        if (selected && selected->source)
            draw_sources(take_bottom(&area, SOURCE_ROWS), selected->source, NULL,
                         selected->source_kind);
        struct area line = take_bottom(&area, 1);
        if (selected && selected->kernel)
            draw_elided(&line, STYLE_FAINT, selected->kernel);
    }
    grid_draw(&pane->grid, area);
}

static bool act(struct app *app, struct pane *pane, struct request request)
{
    const struct collective_row *selected = grid_selected_fields(&pane->grid);
    return selected && source_act(app, request, selected->source, NULL);
}

const struct view collectives_view = {
    .title = "Collectives", .load = load, .draw = draw, .act = act};
