/* Layers under the device's roof: how much they compute for each byte, against how fast. */
#include "analyzers/results/sites.h"
#include "cli/tui/plot.h"
#include "cli/tui/views/ranking_rows.h"
#include "cli/tui/views/views.h"

enum { LIST_CELLS = 78, LEAST_LIST_ROWS = 4 };

static const double NOTABLE_PERCENT = 0.01;

struct roof_point {
    struct ranking_row figures;
    double flops_per_byte;
    double teraflops_per_s;
    double peak_teraflops_per_s; /* for the types that it computes in */
    double percent_of_roof;
};

struct roofline {
    double bytes_per_s, matrix_teraflops_per_s;
    ARRAY(struct roof_point) points;
    double undrawn_percent; /* of the bytes */
};

#define FIELD(...) COLUMN(struct roof_point, __VA_ARGS__, NULL)

static const struct grid_column columns[] = {
    {FIELD(flops_per_byte, "FLOP/B", AS_NUMBER)},
    {FIELD(teraflops_per_s, "TFLOP/s", AS_NUMBER)},
    {FIELD(peak_teraflops_per_s, "PEAK", AS_NUMBER), 3},
    {FIELD(percent_of_roof, "OF ROOF", AS_PERCENT), 1},
};

static double roof_height(const struct roofline *roofline, double flat, double flops_per_byte)
{
    double slope = flops_per_byte * roofline->bytes_per_s / 1e12;
    return isnan(slope) || isnan(flat) ? NAN : fmin(slope, flat);
}

static void add_point(struct roofline *roofline, const struct ranking_row *row, double flops,
                      double peak_flops_per_s)
{
    struct roof_point point = {*row, ratio_of(flops, row->bytes),
                               ratio_of(flops, row->time_ns) / 1e3};
    if (!(point.flops_per_byte > 0 && point.teraflops_per_s > 0) ||
        isinf(point.flops_per_byte + point.teraflops_per_s))
        return;
    point.peak_teraflops_per_s = peak_flops_per_s / 1e12;
    double roof = roof_height(roofline, point.peak_teraflops_per_s, point.flops_per_byte);
    point.percent_of_roof = 100 * ratio_of(point.teraflops_per_s, roof);
    roofline->undrawn_percent -= row->share_percent;
    *ARRAY_PUSH(&roofline->points) = point;
}

/* The ranking has all that a point needs but its FLOPs. */
static bool load_points(struct app *app, struct roofline *roofline, struct error *error)
{
    const struct ranking *ranking = &app->report.ranking;
    struct intern_table names = {0};
    ARRAY_EACH (row, &ranking->rows)
        intern_text(&names, row->name, NULL);
    struct query query =
        select_flops(&(struct selection){app->db, &app->report.summary}, ranking->grouping);
    roofline->undrawn_percent = 100;
    for (struct flops_row row; query_read_next(&query, &row, NULL);) {
        uint32_t id = row.name ? intern_text(&names, row.name, NULL) : 0;
        if (id && id <= ranking->rows.count)
            add_point(roofline, &ranking->rows.items[id - 1], row.flops, row.peak_flops_per_s);
    }
    intern_free(&names);
    return query_end(&query, error);
}

static bool load(struct app *app, struct pane *pane, struct error *error)
{
    struct roofline *roofline = pane->state;
    struct grid *grid = &pane->grid;
    roofline->bytes_per_s = app->report.summary.peak_bytes_per_s;
    roofline->matrix_teraflops_per_s = app->report.summary.matrix_flops_per_s / 1e12;
    if (!load_points(app, roofline, error))
        return false;
    if (!roofline->points.count)
        return FAIL(error, "A roofline needs bytes, times and FLOPs, and nothing in this step has "
                           "all three. FLOPs come from the ops' shapes: profile with "
                           "record_shapes=True.");
    enum grouping grouping = app->report.ranking.grouping;
    add_ranking_column(grid, grouping, (struct column_choice){RANKING_NAME});
    grid_sort_at_first_by(grid, grid->columns.count);
    add_ranking_column(grid, grouping, (struct column_choice){RANKING_BYTES});
    grid_add_columns(grid, columns, COUNT_OF(columns));
    add_ranking_column(grid, grouping, (struct column_choice){RANKING_BOUND, 2});
    ARRAY_EACH (point, &roofline->points)
        add_ranking_row(grid, &point->figures);
    grid_arrange(grid);
    return true;
}

static void unload(struct pane *pane)
{
    struct roofline *roofline = pane->state;
    free(roofline->points.items);
    *roofline = (struct roofline){0};
}

static void include(struct axis *axis, double value)
{
    if (!(value > 0) || isinf(value))
        return;
    axis->min = fmin(axis->min, value / 2);
    axis->max = fmax(axis->max, value * 2);
}

static double chosen_peak(const struct roofline *roofline, const struct roof_point *chosen)
{
    return chosen && chosen->peak_teraflops_per_s > 0 ? chosen->peak_teraflops_per_s
                                                      : roofline->matrix_teraflops_per_s;
}

/* A few tiny tasks would stretch the axes over many decades, so they count only when chosen. */
static struct plot choose_axes(const struct roofline *roofline, const struct roof_point *chosen)
{
    struct plot plot = {{INFINITY, 0, 10, AS_NUMBER, "FLOP/byte"}, {INFINITY, 0, 10, AS_NUMBER}};
    ARRAY_EACH (point, &roofline->points) {
        if (point->figures.share_percent < NOTABLE_PERCENT && point != chosen)
            continue;
        include(&plot.x, point->flops_per_byte);
        include(&plot.y, point->teraflops_per_s);
    }
    double ridge = 1e12 * roofline->matrix_teraflops_per_s / roofline->bytes_per_s;
    include(&plot.x, ridge * 4);
    include(&plot.x, ridge / 4);
    include(&plot.y, roofline->matrix_teraflops_per_s);
    double own = chosen_peak(roofline, chosen);
    include(&plot.x, 2e12 * own / roofline->bytes_per_s);
    include(&plot.y, own);
    return plot;
}

static void draw_roof(const struct roofline *roofline, const struct plot *plot, double flat,
                      enum style style)
{
    double ridge = 1e12 * flat / roofline->bytes_per_s;
    if (isnan(ridge))
        return;
    const struct point corners[] = {{plot->x.min, roof_height(roofline, flat, plot->x.min)},
                                    {fmax(ridge, plot->x.min), flat},
                                    {plot->x.max, flat}};
    plot_curve(plot, corners, COUNT_OF(corners), style);
}

/* Light rows first, so that heavy ones stay on top. */
static void draw_points(const struct grid *grid, const struct plot *plot)
{
    for (int place = grid->shown.count - 1; place >= 0; place--) {
        const struct roof_point *point = grid->rows.items[grid->shown.items[place]].fields;
        double x = point->flops_per_byte, y = point->teraflops_per_s;
        if (x < plot->x.min || x > plot->x.max || y < plot->y.min || y > plot->y.max)
            continue;
        plot_mark(plot, x, y, bound_styles[bound_from_name(point->figures.bound)].style,
                  basis_point(point->figures.basis));
        struct area cell = area_at(plot->area, plot_column(plot, x), plot_row(plot, y));
        hotspot_add(take_left(&cell, 1), ACTION_SELECT, place);
    }
    const struct roof_point *chosen = grid_selected_fields(grid);
    if (chosen)
        plot_mark(plot, chosen->flops_per_byte, chosen->teraflops_per_s, STYLE_SELECTED,
                  GLYPH_CHOSEN_POINT);
}

static void draw_title(const struct summary *summary, const struct roofline *roofline,
                       double peak_teraflops_per_s, struct area line)
{
    draw_text(&line, STYLE_PLAIN, "TFLOP/s");
    if (isnan(roofline->bytes_per_s + peak_teraflops_per_s))
        draw_item(&line, STYLE_WARNING, "no roof: the chip's peaks are unknown");
    else
        draw_item(&line, STYLE_FAINT, "roof %s GB/s, %s TFLOP/s",
                  show(AS_BYTES_PER_S, roofline->bytes_per_s).text,
                  show(AS_NUMBER, peak_teraflops_per_s).text);
    draw_item(&line, STYLE_FAINT, "%s %s", glyph(basis_point(summary->kind->basis)),
              summary->kind->basis ? summary->kind->basis : UNKNOWN_TEXT);
    if (roofline->undrawn_percent >= 0.5)
        draw_item(&line, STYLE_FAINT, "%.0f%% has no FLOPs", roofline->undrawn_percent);
    if (fabs(peak_teraflops_per_s / roofline->matrix_teraflops_per_s - 1) > 0.01)
        draw_item(&line, STYLE_FAINT, "16-bit roof %s",
                  show(AS_NUMBER, roofline->matrix_teraflops_per_s).text);
}

static void draw(struct app *app, struct pane *pane, struct area area)
{
    const struct roofline *roofline = pane->state;
    if (area.width >= WIDE_CELLS) {
        grid_draw(&pane->grid, take_right(&area, LIST_CELLS));
        take_right(&area, PANEL_GAP);
    } else {
        grid_draw(&pane->grid, take_bottom(&area, MAX(area.height / 4, LEAST_LIST_ROWS)));
    }
    double peak = chosen_peak(roofline, grid_selected_fields(&pane->grid));
    draw_title(&app->report.summary, roofline, peak, take_top(&area, 1));
    struct plot plot = choose_axes(roofline, grid_selected_fields(&pane->grid));
    plot_draw_axes(&plot, area);
    draw_roof(roofline, &plot, roofline->matrix_teraflops_per_s, STYLE_FAINT);
    draw_roof(roofline, &plot, peak, STYLE_PLAIN);
    draw_points(&pane->grid, &plot);
}

/* Left and right go to the neighbouring point on the plot. */
static bool act(struct app *app, struct pane *pane, struct request request)
{
    (void)app;
    struct grid *grid = &pane->grid;
    const struct roof_point *chosen = grid_selected_fields(grid);
    if (!chosen || (request.action != ACTION_LEFT && request.action != ACTION_RIGHT))
        return false;
    double least = INFINITY;
    for (size_t place = 0; place < grid->shown.count; place++) {
        const struct roof_point *point = grid->rows.items[grid->shown.items[place]].fields;
        double distance = (point->flops_per_byte - chosen->flops_per_byte) *
                          (request.action == ACTION_LEFT ? -1 : 1);
        /* Repeated blocks lie on top of each other, so those too close to see are passed over. */
        if (distance > chosen->flops_per_byte / 20 && distance < least) {
            least = distance;
            grid->scroller.selected = place;
        }
    }
    pane->was_used = true;
    return true;
}

const struct view roofline_view = {
    .title = "Roofline",
    .state_bytes = sizeof(struct roofline),
    .hints = (const struct hint[]){{ACTION_RIGHT, "next point"}, {ACTION_OPEN, "open"}, {0}},
    .load = load,
    .unload = unload,
    .draw = draw,
    .act = act,
    .find_subject = find_ranked_subject,
};
