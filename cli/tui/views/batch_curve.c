#include "cli/tui/views/batch_curve.h"

#include "cli/report/curve.h"
#include "cli/tui/views/views.h"

struct batch_curve batch_curve_of(const struct summary *summary)
{
    struct batch_curve curve = {.current_batch = NAN, .most_that_fits = NAN};
    size_t count = curve_fitting_count(summary);
    for (size_t i = 0; i < count; i++) {
        const struct batch_point *point = &summary->curve.items[i];
        if (point->bytes_per_sample >= 0)
            *ARRAY_PUSH(&curve.bytes_per_sample) =
                (struct point){point->batch, point->bytes_per_sample};
        if (point->samples_per_s > 0)
            *ARRAY_PUSH(&curve.samples_per_s) = (struct point){point->batch, point->samples_per_s};
        if (point->is_current > 0)
            curve.current_batch = point->batch;
        if (count < summary->curve.count)
            curve.most_that_fits = fmax(point->batch, point->largest_batch);
    }
    return curve;
}

void batch_curve_free(struct batch_curve *curve)
{
    free(curve->bytes_per_sample.items);
    free(curve->samples_per_s.items);
    *curve = (struct batch_curve){0};
}

static void draw_plot(const struct batch_curve *curve, const struct point *points, size_t count,
                      struct axis y, struct area area)
{
    struct plot plot = {{points[0].x, fmax(points[count - 1].x, 2 * points[0].x), 2, AS_ID}, y};
    for (size_t i = 0; i < count; i++)
        plot.y.max = fmax(plot.y.max, points[i].y * 1.05);
    plot_draw_axes(&plot, area);
    plot_curve(&plot, points, count, STYLE_READ);
    for (size_t i = 0; i < count; i++)
        plot_mark(&plot, points[i].x, points[i].y, STYLE_PLAIN, GLYPH_HOLLOW_POINT);
    for (size_t i = 0; i < count; i++)
        if (points[i].x == curve->current_batch)
            plot_mark(&plot, points[i].x, points[i].y, STYLE_WARNING, GLYPH_CHOSEN_POINT);
}

static void draw_legend(const struct batch_curve *curve, struct area line)
{
    const struct point *least = curve->bytes_per_sample.items;
    ARRAY_EACH (point, &curve->bytes_per_sample)
        if (point->y < least->y)
            least = point;
    draw_format(&line, STYLE_PLAIN, "%s predicted", glyph(GLYPH_HOLLOW_POINT));
    if (!isnan(curve->current_batch))
        draw_item(&line, STYLE_WARNING, "%s ran at %.0f", glyph(GLYPH_CHOSEN_POINT),
                  curve->current_batch);
    if (!isnan(curve->most_that_fits))
        draw_item(&line, STYLE_BAD, "memory ends at %.0f", curve->most_that_fits);
    draw_item(&line, STYLE_PLAIN, "least at %.0f: %s a sample", least->x,
              show_bytes(least->y).text);
}

void batch_curve_draw(const struct batch_curve *curve, struct area area)
{
    if (!curve->bytes_per_sample.count)
        return;
    draw_heading(&area, "At other batch sizes");
    draw_legend(curve, take_bottom(&area, 1));
    if (curve->samples_per_s.count) {
        bool is_tall = area.height > area.width / 4;
        struct area half =
            is_tall ? take_bottom(&area, area.height / 2) : take_right(&area, area.width / 2 - 1);
        take_right(&area, is_tall ? 0 : 2);
        draw_plot(curve, curve->samples_per_s.items, curve->samples_per_s.count,
                  (struct axis){.quantity = AS_NUMBER, .title = "samples a second"}, half);
    }
    draw_plot(curve, curve->bytes_per_sample.items, curve->bytes_per_sample.count,
              (struct axis){.quantity = AS_BYTES, .title = "bytes a sample"}, area);
}
