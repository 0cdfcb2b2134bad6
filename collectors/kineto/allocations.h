/* The "[memory]" events of a trace made with profile_memory=True. */
#pragma once

#include "collectors/join/timeline.h"
#include "collectors/trace/reader.h"

/* Empty when zeroed. Free its `items`. */
typedef ARRAY(struct allocation) allocation_list;

/* Takes "[OutOfMemory]" too, and passes over host memory. Gives what is then allocated, or UNKNOWN.
 */
int64_t allocations_add(allocation_list *allocations, const struct trace_event *event);

/* Stores, for each device, the step that has the peak or the failure. Call it after the tasks and
 * waits are stored. */
void allocations_store(allocation_list *allocations, struct timeline *timeline, int64_t rank,
                       int64_t base_ns, struct writer *writer);
