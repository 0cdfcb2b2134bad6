#include "cli/tui/views/advice_text.h"

#include "cli/tui/source.h"
#include "cli/tui/views/views.h"
#include "schema/util/sentence.h"

enum { LABEL_CELLS = 10, READABLE_CELLS = 110 };

/* The caller frees it. NULL where nothing is saved. */
static char *describe_gain(const struct kind_summary *kind, const struct action_summary *item)
{
    bool is_batch = action_is_batch(item);
    double parts = is_batch ? kind->samples : 1;
    struct sentence gain = {0};
    bool has_range = !isnan(item->saved_bytes_low);
    if (has_range)
        sentence_add(&gain, "%s",
                     show_byte_range(item->saved_bytes_low, item->saved_bytes_high).text);
    else if (item->saved_bytes > 0)
        sentence_add(&gain, "%s", show_bytes(item->saved_bytes / parts).text);
    if (!has_range && item->saved_bytes > 0 && !isnan(item->saved_percent))
        sentence_add(&gain, " (%.*f%%%s)", item->saved_percent < 9.5,
                     is_batch ? fmin(item->saved_percent, 99) : item->saved_percent,
                     kind_is_partial(kind) ? " of known" : "");
    if (item->saved_ns > 0)
        sentence_list(&gain, ", ", "%s%s", show_ns(item->saved_ns / parts).text,
                      kind_is_traced(kind) ? " traced" : "");
    if (gain.text && is_batch)
        sentence_add(&gain, " a sample");
    return gain.text;
}

struct area draw_advice_briefly(struct area area, const struct summary *summary, size_t index)
{
    const struct action_summary *item = &summary->actions.list.items[index];
    char *gain = describe_gain(summary->kind, item);
    char *saving = gain ? text_format("saves %s%s", isnan(item->saved_bytes_low) ? "~" : "", gain)
                        : text_copy("");
    struct area title = take_top(&area, 1), line = title;
    line.width = MIN(line.width, READABLE_CELLS);
    draw_format(&line, STYLE_KEY, "%zu ", index + 1);
    take_left(&area, line.x - area.x);

    if (area.height == 0 || text_width(item->summary) + text_width(saving) + 2 <= line.width) {
        draw_right(&line, STYLE_GOOD, saving);
        take_right(&line, gain ? 2 : 0);
    } else if (gain) {
        struct area own_line = area.height > 1 ? take_top(&area, 1) : area;
        draw_format(&own_line, STYLE_GOOD, "%s  ", saving);
        area = own_line.y == area.y ? own_line : area;
    }
    draw_cut(&line, STYLE_STRONG, item->summary);
    draw_wrapped(&area, STYLE_PLAIN, item->how);
    free(saving);
    free(gain);
    return title;
}

static void draw_field(struct area *area, const char *label, enum style style, const char *text)
{
    if (!text)
        return;
    struct area body = *area;
    struct area margin = take_left(&body, LABEL_CELLS);
    draw_text(&margin, STYLE_FAINT, label);
    body.width = MIN(body.width, READABLE_CELLS);
    draw_wrapped(&body, style, text);
    take_top(area, body.y - area->y);
}

void draw_advice_in_full(struct area *area, const struct summary *summary, size_t index,
                         bool has_all_evidence)
{
    const struct action_summary *item = &summary->actions.list.items[index];
    draw_field(area, "Change", STYLE_STRONG, item->summary);
    struct action_fields fields = action_fields(summary->kind, item, has_all_evidence);
    ARRAY_EACH (field, &fields.list)
        draw_field(area, field->label, field == fields.list.items ? STYLE_GOOD : STYLE_PLAIN,
                   field->text);
    action_fields_free(&fields);
    draw_field(area, "Try", STYLE_CODE, item->try_command);
    draw_field(area, "Check", STYLE_CODE, item->check_command);
}

void draw_heaviest(struct area *area, const struct actions *actions)
{
    if (!actions->heaviest.count)
        return;
    draw_heading(area, "%s", heaviest_title(actions));
    text_list lines = heaviest_lines(actions);
    ARRAY_EACH (line, &lines)
        draw_wrapped(area, STYLE_PLAIN, *line);
    text_list_free(&lines);
    take_top(area, 1);
}

struct advice_page {
    size_t index;
};

static void draw(struct app *app, struct pane *pane, struct area area)
{
    const struct advice_page *page = pane->state;
    draw_heading(&area, "Advice %zu", page->index + 1);
    struct area text = scroller_begin_page(&pane->page, area);
    draw_advice_in_full(&text, &app->report.summary, page->index, true);
    const struct action_summary *action = &app->report.summary.actions.list.items[page->index];
    take_top(&text, 1);
    ARRAY_EACH (layer, &action->layers)
        draw_field(&text, layer == action->layers.items ? "Layers" : "", STYLE_PLAIN, *layer);
    scroller_end_page(&pane->page, area, text);
}

static bool act(struct app *app, struct pane *pane, struct request request)
{
    const struct advice_page *page = pane->state;
    return source_act(app, request, app->report.summary.actions.list.items[page->index].source,
                      NULL);
}

static const struct view advice_page_view = {
    .title = "Advice",
    .state_bytes = sizeof(struct advice_page),
    .draw = draw,
    .act = act,
};

void open_advice_page(struct app *app, size_t index)
{
    struct advice_page *page = app_open_overlay(app, &advice_page_view);
    page->index = index;
}
