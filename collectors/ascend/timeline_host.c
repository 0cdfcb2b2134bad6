/* The launches, ops, modules and ranges of torch_npu's trace_view.json or msprof's timeline. */
#include "collectors/ascend/forms.h"

#include "collectors/trace/host_events.h"

/* A flow leads from a launch to the start of its task. */
struct flow_end {
    uint64_t id;
    int64_t time_ns;
    uint32_t thread; /* at the device's end, the stream */
    bool is_device_end;
};

typedef ARRAY(struct flow_end) flow_list;

struct reading {
    struct sink *sink;
    struct host *host;
    flow_list framework_flows; /* from the thread that ran the op */
    flow_list cann_flows;      /* from the thread that made CANN's call, often a queue's */
};

/* Some ids have more than 64 bits. Taken modulo a large prime, they still differ. */
static uint64_t flow_id(const char *digits)
{
    const uint64_t prime = UINT64_C(1152921504606846883);
    uint64_t id = 0;
    for (; *digits; digits++)
        id = (id * 10 + (unsigned char)*digits) % prime;
    return id;
}

static void add_flow_end(flow_list *flows, const struct trace_event *event)
{
    *ARRAY_PUSH(flows) = (struct flow_end){flow_id(node_text(event->id)), event->start_ns,
                                           event->thread, event->phase == 'f'};
}

static void add_span(struct host *host, const struct trace_event *event)
{
    struct host_span span = {event->thread, event->start_ns, event->duration_ns, event->name,
                             .sequence = -1};
    if (strcmp(event->category, "cpu_op") == 0) {
        span = host_event_op(event);
        host_add_op(host, &span);
    } else if (strchr(node_text(node_member(event->args, "event_type")), '/')) {
        /* An mstx range is "start/end" or "push/pop", unlike a "marker". */
        host_add_range(host, &span, node_text(node_member(event->args, "domain")));
    } else if (text_starts_with(event->name, "AscendCL@")) {
        host_add_api_call(host, &span);
    } else {
        host_event_add(host->timeline, event, 0);
    }
}

static void add_event(void *context, const struct trace_event *event)
{
    struct reading *reading = context;
    if (event->phase == 'X' &&
        timeline_is_kernel(event->name, node_text(node_member(event->args, "Task Type"))))
        sink_expect_kernel(reading->sink, event->start_ns);
    if (event->phase == 'X' && node_member(event->args, "alg_type"))
        host_add_message(reading->host, event->name,
                         tensors_message_bytes(node_integer(node_member(event->args, "count")),
                                               node_text(node_member(event->args, "data_type"))),
                         node_text(node_member(event->args, "alg_type")));
    if (event->phase == 'X')
        add_span(reading->host, event);
    else if (event->phase != 's' && event->phase != 'f')
        return;
    else if (strcmp(event->category, "async_npu") == 0)
        add_flow_end(&reading->framework_flows, event);
    else if (strcmp(event->category, "HostToDevice") == 0)
        add_flow_end(&reading->cann_flows, event);
    else
        host_event_add(reading->host->timeline, event, 0);
}

ORDER_BY(compare_flow_ends, struct flow_end, RISING(id), RISING(time_ns), RISING(is_device_end));

/* An id may be used again, so a task takes the last launch before it. The two clocks are only
 * roughly aligned, so failing that it takes the one just after. */
static void add_launches(struct host *host, flow_list *flows)
{
    ARRAY_SORT(flows, compare_flow_ends);
    const struct flow_end *launch = NULL, *end = flows->items + flows->count;
    ARRAY_EACH (flow, flows) {
        if (!flow->is_device_end)
            launch = flow;
        else if ((!launch || launch->id != flow->id) && flow + 1 < end && !flow[1].is_device_end)
            launch = flow + 1;
        if (flow->is_device_end && launch && launch->id == flow->id)
            host_add_launch(host, &(struct task_launch){flow->time_ns,
                                                        flow->thread,
                                                        {launch->time_ns, launch->thread}});
    }
}

bool timeline_read_host(const struct dump *dump, struct sink *sink, struct error *error)
{
    struct reading reading = {sink, sink_host(sink)};
    struct trace_handler handler = {add_event, .context = &reading, .progress = worker_progress};
    bool ok = true;
    ARRAY_EACH (part, &dump->host_parts) {
        struct error fault;
        ok = ok && trace_read((*part)->path, &handler, &fault, error);
        if (ok && fault.message[0]) {
            writer_incomplete(sink_writer(sink));
            writer_note(sink_writer(sink), NOTE_WARNING, "%s; what comes before that was imported.",
                        fault.message);
        }
    }
    flow_list *flows =
        reading.framework_flows.count ? &reading.framework_flows : &reading.cann_flows;
    if (flows->count)
        add_launches(reading.host, flows);
    free(reading.framework_flows.items);
    free(reading.cann_flows.items);
    return ok;
}
