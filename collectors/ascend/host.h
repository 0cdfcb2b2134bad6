/* The host's side of one dump: from the start of a device task to its launch, and from there to
 * its op and layer. A trace_view.json and a database feed it alike. */
#pragma once

#include "collectors/join/intervals.h"
#include "collectors/join/timeline.h"
#include "schema/util/intern.h"

struct task_launch {
    int64_t task_start_ns; /* on the device */
    int64_t stream;
    struct moment at;
};

/* Start from {timeline_new()}. Modules, steps and flows go straight to the timeline. */
struct host {
    struct timeline *timeline;
    interval_index op_spans; /* ops with a namespace have label 0; the others may be no ops */
    struct intern_table labels;
    ARRAY(struct task_launch) launches;
    struct intern_table collectives;
    ARRAY(struct collective) messages; /* by collective, less 1 */
};

void host_free(struct host *host);

/* torch_npu records ops, its own inner calls and the user's record_function labels all alike. */
void host_add_op(struct host *host, const struct host_span *span);

/* A call of CANN's API, of which those that can block become host waits. */
void host_add_api_call(struct host *host, const struct host_span *span);

/* An mstx range. */
void host_add_range(struct host *host, struct host_span *span, const char *domain);

void host_add_launch(struct host *host, const struct task_launch *launch);

/* A collective's size and algorithm, by its name, which numbers the call. Either may be unknown. */
void host_add_message(struct host *host, const char *collective, int64_t bytes,
                      const char *algorithm);
struct collective host_message(const struct host *host, const char *collective);

void host_finish(struct host *host);

/* NULL for a task whose launch is not on record. */
const struct task_launch *host_find_launch(const struct host *host, int64_t task_start_ns,
                                           int64_t stream);
