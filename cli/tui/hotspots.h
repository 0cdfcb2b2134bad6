/* What a click does. Whatever draws a thing also says what clicking on it means. */
#pragma once

#include "cli/tui/area.h"
#include "cli/tui/keys.h"

void hotspots_clear(void);
void hotspot_add(struct area area, enum action action, int index);

/* The last one added wins where they overlap. */
struct request request_for_click(int x, int y);
