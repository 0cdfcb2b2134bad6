/* An item of advice as text. Each function uses up the rows that it draws on. */
#pragma once

#include "cli/tui/app.h"

/* Its number, summary and gain, on one line. */
void draw_advice_line(struct area line, const struct summary *summary, size_t index);

/* Its summary, gain, place, evidence, remedy and check. */
void draw_advice_in_full(struct area *area, const struct summary *summary, size_t index);

/* The same on a page of its own, with the layers that it would change. */
void open_advice_page(struct app *app, size_t index);
