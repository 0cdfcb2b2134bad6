/* Which rows a grid shows, and in what order. */
#include "cli/tui/grid.h"

#include "cli/output/text.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

struct grid_column *grid_add_column(struct grid *grid, struct column column, int drop_order)
{
    struct grid_column *added = ARRAY_PUSH(&grid->columns);
    *added = (struct grid_column){column, drop_order};
    return added;
}

struct grid_row *grid_add_row(struct grid *grid, const void *fields)
{
    struct grid_row *added = ARRAY_PUSH(&grid->rows);
    *added = (struct grid_row){.fields = fields, .parent = NO_ROW};
    return added;
}

void grid_add_columns(struct grid *grid, const struct grid_column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *ARRAY_PUSH(&grid->columns) = columns[i];
}

void grid_sort_at_first_by(struct grid *grid, int column)
{
    if (!grid->sort_is_chosen)
        grid->sort_column = column;
}

void grid_clear(struct grid *grid)
{
    grid->columns.count = grid->rows.count = grid->order.count = grid->shown.count = 0;
    grid->scroller = (struct scroller){0};
}

void grid_free(struct grid *grid)
{
    free(grid->columns.items);
    free(grid->rows.items);
    free(grid->order.items);
    free(grid->shown.items);
    free(grid->filter);
    *grid = (struct grid){0};
}

int grid_selected_row(const struct grid *grid)
{
    size_t place = grid->scroller.selected;
    return place < grid->shown.count ? grid->shown.items[place] : NO_ROW;
}

const void *grid_selected_fields(const struct grid *grid)
{
    int row = grid_selected_row(grid);
    return row == NO_ROW ? NULL : grid->rows.items[row].fields;
}

static bool row_matches(const struct grid *grid, int row, const char *text)
{
    ARRAY_EACH (column, &grid->columns) {
        struct cell cell = column_cell(&column->column, grid->rows.items[row].fields);
        if (cell.type == CELL_TEXT && strcasestr(cell.text, text))
            return true;
    }
    return false;
}

/* A filter shows the rows that match and their ancestors; without one, folding decides. */
static bool *find_visible_rows(const struct grid *grid)
{
    const struct grid_row *rows = grid->rows.items;
    bool *visible = allocate(grid->rows.count, sizeof *visible);
    for (int row = 0; row < (int)grid->rows.count; row++) {
        int parent = rows[row].parent;
        if (!grid->filter)
            visible[row] = parent == NO_ROW || (visible[parent] && rows[parent].unfolded);
        else if (row_matches(grid, row, grid->filter))
            for (int at = row; at != NO_ROW && !visible[at]; at = rows[at].parent)
                visible[at] = true;
    }
    return visible;
}

/* Selects `wanted` if it is shown, and otherwise the first row. */
static void show_rows(struct grid *grid, int wanted)
{
    bool *visible = find_visible_rows(grid);
    grid->shown.count = 0;
    grid->scroller.selected = 0;
    ARRAY_EACH (row, &grid->order) {
        if (!visible[*row])
            continue;
        if (*row == wanted)
            grid->scroller.selected = grid->shown.count;
        *ARRAY_PUSH(&grid->shown) = *row;
    }
    grid->scroller.count = grid->shown.count;
    free(visible);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct grid *grid = context;
    int a = *(const int *)left, b = *(const int *)right;
    const struct column *column = &grid->columns.items[grid->sort_column].column;
    const void *first = grid->rows.items[a].fields, *second = grid->rows.items[b].fields;
    int order = column_compare(column, first, second);
    /* The unknown stays last either way. */
    if (grid->reversed && column_cell(column, first).type != CELL_NULL &&
        column_cell(column, second).type != CELL_NULL)
        order = -order;
    return order ? order : COMPARE(a, b);
}

/* Puts each row's children after it, keeping the order that siblings have. */
static void order_as_tree(struct grid *grid)
{
    int count = grid->rows.count;
    struct links {
        int child;
        int sibling;
    } *storage = allocate(count + 1, sizeof *storage), *links = storage - NO_ROW;
    for (int row = NO_ROW; row < count; row++)
        links[row].child = NO_ROW;
    for (int i = count - 1; i >= 0; i--) {
        int row = grid->order.items[i], parent = grid->rows.items[row].parent;
        links[row].sibling = links[parent].child;
        links[parent].child = row;
    }
    for (int i = 0, row = links[NO_ROW].child; i < count; i++) {
        grid->order.items[i] = row;
        int next = links[row].child;
        for (; next == NO_ROW && row != NO_ROW; row = grid->rows.items[row].parent)
            next = links[row].sibling;
        row = next;
    }
    free(storage);
}

void grid_sort(struct grid *grid)
{
    grid->order.count = 0;
    for (size_t row = 0; row < grid->rows.count; row++)
        *ARRAY_PUSH(&grid->order) = row;
    if (!grid->keeps_order && grid->sort_column != AS_ADDED && grid->order.count > 1)
        qsort_r(grid->order.items, grid->order.count, sizeof(int), compare_rows, grid);
    if (grid->is_tree)
        order_as_tree(grid);
    show_rows(grid, NO_ROW);
}

static int text_cells(const struct grid *grid, const struct grid_column *column,
                      const struct grid_row *row, struct cell cell)
{
    int cells = text_width(cell.type == CELL_TEXT ? cell.text : UNKNOWN_TEXT);
    if (column != grid->columns.items)
        return cells;
    int indent = 2 * (row->depth + grid->is_tree);
    int count = row->repeats > 1 ? snprintf(NULL, 0, " x%d", row->repeats) : 0;
    return indent + (row->label ? text_width(row->label) : cells) + count;
}

/* Only the extremes can outgrow the usual width, so the rest need no formatting. */
static int figure_cells(enum quantity quantity, double least, double most)
{
    int usual = column_width(&(struct column){.heading = "", .quantity = quantity});
    int extreme =
        MAX(text_width(show(quantity, least).text), text_width(show(quantity, most).text));
    return MAX(usual + (least < 0 && quantity != AS_CHANGE), extreme);
}

static void measure_column(const struct grid *grid, struct grid_column *column)
{
    enum quantity quantity = column->column.quantity;
    double least = 0, most = 0;
    column->is_empty = column->drop_order > 0;
    column->widest_cells = 0;
    ARRAY_EACH (row, &grid->rows) {
        struct cell cell = column_cell(&column->column, row->fields);
        column->is_empty &= cell.type == CELL_NULL;
        if (quantity == AS_TEXT) {
            int cells = text_cells(grid, column, row, cell);
            column->widest_cells = MAX(column->widest_cells, cells);
        } else if (cell.type != CELL_NULL) {
            double value = cell.type == CELL_INTEGER ? (double)cell.integer : cell.real;
            least = fmin(least, value);
            most = fmax(most, value);
        }
    }
    if (quantity != AS_TEXT)
        column->widest_cells = figure_cells(quantity, least, most) + column->has_basis;
}

void grid_arrange(struct grid *grid)
{
    grid->is_tree = false;
    grid->longest_bar = 0;
    ARRAY_EACH (row, &grid->rows) {
        double length = fmax(row->bar[0], 0) + fmax(fabs(row->bar[1]), 0);
        grid->longest_bar = fmax(grid->longest_bar, length);
        if (row->parent == NO_ROW)
            continue;
        struct grid_row *parent = &grid->rows.items[row->parent];
        grid->is_tree = parent->has_children = true;
        row->depth = parent->depth + 1;
    }
    ARRAY_EACH (column, &grid->columns)
        measure_column(grid, column);
    grid->sort_column = clamp(grid->sort_column, AS_ADDED, grid->columns.count - 1);
    grid_sort(grid);
}

void grid_select_row(struct grid *grid, int row)
{
    for (int at = grid->rows.items[row].parent; at != NO_ROW; at = grid->rows.items[at].parent)
        grid->rows.items[at].unfolded = true;
    show_rows(grid, row);
}

void grid_set_filter(struct grid *grid, const char *text)
{
    int selected = grid_selected_row(grid);
    free(grid->filter);
    grid->filter = text && *text ? text_copy(text) : NULL;
    show_rows(grid, selected);
}

bool grid_search(struct grid *grid, const char *text, int step)
{
    int selected = grid_selected_row(grid);
    int count = grid->order.count;
    if (selected == NO_ROW)
        return false;
    int place = 0;
    while (grid->order.items[place] != selected)
        place++;
    for (int i = 0; i < count; i++) {
        int row = grid->order.items[(count + place + step + (step < 0 ? -i : i)) % count];
        if (row_matches(grid, row, text) &&
            (!grid->filter || row_matches(grid, row, grid->filter))) {
            grid_select_row(grid, row);
            return true;
        }
    }
    return false;
}
