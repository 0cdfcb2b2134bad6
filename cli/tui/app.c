#include "cli/tui/app.h"

#include "cli/tui/views/views.h"
#include "schema/util/format.h"

/* About as many as can be summed while a key still feels instant. */
enum { MOST_SITES_PER_KEY = 10000 };

static const struct view *const tab_views[TAB_COUNT] = {
    &overview_view, &layers_view, &timeline_view, &roofline_view,
    &paths_view,    &advice_view, &diff_view,
};

static struct pane pane_new(const struct view *view)
{
    return (struct pane){view, allocate(1, view->state_bytes)};
}

void pane_unload(struct pane *pane)
{
    if (pane->is_loaded && pane->view->unload)
        pane->view->unload(pane);
    grid_clear(&pane->grid);
    free(pane->failure);
    pane->failure = NULL;
    pane->is_loaded = pane->was_used = false;
}

bool pane_has_table(const struct pane *pane)
{
    return pane->grid.columns.count && !pane->grid.is_excerpt;
}

static void pane_free(struct pane *pane)
{
    pane_unload(pane);
    grid_free(&pane->grid);
    free(pane->state);
}

struct pane *app_pane(struct app *app)
{
    return app->overlays.count ? &app->overlays.items[app->overlays.count - 1]
                               : &app->tabs[app->tab];
}

void app_load_pane(struct app *app)
{
    struct pane *pane = app_pane(app);
    if (pane->is_loaded)
        return;
    pane->is_loaded = true;
    struct error error;
    if (pane->view->load && !pane->view->load(app, pane, &error)) {
        pane->failure = text_copy(error.message);
        grid_clear(&pane->grid);
    }
}

void *app_open_overlay(struct app *app, const struct view *view)
{
    if (app_pane(app)->view == view)
        app_close_overlay(app);
    *ARRAY_PUSH(&app->overlays) = pane_new(view);
    return app_pane(app)->state;
}

void app_close_overlay(struct app *app)
{
    pane_free(app_pane(app));
    app->overlays.count--;
}

static void close_overlays(struct app *app)
{
    while (app->overlays.count)
        app_close_overlay(app);
}

int app_tab_count(const struct app *app)
{
    return app->before_id ? TAB_COUNT : TAB_DIFF;
}

void app_go_to_tab(struct app *app, enum tab tab)
{
    close_overlays(app);
    struct pane *left = app_pane(app);
    if (left->was_used && left->view->find_subject)
        left->view->find_subject(app, left, &app->subject);
    left->was_used = false;
    /* The paths follow the subject, and what failed or was cancelled gets another try. */
    if (tab == TAB_PATHS || app->tabs[tab].failure)
        pane_unload(&app->tabs[tab]);
    app->tab = tab;
}

static bool load_session(struct app *app, int64_t session_id, const char *step_kind,
                         struct error *error)
{
    struct report report;
    if (!report_load(app->db,
                     &(struct report_request){session_id, step_kind, .database = app->database},
                     &report, error)) {
        report_free(&report);
        return false;
    }
    close_overlays(app);
    for (int tab = 0; tab < TAB_COUNT; tab++)
        pane_unload(&app->tabs[tab]);
    subject_free(&app->subject);
    report_free(&app->report);
    app->report = report;
    app->rank_index = summary_main_rank(&app->report.summary);
    if (!step_kind && memory_has_run_out(&report.memory))
        app_open_overlay(app, &memory_view);
    return true;
}

void app_show_session(struct app *app, int64_t session_id, const char *step_kind)
{
    struct error error;
    if (!load_session(app, session_id, step_kind, &error))
        app_notify(app, "%s", error.message);
}

void app_compare_with(struct app *app, int64_t before_id)
{
    app->before_id = before_id;
    app_go_to_tab(app, TAB_DIFF);
    pane_unload(&app->tabs[TAB_DIFF]);
}

bool app_init(struct app *app, sqlite3 *db, const struct tui_start *start, struct error *error)
{
    *app = (struct app){.db = db, .database = start->database};
    for (int tab = 0; tab < TAB_COUNT; tab++)
        app->tabs[tab] = pane_new(tab_views[tab]);
    return load_session(app, start->session_id, start->step_kind, error);
}

void app_free(struct app *app)
{
    close_overlays(app);
    free(app->overlays.items);
    for (int tab = 0; tab < TAB_COUNT; tab++)
        pane_free(&app->tabs[tab]);
    subject_free(&app->subject);
    report_free(&app->report);
    free(app->search);
    free(app->sql);
    free(app->notice);
}

int64_t app_rank(const struct app *app)
{
    const struct summary *summary = &app->report.summary;
    return summary->ranks.count ? known_from_real(summary->ranks.items[app->rank_index].rank) : 0;
}

struct ranking_filter app_site_filter(const struct app *app, const char *phase)
{
    const struct kind_summary *kind = app->report.summary.kind;
    bool is_too_many = kind->ranks > 1 && kind->ranks * kind->tasks > MOST_SITES_PER_KEY;
    return (struct ranking_filter){phase, is_too_many, app_rank(app)};
}

void app_notify(struct app *app, const char *format, ...)
{
    free(app->notice);
    FORMAT_NEW(app->notice, format);
}
