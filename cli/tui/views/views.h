/* The views, and what they need to draw. */
#pragma once

#include "cli/output/text.h"
#include "cli/tui/app.h"
#include "cli/tui/hotspots.h"
#include "cli/tui/legend.h"

#include <sys/param.h>

/* From this width on views put panels side by side, and from this height on they add some. */
enum { WIDE_CELLS = 140, TALL_ROWS = 36, PANEL_GAP = 3 };

extern const struct view overview_view, layers_view, timeline_view, roofline_view, paths_view,
    advice_view, diff_view;

/* Overlays. */
extern const struct view details_view;  /* of the app's subject */
extern const struct view sql_view;      /* the result of the app's query */
extern const struct view sessions_view; /* picks the session to show */
extern const struct view before_view;   /* picks the one to compare it with */
extern const struct view memory_view;   /* what fills device memory */
extern const struct view intermediates_view, matmuls_view, collectives_view, notes_view, help_view;

/* A heading and a table, if there are any such regions. */
void draw_memory_bound_regions(const struct summary *summary, struct area area);
