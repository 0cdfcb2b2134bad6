/* What surrounds every view: the tabs, the session's line, and the prompt or the hints. */
#include "cli/tui/app.h"

#include "cli/output/text.h"
#include "cli/tui/views/views.h"

#include <inttypes.h>

/* With fewer rows than this, the view gets those of the session's line. */
enum { ROOMY_ROWS = 12 };

static void draw_tabs(const struct app *app, struct area line)
{
    int count = app_tab_count(app);
    int cells = 0;
    for (int tab = 0; tab < count; tab++)
        cells += text_width(app->tabs[tab].view->title) + text_width(" 1  ");
    bool all_fit = cells <= line.width;

    for (int tab = 0; tab < count; tab++) {
        bool is_current = tab == (int)app->tab;
        struct area spot = line;
        draw_format(&line, STYLE_KEY, " %d ", tab + 1);
        if (all_fit || is_current)
            draw_format(&line, STYLE_PLAIN, "%s ", app->tabs[tab].view->title);
        spot.width -= line.width;
        if (is_current)
            draw_restyle(spot, STYLE_SELECTED);
        hotspot_add(spot, ACTION_GO_TO_VIEW, tab);
    }
    if (line.width > text_width("memprof "))
        draw_right(&line, STYLE_FAINT, "memprof ");
}

/* Kinds with steady steps come first. Loading and warm-up alone are not worth pointing out. */
static bool has_choice_of_kind(const struct summary *summary)
{
    return summary->kinds.count > 1 &&
           (!summary->kind->is_main || summary->kinds.items[1].steady_steps > 0);
}

static void draw_session_line(const struct summary *summary, struct area line)
{
    const struct kind_summary *kind = summary->kind;
    draw_right(&line, STYLE_PLAIN, basis_legend(kind->basis).text);
    char *level = text_format("  %s, ", summary->level);
    draw_right(&line, STYLE_PLAIN, level);
    free(level);

    draw_format(&line, STYLE_FAINT, "#%" PRId64 " ", summary->id);
    char *name = text_elide(summary->name, line.width / 3);
    hotspot_add(line, ACTION_SESSIONS, 0);
    draw_text(&line, STYLE_STRONG, name);
    free(name);
    if (!summary->complete)
        draw_item(&line, STYLE_WARNING, "incomplete");
    if (has_choice_of_kind(summary)) {
        hotspot_add(line, ACTION_STEP_KIND, 0);
        draw_item(&line, STYLE_PLAIN, "%s", kind->name ? kind->name : UNKNOWN_TEXT);
    }
    hotspot_add(line, ACTION_NOTES, 0);
    if (kind->steady_steps == 1)
        draw_item(&line, STYLE_PLAIN, "one step");
    else
        draw_item(&line, STYLE_PLAIN, "%.0f steady steps", kind->steady_steps);
    if (kind->mean_ranks < kind->ranks)
        draw_item(&line, STYLE_PLAIN, "busiest stage of %.0f ranks", kind->ranks);
    else if (kind->ranks > 1)
        draw_item(&line, STYLE_PLAIN, "mean of %.0f ranks", kind->ranks);
    if (summary->device)
        draw_item(&line, STYLE_PLAIN, "%s%s", summary->device,
                  summary->device_assumed ? " (assumed)" : "");
}

static int hint_cells(struct hint hint)
{
    return text_width(action_key_label(hint.action)) + text_width(hint.label) + 3;
}

static void draw_hint(struct area spot, struct hint hint)
{
    hotspot_add(spot, hint.action, 0);
    draw_text(&spot, STYLE_KEY, action_key_label(hint.action));
    draw_format(&spot, STYLE_FAINT, " %s", hint.label);
}

static void draw_hints_that_fit(struct area *line, const struct hint *hint)
{
    for (; hint && hint->action && hint_cells(*hint) <= line->width; hint++)
        draw_hint(take_left(line, hint_cells(*hint)), *hint);
}

static void draw_hints(struct app *app, struct area line)
{
    static const struct hint for_sorting[] = {{ACTION_SORT_RIGHT, "sort"}, {0}};
    static const struct hint for_tables[] = {
        {ACTION_SEARCH, "search"}, {ACTION_FILTER, "filter"}, {0}};
    static const struct hint for_kinds[] = {{ACTION_STEP_KIND, "step kind"}, {0}};
    static const struct hint for_ranks[] = {{ACTION_COLLECTIVES, "collectives"}, {0}};
    static const struct hint for_memory[] = {{ACTION_MEMORY, "memory"}, {0}};
    static const struct hint for_tabs[] = {
        {ACTION_SESSIONS, "sessions"}, {ACTION_COMPARE, "diff"}, {ACTION_SQL, "SQL"}, {0}};
    const struct hint help = {ACTION_HELP, "help"};
    const struct hint close = {ACTION_CLOSE, app->overlays.count ? "back" : "quit"};
    draw_hint(take_right(&line, hint_cells(close) - 2), close);
    draw_hint(take_right(&line, hint_cells(help)), help);

    const struct pane *pane = app_pane(app);
    if (pane->grid.filter) {
        draw_format(&line, STYLE_WARNING, "Filter: %s  ", pane->grid.filter);
        draw_hints_that_fit(&line, (const struct hint[]){{ACTION_BACK, "clear"}, {0}});
    }
    draw_hints_that_fit(&line, pane->failure ? NULL : pane->view->hints);
    draw_hints_that_fit(&line,
                        pane_has_table(pane) && !pane->grid.keeps_order ? for_sorting : NULL);
    draw_hints_that_fit(&line, pane_has_table(pane) ? for_tables : NULL);
    if (app->overlays.count)
        return;
    draw_hints_that_fit(&line, app->report.memory.peak ? for_memory : NULL);
    draw_hints_that_fit(&line, has_choice_of_kind(&app->report.summary) ? for_kinds : NULL);
    draw_hints_that_fit(&line, app->report.collectives.rows.count ? for_ranks : NULL);
    draw_hints_that_fit(&line, for_tabs);
}

void app_draw(struct app *app)
{
    struct area area = frame_begin();
    bool is_roomy = area.height >= ROOMY_ROWS;
    hotspots_clear();
    draw_tabs(app, take_top(&area, 1));
    take_left(&area, 1);

    struct area footer = take_bottom(&area, 1);
    take_right(&footer, 1);
    if (app->asking)
        prompt_draw(&app->prompt, footer);
    else if (app->notice)
        draw_elided(&footer, STYLE_WARNING, app->notice);
    else
        draw_hints(app, footer);

    struct area session_line = take_top(&area, is_roomy);
    take_right(&session_line, 1);
    draw_session_line(&app->report.summary, session_line);
    take_right(&area, 1);

    struct pane *pane = app_pane(app);
    if (pane->failure) {
        take_top(&area, is_roomy);
        draw_wrapped(&area, STYLE_WARNING, pane->failure);
    } else if (pane->is_loaded) {
        pane->view->draw(app, pane, area);
    }
    frame_end();
}

void app_draw_busy(void)
{
    struct area area = screen_area();
    struct area footer = take_bottom(&area, 1);
    draw_fill(footer, STYLE_PLAIN, GLYPH_BLANK);
    draw_text(&footer, STYLE_WARNING, " Working; Ctrl-C cancels");
    frame_end();
}
