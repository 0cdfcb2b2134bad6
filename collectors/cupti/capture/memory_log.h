/* PID.memory and PID.oom, from the Python module: windows of the history of PyTorch's allocator.
 *
 *   window   START SHAPE_KEY CALL HAS_HISTORY     CALL counts the earlier calls with that key
 *   device   INDEX                                then, for that device:
 *     before   PEAK_BYTES                         the allocator's own figure
 *     segment  ADDRESS BYTES IS_EXPANDABLE IS_PRIVATE
 *     block    ADDRESS BYTES REQUESTED_BYTES      allocated when the window began
 *     a|f|c    TIME_US ADDRESS REQUESTED_BYTES    allocated, freed, and free to be used again
 *     s|m|r    TIME_US ADDRESS BYTES              a segment is reserved, mapped or released
 *     after    PEAK_BYTES CAPACITY_BYTES          0 for an unknown capacity
 *   phase    TIME f|g|b|o|-       forward, forward with gradients, backward, optimizer, or none
 *   role     TIME NAME            what the tensors below are held as at that time
 *   held     ADDRESS DTYPE DIMS LAYER_PATH
 *   oom      TIME INDEX BYTES LIMIT_BYTES FREE_BYTES
 *   abandoned                     a failed allocation ended its step, which so counts as a trial
 *   end      TIME
 */
#pragma once

#include "collectors/join/timeline.h"
#include "schema/memory_window.h"

/* Empty when zeroed. */
struct memory_log {
    memory_window_list windows;
    struct intern_table texts;
    bool ran_out;
    bool is_damaged;   /* a line is invalid, or a window has no end */
    bool lost_failure; /* there is a PID.oom, but no failure could be read from it */
};

/* `timeline` must be finished, and outlive the log. Free the log whatever the result. */
bool memory_log_read(struct memory_log *log, const char *folder, int64_t pid,
                     struct timeline *timeline, int64_t *invalid_lines, struct error *error);
void memory_log_store(struct memory_log *log, int64_t rank, struct writer *writer);
void memory_log_free(struct memory_log *log);

/* Whether any process of the capture ended with an allocation that failed. */
bool memory_ran_out(const char *folder);
