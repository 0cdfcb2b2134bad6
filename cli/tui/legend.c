#include "cli/tui/legend.h"

#include "cli/output/text.h"
#include "schema/facts.h"

#include <string.h>

enum { LEGEND_GAP = 2 };

static const struct {
    const char *mark;
    enum glyph point;
} basis_signs[] = {
    [BASIS_NONE] = {"", GLYPH_HOLLOW_POINT},
    [BASIS_ESTIMATED] = {"~", GLYPH_HOLLOW_POINT},
    [BASIS_EXTRAPOLATED] = {"*", GLYPH_HALF_POINT},
    [BASIS_MEASURED] = {"", GLYPH_POINT},
};

const struct bound_style bound_styles[] = {
    [BOUND_MEMORY] = {STYLE_MEMORY_BOUND, GLYPH_MEMORY_BOUND},
    [BOUND_COMPUTE] = {STYLE_COMPUTE_BOUND, GLYPH_COMPUTE_BOUND},
    [BOUND_LATENCY] = {STYLE_PLAIN, GLYPH_LATENCY_BOUND},
    [BOUND_LAUNCH] = {STYLE_PLAIN, GLYPH_LAUNCH_BOUND},
    [BOUND_COMMUNICATION] = {STYLE_COMMUNICATION_BOUND, GLYPH_COMMUNICATION_BOUND},
    [BOUND_HOST] = {STYLE_PLAIN, GLYPH_HOST_BOUND},
    [BOUND_SCALAR] = {STYLE_COMPUTE_BOUND, GLYPH_SCALAR_BOUND},
    [BOUND_UNKNOWN] = {STYLE_PLAIN, GLYPH_BLANK},
};

const char *basis_mark(const char *basis)
{
    return basis_signs[basis_from_name(basis)].mark;
}

struct shown show_with_basis(enum quantity quantity, double value, const char *basis)
{
    struct shown shown;
    snprintf(shown.text, sizeof shown.text, "%s%s", isfinite(value) ? basis_mark(basis) : "",
             show(quantity, value).text);
    return shown;
}

struct shown basis_legend(const char *basis)
{
    struct shown shown;
    const char *mark = basis_mark(basis);
    snprintf(shown.text, sizeof shown.text, "%s%s%s", mark, *mark ? " " : "",
             basis ? basis : "bytes unknown");
    return shown;
}

enum glyph basis_point(const char *basis)
{
    return basis_signs[basis_from_name(basis)].point;
}

/* Empty for a bound that is not worth naming. */
static struct shown legend_entry(enum bound bound, double percent, bool with_figure)
{
    struct shown entry = {""};
    if (bound != BOUND_UNKNOWN && percent >= 0.5)
        snprintf(entry.text, sizeof entry.text, with_figure ? " %s %.0f%%" : " %s",
                 bound_name(bound), percent);
    return entry;
}

int bound_legend_cells(const double percents[BOUND_COUNT], bool with_figures)
{
    int cells = 0;
    for (int i = 0; i < BOUND_COUNT; i++) {
        int length = strlen(legend_entry(i, percents[i], with_figures).text);
        cells += length ? length + 1 + (cells ? LEGEND_GAP : 0) : 0;
    }
    return cells;
}

void draw_bound_legend(struct area *line, const double percents[BOUND_COUNT], bool with_figures)
{
    for (int i = 0; i < BOUND_COUNT; i++) {
        struct shown entry = legend_entry(i, percents[i], with_figures);
        if (!*entry.text)
            continue;
        draw_text(line, bound_styles[i].style, glyph(bound_styles[i].fill));
        draw_text(line, STYLE_FAINT, entry.text);
        take_left(line, LEGEND_GAP);
    }
}
