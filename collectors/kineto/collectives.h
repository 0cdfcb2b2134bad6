/* What a trace says of a collective: in the arguments of its kernel, or else in those of the host's
 * span around its launch. */
#pragma once

#include "collectors/join/timeline.h"
#include "collectors/trace/reader.h"

/* False where the event's arguments describe none. The texts last as long as the event. */
bool collective_of_event(const struct trace_event *event, struct collective *collective);

/* Adds a host event to the timeline's collectives, if it describes one. */
void collective_add_span(struct timeline *timeline, const struct trace_event *event);
