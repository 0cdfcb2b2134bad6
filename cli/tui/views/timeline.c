/* Bandwidth over one step, with a cursor that names what runs under it. */
#include "cli/tui/views/ranking_rows.h"
#include "cli/tui/views/timeline_chart.h"
#include "cli/tui/views/views.h"
#include "schema/facts.h"

#include <inttypes.h>

enum { SHORTEST_WINDOW_NS = 1000, REGION_ROWS = 9, CURSOR_ROWS = 3 };

struct timeline {
    struct step_trace trace;
    struct time_window window;
    size_t pointed_index; /* of the site under the cursor */
    struct site_call pointed;
    int columns; /* as last drawn */
};

static bool point_at(struct app *app, struct timeline *timeline, size_t index, struct error *error)
{
    const struct traced_site *site = &timeline->trace.sites.items[index];
    struct site_call *pointed = &timeline->pointed;
    timeline->pointed_index = index;
    *pointed = (struct site_call){empty_sum(NULL)};
    bool ok = query_row(select_site_call(app->db, app->report.summary.id, site->id), pointed,
                        &timeline->trace.texts, error);
    pointed->figures.bound = bound_name(site->bound);
    finish_sum(&pointed->figures, &app->report.ranking.total, &app->report.summary);
    return ok;
}

static double middle_ns(const struct traced_site *site)
{
    return site->start_ns + site->duration_ns / 2;
}

static size_t heaviest_site(const struct step_trace *trace)
{
    const struct traced_site *heaviest = trace->sites.items;
    ARRAY_EACH (site, &trace->sites)
        if (site->total_bytes > fmax(heaviest->total_bytes, 0))
            heaviest = site;
    return heaviest - trace->sites.items;
}

static bool load(struct app *app, struct pane *pane, struct error *error)
{
    const struct summary *summary = &app->report.summary;
    struct timeline *timeline = pane->state;
    struct step_trace *trace = &timeline->trace;
    if (!step_trace_load(app->db, summary, app_rank(app), false, trace, error))
        return false;
    if (!(trace->time_ns > 0))
        return FAIL(error,
                    "This session does not say how long its tasks took, so it has no timeline.");
    size_t first = heaviest_site(trace);
    timeline->window =
        (struct time_window){0, trace->time_ns, middle_ns(&trace->sites.items[first])};
    return point_at(app, timeline, first, error);
}

static void unload(struct pane *pane)
{
    step_trace_free(&((struct timeline *)pane->state)->trace);
}

static void draw_title(const struct app *app, const struct timeline *timeline, struct area line)
{
    double zoom = timeline->trace.time_ns / timeline->window.length_ns;
    draw_text(&line, STYLE_TITLE, "The mean step");
    if (app->report.summary.ranks.count > 1)
        draw_format(&line, STYLE_TITLE, " of rank %" PRId64 " (%s for the next)", app_rank(app),
                    action_key_label(ACTION_RANK));
    if (zoom > 1)
        draw_item(&line, STYLE_PLAIN, "zoom %.0fx", zoom);
    if (!timeline->trace.has_times)
        draw_item(&line, STYLE_WARNING, "no start times, so tasks lie end to end");
}

static void draw_pointed(const struct timeline *timeline, struct area area)
{
    const struct site_call *pointed = &timeline->pointed;
    const struct ranking_row *row = &pointed->figures;
    struct area line = take_top(&area, 1);
    draw_format(&line, STYLE_WARNING, "At %s  ", show_ns(timeline->window.cursor_ns).text);
    draw_elided(&line, STYLE_STRONG, row->name ? row->name : NO_LAYER);
    if (pointed->phase)
        draw_item(&line, STYLE_PLAIN, "%s", pointed->phase);

    line = take_top(&area, 1);
    draw_format(&line, STYLE_PLAIN, "%s: ", pointed->op ? pointed->op : NO_OP);
    draw_elided(&line, STYLE_PLAIN, pointed->kernel);

    line = take_top(&area, 1);
    draw_format(&line, STYLE_PLAIN, "%s, ", show_ns(row->time_ns).text);
    draw_traffic(&line, row);
    draw_pace(&line, row);
}

static void draw(struct app *app, struct pane *pane, struct area area)
{
    const struct summary *summary = &app->report.summary;
    struct timeline *timeline = pane->state;
    if (area.height >= TALL_ROWS && summary->regions.count) {
        draw_memory_bound_regions(summary,
                                  take_bottom(&area, MIN(REGION_ROWS, summary->regions.count + 2)));
        take_bottom(&area, 1);
    }
    draw_title(app, timeline, take_top(&area, 1));
    draw_pointed(timeline, take_bottom(&area, area.height > 4 * CURSOR_ROWS ? CURSOR_ROWS : 1));
    timeline->columns = draw_timeline_chart(summary, &timeline->trace, timeline->window, area);
}

static double within(double value, double least, double most)
{
    return fmax(least, fmin(value, most));
}

/* The cursor stays where it is on the screen. */
static void zoom(struct timeline *timeline, double factor)
{
    struct time_window *window = &timeline->window;
    double length_ns =
        fmin(fmax(window->length_ns * factor, SHORTEST_WINDOW_NS), timeline->trace.time_ns);
    window->start_ns =
        window->cursor_ns - (window->cursor_ns - window->start_ns) * length_ns / window->length_ns;
    window->length_ns = length_ns;
}

static void follow_cursor(struct time_window *window, double step_ns)
{
    window->cursor_ns = within(window->cursor_ns, 0, step_ns);
    if (window->cursor_ns < window->start_ns ||
        window->cursor_ns > window->start_ns + window->length_ns)
        window->start_ns = window->cursor_ns - window->length_ns / 2;
    window->start_ns = within(window->start_ns, 0, step_ns - window->length_ns);
}

/* Where the request puts the cursor, or NAN. */
static double new_cursor_ns(const struct timeline *timeline, struct request request)
{
    const struct time_window *window = &timeline->window;
    double column_ns = window->length_ns / MAX(timeline->columns, 1);
    switch (request.action) {
    case ACTION_LEFT:
        return window->cursor_ns - column_ns;
    case ACTION_RIGHT:
        return window->cursor_ns + column_ns;
    case ACTION_PAGE_UP:
        return window->cursor_ns - window->length_ns / 4;
    case ACTION_PAGE_DOWN:
        return window->cursor_ns + window->length_ns / 4;
    case ACTION_FIRST:
        return 0;
    case ACTION_LAST:
        return timeline->trace.time_ns;
    case ACTION_SELECT:
        return window->start_ns + (request.index + 0.5) * column_ns;
    default:
        return NAN;
    }
}

static bool act(struct app *app, struct pane *pane, struct request request)
{
    struct timeline *timeline = pane->state;
    const struct step_trace *trace = &timeline->trace;
    if (pane->failure)
        return false;

    size_t index = timeline->pointed_index;
    double cursor_ns = new_cursor_ns(timeline, request);
    if (request.action == ACTION_EXPAND || request.action == ACTION_COLLAPSE) {
        zoom(timeline, request.action == ACTION_EXPAND ? 0.5 : 2);
    } else if (request.action == ACTION_UP || request.action == ACTION_DOWN) {
        index =
            clamp((int)index + (request.action == ACTION_UP ? -1 : 1), 0, trace->sites.count - 1);
        timeline->window.cursor_ns = middle_ns(&trace->sites.items[index]);
    } else if (!isnan(cursor_ns)) {
        index = step_trace_find(trace, cursor_ns);
        timeline->window.cursor_ns = cursor_ns;
    } else {
        return false;
    }
    follow_cursor(&timeline->window, trace->time_ns);
    pane->was_used = true;
    struct error error;
    if (!point_at(app, timeline, index, &error))
        app_notify(app, "%s", error.message);
    return true;
}

static bool find_subject(struct app *app, struct pane *pane, struct subject *subject)
{
    const struct site_call *pointed = &((const struct timeline *)pane->state)->pointed;
    if (app->report.summary.has_layers && pointed->figures.name)
        subject_set(subject, BY_LAYER, pointed->figures.name);
    else if (pointed->op)
        subject_set(subject, BY_OP, pointed->op);
    else
        subject_set(subject, BY_KERNEL, pointed->kernel ? pointed->kernel : "");
    return true;
}

const struct view timeline_view = {
    .title = "Timeline",
    .state_bytes = sizeof(struct timeline),
    .hints = (const struct hint[]){{ACTION_RIGHT, "move"},
                                   {ACTION_DOWN, "next task"},
                                   {ACTION_EXPAND, "zoom in"},
                                   {ACTION_COLLAPSE, "out"},
                                   {ACTION_OPEN, "open"},
                                   {0}},
    .load = load,
    .unload = unload,
    .draw = draw,
    .act = act,
    .find_subject = find_subject,
};
