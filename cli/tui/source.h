/* Source lines on the screen and in the user's editor. A place is "file:line". It may come from
 * anyone's trace, so only a regular file is read or opened, and no shell parses its name. */
#pragma once

#include "cli/tui/app.h"

/* Both of a call's places, one above the other. `kind` is a value of the views' source_kind. */
void draw_sources(struct area area, const char *place, const char *library_place, const char *kind);

/* Whether the request was for the editor, which then opens one of the two places. */
bool source_act(struct app *app, struct request request, const char *place,
                const char *library_place);
