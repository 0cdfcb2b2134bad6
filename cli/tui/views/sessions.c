/* The database's sessions, to pick the one to show or the one to compare it with. */
#include "cli/tui/views/views.h"

struct sessions {
    ARRAY(struct session_row) rows;
    struct intern_table texts;
};

#define FIELD(...) COLUMN(struct session_row, __VA_ARGS__, NULL)

static const struct grid_column columns[] = {
    {FIELD(id, "ID", AS_ID)},
    {FIELD(name, "NAME", AS_TEXT), .least_cells = 20},
    {FIELD(source, "SOURCE", AS_TEXT), 2},
    {FIELD(device, "DEVICE", AS_TEXT), 1},
    {FIELD(bytes, "BYTES/STEP", AS_BYTES), .has_basis = true},
    {FIELD(step_time_ns, "TIME/STEP", AS_NS)},
    {FIELD(time_basis, "TIMED", AS_TEXT)},
    {FIELD(created_at, "CREATED", AS_TEXT), 3, .least_cells = 20},
    {FIELD(command, "COMMAND", AS_TEXT), 4},
};

static bool picks_before(const struct pane *pane)
{
    return pane->view == &before_view;
}

static bool load(struct app *app, struct pane *pane, struct error *error)
{
    struct sessions *sessions = pane->state;
    int64_t shown_id = app->report.summary.id;
    struct query query = select_sessions(app->db);
    for (struct session_row row; query_read_next(&query, &row, &sessions->texts);) {
        row.bytes = row.has_few_bytes ? NAN : row.bytes;
        if (!picks_before(pane) || row.id != shown_id)
            *ARRAY_PUSH(&sessions->rows) = row;
    }
    if (!query_end(&query, error))
        return false;
    if (!sessions->rows.count)
        return FAIL(error, "There is no other session to compare with. Change one thing, and "
                           "record or import again into the same database.");

    int chosen = 0;
    grid_add_columns(&pane->grid, columns, COUNT_OF(columns));
    ARRAY_EACH (row, &sessions->rows) {
        grid_add_row(&pane->grid, row)->basis = row->basis;
        if (row->id <= shown_id)
            chosen = row - sessions->rows.items;
    }
    grid_arrange(&pane->grid);
    grid_select_row(&pane->grid, chosen);
    return true;
}

static void unload(struct pane *pane)
{
    struct sessions *sessions = pane->state;
    free(sessions->rows.items);
    intern_free(&sessions->texts);
    *sessions = (struct sessions){0};
}

static void draw(struct app *app, struct pane *pane, struct area area)
{
    if (picks_before(pane))
        draw_heading(&area, "Compare %s with which earlier run?", app->report.summary.name);
    else
        draw_heading(&area, "Sessions");
    grid_draw(&pane->grid, area);
}

static bool act(struct app *app, struct pane *pane, struct request request)
{
    const struct session_row *row = grid_selected_fields(&pane->grid);
    if (request.action != ACTION_OPEN || !row)
        return false;
    if (picks_before(pane))
        app_compare_with(app, known_from_real(row->id));
    else
        app_show_session(app, known_from_real(row->id), NULL);
    return true;
}

static const struct hint hints[] = {{ACTION_OPEN, "pick"}, {0}};

const struct view sessions_view = {"Sessions", sizeof(struct sessions), hints, load, unload, draw,
                                   act};
const struct view before_view = {"Compare", sizeof(struct sessions), hints, load, unload, draw,
                                 act};
