/* `top` on a terminal: a bar and a history graph for each GPU. */
#pragma once

#include "cli/live/feed.h"

/* Runs until the user quits, or the feed has had `most_ticks` intervals. */
bool live_screen_run(struct feed *feed, int64_t most_ticks, struct error *error);
