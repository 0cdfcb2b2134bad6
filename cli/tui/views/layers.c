/* The ranking, flat or as a tree, by any grouping and phase. */
#include "cli/tui/source.h"
#include "cli/tui/views/layer_tree.h"
#include "cli/tui/views/views.h"
#include "schema/facts.h"

#include <string.h>

enum { GROUPING_COUNT = BY_KERNEL + 1, PHASE_COUNT = PHASE_OPTIMIZER + 1, SHORT_ROWS = 12 };

struct layers {
    bool grouping_is_chosen; /* otherwise it is the best that the session allows */
    enum grouping grouping;
    enum phase phase;
    struct ranking_filter filter;
    struct ranking own_ranking; /* unless the report's will do */
    struct layer_tree tree;
    bool has_sources;
};

static bool is_nested(const struct layers *layers)
{
    return layers->tree.is_nested && layers->grouping == BY_LAYER;
}

static void choose_grouping(struct app *app, struct layers *layers)
{
    for (int i = 0; app->first_grouping && i < GROUPING_COUNT; i++) {
        if (strcmp(app->first_grouping, grouping_name(i)) == 0) {
            layers->grouping = i;
            layers->grouping_is_chosen = true;
        }
    }
    app->first_grouping = NULL;
    if (!layers->grouping_is_chosen)
        layers->grouping = app->report.ranking.grouping;
}

static void add_nodes(struct grid *grid, const struct layers *layers)
{
    bool nested = is_nested(layers);
    ARRAY_EACH (node, &layers->tree.nodes) {
        if (!nested && !(node->figures.calls > 0))
            continue;
        struct grid_row *row = add_ranking_row(grid, &node->figures);
        row->repeats = node->repeats;
        if (nested) {
            row->parent = node->parent;
            row->label = node->label;
        }
    }
    grid_arrange(grid);
}

/* Shows the way down to the heaviest layer. */
static void unfold_heaviest(struct grid *grid)
{
    for (size_t i = 0; i < grid->order.count; i++) {
        int row = grid->order.items[i];
        if (!grid->rows.items[row].has_children) {
            grid_select_row(grid, row);
            break;
        }
    }
    grid->scroller.selected = 0;
}

static bool load(struct app *app, struct pane *pane, struct error *error)
{
    struct layers *layers = pane->state;
    const struct ranking *ranking = &app->report.ranking;
    choose_grouping(app, layers);
    layers->filter = app_site_filter(app, phase_name(layers->phase));
    bool needs_own = layers->phase || layers->grouping != ranking->grouping;
    layers->filter.one_rank &=
        needs_own && (layers->grouping == BY_OP || layers->grouping == BY_KERNEL);
    if (needs_own) {
        ranking = &layers->own_ranking;
        if (!ranking_load(app->db, &app->report.summary, layers->grouping, layers->filter,
                          &layers->own_ranking, error))
            return false;
    }
    layers->has_sources = false;
    ARRAY_EACH (row, &ranking->rows)
        layers->has_sources |= row->source != NULL;
    layer_tree_build(&layers->tree, ranking, &app->report.summary);
    add_ranking_columns(&pane->grid, ranking->rows.count ? ranking : &app->report.ranking);
    add_nodes(&pane->grid, layers);
    unfold_heaviest(&pane->grid);
    return true;
}

static void unload(struct pane *pane)
{
    struct layers *layers = pane->state;
    layer_tree_clear(&layers->tree);
    ranking_free(&layers->own_ranking);
}

static void draw_settings(const struct layers *layers, struct area line)
{
    const struct ranking_row *total = &layers->tree.ranking->total;
    draw_format(&line, STYLE_TITLE, "By %s", grouping_name(layers->grouping));
    if (is_nested(layers))
        draw_item(&line, STYLE_PLAIN, "tree");
    if (layers->tree.folds_repeats)
        draw_item(&line, STYLE_PLAIN, "repeats folded");
    draw_filter(&line, layers->filter);
    if (total->calls > 0)
        draw_totals(&line, total);
}

/* The column may have had to shorten the name. */
static void draw_selection(const struct ranking_row *row, struct area line)
{
    draw_elided(&line, STYLE_STRONG, row->name);
    if (row->class_name)
        draw_item(&line, STYLE_PLAIN, "%s", row->class_name);
    draw_item(&line, STYLE_PLAIN, "%s", show_ns(row->time_ns).text);
    draw_pace(&line, row);
}

static void draw(struct app *app, struct pane *pane, struct area area)
{
    (void)app;
    const struct layers *layers = pane->state;
    const struct ranking_row *selected = grid_selected_fields(&pane->grid);
    draw_settings(layers, take_top(&area, 1));
    if (!pane->grid.rows.count && layers->phase) {
        struct area line = area_at(area, 0, 1);
        draw_format(&line, STYLE_PLAIN, "This step has no %s work.", phase_name(layers->phase));
        return;
    }
    if (selected && layers->has_sources && area.height > SHORT_ROWS)
        draw_sources(take_bottom(&area, area.height >= TALL_ROWS ? 8 : 2), selected->source,
                     selected->library_source, selected->source_kind);
    if (selected && area.height > 4)
        draw_selection(selected, take_bottom(&area, 1));
    grid_draw(&pane->grid, area);
}

static bool act(struct app *app, struct pane *pane, struct request request)
{
    struct layers *layers = pane->state;
    struct layer_tree *tree = &layers->tree;
    const struct ranking_row *selected = grid_selected_fields(&pane->grid);
    if (selected && layers->grouping == BY_LAYER &&
        source_act(app, request, selected->source, selected->library_source))
        return true;
    if (request.action == ACTION_GROUP) {
        layers->grouping = (layers->grouping + 1) % GROUPING_COUNT;
        layers->grouping_is_chosen = true;
    } else if (request.action == ACTION_TREE) {
        tree->is_nested = !is_nested(layers);
        layers->grouping = BY_LAYER;
        layers->grouping_is_chosen = tree->is_nested;
    } else if (request.action == ACTION_REPEATS) {
        tree->folds_repeats = !tree->folds_repeats;
    } else if (request.action == ACTION_PHASE) {
        layers->phase = (layers->phase + 1) % PHASE_COUNT;
    } else {
        return false;
    }
    pane_unload(pane);
    return true;
}

static bool find_subject(struct app *app, struct pane *pane, struct subject *subject)
{
    (void)app;
    const struct layers *layers = pane->state;
    const struct layer_node *node = grid_selected_fields(&pane->grid);
    if (!node)
        return false;
    layer_tree_subject(&layers->tree, node - layers->tree.nodes.items, subject);
    subject->phase = phase_name(layers->phase);
    return true;
}

const struct view layers_view = {
    .title = "Layers",
    .state_bytes = sizeof(struct layers),
    .hints = (const struct hint[]){{ACTION_OPEN, "open"},
                                   {ACTION_TREE, "tree"},
                                   {ACTION_REPEATS, "repeats"},
                                   {ACTION_GROUP, "group"},
                                   {ACTION_PHASE, "phase"},
                                   {0}},
    .load = load,
    .unload = unload,
    .draw = draw,
    .act = act,
    .find_subject = find_subject,
};
