/* An action as text. */
#pragma once

#include "cli/tui/app.h"

/* Its number, summary and gain, and its remedy if there is more than one row. Gives the first. */
struct area draw_advice_briefly(struct area area, const struct summary *summary, size_t index);

/* Its summary, gain, remedy, places and check, using up the rows that it draws on. */
void draw_advice_in_full(struct area *area, const struct summary *summary, size_t index,
                         bool has_all_evidence);

/* The sentences on the heaviest layers, using up the rows that it draws on. */
void draw_heaviest(struct area *area, const struct actions *actions);

/* An action in full on a page of its own, with the layers that it would change. */
void open_advice_page(struct app *app, size_t index);
