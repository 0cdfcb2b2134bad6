/* What lies behind a row: its ops with their shapes, their kernels, and the advice about it. */
#include "analyzers/results/sites.h"
#include "cli/tui/source.h"
#include "cli/tui/views/advice_text.h"
#include "cli/tui/views/ranking_rows.h"
#include "cli/tui/views/views.h"

enum {
    MAX_ADVICE_LINES = 3,
    NAME_CELLS = 23,
};

/* An op with one set of shapes, or a kernel of such an op. */
struct work {
    struct kernel_row row;
    int parent; /* a kernel's op; NO_ROW for an op */
};

struct details {
    struct kernel_rows kernels;
    ARRAY(struct work) works;
    struct ranking_filter filter;
    struct ranking_row total;
    const struct ranking_row *layer; /* the subject in the report's ranking, or NULL */
    ARRAY(size_t) advice;
};

static bool load_works(struct app *app, struct details *details, struct error *error)
{
    const struct summary *summary = &app->report.summary;
    details->filter = app_site_filter(app, app->subject.phase);
    bool ok = load_kernels(&(struct selection){app->db, summary, details->filter}, &app->subject,
                           &details->kernels, error);
    details->total = empty_sum(NULL);
    int parent = NO_ROW;
    ARRAY_EACH (kernel, &details->kernels.rows) {
        /* Equal texts have one address. */
        if (parent == NO_ROW || kernel[-1].op != kernel->op ||
            kernel[-1].shapes != kernel->shapes || kernel[-1].phase != kernel->phase ||
            kernel[-1].figures.source != kernel->figures.source ||
            kernel[-1].figures.library_source != kernel->figures.library_source) {
            parent = details->works.count;
            *ARRAY_PUSH(&details->works) = (struct work){
                {empty_sum(kernel->op), kernel->op, kernel->shapes, kernel->phase}, NO_ROW};
        }
        struct ranking_row *op = &details->works.items[parent].row.figures;
        add_to_sum(op, &kernel->figures);
        op->bound = kernel->figures.bound;
        copy_source(op, &kernel->figures);
        add_to_sum(&details->total, &kernel->figures);
        *ARRAY_PUSH(&details->works) = (struct work){*kernel, parent};
    }
    ARRAY_EACH (row, &app->report.ranking.rows)
        if (row->source && intern_count(&app->subject.names) == 1 &&
            app->subject.grouping == BY_LAYER && subject_has(&app->subject, row->name))
            details->layer = row;
    finish_sum(&details->total, &app->report.ranking.total, summary);
    ARRAY_EACH (work, &details->works)
        finish_sum(&work->row.figures, &app->report.ranking.total, summary);
    return ok;
}

static void find_advice(const struct app *app, struct details *details)
{
    const struct actions *actions = &app->report.summary.actions;
    ARRAY_EACH (action, &actions->list) {
        bool is_here = false;
        ARRAY_EACH (layer, &action->layers)
            is_here |= app->subject.grouping == BY_LAYER && subject_has(&app->subject, *layer);
        if (is_here && details->advice.count < MAX_ADVICE_LINES)
            *ARRAY_PUSH(&details->advice) = action - actions->list.items;
    }
}

static void fill_grid(struct grid *grid, const struct details *details)
{
    static const struct column_choice figures[] = {
        {RANKING_BYTES},           {RANKING_READ, 5},  {RANKING_WRITE, 5},
        {RANKING_TENSOR_BYTES, 2}, {RANKING_TIME, 3},  {RANKING_TENSOR_RATIO, 6},
        {RANKING_RATE, 7},         {RANKING_CALLS, 8}, {RANKING_BOUND, 4},
        {RANKING_BASIS, 9},
    };
    static const struct grid_column texts[] = {
        {COLUMN(struct kernel_row, shapes, "SHAPES", AS_TEXT, NULL), 1, .least_cells = NAME_CELLS,
         .shorten = draw_cut},
        {COLUMN(struct ranking_row, source, "SOURCE", AS_TEXT, NULL), 11, .shorten = draw_tail,
         .hides_unknown = true},
        {COLUMN(struct kernel_row, phase, "PHASE", AS_TEXT, NULL), 10},
    };
    struct column name = ranking_column(BY_OP, RANKING_NAME);
    name.heading = "OP, KERNEL";
    grid_add_column(grid, name, 0)->least_cells = NAME_CELLS;
    grid_add_columns(grid, texts, COUNT_OF(texts));
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (figures[i].which == (isnan(details->total.bytes) ? RANKING_TIME : RANKING_BYTES))
            grid_sort_at_first_by(grid, grid->columns.count);
        add_ranking_column(grid, BY_OP, figures[i]);
    }
    ARRAY_EACH (work, &details->works) {
        struct grid_row *row = add_ranking_row(grid, &work->row.figures);
        row->parent = work->parent;
        row->unfolded = true;
    }
    grid_arrange(grid);
}

static bool load(struct app *app, struct pane *pane, struct error *error)
{
    bool ok = load_works(app, pane->state, error);
    find_advice(app, pane->state);
    fill_grid(&pane->grid, pane->state);
    return ok;
}

static void unload(struct pane *pane)
{
    struct details *details = pane->state;
    free(details->works.items);
    free(details->advice.items);
    free(details->kernels.rows.items);
    intern_free(&details->kernels.texts);
    *details = (struct details){0};
}

/* The row whose source line stands for the selection. A kernel with no op has its layer's. */
static const struct ranking_row *selected_source(const struct pane *pane)
{
    const struct details *details = pane->state;
    const struct work *work = grid_selected_fields(&pane->grid);
    if (work && work->row.figures.source)
        return &work->row.figures;
    return details->layer ? details->layer : &details->total;
}

static void draw_work(const struct work *work, struct area area)
{
    draw_heading(&area, "%s", work->row.figures.name ? work->row.figures.name : UNKNOWN_TEXT);
    struct area line = take_top(&area, 1);
    draw_traffic(&line, &work->row.figures);
    draw_pace(&line, &work->row.figures);
    if (work->row.launch)
        draw_wrapped(&area, STYLE_PLAIN, work->row.launch);
    draw_wrapped(&area, STYLE_FAINT,
                 work->parent == NO_ROW ? work->row.shapes : work->row.full_name);
}

static void draw(struct app *app, struct pane *pane, struct area area)
{
    const struct details *details = pane->state;
    draw_heading(&area, "%s", app->subject.label);
    struct area line = take_top(&area, 1);
    bool by_time = app->report.ranking.is_by_time;
    draw_format(
        &line, STYLE_STRONG, "%s of the step's %s",
        show_percent(by_time ? details->total.time_percent : details->total.share_percent).text,
        by_time ? "time" : "bytes");
    draw_totals(&line, &details->total);
    draw_filter(&line, details->filter);
    if (details->total.basis)
        draw_item(&line, STYLE_PLAIN, "%s", details->total.basis);

    ARRAY_EACH (heavy, &app->report.summary.actions.heaviest)
        if (heavy->layer && app->subject.grouping == BY_LAYER && !app->subject.phase &&
            text_is(app->subject.label, heavy->layer))
            draw_wrapped(&area, STYLE_PLAIN, heavy->sentence);

    int advice_rows = details->advice.count ? details->advice.count + 1 : 0;
    int work_rows = area.height >= TALL_ROWS ? 8 : area.height / 4;
    const struct ranking_row *code = selected_source(pane);
    int source_rows = !code->source ? 0 : area.height >= TALL_ROWS ? 8 : area.height / 4;
    int grid_rows = MAX(area.height - advice_rows - work_rows - source_rows, 3);
    grid_draw(&pane->grid, take_top(&area, MIN(grid_rows, (int)pane->grid.rows.count + 2)));
    struct area work_area = take_top(&area, work_rows);
    if (grid_selected_fields(&pane->grid))
        draw_work(grid_selected_fields(&pane->grid), work_area);
    draw_sources(take_top(&area, source_rows), code->source, code->library_source,
                 code->source_kind);

    if (advice_rows)
        draw_heading(&area, "Advice, with gains for the whole step (%s opens the first)",
                     action_key_label(ACTION_OPEN));
    ARRAY_EACH (index, &details->advice) {
        line = take_top(&area, 1);
        draw_advice_briefly(line, &app->report.summary, *index);
        hotspot_add(line, ACTION_OPEN, index - details->advice.items);
    }
}

static bool act(struct app *app, struct pane *pane, struct request request)
{
    const struct details *details = pane->state;
    const struct ranking_row *code = selected_source(pane);
    if (source_act(app, request, code->source, code->library_source))
        return true;
    if (request.action != ACTION_OPEN || (size_t)request.index >= details->advice.count)
        return false;
    open_advice_page(app, details->advice.items[request.index]);
    return true;
}

const struct view details_view = {
    .title = "Details",
    .state_bytes = sizeof(struct details),
    .hints = (const struct hint[]){{ACTION_EDIT, "edit"}, {0}},
    .load = load,
    .unload = unload,
    .draw = draw,
    .act = act,
};
