#include "cli/live/screen.h"

#include "cli/tui/plot.h"
#include "cli/tui/terminal.h"

#include <inttypes.h>
#include <math.h>

enum { KEY_WAIT_MS = 50, FEWEST_PLOT_ROWS = 5 };

static void draw_figures(struct area line, const struct live_gpu *gpu, struct rates now)
{
    double total = now.read_bytes_per_s + now.write_bytes_per_s;
    draw_format(&line, STYLE_READ, "read %5s", show(AS_BYTES_PER_S, now.read_bytes_per_s).text);
    draw_format(&line, STYLE_WRITE, "  write %5s",
                show(AS_BYTES_PER_S, now.write_bytes_per_s).text);
    draw_format(&line, STYLE_STRONG, " GB/s %6s",
                show_percent(100 * total / gpu->peak_bytes_per_s).text);
    draw_format(&line, STYLE_PLAIN, " of %s ", show(AS_BYTES_PER_S, gpu->peak_bytes_per_s).text);
    draw_traffic_bar(line, RIGHTWARD, now.read_bytes_per_s / gpu->peak_bytes_per_s,
                     now.write_bytes_per_s / gpu->peak_bytes_per_s);
}

/* One column to an interval, with the latest on the right. */
static void draw_history(struct area area, const struct feed *feed, const struct live_gpu *gpu)
{
    struct plot plot = {.x = {-1, 0, .quantity = AS_NUMBER, .title = "seconds"},
                        .y = {0, gpu->peak_bytes_per_s, .quantity = AS_BYTES_PER_S}};
    /* Drawn out of sight first, to learn the width on which the time axis depends. */
    struct area hidden = area;
    hidden.end_visible_y = hidden.first_visible_y;
    plot_draw_axes(&plot, hidden);
    plot.x.min = -fmax(plot.area.width, 1) * feed->interval_ms / 1000;
    plot_draw_axes(&plot, area);
    for (int age = 0; age < plot.area.width; age++) {
        struct rates rates = feed_rates(feed, gpu, age);
        plot_traffic_column(&plot, plot.area.width - 1 - age, rates.read_bytes_per_s,
                            rates.write_bytes_per_s);
    }
}

static void draw_screen(const struct feed *feed)
{
    struct area screen = frame_begin();
    struct area footer = take_bottom(&screen, 1);
    draw_text(&footer, STYLE_KEY, "q");
    draw_text(&footer, STYLE_PLAIN, " quit   DRAM traffic of all processes, measured   ");
    draw_traffic_legend(&footer);
    if (feed->problem.message[0]) {
        struct area line = take_bottom(&screen, 1);
        draw_text(&line, STYLE_WARNING, feed->problem.message);
    }
    int rows_each = clamp(screen.height / (int)feed->gpus.count, 2, screen.height);
    ARRAY_EACH (gpu, &feed->gpus) {
        struct area panel = take_top(&screen, rows_each);
        draw_heading(&panel, "GPU %" PRId64 "  %s", gpu->ordinal, gpu->name);
        draw_figures(take_top(&panel, 1), gpu, feed_rates(feed, gpu, 0));
        if (panel.height >= FEWEST_PLOT_ROWS && gpu->peak_bytes_per_s > 0)
            draw_history(panel, feed, gpu);
    }
    frame_end();
}

static bool means_quit(struct input input)
{
    return input.kind == INPUT_STOP ||
           (input.kind == INPUT_KEY &&
            (input.key == 'q' || input.key == 'Q' || input.key == ESCAPE_KEY));
}

bool live_screen_run(struct feed *feed, int64_t most_ticks, struct error *error)
{
    if (!terminal_open(error))
        return false;
    bool ok = true;
    draw_screen(feed);
    while (ok && feed->ticks < most_ticks) {
        struct input input = terminal_read(feed_is_ready(feed) ? 0 : KEY_WAIT_MS);
        if (means_quit(input))
            break;
        if (input.kind == INPUT_KEY && input.key == CONTROL('l'))
            terminal_invalidate();
        bool has_news = feed_is_ready(feed);
        if (has_news)
            ok = feed_advance(feed, error);
        if (has_news || input.kind != INPUT_NONE)
            draw_screen(feed);
    }
    terminal_close();
    return ok;
}
