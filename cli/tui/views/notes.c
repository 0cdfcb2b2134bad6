/* What ran, and what a reader should know before trusting the figures. */
#include "cli/tui/views/views.h"

static void draw(struct app *app, struct pane *pane, struct area area)
{
    const struct summary *summary = &app->report.summary;
    struct area text = scroller_begin_page(&pane->page, area);
    draw_heading(&text, "Session");
    draw_owned(&text, STYLE_PLAIN, report_describe_run(summary));
    draw_owned(&text, STYLE_PLAIN, report_describe_step(summary));
    draw_owned(&text, STYLE_PLAIN, report_describe_peaks(summary));
    draw_wrapped(&text, STYLE_PLAIN, summary->kind->verdict);
    ARRAY_EACH (stall, &summary->stalls)
        draw_owned(&text, STYLE_PLAIN, report_describe_stall(stall));
    draw_wrapped(&text, STYLE_CODE, summary->command);
    take_top(&text, 1);
    draw_heading(&text, "Notes");
    ARRAY_EACH (caveat, &app->report.caveats) {
        struct area body = text;
        struct area bullet = take_left(&body, 2);
        enum style style = caveat->is_warning ? STYLE_WARNING : STYLE_PLAIN;
        draw_text(&bullet, style, caveat->is_warning ? "!" : "-");
        draw_wrapped(&body, style, caveat->text);
        take_top(&text, body.y - text.y);
    }
    scroller_end_page(&pane->page, area, text);
}

const struct view notes_view = {.title = "Notes", .draw = draw};
