#include "cli/tui/views/ranking_rows.h"

#include "cli/output/text.h"
#include "cli/tui/legend.h"

#include <inttypes.h>
#include <string.h>

enum { LEAST_OP_CELLS = 10 };

/* The bars have drop order 1. */
static const struct column_choice traffic_columns[] = {
    {RANKING_NAME},      {RANKING_CLASS, 6},        {RANKING_MAIN_OP, 2}, {RANKING_READ},
    {RANKING_WRITE},     {RANKING_SHARE},           {RANKING_TIME, 3},    {RANKING_RATE, 5},
    {RANKING_PEAK, 8},   {RANKING_TENSOR_RATIO, 7}, {RANKING_CALLS, 9},   {RANKING_BOUND, 4},
    {RANKING_CAUSE, 10},
};

static const struct column_choice time_columns[] = {
    {RANKING_NAME}, {RANKING_CLASS, 3},   {RANKING_MAIN_OP, 4}, {RANKING_CALLS},
    {RANKING_TIME}, {RANKING_TIME_SHARE}, {RANKING_BOUND, 2},
};

void draw_op(struct area *cell, enum style style, const char *op)
{
    const char *colon = strrchr(op, ':');
    draw_cut(cell, style, colon && text_width(op) > cell->width ? colon + 1 : op);
}

struct grid_column *add_ranking_column(struct grid *grid, enum grouping grouping,
                                       struct column_choice choice)
{
    enum ranking_column which = choice.which;
    struct grid_column *column =
        grid_add_column(grid, ranking_column(grouping, which), choice.drop_order);
    column->has_basis = which == RANKING_READ || which == RANKING_WRITE || which == RANKING_BYTES;
    column->holds_bound = which == RANKING_BOUND;
    column->is_name = which == RANKING_NAME;
    if (column->is_name && grouping == BY_LAYER)
        column->shorten = draw_tail;
    if (which == RANKING_MAIN_OP) {
        column->shorten = draw_op;
        column->least_cells = LEAST_OP_CELLS;
    }
    column->hides_unknown =
        which == RANKING_MAIN_OP || which == RANKING_CLASS || which == RANKING_CAUSE;
    return column;
}

void add_ranking_columns(struct grid *grid, const struct ranking *ranking)
{
    bool has_bytes = !ranking->is_by_time;
    const struct column_choice *choices = has_bytes ? traffic_columns : time_columns;
    size_t count = has_bytes ? COUNT_OF(traffic_columns) : COUNT_OF(time_columns);
    for (size_t i = 0; i < count; i++) {
        struct column_choice choice = choices[i];
        if (is_unsplit(&ranking->total) && choice.which == RANKING_READ)
            continue;
        if (is_unsplit(&ranking->total) && choice.which == RANKING_WRITE)
            choice.which = RANKING_BYTES;
        add_ranking_column(grid, ranking->grouping, choice);
        if (choices[i].which == RANKING_SHARE || choices[i].which == RANKING_TIME_SHARE)
            grid_sort_at_first_by(grid, grid->columns.count - 1);
    }
    grid->bars = is_unsplit(&ranking->total) ? &total_bars : &traffic_bars;
}

struct grid_row *add_ranking_row(struct grid *grid, const struct ranking_row *row)
{
    struct grid_row *added = grid_add_row(grid, row);
    added->basis = row->basis;
    added->bar[0] = grid->bars == &total_bars ? row->bytes : row->read_bytes;
    added->bar[1] = grid->bars == &total_bars ? 0 : row->write_bytes;
    return added;
}

void draw_totals(struct area *line, const struct ranking_row *sum)
{
    if (!isnan(sum->bytes))
        draw_item(line, STYLE_PLAIN, "%s", show_with_basis(AS_BYTES, sum->bytes, sum->basis).text);
    draw_item(line, STYLE_PLAIN, "%s task%s in %s", show(AS_NUMBER, sum->calls).text,
              sum->calls == 1 ? "" : "s", show_ns(sum->time_ns).text);
}

void draw_pace(struct area *line, const struct ranking_row *row)
{
    if (!isnan(row->percent_of_peak))
        draw_item(line, STYLE_PLAIN, "%.0f%% of peak", row->percent_of_peak);
    if (row->bound)
        draw_item(line, bound_styles[bound_from_name(row->bound)].style, "%s-bound", row->bound);
    if (row->bound && row->cause)
        draw_format(line, STYLE_PLAIN, " (%s)", row->cause);
    if (!isnan(row->tensor_ratio))
        draw_item(line, STYLE_PLAIN, "%s its tensors", show(AS_RATIO, row->tensor_ratio).text);
}

void draw_traffic(struct area *line, const struct ranking_row *row)
{
    if (is_unsplit(row))
        draw_format(line, STYLE_PLAIN, "%s read or written",
                    show_with_basis(AS_BYTES, row->bytes, row->basis).text);
    else
        draw_format(line, STYLE_PLAIN, "%s read, %s written",
                    show_with_basis(AS_BYTES, row->read_bytes, row->basis).text,
                    show_with_basis(AS_BYTES, row->write_bytes, row->basis).text);
}

bool find_ranked_subject(struct app *app, struct pane *pane, struct subject *subject)
{
    const struct ranking_row *row = grid_selected_fields(&pane->grid);
    if (!row || pane->grid.hides_selection)
        return false;
    subject_set(subject, app->report.ranking.grouping, row->name);
    return true;
}

void draw_filter(struct area *line, struct ranking_filter filter)
{
    if (filter.phase)
        draw_item(line, STYLE_WARNING, "%s only", filter.phase);
    if (filter.one_rank)
        draw_item(line, STYLE_WARNING, "rank %" PRId64 " only", filter.rank);
}
