/* The marks and colours of bases and bounds, the same in every view. Both take the names that the
 * SQL views use, and anything else counts as unknown. */
#pragma once

#include "analyzers/results/sums.h"
#include "cli/tui/draw.h"
#include "schema/util/units.h"

/* What goes before a figure: nothing if it is measured. */
const char *basis_mark(const char *basis);
struct shown show_with_basis(enum quantity quantity, double value, const char *basis);

/* "~ estimated", or "measured". */
struct shown basis_legend(const char *basis);

/* For a point on a plot. */
enum glyph basis_point(const char *basis);

struct bound_style {
    enum style style;
    enum glyph fill;
};

extern const struct bound_style bound_styles[BOUND_COUNT];

/* Names each bound that has a part of the time, with that part if `with_figures`. */
void draw_bound_legend(struct area *line, const double percents[BOUND_COUNT], bool with_figures);
int bound_legend_cells(const double percents[BOUND_COUNT], bool with_figures);
