/* The host's events in the traces of torch.profiler, and of torch_npu, which imitates them. */
#pragma once

#include "collectors/join/timeline.h"
#include "collectors/trace/reader.h"

/* The span of an op's event, with autograd's sequence number. */
struct host_span host_event_op(const struct trace_event *event);

/* Adds the event if it is an op, annotation, module, Python function, or a flow from forward to
 * backward. */
void host_event_add(struct timeline *timeline, const struct trace_event *event,
                    uint32_t op_details_id);
