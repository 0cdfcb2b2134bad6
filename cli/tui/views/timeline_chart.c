#include "cli/tui/views/timeline_chart.h"

#include "cli/tui/plot.h"
#include "cli/tui/views/views.h"

#include <string.h>

#define PATH_SEPARATORS "./"

enum { PEAK_LABEL_CELLS = 15, MAX_DEPTH = 32, LEAST_LABEL_CELLS = 4, ROWS_PER_LAYER_ROW = 7 };

static void draw_bandwidth(const struct summary *summary, const struct plot *plot,
                           const struct slice *slices, int cursor)
{
    if (summary->peak_bytes_per_s > 0)
        plot_level(plot, summary->peak_bytes_per_s, "");
    struct area rest = plot->area;
    for (int i = 0; i < plot->area.width; i++) {
        struct area column = take_left(&rest, 1);
        hotspot_add(column, ACTION_SELECT, i);
        double read = slices[i].read_bytes_per_s, write = slices[i].write_bytes_per_s;
        if (i != cursor) {
            plot_traffic_column(plot, i, read, write);
            continue;
        }
        draw_fill(column, STYLE_PLAIN, GLYPH_DASHED_VERTICAL);
        plot_traffic_column(plot, i, read + write, 0);
        draw_restyle(column, STYLE_WARNING);
    }
}

static void draw_bounds(const struct slice *slices, struct area line, struct area *title)
{
    double percents[BOUND_COUNT] = {0};
    for (int i = 0; i < line.width; i++) {
        enum bound bound = main_known_bound(slices[i].bound_ns);
        percents[bound] = 100;
        draw_glyph(line, i, 0, bound_styles[bound].style, bound_styles[bound].fill);
    }
    struct area legend = take_right(title, bound_legend_cells(percents, false));
    draw_bound_legend(&legend, percents, false);
}

/* The first `depth` parts of a place, and where the last of them starts. */
struct prefix {
    const char *path;
    size_t start, end; /* both 0 where the path is shorter */
};

static struct prefix prefix_of(const struct slice *slice, int depth)
{
    struct prefix prefix = {slice->longest && slice->longest->place ? slice->longest->place : ""};
    for (int part = 0; part < depth; part++) {
        if (!prefix.path[prefix.end])
            return (struct prefix){""};
        prefix.start = prefix.end + (part > 0);
        prefix.end = prefix.start + strcspn(prefix.path + prefix.start, PATH_SEPARATORS);
    }
    return prefix;
}

/* The columns from `first` on that are in one layer. A gap does not end it. */
static int run_length(const struct slice *slices, int first, int count, int depth)
{
    struct prefix run = prefix_of(&slices[first], depth);
    int end = first + 1;
    for (; end < count; end++) {
        struct prefix next = prefix_of(&slices[end], depth);
        if (slices[end].longest &&
            (next.end != run.end || memcmp(next.path, run.path, run.end) != 0))
            break;
    }
    return end - first;
}

static bool has_room_for_label(struct prefix prefix, int cells)
{
    return cells > (int)MIN(prefix.end - prefix.start, LEAST_LABEL_CELLS);
}

/* Not for a layer that fills the window, nor for layers too short to be named. */
static bool tells_apart(const struct slice *slices, int count, int depth)
{
    bool any_named = false;
    for (int i = 0, cells; i < count; i += cells) {
        cells = run_length(slices, i, count, depth);
        bool is_named = prefix_of(&slices[i], depth).end > 0;
        if (is_named && cells > count * 3 / 4)
            return false;
        any_named |= is_named && has_room_for_label(prefix_of(&slices[i], depth), cells);
    }
    return any_named;
}

static void draw_layers(const struct slice *slices, struct area area)
{
    for (int depth = 1; depth < MAX_DEPTH && area.height > 0; depth++) {
        if (!tells_apart(slices, area.width, depth))
            continue;
        struct area line = take_top(&area, 1);
        for (int i = 0, cells; i < area.width; i += cells) {
            cells = run_length(slices, i, area.width, depth);
            struct area span = take_left(&line, cells);
            struct prefix prefix = prefix_of(&slices[i], depth);
            if (prefix.end == 0)
                continue;
            draw_text(&span, STYLE_FAINT, glyph(GLYPH_VERTICAL));
            char *label =
                text_format("%.*s", (int)(prefix.end - prefix.start), prefix.path + prefix.start);
            if (has_room_for_label(prefix, cells))
                draw_text(&span, STYLE_PLAIN, label);
            free(label);
        }
    }
}

int draw_timeline_chart(const struct summary *summary, const struct step_trace *trace,
                        struct time_window window, struct area area)
{
    struct area title = take_top(&area, 1);
    struct area strips = take_bottom(&area, 1 + area.height / ROWS_PER_LAYER_ROW);
    double end_ns = window.start_ns + window.length_ns;
    struct plot plot = {{window.start_ns, end_ns, .quantity = AS_NS}, {.quantity = AS_BYTES_PER_S}};

    /* The labels' width, and so the number of columns, depends on the highest column. */
    struct slice *slices = step_trace_slice(trace, window.start_ns, end_ns, area.width);
    plot.y.max = fmax(fmax(summary->peak_bytes_per_s, highest_bytes_per_s(slices, area.width)), 1);
    free(slices);
    plot_draw_axes(&plot, area);
    slices = step_trace_slice(trace, window.start_ns, end_ns, plot.area.width);

    draw_text(&title, STYLE_PLAIN, "GB/s  ");
    (trace->is_unsplit ? draw_total_legend : draw_traffic_legend)(&title);

    draw_bandwidth(summary, &plot, slices, plot_column(&plot, window.cursor_ns));
    if (isnan(summary->kind->bytes))
        draw_centred(area_at(plot.area, 0, plot.area.height / 2), STYLE_WARNING, " Bytes unknown ");
    take_left(&strips, plot.area.x - strips.x);
    draw_bounds(slices, take_top(&strips, 1), &title);
    if (title.width < PEAK_LABEL_CELLS)
        title = area_at(plot.area, 0, 0);
    if (summary->peak_bytes_per_s > 0)
        draw_item(&title, STYLE_FAINT, "%s peak %s ", glyph(GLYPH_DASHED),
                  show(AS_BYTES_PER_S, summary->peak_bytes_per_s).text);
    draw_layers(slices, strips);
    free(slices);
    return plot.area.width;
}
