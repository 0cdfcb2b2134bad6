/* Drawing, always clipped to an area. Any text may be given: it is made safe here.
 * A function that takes a `line` pointer uses up the cells that it draws on. */
#pragma once

#include "cli/tui/area.h"
#include "cli/tui/style.h"

struct area screen_area(void);

/* Blanks the screen and gives all of it. Nothing shows until frame_end(). */
struct area frame_begin(void);
void frame_end(void);

void draw_text(struct area *line, enum style style, const char *text);

/* Ends in "..." where it does not fit, so that part of a number never passes for the whole. */
void draw_format(struct area *line, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void draw_right(struct area *line, enum style style, const char *text);
void draw_centred(struct area line, enum style style, const char *text);

/* Where the text is too long these drop its middle, its end (for prose) and its start (for paths).
 */
void draw_elided(struct area *line, enum style style, const char *text);
void draw_cut(struct area *line, enum style style, const char *text);
void draw_tail(struct area *line, enum style style, const char *text);

/* A separator and then the text, or nothing if they do not fit. */
void draw_item(struct area *line, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Breaks at spaces and newlines, and uses up the rows that it draws on. NULL draws nothing. */
void draw_wrapped(struct area *area, enum style style, const char *text);

/* The same, and frees the text. */
void draw_owned(struct area *area, enum style style, char *text);

/* A title with a rule after it, on the top row, which it uses up. */
void draw_heading(struct area *area, const char *format, ...) __attribute__((format(printf, 2, 3)));

void draw_glyph(struct area area, int x, int y, enum style style, enum glyph mark);
void draw_fill(struct area area, enum style style, enum glyph mark);

/* Gives the inside. */
struct area draw_box(struct area area, enum style style);

/* Changes the style of what is already drawn. */
void draw_restyle(struct area area, enum style style);

enum direction { RIGHTWARD, UPWARD };

/* Reads and then writes, each a fraction of the area's length. A NAN counts as nothing. */
void draw_traffic_bar(struct area area, enum direction direction, double read, double write);
void draw_traffic_legend(struct area *line);
void draw_total_legend(struct area *line); /* for bars that have only a first part */
