/* From a key or a click to a change of state. */
#include "cli/tui/app.h"

#include "cli/tui/views/views.h"

enum { ROWS_PER_WHEEL_CLICK = 3 };

static void replace_text(char **text, char *new_text)
{
    free(*text);
    *text = new_text;
}

static void search(struct app *app, int step)
{
    struct pane *pane = app_pane(app);
    pane->was_used = true;
    if (!app->search)
        app_notify(app, "Nothing to search for yet; press %s", action_key_label(ACTION_SEARCH));
    else if (!grid_search(&pane->grid, app->search, step))
        app_notify(app, "No match for '%s'", app->search);
}

static void ask(struct app *app, enum action action, const char *label, const char *text,
                const char *previous)
{
    app->asking = action;
    app->prompt.label = label;
    app->prompt.previous = previous;
    prompt_set_text(&app->prompt, text);
}

/* A filter and a search follow each key. A query waits for Enter. */
static void answer(struct app *app, int key)
{
    struct grid *grid = &app_pane(app)->grid;
    enum action asked = app->asking;
    enum prompt_state state = prompt_edit(&app->prompt, key);
    char *text = state == PROMPT_CANCELLED ? text_copy("") : prompt_text(&app->prompt);
    bool is_final = state == PROMPT_ACCEPTED && *text;
    if (state != PROMPT_EDITING)
        app->asking = ACTION_NONE;

    if (asked == ACTION_FILTER) {
        grid_set_filter(grid, text);
    } else if (asked == ACTION_SEARCH && is_final) {
        replace_text(&app->search, text_copy(text));
        search(app, 0);
    } else if (asked == ACTION_SEARCH) {
        grid_search(grid, text, 0);
    } else if (is_final) {
        replace_text(&app->sql, text_copy(text));
        app_open_overlay(app, &sql_view);
    }
    free(text);
}

static bool act_on_table(struct app *app, struct grid *grid, struct request request)
{
    switch (request.action) {
    case ACTION_SEARCH:
        ask(app, ACTION_SEARCH, "Search:", NULL, app->search);
        return true;
    case ACTION_NEXT_MATCH:
    case ACTION_PREVIOUS_MATCH:
        search(app, request.action == ACTION_NEXT_MATCH ? 1 : -1);
        return true;
    case ACTION_FILTER:
        ask(app, ACTION_FILTER, "Filter:", grid->filter, NULL);
        return true;
    case ACTION_BACK:
        if (!grid->filter)
            return false;
        grid_set_filter(grid, NULL);
        return true;
    default:
        return grid_act(grid, request);
    }
}

static bool act_on_pane(struct app *app, struct request request)
{
    struct pane *pane = app_pane(app);
    const struct view *view = pane->view;
    if (view->act && view->act(app, pane, request))
        return true;
    if (pane->failure)
        return false;
    if (request.action == ACTION_OPEN && view->find_subject) {
        if (view->find_subject(app, pane, &app->subject))
            app_open_overlay(app, &details_view);
        return true;
    }
    if (!pane_has_table(pane))
        return scroller_move(&pane->page, request);
    int before = grid_selected_row(&pane->grid);
    bool is_taken = act_on_table(app, &pane->grid, request);
    pane->was_used |= grid_selected_row(&pane->grid) != before;
    return is_taken;
}

static void show_next_step_kind(struct app *app)
{
    const struct summary *summary = &app->report.summary;
    size_t next = (summary->kind - summary->kinds.items + 1) % summary->kinds.count;
    if (summary->kinds.count == 1)
        app_notify(app, "This session has only one kind of step");
    else
        app_show_session(app, summary->id, summary->kinds.items[next].name);
}

static void show_next_rank(struct app *app)
{
    size_t count = app->report.summary.ranks.count;
    if (count < 2) {
        app_notify(app, "Only one rank has this kind of step");
        return;
    }
    app->rank_index = (app->rank_index + 1) % count;
    pane_unload(&app->tabs[TAB_TIMELINE]);
    pane_unload(app_pane(app));
}

static void go_to_view(struct app *app, struct request request)
{
    int count = app_tab_count(app);
    if (request.action != ACTION_GO_TO_VIEW)
        app_go_to_tab(app,
                      (app->tab + (request.action == ACTION_NEXT_VIEW ? 1 : count - 1)) % count);
    else if (request.index < count)
        app_go_to_tab(app, request.index);
    else
        app_open_overlay(app, &before_view);
}

static void toggle_overlay(struct app *app, const struct view *view)
{
    if (app_pane(app)->view == view)
        app_close_overlay(app);
    else
        app_open_overlay(app, view);
}

static void act_on_app(struct app *app, struct request request)
{
    static const struct view *const overlays[] = {
        [ACTION_SESSIONS] = &sessions_view, [ACTION_COMPARE] = &before_view,
        [ACTION_NOTES] = &notes_view,       [ACTION_ON_CHIP] = &intermediates_view,
        [ACTION_HELP] = &help_view,         [ACTION_COLLECTIVES] = &collectives_view,
        [ACTION_MEMORY] = &memory_view,
    };
    switch (request.action) {
    case ACTION_NEXT_VIEW:
    case ACTION_PREVIOUS_VIEW:
    case ACTION_GO_TO_VIEW:
        go_to_view(app, request);
        break;
    case ACTION_BACK:
    case ACTION_CLOSE:
        if (app->overlays.count)
            app_close_overlay(app);
        else
            app->is_done = request.action == ACTION_CLOSE;
        break;
    case ACTION_QUIT:
        app->is_done = true;
        break;
    case ACTION_STEP_KIND:
        show_next_step_kind(app);
        break;
    case ACTION_RANK:
        show_next_rank(app);
        break;
    case ACTION_SQL:
        ask(app, ACTION_SQL, "SQL:", NULL, app->sql);
        break;
    case ACTION_EDIT:
        app_notify(app, "Select a layer, or open a row, to edit its source line");
        break;
    case ACTION_REDRAW:
        terminal_invalidate();
        break;
    default:
        if (request.action < COUNT_OF(overlays) && overlays[request.action])
            toggle_overlay(app, overlays[request.action]);
    }
}

static void act(struct app *app, struct request request)
{
    replace_text(&app->notice, NULL);
    if (!act_on_pane(app, request))
        act_on_app(app, request);
}

void app_handle(struct app *app, struct input input)
{
    if (input.kind == INPUT_STOP) {
        app->is_done = true;
    } else if (app->asking) {
        if (input.kind == INPUT_KEY)
            answer(app, input.key);
    } else if (input.kind == INPUT_KEY) {
        act(app, request_for_key(input.key));
    } else if (input.kind == INPUT_CLICK) {
        act(app, request_for_click(input.x, input.y));
    } else if (input.kind == INPUT_WHEEL_UP || input.kind == INPUT_WHEEL_DOWN) {
        for (int i = 0; i < ROWS_PER_WHEEL_CLICK; i++)
            act(app, (struct request){input.kind == INPUT_WHEEL_UP ? ACTION_UP : ACTION_DOWN});
    }
}
