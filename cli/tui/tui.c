#include "cli/tui/tui.h"

#include "cli/tui/app.h"
#include "schema/util/clock.h"

enum { IDLE_WAIT_MS = 1000, SQL_STEPS_PER_CHECK = 20000, PATIENCE_NS = 200 * NS_PER_MS };

/* A query that is under way. */
struct wait {
    int64_t start_ns;
    bool was_announced;
};

static int watch_query(void *context)
{
    struct wait *wait = context;
    if (!wait->was_announced && clock_ns(CLOCK_MONOTONIC) - wait->start_ns > PATIENCE_NS) {
        wait->was_announced = true;
        app_draw_busy();
    }
    return terminal_wants_stop();
}

/* Ctrl-C ends a slow load instead of the program. */
static void load_patiently(struct app *app)
{
    struct wait wait = {.start_ns = clock_ns(CLOCK_MONOTONIC)};
    sqlite3_progress_handler(app->db, SQL_STEPS_PER_CHECK, watch_query, &wait);
    app_load_pane(app);
    sqlite3_progress_handler(app->db, 0, NULL, NULL);
    if (wait.was_announced)
        terminal_forget_interrupt();
}

static void run(struct app *app)
{
    while (!app->is_done) {
        load_patiently(app);
        app_draw(app);
        struct input input;
        do
            input = terminal_read(IDLE_WAIT_MS);
        while (input.kind == INPUT_NONE);
        app_handle(app, input);
    }
}

bool tui_run(sqlite3 *db, const struct tui_start *start, struct error *error)
{
    struct app app;
    bool ok = app_init(&app, db, start, error) && terminal_open(error);
    if (ok) {
        app.first_grouping = start->grouping;
        if (start->before_id)
            app_compare_with(&app, start->before_id);
        else if (start->grouping)
            app_go_to_tab(&app, TAB_LAYERS);
        run(&app);
        terminal_close();
    }
    app_free(&app);
    return ok;
}
