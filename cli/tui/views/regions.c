/* The table of memory-bound regions, for the views that have room for it. */
#include "cli/tui/views/views.h"

#define FIELD(...) COLUMN(struct region_summary, __VA_ARGS__, NULL)

static const struct grid_column columns[] = {
    {FIELD(ops, "OPS", AS_TEXT), .least_cells = 24, .shorten = draw_cut},
    {FIELD(first_layer, "FROM LAYER", AS_TEXT), 1, .shorten = draw_tail},
    {FIELD(repeats, "PLACES", AS_NUMBER), 2},
    {FIELD(bytes, "BYTES", AS_BYTES), .has_basis = true},
    {FIELD(busy_ns, "TIME", AS_NS)},
    {FIELD(percent_of_peak, "OF PEAK", AS_PERCENT), 1},
    {FIELD(cause, "CAUSE", AS_TEXT), 1},
};

void draw_memory_bound_regions(const struct summary *summary, struct area area)
{
    if (!summary->regions.count)
        return;
    struct grid grid = {.keeps_order = true, .is_excerpt = true, .hides_selection = true};
    grid_add_columns(&grid, columns, COUNT_OF(columns));
    ARRAY_EACH (region, &summary->regions)
        grid_add_row(&grid, region)->basis = summary->kind->basis;
    grid_arrange(&grid);
    draw_heading(&area, "Where memory sets the pace");
    grid_draw(&grid, area);
    hotspot_add(area, ACTION_GO_TO_VIEW, TAB_TIMELINE);
    grid_free(&grid);
}
