/* A selection in a list, and which part of the list is on the screen. */
#pragma once

#include "cli/tui/area.h"
#include "cli/tui/keys.h"

struct scroller {
    int count;
    int selected;
    int top;
    int page_rows; /* as last drawn */
};

/* Whether the action was one that moves. */
bool scroller_move(struct scroller *scroller, struct request request);

/* Brings the selection into `window`, and draws a scroll bar to its right if rows are hidden. */
void scroller_show(struct scroller *scroller, struct area window);

/* Text that scrolls but has no selection. Draw into the area that the first gives, and hand what
 * is left of it to the second. */
struct area scroller_begin_page(struct scroller *scroller, struct area window);
void scroller_end_page(struct scroller *scroller, struct area window, struct area rest);
