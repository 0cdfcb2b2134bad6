/* What keys and clicks do to a grid. */
#include "cli/tui/grid.h"

#include <sys/param.h>

static void unfold_below(struct grid *grid, int top)
{
    bool *is_below = allocate(grid->rows.count, sizeof *is_below);
    for (int row = top; row < (int)grid->rows.count; row++) {
        int parent = grid->rows.items[row].parent;
        is_below[row] = row == top || (parent != NO_ROW && is_below[parent]);
        grid->rows.items[row].unfolded |= is_below[row];
    }
    free(is_below);
}

static void fold(struct grid *grid, enum action action)
{
    int selected = grid_selected_row(grid);
    if (selected == NO_ROW)
        return;
    struct grid_row *row = &grid->rows.items[selected];
    if (action == ACTION_EXPAND) {
        unfold_below(grid, selected);
    } else if (action == ACTION_RIGHT) {
        row->unfolded = true;
    } else {
        if (!(row->has_children && row->unfolded) && row->parent != NO_ROW)
            selected = row->parent;
        grid->rows.items[selected].unfolded = false;
    }
    grid_select_row(grid, selected);
}

static void sort_by_neighbour(struct grid *grid, int step)
{
    int count = grid->columns.count;
    for (int tried = 0; tried < count; tried++) {
        grid->sort_column = (MAX(grid->sort_column + step, -1) + count) % count;
        if (!grid->columns.items[grid->sort_column].is_empty)
            break;
    }
    grid->reversed = false;
}

static bool sort(struct grid *grid, struct request request)
{
    if (request.action == ACTION_SORT_LEFT || request.action == ACTION_SORT_RIGHT) {
        sort_by_neighbour(grid, request.action == ACTION_SORT_LEFT ? -1 : 1);
    } else if (request.action == ACTION_SORT_BY) {
        grid->reversed = request.index == grid->sort_column && !grid->reversed;
        grid->sort_column = request.index;
    } else if (request.action == ACTION_REVERSE) {
        grid->reversed = !grid->reversed;
    } else {
        return false;
    }
    grid->sort_is_chosen = true;
    grid_sort(grid);
    return true;
}

bool grid_act(struct grid *grid, struct request request)
{
    enum action action = request.action;
    bool sideways = action == ACTION_LEFT || action == ACTION_RIGHT;
    if (grid->is_tree && (sideways || action == ACTION_EXPAND || action == ACTION_COLLAPSE)) {
        fold(grid, action);
        return true;
    }
    if (action == ACTION_FOLD_ROW) {
        grid->scroller.selected = request.index;
        fold(grid, grid->rows.items[grid_selected_row(grid)].unfolded ? ACTION_LEFT : ACTION_RIGHT);
        return true;
    }
    if (grid->keeps_order && sideways) {
        grid->first_column = clamp(grid->first_column + (action == ACTION_LEFT ? -1 : 1), 0,
                                   grid->columns.count - 1);
        return true;
    }
    return scroller_move(&grid->scroller, request) || (!grid->keeps_order && sort(grid, request));
}
