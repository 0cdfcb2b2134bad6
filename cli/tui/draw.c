#include "cli/tui/draw.h"

#include "cli/output/text.h"
#include "schema/util/format.h"
#include "schema/util/memory.h"

#include <curses.h>
#include <math.h>
#include <string.h>

enum { LONGEST_LINE_BYTES = 4096 };

#define ELLIPSIS "..."

enum { EIGHTHS = 8 };

struct area screen_area(void)
{
    return (struct area){.width = COLS, .height = LINES, .end_visible_y = LINES};
}

struct area frame_begin(void)
{
    erase();
    return screen_area();
}

void frame_end(void)
{
    refresh();
}

void draw_text(struct area *line, enum style style, const char *text)
{
    if (!area_is_visible(*line))
        return;
    char *safe = text_safe(text);
    attrset(style_attributes(style));
    move(line->y, line->x);
    for (const char *at = safe; *at;) {
        struct character character = text_character(at);
        if (take_left(line, character.width).width < character.width)
            break;
        if (character.bytes == 1 || style_has_unicode())
            addnstr(at, (int)character.bytes);
        else
            addnstr("??", character.width);
        at += character.bytes;
    }
    free(safe);
}

void draw_format(struct area *line, enum style style, const char *format, ...)
{
    char text[LONGEST_LINE_BYTES];
    FORMAT_INTO(text, format);
    draw_cut(line, style, text);
}

void draw_right(struct area *line, enum style style, const char *text)
{
    struct area end = take_right(line, text_width(text));
    draw_text(&end, style, text);
}

void draw_centred(struct area line, enum style style, const char *text)
{
    take_left(&line, (line.width - text_width(text)) / 2);
    draw_elided(&line, style, text);
}

void draw_elided(struct area *line, enum style style, const char *text)
{
    char *elided = text_elide(text, line->width);
    draw_text(line, style, elided);
    free(elided);
}

void draw_cut(struct area *line, enum style style, const char *text)
{
    struct area end = take_right(line, text_width(text) > line->width ? strlen(ELLIPSIS) : 0);
    draw_text(line, style, text);
    draw_text(&end, style, ELLIPSIS);
}

void draw_tail(struct area *line, enum style style, const char *text)
{
    char *safe = text_safe(text);
    const char *tail = safe;
    int width = text_width(safe);
    if (width > line->width) {
        draw_text(line, STYLE_FAINT, ELLIPSIS);
        while (*tail && (width > line->width || *tail == '.')) {
            struct character dropped = text_character(tail);
            width -= dropped.width;
            tail += dropped.bytes;
        }
    }
    draw_text(line, style, tail);
    free(safe);
}

void draw_item(struct area *line, enum style style, const char *format, ...)
{
    char text[LONGEST_LINE_BYTES];
    FORMAT_INTO(text, format);
    if (text_width(" | ") + text_width(text) > line->width)
        return;
    draw_format(line, STYLE_FAINT, " %s ", glyph(GLYPH_SEPARATOR));
    draw_text(line, style, text);
}

/* The bytes of the words that fit in `width` cells, or of as much of the first word as does. */
static size_t bytes_of_row(const char *safe, int width)
{
    size_t bytes = 0;
    size_t at_space = 0;
    while (safe[bytes]) {
        struct character character = text_character(safe + bytes);
        if (safe[bytes] == ' ')
            at_space = bytes;
        width -= character.width;
        if (width < 0 && bytes > 0)
            return at_space ? at_space : bytes;
        bytes += character.bytes;
    }
    return bytes;
}

static void draw_paragraph(struct area *area, enum style style, const char *text)
{
    char *safe = text_safe(text);
    const char *rest = safe;
    do {
        int bytes = bytes_of_row(rest, area->width);
        struct area line = take_top(area, 1);
        if (area->height > 0)
            draw_format(&line, style, "%.*s", bytes, rest);
        else
            draw_cut(&line, style, rest);
        rest += bytes + strspn(rest + bytes, " ");
    } while (*rest && area->height > 0);
    free(safe);
}

void draw_wrapped(struct area *area, enum style style, const char *text)
{
    char *copy = text_copy(text);
    for (char *rest = copy; rest;)
        draw_paragraph(area, style, strsep(&rest, "\n"));
    free(copy);
}

void draw_owned(struct area *area, enum style style, char *text)
{
    draw_wrapped(area, style, text);
    free(text);
}

void draw_heading(struct area *area, const char *format, ...)
{
    char title[LONGEST_LINE_BYTES];
    FORMAT_INTO(title, format);
    struct area line = take_top(area, 1);
    draw_elided(&line, STYLE_TITLE, title);
    take_left(&line, 1);
    draw_fill(line, STYLE_FAINT, GLYPH_HORIZONTAL);
}

void draw_glyph(struct area area, int x, int y, enum style style, enum glyph mark)
{
    struct area cell = area_at(area, x, y);
    draw_text(&cell, style, glyph(mark));
}

void draw_fill(struct area area, enum style style, enum glyph mark)
{
    for (int y = 0; y < area.height; y++)
        for (int x = 0; x < area.width; x++)
            draw_glyph(area, x, y, style, mark);
}

struct area draw_box(struct area area, enum style style)
{
    struct area inside = area;
    draw_fill(take_top(&inside, 1), style, GLYPH_HORIZONTAL);
    draw_fill(take_bottom(&inside, 1), style, GLYPH_HORIZONTAL);
    draw_fill(take_left(&inside, 1), style, GLYPH_VERTICAL);
    draw_fill(take_right(&inside, 1), style, GLYPH_VERTICAL);
    draw_glyph(area, 0, 0, style, GLYPH_TOP_LEFT);
    draw_glyph(area, area.width - 1, 0, style, GLYPH_TOP_RIGHT);
    draw_glyph(area, 0, area.height - 1, style, GLYPH_BOTTOM_LEFT);
    draw_glyph(area, area.width - 1, area.height - 1, style, GLYPH_BOTTOM_RIGHT);
    return inside;
}

void draw_restyle(struct area area, enum style style)
{
    attr_t attributes = style_attributes(style);
    while (area.height > 0) {
        struct area line = take_top(&area, 1);
        if (area_is_visible(line))
            mvchgat(line.y, line.x, line.width, attributes & ~A_COLOR, PAIR_NUMBER(attributes),
                    NULL);
    }
}

/* A cell that is filled to 1 to 8 eighths. */
static const char *partial_block(enum direction direction, int eighths)
{
    static const char *const blocks[][EIGHTHS] = {
        [RIGHTWARD] = {"▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"},
        [UPWARD] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
    };
    if (style_has_unicode())
        return blocks[direction][eighths - 1];
    return eighths >= EIGHTHS / 2 ? glyph(GLYPH_FULL) : ".";
}

/* Anything above nothing gets at least a sliver. */
static int eighths_of(double fraction, int cells)
{
    return fraction > 0 ? fmax(1, round(fmin(fraction, 1) * cells * EIGHTHS)) : 0;
}

/* Otherwise writes are told from reads by their shading. */
static bool can_blend(void)
{
    return style_has_colour() && style_has_unicode();
}

/* `read` and `total` are the eighths of this cell that each covers. */
static void draw_traffic_cell(struct area cell, enum direction direction, int read, int total)
{
    if (can_blend() && total == EIGHTHS && read > 0 && read < EIGHTHS)
        draw_text(&cell, STYLE_READ_ON_WRITE, partial_block(direction, read));
    else if (2 * read >= total)
        draw_text(&cell, STYLE_READ, partial_block(direction, total));
    else if (can_blend() || total < EIGHTHS / 2)
        draw_text(&cell, STYLE_WRITE, partial_block(direction, total));
    else
        draw_text(&cell, STYLE_WRITE, glyph(GLYPH_SHADED));
}

void draw_traffic_bar(struct area area, enum direction direction, double read, double write)
{
    int cells = direction == UPWARD ? area.height : area.width;
    int read_left = eighths_of(read, cells);
    int total_left = eighths_of(fmax(read, 0) + fmax(write, 0), cells);
    for (; total_left > 0; read_left -= EIGHTHS, total_left -= EIGHTHS)
        draw_traffic_cell(direction == UPWARD ? take_bottom(&area, 1) : take_left(&area, 1),
                          direction, clamp(read_left, 0, EIGHTHS), clamp(total_left, 0, EIGHTHS));
}

void draw_traffic_legend(struct area *line)
{
    draw_format(line, STYLE_READ, "%sread ", can_blend() ? "" : glyph(GLYPH_FULL));
    draw_format(line, STYLE_WRITE, "%swrite", can_blend() ? "" : glyph(GLYPH_SHADED));
}

void draw_total_legend(struct area *line)
{
    draw_format(line, STYLE_READ, "%sread + write", can_blend() ? "" : glyph(GLYPH_FULL));
}
