/* Fitting a grid's columns to the screen, and drawing it. */
#include "cli/tui/grid.h"

#include "cli/output/text.h"
#include "cli/tui/hotspots.h"
#include "cli/tui/legend.h"

#include <sys/param.h>

enum {
    GAP = 2,
    NAME_PERCENT = 45,
    LEAST_TEXT_CELLS = 14,
    LEAST_BAR_CELLS = 12,
    MOST_BAR_CELLS = 60
};

struct layout {
    int *cells; /* for each column; 0 for one that is left out */
    int bar_cells;
    int spare_cells;
};

static void draw_read_and_write(struct area line, double read, double write)
{
    draw_traffic_bar(line, RIGHTWARD, read, write);
}

const struct grid_bars traffic_bars = {draw_read_and_write, draw_traffic_legend, 1};
const struct grid_bars total_bars = {draw_read_and_write, draw_total_legend, 1};

static bool is_sorted_by(const struct grid *grid, int index)
{
    return !grid->keeps_order && index == grid->sort_column;
}

static int wanted_cells(const struct grid *grid, int index)
{
    const struct grid_column *column = &grid->columns.items[index];
    int heading = text_width(column->column.heading) + is_sorted_by(grid, index);
    return MAX(MAX(heading, column->widest_cells), 1);
}

static int least_cells(const struct grid *grid, int index)
{
    const struct grid_column *column = &grid->columns.items[index];
    int wanted = wanted_cells(grid, index);
    if (column->column.quantity != AS_TEXT)
        return wanted;
    return MIN(wanted, column->least_cells ? column->least_cells : LEAST_TEXT_CELLS);
}

/* The cells granted: all of them, or none. */
static int claim(struct layout *layout, int cells)
{
    if (cells + GAP > layout->spare_cells)
        return 0;
    layout->spare_cells -= cells + GAP;
    return cells;
}

static bool has_drop_order(const struct grid *grid, int index, int drop_order)
{
    const struct grid_column *column = &grid->columns.items[index];
    return !column->is_empty && (is_sorted_by(grid, index) ? 0 : column->drop_order) == drop_order;
}

static void claim_columns(const struct grid *grid, struct layout *layout, int drop_order)
{
    int count = grid->columns.count, together = 0;
    for (int i = grid->first_column + 1; i < count; i++)
        together += has_drop_order(grid, i, drop_order) ? least_cells(grid, i) + GAP : 0;
    if (drop_order > 0 && together > layout->spare_cells)
        return;
    for (int i = grid->first_column + 1; i < count; i++) {
        if (!has_drop_order(grid, i, drop_order))
            continue;
        layout->cells[i] = claim(layout, least_cells(grid, i));
        if (!layout->cells[i])
            return;
    }
}

static void widen(struct layout *layout, int *cells, int wanted)
{
    int more = *cells ? clamp(wanted - *cells, 0, layout->spare_cells) : 0;
    *cells += more;
    layout->spare_cells -= more;
}

/* Columns get their least width in order of importance. What is left goes to text, then bars. */
static struct layout lay_out(const struct grid *grid, int width)
{
    struct layout layout = {allocate(grid->columns.count, sizeof(int))};
    int first_cells = MIN(least_cells(grid, grid->first_column), width);
    if (grid->columns.items[grid->first_column].is_name)
        first_cells = MIN(wanted_cells(grid, grid->first_column),
                          MAX(first_cells, width * NAME_PERCENT / 100));
    layout.cells[grid->first_column] = first_cells;
    layout.spare_cells = width - first_cells;

    int last_order = grid->bars ? grid->bars->drop_order : 0;
    ARRAY_EACH (column, &grid->columns)
        last_order = MAX(last_order, column->drop_order);
    for (int order = 0; order <= last_order; order++) {
        claim_columns(grid, &layout, order);
        if (grid->bars && grid->bars->drop_order == order && grid->longest_bar > 0)
            layout.bar_cells = claim(&layout, LEAST_BAR_CELLS);
    }
    for (size_t i = 0; i < grid->columns.count; i++)
        widen(&layout, &layout.cells[i], wanted_cells(grid, i));
    widen(&layout, &layout.bar_cells, MOST_BAR_CELLS);
    return layout;
}

static struct area take_cell(struct area *line, int cells)
{
    struct area cell = take_left(line, cells);
    take_left(line, cells ? GAP : 0);
    return cell;
}

static void draw_shortened(const struct grid_column *column, struct area *cell, enum style style,
                           const char *text)
{
    (column->shorten ? column->shorten : draw_elided)(cell, style, text);
}

static void draw_aligned(const struct grid_column *column, struct area cell, enum style style,
                         const char *text)
{
    if (column->aligns_right || column->column.quantity != AS_TEXT)
        take_left(&cell, cell.width - text_width(text));
    draw_shortened(column, &cell, style, text);
}

static void draw_header(const struct grid *grid, const struct layout *layout, struct area line)
{
    for (int i = 0; i < (int)grid->columns.count; i++) {
        const struct grid_column *column = &grid->columns.items[i];
        struct area cell = take_cell(&line, layout->cells[i]);
        bool sorted = is_sorted_by(grid, i);
        bool descends = (column->column.quantity != AS_TEXT) != grid->reversed;
        const char *arrow = glyph(descends ? GLYPH_DESCENDING : GLYPH_ASCENDING);
        char *heading = text_format("%s%s", column->column.heading, sorted ? arrow : "");
        draw_aligned(column, cell, sorted ? STYLE_SORTED_HEADER : STYLE_HEADER, heading);
        free(heading);
        hotspot_add(cell, ACTION_SORT_BY, i);
    }
    if (layout->bar_cells)
        grid->bars->draw_legend(&line);
}

static void draw_name(const struct grid *grid, const struct grid_row *row, struct area cell,
                      const char *name)
{
    take_left(&cell, MIN(2 * row->depth, cell.width / 2));
    if (grid->is_tree) {
        bool is_open = row->unfolded || grid->filter;
        enum glyph mark = is_open ? GLYPH_UNFOLDED : GLYPH_FOLDED;
        draw_format(&cell, STYLE_FAINT, "%s ", glyph(row->has_children ? mark : GLYPH_BLANK));
    }
    char count[24] = "";
    if (row->repeats > 1)
        snprintf(count, sizeof count, " %s%d", glyph(GLYPH_TIMES), row->repeats);
    cell.width = MAX(cell.width - text_width(count), 0);
    draw_shortened(grid->columns.items, &cell, row->has_children ? STYLE_STRONG : STYLE_PLAIN,
                   row->label ? row->label : name);
    cell.width += text_width(count);
    draw_text(&cell, STYLE_TITLE, count);
}

static void draw_cell(const struct grid *grid, const struct grid_row *row,
                      const struct grid_column *column, struct area area)
{
    struct cell cell = column_cell(&column->column, row->fields);
    char *text = column_show(&column->column, cell);
    if (cell.type == CELL_NULL) {
        draw_aligned(column, area, STYLE_FAINT,
                     row->hides_unknown || column->hides_unknown ? "" : text);
    } else if (column->has_basis) {
        char *marked =
            text_format("%s%s", basis_mark(column->basis ? column->basis : row->basis), text);
        draw_aligned(column, area, STYLE_PLAIN, marked);
        free(marked);
    } else if (column->holds_bound) {
        draw_aligned(column, area, bound_styles[bound_from_name(text)].style, text);
    } else if (column == grid->columns.items && cell.type == CELL_TEXT && !column->aligns_right) {
        draw_name(grid, row, area, text);
    } else {
        draw_aligned(column, area, STYLE_PLAIN, text);
    }
    free(text);
}

static void draw_row(const struct grid *grid, const struct layout *layout, int place,
                     struct area line)
{
    const struct grid_row *row = &grid->rows.items[grid->shown.items[place]];
    bool is_selected = place == grid->scroller.selected && !grid->hides_selection;
    hotspot_add(line, is_selected ? ACTION_OPEN : ACTION_SELECT, place);

    struct area rest = line;
    for (size_t i = 0; i < grid->columns.count; i++)
        if (layout->cells[i])
            draw_cell(grid, row, &grid->columns.items[i], take_cell(&rest, layout->cells[i]));
    if (row->has_children) {
        struct area indent = line;
        hotspot_add(take_left(&indent, 2 * (row->depth + 1)), ACTION_FOLD_ROW, place);
    }
    if (layout->bar_cells) {
        line.width = rest.x - line.x - 1;
        grid->bars->draw(take_left(&rest, layout->bar_cells), row->bar[0] / grid->longest_bar,
                         row->bar[1] / grid->longest_bar);
    }
    if (is_selected)
        draw_restyle(line, STYLE_SELECTED);
}

void grid_draw(struct grid *grid, struct area area)
{
    if (grid->columns.count == 0)
        return;
    struct layout layout = lay_out(grid, area.width);
    draw_header(grid, &layout, take_top(&area, 1));
    if (!grid->is_excerpt)
        scroller_show(&grid->scroller, area);
    if (grid->shown.count == 0)
        draw_wrapped(&area, STYLE_FAINT, grid->filter ? "No row matches the filter." : "No rows.");
    for (int place = grid->scroller.top; place < grid->scroller.count && area.height > 0; place++)
        draw_row(grid, &layout, place, take_top(&area, 1));
    free(layout.cells);
}
