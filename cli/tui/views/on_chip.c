/* The largest intermediates against the memories on the chip, and the reuse in each matmul. */
#include "cli/report/hierarchy.h"
#include "cli/tui/views/ranking_rows.h"
#include "cli/tui/views/views.h"
#include "schema/facts.h"

#include <string.h>

enum { KEPT_COLUMNS = 3, LEAST_ROWS_FOR_CAPTION = 10 };

static enum hierarchy_part part_of(const struct pane *pane)
{
    return pane->view == &matmuls_view ? SHOW_MATMULS : SHOW_INTERMEDIATES;
}

static bool load(struct app *app, struct pane *pane, struct error *error)
{
    if (!hierarchy_load(&(struct selection){app->db, &app->report.summary}, false, pane->state,
                        error))
        return false;
    struct hierarchy_table table = hierarchy_table(pane->state, part_of(pane), true);
    if (!table.row_count)
        return FAIL(error, "%s", table.if_empty);
    for (size_t i = 0; i < table.column_count; i++) {
        struct grid_column *column =
            grid_add_column(&pane->grid, table.columns[i], i < KEPT_COLUMNS ? 0 : i);
        column->has_basis = strcmp(column->column.name, "tiled_read_bytes") == 0;
        if (part_of(pane) == SHOW_INTERMEDIATES && i < 2)
            column->shorten = draw_op;
        column->basis = basis_name(BASIS_ESTIMATED);
    }
    grid_sort_at_first_by(&pane->grid, AS_ADDED);
    for (size_t i = 0; i < table.row_count; i++)
        grid_add_row(&pane->grid, table.rows + i * table.row_bytes);
    grid_arrange(&pane->grid);
    return true;
}

static void unload(struct pane *pane)
{
    hierarchy_free(pane->state);
}

static void draw(struct app *app, struct pane *pane, struct area area)
{
    draw_heading(&area, "%s", pane->view->title);
    if (area.height >= LEAST_ROWS_FOR_CAPTION)
        draw_owned(&area, STYLE_FAINT,
                   hierarchy_caption(&app->report.summary, pane->state, part_of(pane)));
    grid_draw(&pane->grid, area);
}

/* The key that opened one table goes on to the other. */
static bool act(struct app *app, struct pane *pane, struct request request)
{
    if (request.action != ACTION_ON_CHIP)
        return false;
    const struct view *other = pane->view == &matmuls_view ? &intermediates_view : &matmuls_view;
    app_close_overlay(app);
    app_open_overlay(app, other);
    return true;
}

static const struct hint to_matmuls[] = {{ACTION_ON_CHIP, "matmuls"}, {0}};
static const struct hint to_tensors[] = {{ACTION_ON_CHIP, "tensors"}, {0}};

const struct view intermediates_view = {
    "Largest intermediates", sizeof(struct hierarchy), to_matmuls, load, unload, draw, act};
const struct view matmuls_view = {
    "Reuse in matmuls", sizeof(struct hierarchy), to_tensors, load, unload, draw, act};
