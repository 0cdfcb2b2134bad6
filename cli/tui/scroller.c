#include "cli/tui/scroller.h"

#include "cli/tui/draw.h"

#include <stdint.h>
#include <sys/param.h>

bool scroller_move(struct scroller *scroller, struct request request)
{
    int page = MAX(scroller->page_rows - 1, 1);
    int target = scroller->selected;
    switch (request.action) {
    case ACTION_UP:
    case ACTION_DOWN:
        target += request.action == ACTION_UP ? -1 : 1;
        break;
    case ACTION_PAGE_UP:
    case ACTION_PAGE_DOWN:
        page = request.action == ACTION_PAGE_UP ? -page : page;
        target += page;
        scroller->top += page;
        break;
    case ACTION_FIRST:
    case ACTION_LAST:
        target = request.action == ACTION_FIRST ? 0 : scroller->count;
        break;
    case ACTION_SELECT:
        target = request.index;
        break;
    default:
        return false;
    }
    scroller->selected = clamp(target, 0, scroller->count - 1);
    return true;
}

static void draw_scroll_bar(struct area window, int top, int rows)
{
    if (rows <= window.height)
        return;
    struct area track = window;
    track.x += window.width;
    track.width = window.width > 0;
    draw_fill(track, STYLE_FAINT, GLYPH_VERTICAL);
    int thumb_rows = MAX(1, window.height * window.height / rows);
    take_top(&track, (int64_t)top * (window.height - thumb_rows) / (rows - window.height));
    draw_fill(take_top(&track, thumb_rows), STYLE_PLAIN, GLYPH_THUMB);
}

void scroller_show(struct scroller *scroller, struct area window)
{
    scroller->page_rows = window.height;
    scroller->selected = clamp(scroller->selected, 0, scroller->count - 1);
    int top = clamp(scroller->top, scroller->selected - window.height + 1, scroller->selected);
    scroller->top = clamp(top, 0, scroller->count - window.height);
    draw_scroll_bar(window, scroller->top, scroller->count);
}

/* For a page, the selection is the first row shown. */
struct area scroller_begin_page(struct scroller *scroller, struct area window)
{
    return area_scrolled(window, scroller->selected);
}

void scroller_end_page(struct scroller *scroller, struct area window, struct area rest)
{
    int rows = rest.y - window.y + scroller->selected;
    draw_scroll_bar(window, scroller->selected, rows);
    scroller->page_rows = window.height;
    scroller->count = MAX(rows - window.height, 0) + 1;
    scroller->selected = MIN(scroller->selected, scroller->count - 1);
}
