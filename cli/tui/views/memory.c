/* Device memory over the step, and the largest tensors or layers at its peak. */
#include "cli/report/memory.h"
#include "cli/tui/plot.h"
#include "cli/tui/views/ranking_rows.h"
#include "cli/tui/views/views.h"

#include <string.h>

enum { KEPT_COLUMNS = 3, LEAST_PLOT_ROWS = 6, LEAST_TABLE_ROWS = 5 };

/* Two of the legend, and the table's heading with two of its own. */
enum { ROWS_BELOW_FINDINGS = 5 };

struct memory_state {
    struct memory_use use;
    bool shows_layers;
    bool follows_rank; /* at first it shows the fullest */
};

static const struct {
    enum style style;
    enum glyph glyph;
} looks[ALLOCATED_CATEGORY_COUNT] = {
    {STYLE_READ, GLYPH_FULL},
    {STYLE_WRITE, GLYPH_SHADED},
    {STYLE_CODE, GLYPH_SCALAR_BOUND},
    {STYLE_COMPUTE_BOUND, GLYPH_MEMORY_BOUND},
    {STYLE_WARNING, GLYPH_COMMUNICATION_BOUND},
    {STYLE_PLAIN, GLYPH_HOST_BOUND},
};

static bool load(struct app *app, struct pane *pane, struct error *error)
{
    struct memory_state *state = pane->state;
    const struct memory_use *use = &state->use;
    int64_t rank = state->follows_rank ? app_rank(app) : UNKNOWN;
    if (!memory_use_load(app->db, app->report.summary.id, rank, &state->use, error))
        return false;
    if (!use->peak)
        return FAIL(error, "%s", use->warnings.count ? use->warnings.items->text : memory_absence);
    /* A rank that failed early has no step of this kind, and so is not among these. */
    ARRAY_EACH (other, &app->report.summary.ranks) {
        if (other->rank == use->peak->rank) {
            app->rank_index = other - app->report.summary.ranks.items;
            state->follows_rank = true;
        }
    }
    const struct column *columns =
        state->shows_layers ? memory_layer_columns : memory_tensor_columns;
    int count = state->shows_layers ? MEMORY_LAYER_COLUMN_COUNT : MEMORY_TENSOR_COLUMN_COUNT;
    for (int i = 0; i < count; i++) {
        struct grid_column *column =
            grid_add_column(&pane->grid, columns[i], i < KEPT_COLUMNS ? 0 : i);
        column->hides_unknown = column->column.quantity == AS_TEXT;
        column->is_name = i == 0;
        if (strcmp(columns[i].name, "op") == 0)
            column->shorten = draw_op;
    }
    grid_sort_at_first_by(&pane->grid, AS_ADDED);
    for (size_t i = 0; i < (state->shows_layers ? use->layers.count : use->tensors.count); i++)
        grid_add_row(&pane->grid, state->shows_layers ? (const void *)&use->layers.items[i]
                                                      : &use->tensors.items[i]);
    grid_arrange(&pane->grid);
    return true;
}

static void unload(struct pane *pane)
{
    memory_use_free(&((struct memory_state *)pane->state)->use);
}

/* The fullest of the points that fall in a column. */
static const struct memory_point *point_in(const struct memory_use *use, int column, int width)
{
    size_t count = use->timeline.count, first = column * count / width;
    const struct memory_point *point = &use->timeline.items[first];
    for (size_t i = first; i < (column + 1) * count / width && !point->is_peak; i++)
        if (use->timeline.items[i].bytes > point->bytes || use->timeline.items[i].is_peak)
            point = &use->timeline.items[i];
    return point;
}

/* A cell shows the category that lies at its middle. */
static void draw_stack(const struct plot *plot, int column, const struct memory_point *point)
{
    struct area area = plot->area;
    double top_bytes = 0;
    for (int category = 0, row = 0; category < ALLOCATED_CATEGORY_COUNT; category++)
        for (top_bytes += point->category_bytes[category];
             row < area.height && (row + 0.5) * plot->y.max < top_bytes * area.height; row++)
            draw_glyph(area, column, area.height - 1 - row, looks[category].style,
                       looks[category].glyph);
}

static void draw_timeline(const struct memory_use *use, struct area area)
{
    struct plot plot = {.x = {0, 100, .quantity = AS_PERCENT},
                        .y = {0, fmax(use->peak->bytes, 1), .quantity = AS_BYTES}};
    plot_draw_axes(&plot, area);
    struct area labels = area_at(area, plot.area.x - area.x, area.height - 1);
    draw_fill(area_at(area, 0, area.height - 1), STYLE_PLAIN, GLYPH_BLANK);
    const char *phase = NULL;
    int free_column = 0;
    for (int column = 0; column < plot.area.width; column++) {
        const struct memory_point *point = point_in(use, column, plot.area.width);
        draw_stack(&plot, column, point);
        if (point->is_peak)
            draw_glyph(plot.area, column, 0, STYLE_BAD, GLYPH_ARROW_DOWN);
        int start = MIN(column, labels.width - text_width(point->phase));
        if (point->phase && point->phase != phase && start >= free_column) {
            phase = point->phase;
            free_column = start + text_width(phase) + 1;
            struct area label = area_at(labels, start, 0);
            draw_text(&label, STYLE_FAINT, phase);
        }
    }
}

static void draw_legend(const struct memory_use *use, struct area *area)
{
    struct area line = take_top(area, 1);
    for (int i = 0; i < MEMORY_CATEGORY_COUNT; i++) {
        const struct memory_share *share = &use->categories[i];
        if (!(share->bytes > 0))
            continue;
        char *label = text_format("%s %s%s", share->category,
                                  strcmp(share->basis, "estimated") == 0 ? "~" : "",
                                  show_bytes(share->bytes).text);
        if (text_width(label) + 2 > line.width)
            line = take_top(area, 1);
        if (i < ALLOCATED_CATEGORY_COUNT)
            draw_format(&line, looks[i].style, "%s ", glyph(looks[i].glyph));
        draw_text(&line, STYLE_PLAIN, label);
        take_left(&line, 2);
        free(label);
    }
}

static void draw_oversized(const struct memory_use *use, struct area *area)
{
    struct area room = *area;
    take_bottom(&room, ROWS_BELOW_FINDINGS);
    ARRAY_EACH (tensor, &use->oversized)
        if (tensor == use->oversized.items ||
            room.height + ROWS_BELOW_FINDINGS >= TALL_ROWS - LEAST_PLOT_ROWS)
            draw_wrapped(&room, STYLE_WARNING, tensor->summary);
    take_top(area, room.y - area->y);
}

static void draw(struct app *app, struct pane *pane, struct area area)
{
    (void)app;
    const struct memory_use *use = &((const struct memory_state *)pane->state)->use;
    draw_heading(&area, "%s", pane->view->title);
    draw_owned(&area, isnan(use->peak->failed_bytes) ? STYLE_PLAIN : STYLE_BAD,
               memory_describe_peak(use));
    draw_owned(&area, STYLE_PLAIN, memory_describe_limits(use));
    draw_oversized(use, &area);
    draw_legend(use, &area);
    if (use->timeline.count > 1 && area.height >= LEAST_PLOT_ROWS + LEAST_TABLE_ROWS)
        draw_timeline(use, take_top(&area, (area.height + 1) / 2));
    grid_draw(&pane->grid, area);
}

static bool act(struct app *app, struct pane *pane, struct request request)
{
    (void)app;
    struct memory_state *state = pane->state;
    if (request.action != ACTION_MEMORY)
        return false;
    pane_unload(pane);
    grid_free(&pane->grid);
    state->shows_layers = !state->shows_layers;
    return true;
}

static const struct hint hints[] = {{ACTION_MEMORY, "tensors/layers"}, {0}};

const struct view memory_view = {
    "What is in memory", sizeof(struct memory_state), hints, load, unload, draw, act};
