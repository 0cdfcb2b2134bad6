/* The key table, in as many columns as fit, and what the marks mean. */
#include "cli/tui/views/views.h"
#include "schema/facts.h"
#include "schema/util/sentence.h"

enum { KEYS_CELLS = 14, COLUMN_CELLS = 38, MOST_COLUMNS = 3 };

static void draw_binding(struct area line, const struct binding *binding)
{
    struct sentence keys = {0};
    for (int i = 0; i < MAX_BOUND_KEYS && binding->keys[i]; i++)
        sentence_list(&keys, " ", "%s", key_label(binding->keys[i]));
    draw_format(&line, STYLE_KEY, "%-*s", KEYS_CELLS, keys.text);
    draw_text(&line, STYLE_PLAIN, binding->help);
    free(keys.text);
}

/* A section starts the next column once this one has its share. */
static void draw_bindings(struct area *area)
{
    int column_count = clamp(area->width / COLUMN_CELLS, 1, MOST_COLUMNS);
    struct area rest = *area, column = take_left(&rest, COLUMN_CELLS);
    int rows = 0;
    for (size_t i = 0, columns_used = 1; i < binding_count; i++) {
        if (bindings[i].section && (i + 2) * column_count > columns_used * binding_count &&
            (int)columns_used < column_count) {
            take_left(&rest, 2);
            column = take_left(&rest, COLUMN_CELLS);
            columns_used++;
        }
        if (bindings[i].section)
            draw_heading(&column, "%s", bindings[i].section);
        draw_binding(take_top(&column, 1), &bindings[i]);
        rows = MAX(rows, column.y - area->y);
    }
    take_top(area, rows + 1);
}

static void draw_marks(struct area *area)
{
    static const char *const meanings[] = {
        [BASIS_ESTIMATED] = "from tensor shapes, or a prediction",
        [BASIS_EXTRAPOLATED] = "from the same task, measured in another step",
        [BASIS_MEASURED] = "by the device's counters",
    };
    draw_heading(area, "Figures");
    for (enum basis basis = BASIS_MEASURED; basis > BASIS_NONE; basis--) {
        const char *name = basis_name(basis);
        struct area line = take_top(area, 1);
        draw_format(&line, STYLE_KEY, "%s %7s     ", glyph(basis_point(name)),
                    show_with_basis(AS_BYTES, 411e6, name).text);
        draw_format(&line, STYLE_PLAIN, "%s, %s", name, meanings[basis]);
    }
    take_top(area, 1);
    draw_wrapped(area, STYLE_PLAIN,
                 "Figures are for one step. The wheel scrolls, and a click picks a tab, row, point "
                 "or column to sort by. `man memprof-tui` says more.");
}

static void draw(struct app *app, struct pane *pane, struct area area)
{
    (void)app;
    struct area text = scroller_begin_page(&pane->page, area);
    draw_bindings(&text);
    draw_marks(&text);
    scroller_end_page(&pane->page, area, text);
}

const struct view help_view = {
    .title = "Help",
    .hints = (const struct hint[]){{ACTION_PAGE_DOWN, "more"}, {0}},
    .draw = draw,
};
