#include "cli/export/html.h"

#include "cli/report/curve.h"

#include "analyzers/results/step_trace.h"
#include "schema/util/units.h"

/* The plotting area, in the SVG's own units. */
enum { LEFT = 70, TOP = 24, WIDTH = 810, HEIGHT = 180, BOTTOM = TOP + HEIGHT, GRID_LINES = 4 };

enum { BANDWIDTH_COLUMNS = 270 };

static void print_label(FILE *out, double x, double y, const char *anchor, const char *text)
{
    fprintf(out, "<text x=%.1f y=%.1f text-anchor=%s>%s</text>\n", x, y, anchor, text);
}

/* The height of an axis that covers `value` and has round figures on its grid lines. */
static double round_axis(double value)
{
    double decade = pow(10, floor(log10(value / GRID_LINES)));
    return ceil(2 * value / GRID_LINES / decade) / 2 * decade * GRID_LINES;
}

static void begin_plot(FILE *out, const char *title, enum quantity quantity, double axis)
{
    fprintf(out, "<h2>%s</h2>\n<svg role=img aria-label=\"%s\" viewBox=\"0 0 %d %d\">\n", title,
            title, LEFT + WIDTH + 30, BOTTOM + 24);
    for (int line = 0; line <= GRID_LINES; line++) {
        int y = BOTTOM - HEIGHT * line / GRID_LINES;
        fprintf(out, "<line x1=%d x2=%d y1=%d y2=%d />", LEFT, LEFT + WIDTH, y, y);
        print_label(out, LEFT - 6, y + 4, "end",
                    line ? show(quantity, axis * line / GRID_LINES).text : "0");
    }
}

/* `low` and `high` are shares of the axis. */
static void print_block(FILE *out, const char *class_name, double x, double width, double low,
                        double high)
{
    if (high > low)
        fprintf(out, "<rect class=%s x=%.1f y=%.1f width=%.1f height=%.1f />\n", class_name, x,
                BOTTOM - high * HEIGHT, width, (high - low) * HEIGHT);
}

static void print_legend(FILE *out, int place, const char *class_name, const char *text)
{
    int x = LEFT + 130 * place;
    fprintf(out, "<rect class=%s x=%d y=4 width=10 height=10 />", class_name, x);
    print_label(out, x + 14, 13, "start", text);
}

static void print_bandwidth(FILE *out, const struct summary *summary,
                            const struct step_trace *trace, const struct slice *slices)
{
    double highest = highest_bytes_per_s(slices, BANDWIDTH_COLUMNS);
    if (highest == 0)
        return;
    double width = (double)WIDTH / BANDWIDTH_COLUMNS;
    double axis = round_axis(fmax(highest, summary->peak_bytes_per_s));
    begin_plot(out, "GB/s along the step, with its tasks end to end", AS_BYTES_PER_S, axis);
    for (int i = 0; i < BANDWIDTH_COLUMNS; i++) {
        double read = slices[i].read_bytes_per_s / axis, write = slices[i].write_bytes_per_s / axis;
        print_block(out, "read", LEFT + i * width, width, 0, read);
        print_block(out, "write", LEFT + i * width, width, read, read + write);
    }
    for (int tick = 0; tick <= GRID_LINES; tick++)
        print_label(out, LEFT + (double)WIDTH * tick / GRID_LINES, BOTTOM + 16, "middle",
                    show_ns(trace->time_ns * tick / GRID_LINES).text);
    if (summary->peak_bytes_per_s > 0) {
        double y = BOTTOM - HEIGHT * summary->peak_bytes_per_s / axis;
        fprintf(out, "<line class=peak x1=%d x2=%d y1=%.1f y2=%.1f />", LEFT, LEFT + WIDTH, y, y);
        print_label(out, LEFT + WIDTH + 2, y + 4, "start", "peak");
    }
    print_legend(out, 0, "read", trace->is_unsplit ? "read + written" : "read");
    if (!trace->is_unsplit)
        print_legend(out, 1, "write", "written");
    fputs("</svg>\n", out);
}

/* Tasks are laid end to end, so that a step which mostly waits for launches still shows them. */
bool html_plot_bandwidth(FILE *out, sqlite3 *db, const struct summary *summary, struct error *error)
{
    if (!summary->ranks.count)
        return true;
    struct step_trace trace = {0};
    int64_t rank = known_from_real(summary->ranks.items[summary_main_rank(summary)].rank);
    bool ok = step_trace_load(db, summary, rank, true, &trace, error);
    struct slice *slices = step_trace_slice(&trace, 0, trace.time_ns, BANDWIDTH_COLUMNS);
    print_bandwidth(out, summary, &trace, slices);
    free(slices);
    step_trace_free(&trace);
    return ok;
}

void html_plot_batch_curve(FILE *out, const struct summary *summary)
{
    const struct batch_point *points = summary->curve.items;
    double most_bytes = 0;
    size_t count = curve_fitting_count(summary);
    for (size_t i = 0; i < count; i++)
        most_bytes = fmax(most_bytes, points[i].bytes_per_sample);
    if (most_bytes == 0)
        return;
    double width = (double)WIDTH / count, axis = round_axis(most_bytes);
    begin_plot(out,
               count < summary->curve.count
                   ? "Predicted traffic a sample, by batch size, until memory ends"
                   : "Predicted traffic a sample, by batch size",
               AS_BYTES, axis);
    for (size_t i = 0; i < count; i++) {
        double middle = LEFT + (i + 0.5) * width, height = points[i].bytes_per_sample / axis;
        print_block(out, points[i].is_current > 0 ? "write" : "read", middle - 0.35 * width,
                    0.7 * width, 0, height);
        print_label(out, middle, BOTTOM + 16, "middle", show(AS_ID, points[i].batch).text);
    }
    print_legend(out, 0, "read", "predicted");
    print_legend(out, 1, "write", "the batch that ran");
    fputs("</svg>\n", out);
}
