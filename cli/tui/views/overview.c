/* The first screen: what a step costs, where, and what to try. One selection runs through the
 * heaviest rows and then the advice. */
#include "cli/tui/views/advice_text.h"
#include "cli/tui/views/ranking_rows.h"
#include "cli/tui/views/views.h"

enum {
    LEAST_RANKED_ROWS = 3,
    MOST_RANKED_ROWS = 20,
    SHOWN_ADVICE = 3,
    SHOWN_CLASSES = 5,
    MOST_ROWS_PER_ADVICE = 3
};
enum { TRAFFIC_TILE_CELLS = 29, TILE_CELLS = 23, SIDE_PANEL_ROWS = 7, TABLE_HEAD_ROWS = 2 };

struct overview {
    struct scroller choice;
    int ranked_rows; /* as last drawn */
};

static bool load(struct app *app, struct pane *pane, struct error *error)
{
    (void)error;
    const struct report *report = &app->report;
    add_ranking_columns(&pane->grid, &report->ranking);
    for (size_t i = 0; i < MIN(report->ranked_rows, MOST_RANKED_ROWS); i++)
        add_ranking_row(&pane->grid, &report->ranking.rows.items[i]);
    pane->grid.keeps_order = pane->grid.is_excerpt = true;
    grid_arrange(&pane->grid);
    *(struct overview *)pane->state = (struct overview){0};
    return true;
}

static void draw_traffic_tile(const struct summary *summary, struct area tile)
{
    const struct kind_summary *kind = summary->kind;
    struct area line = take_top(&tile, 1);
    if (isnan(kind->bytes)) {
        draw_text(&line, STYLE_WARNING, "Bytes unknown");
        draw_text(&tile, STYLE_FAINT, "no counters, no shapes");
        return;
    }
    if (!kind->has_enough_bytes) {
        draw_text(&line, STYLE_WARNING, "Bytes mostly unknown");
        draw_format(&tile, STYLE_FAINT, "known for %s of task time",
                    show_percent(100 * kind->coverage).text);
        return;
    }
    draw_text(&line, STYLE_STRONG, show_with_basis(AS_BYTES, kind->bytes, kind->basis).text);
    draw_format(&line, STYLE_PLAIN, " %s", report_traffic_name(summary->level));
    if (kind_lacks_kernels(kind))
        draw_format(&tile, STYLE_WARNING, "in %s of %s time",
                    show_percent(report_covered_percent(kind)).text,
                    kind_lacks_collectives(kind) ? "kernel" : "task");
    else if (kind_lacks_collectives(kind))
        draw_text(&tile, STYLE_FAINT, "outside collectives");
    else if (!isnan(sum_known(kind->read_bytes, kind->write_bytes)))
        draw_format(&tile, STYLE_FAINT, "read %s, write %s",
                    show_with_basis(AS_BYTES, kind->read_bytes, kind->basis).text,
                    show_with_basis(AS_BYTES, kind->write_bytes, kind->basis).text);
}

static void draw_time_tile(const struct summary *summary, struct area tile)
{
    const struct kind_summary *kind = summary->kind;
    struct area line = take_top(&tile, 1);
    draw_text(&line, STYLE_STRONG, show_ns(kind->step_time_ns).text);
    draw_cut(&line, STYLE_PLAIN,
             !kind->time_basis      ? " a step"
             : kind_is_traced(kind) ? " a step traced"
                                    : " a step untraced");
    if (!isnan(kind->energy_joules))
        draw_item(&line, STYLE_PLAIN, "%s", show(AS_JOULES, kind->energy_joules).text);
    double bytes_per_s =
        kind->has_enough_bytes ? 1e9 * ratio_of(kind->bytes, kind->step_time_ns) : NAN;
    double percent = 100 * ratio_of(bytes_per_s, summary->peak_bytes_per_s);
    if (!isnan(bytes_per_s))
        draw_format(&tile, STYLE_FAINT, "%s%s GB/s", kind_is_partial(kind) ? ">" : "",
                    show(AS_BYTES_PER_S, bytes_per_s).text);
    if (!isnan(percent))
        draw_format(&tile, STYLE_FAINT, ", %.0f%% of peak", percent);
}

static void draw_bound_tile(const struct summary *summary, struct area tile)
{
    const struct kind_summary *kind = summary->kind;
    struct area line = take_top(&tile, 1);
    if (report_has_memory_percent(kind)) {
        draw_format(&line, STYLE_STRONG, "%s%.0f%%", kind_lacks_kernels(kind) ? ">" : "",
                    kind->memory_percent);
        draw_text(&line, STYLE_PLAIN, " memory-bound");
    }
    if (kind->samples > 0)
        draw_format(&tile, STYLE_FAINT, "batch %.0f, ", kind->samples);
    draw_format(&tile, STYLE_FAINT, "%s task%s", show(AS_NUMBER, round(kind->tasks)).text,
                plural(known_from_real(kind->tasks)));
}

/* The step's time, split by what sets the pace. */
static void draw_bounds(const struct kind_summary *kind, struct area line)
{
    const double percents[BOUND_COUNT] = {[BOUND_MEMORY] = kind->memory_percent,
                                          [BOUND_COMPUTE] = kind->compute_percent,
                                          [BOUND_LATENCY] = kind->latency_percent,
                                          [BOUND_LAUNCH] = kind->launch_percent,
                                          [BOUND_COMMUNICATION] = kind->communication_percent,
                                          [BOUND_HOST] = kind->host_percent,
                                          [BOUND_SCALAR] = kind->scalar_percent};
    struct area bar = take_left(&line, line.width - bound_legend_cells(percents, true) - 2);
    take_left(&line, 2);
    draw_bound_legend(&line, percents, true);
    double percent_so_far = 0;
    for (int i = 0, width = bar.width; i < BOUND_COUNT; i++) {
        percent_so_far = fmin(percent_so_far + fmax(percents[i], 0), 100);
        int cells = (int)round(width * percent_so_far / 100) - (width - bar.width);
        draw_fill(take_left(&bar, cells), bound_styles[i].style, bound_styles[i].fill);
    }
}

static void draw_headline(const struct summary *summary, struct area *area)
{
    struct area tiles = take_top(area, 2);
    int gap = clamp((tiles.width - TRAFFIC_TILE_CELLS - 2 * TILE_CELLS) / 2, 2, 12);
    draw_traffic_tile(summary, take_left(&tiles, TRAFFIC_TILE_CELLS));
    take_left(&tiles, gap);
    draw_time_tile(summary, take_left(&tiles, TILE_CELLS + gap - 1));
    take_left(&tiles, 1);
    draw_bound_tile(summary, tiles);
    if (!isnan(summary->kind->memory_percent))
        draw_bounds(summary->kind, take_top(area, 1));
}

static void draw_ranking(const struct report *report, struct pane *pane, struct area area)
{
    static const char *const titles[] = {"layers", "classes", "ops", "kernels"};
    struct overview *overview = pane->state;
    draw_heading(&area, "%s %s", report->ranking.is_by_time ? "Slowest" : "Heaviest",
                 titles[report->ranking.grouping]);
    overview->ranked_rows = clamp(area.height - 1, 0, pane->grid.rows.count);
    pane->grid.hides_selection = overview->choice.selected >= overview->ranked_rows;
    pane->grid.scroller.selected = pane->grid.hides_selection ? 0 : overview->choice.selected;
    grid_draw(&pane->grid, area);
}

static int shown_advice(const struct summary *summary)
{
    return MIN(summary->actions.list.count, SHOWN_ADVICE);
}

static void draw_advice(const struct summary *summary, const struct overview *overview,
                        struct area area)
{
    draw_heading(&area, "%s", summary->actions.list.count ? "Try first" : "No advice");
    if (!summary->actions.list.count)
        draw_wrapped(&area, STYLE_PLAIN, summary->kind->verdict);
    for (int i = 0; i < shown_advice(summary); i++) {
        int items_left = shown_advice(summary) - i;
        struct area item =
            take_top(&area, MIN(howmany(area.height, items_left), MOST_ROWS_PER_ADVICE));
        bool is_selected = overview->choice.selected == overview->ranked_rows + i;
        hotspot_add(item, is_selected ? ACTION_OPEN : ACTION_SELECT, overview->ranked_rows + i);
        struct area title = draw_advice_briefly(item, summary, i);
        if (is_selected)
            draw_restyle(title, STYLE_SELECTED);
    }
}

static void draw_classes(const struct ranking *classes, struct area area)
{
    struct grid grid = {.keeps_order = true, .is_excerpt = true, .hides_selection = true};
    static const struct column_choice columns[] = {
        {RANKING_NAME}, {RANKING_BYTES}, {RANKING_SHARE}, {RANKING_TIME}};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        add_ranking_column(&grid, BY_CLASS, columns[i]);
    grid.bars = is_unsplit(&classes->total) ? &total_bars : &traffic_bars;
    for (size_t i = 0; i < MIN(classes->rows.count, SHOWN_CLASSES); i++)
        add_ranking_row(&grid, &classes->rows.items[i]);
    grid_arrange(&grid);
    draw_heading(&area, "By class");
    grid_draw(&grid, area);
    hotspot_add(area, ACTION_GO_TO_VIEW, TAB_LAYERS);
    grid_free(&grid);
}

/* Warnings come first. The rest are a key away. */
static void draw_caveats(const struct report *report, struct area area)
{
    hotspot_add(area, ACTION_NOTES, 0);
    for (size_t i = 0; i < report->caveats.count && area.height > 0; i++) {
        const struct caveat *caveat = &report->caveats.items[i];
        struct area line = take_top(&area, 1);
        size_t more = report->caveats.count - i - 1;
        if (area.height == 0 && more) {
            char *hint = text_format("  %s: %zu more", action_key_label(ACTION_NOTES), more);
            draw_right(&line, STYLE_KEY, hint);
            free(hint);
        }
        draw_text(&line, STYLE_WARNING, caveat->is_warning ? "Warning: " : "");
        draw_cut(&line, caveat->is_warning ? STYLE_WARNING : STYLE_FAINT, caveat->text);
    }
}

/* It is cut where it would leave no row for an action. */
static void draw_verdict(const struct summary *summary, struct area *area)
{
    enum { OTHER_ROWS = 4 }; /* two gaps, the actions' heading and a note */
    struct area room = *area;
    take_bottom(&room, TABLE_HEAD_ROWS + LEAST_RANKED_ROWS + shown_advice(summary) + OTHER_ROWS);
    draw_wrapped(&room, STYLE_PLAIN, summary->kind->verdict);
    take_top(area, room.y - area->y);
}

static void draw(struct app *app, struct pane *pane, struct area area)
{
    const struct report *report = &app->report;
    const struct summary *summary = &report->summary;
    struct overview *overview = pane->state;
    bool is_tall = area.height >= TALL_ROWS;
    int gap = area.height >= 20;

    char *peaks = gap ? report_describe_peaks(summary) : NULL;
    take_top(&area, peaks ? is_tall : gap);
    draw_headline(summary, &area);
    if (peaks) {
        struct area line = take_top(&area, 1);
        draw_cut(&line, STYLE_PLAIN, peaks);
        free(peaks);
    }
    if (summary->actions.list.count && (is_tall || (gap && report_waits_for_host(summary))))
        draw_verdict(summary, &area);
    take_top(&area, gap);
    draw_caveats(report, take_bottom(&area, MIN((int)report->caveats.count, is_tall ? 3 : gap)));

    struct area panels = take_bottom(&area, is_tall ? SIDE_PANEL_ROWS + 1 : 0);
    take_bottom(&panels, 1);
    if (report->classes.rows.count > 1 && panels.width >= WIDE_CELLS) {
        draw_classes(&report->classes, take_left(&panels, panels.width * 2 / 5));
        take_left(&panels, PANEL_GAP);
    }
    draw_memory_bound_regions(summary, panels);
    struct area sentences = take_bottom(&area, is_tall ? summary->actions.heaviest.count + 2 : 0);
    draw_heaviest(&sentences, &summary->actions);

    /* Two rows for each item, and where there is room a third, for the first item at least. */
    int advice_rows = 1 + 2 * MAX(shown_advice(summary), 1) + (is_tall ? SHOWN_ADVICE : gap);
    int ranked_rows = MAX(area.height - advice_rows - gap - TABLE_HEAD_ROWS, LEAST_RANKED_ROWS);
    draw_ranking(report, pane,
                 take_top(&area, TABLE_HEAD_ROWS + MIN(ranked_rows, (int)pane->grid.rows.count)));
    take_top(&area, gap);
    draw_advice(summary, overview, area);
    overview->choice.count = overview->choice.page_rows =
        overview->ranked_rows + shown_advice(summary);
}

static bool act(struct app *app, struct pane *pane, struct request request)
{
    struct overview *overview = pane->state;
    int advice = overview->choice.selected - overview->ranked_rows;
    if (request.action == ACTION_OPEN && advice >= 0 &&
        advice < shown_advice(&app->report.summary)) {
        open_advice_page(app, advice);
        return true;
    }
    bool moved = scroller_move(&overview->choice, request);
    pane->was_used |= moved;
    return moved;
}

const struct view overview_view = {
    .title = "Overview",
    .state_bytes = sizeof(struct overview),
    .hints = (const struct hint[]){{ACTION_NEXT_VIEW, "next view"}, {ACTION_OPEN, "open"}, {0}},
    .load = load,
    .draw = draw,
    .act = act,
    .find_subject = find_ranked_subject,
};
