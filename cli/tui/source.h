/* Source lines on the screen and in the user's editor. A place is "file:line". It may come from
 * anyone's trace, so only a regular file is read or opened, and no shell parses its name. */
#pragma once

#include "cli/tui/app.h"

/* Draws the place and, where the file is on this machine, as many lines around it as fit. */
void draw_source(struct area area, const char *place, bool is_function);

/* Both of a call's places, one above the other. `kind` is a value of the views' source_kind. */
void draw_sources(struct area area, const char *place, const char *library_place, const char *kind);

/* Runs $VISUAL, $EDITOR or vi at the place, and waits for it. Where that cannot be done, as for
 * NULL, a notice says why. */
void source_open(struct app *app, const char *place);

/* Whether the request was for the editor, which then opens one of the two places. */
bool source_act(struct app *app, struct request request, const char *place,
                const char *library_place);
