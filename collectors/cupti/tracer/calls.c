/* What the tracer does before and after each driver call that it watches. A launch passes through
 * here twice, so that path makes no system call and formats nothing with printf. */
#include "collectors/cupti/tracer/tracer.h"

#include <inttypes.h>

static atomic_int captures; /* of graphs, under way in this process */

/* The thread that began a launch last, until that launch returns. */
static atomic_int launching_thread;

/* The call that may block this thread. CUPTI can report the return of a call without its start. */
static _Thread_local struct {
    uint32_t cupti_id;
    int64_t start_ns; /* 0 if it is not to be logged */
} wait;

static void begin_wait(const CUpti_CallbackData *call)
{
    wait.cupti_id = call->correlationId;
    wait.start_ns = control->tracing ? clock_ns(CLOCK_REALTIME) : 0;
}

/* The name loses its suffixes, as in cuMemcpyDtoH_v2_ptds. */
void calls_log_wait(int64_t start_ns, enum wait_kind kind, const char *name)
{
    int64_t end_ns = clock_ns(CLOCK_REALTIME);
    if (end_ns - start_ns >= SHORTEST_HOST_WAIT_NS)
        log_line("wait\t%d\t%" PRId64 "\t%" PRId64 "\t%d\t%.*s", thread_id(), start_ns, end_ns,
                 kind, (int)strcspn(name, "_"), name);
}

static void end_wait(const CUpti_CallbackData *call, enum wait_kind kind)
{
    if (wait.start_ns && wait.cupti_id == call->correlationId && call->functionName)
        calls_log_wait(wait.start_ns, kind, call->functionName);
    wait.start_ns = 0;
}

/* Asks CUPTI only when this thread changes context. A new one may reuse an old one's address. */
static struct device_control *device_of(const CUpti_CallbackData *call)
{
    static _Thread_local struct {
        CUcontext context;
        uint32_t context_id;
        struct device_control *device;
    } last;
    if (!last.device || last.context != call->context || last.context_id != call->contextUid) {
        last.context = call->context;
        last.context_id = call->contextUid;
        last.device = pacing_device(call->context);
    }
    return last.device;
}

/* Only then has the call a valid `symbolName`. */
static bool launches_kernel(const CUpti_CallbackData *call)
{
    return call->functionName && strncmp(call->functionName, "cuLaunch", strlen("cuLaunch")) == 0;
}

static void pace_launch(const CUpti_CallbackData *call, enum call_role role)
{
    struct device_control *device = device_of(call);
    pacing_launch(device);
    if (launches_kernel(call) && call->symbolName && !calls_in_capture())
        pacing_kernel(device, call->symbolName);
    if (role == CALL_REPLAY) {
        struct replay_history graph =
            graphs_count_replay(((const cuGraphLaunch_params *)call->functionParams)->hGraph);
        pacing_replay(device, graph.replays, clock_ns(CLOCK_MONOTONIC) - graph.last_replay_ns);
    }
}

static void before_launch(const CUpti_CallbackData *call, enum call_role role)
{
    atomic_store_explicit(&launching_thread, thread_id(), memory_order_relaxed);
    detach_note_context(call->context);
    switch_before_launch();
    if (role == CALL_REPLAY)
        detach_note_replay();
    if (control->tracing)
        pace_launch(call, role);
    log_launch(callbacks_correlation(call->correlationId), clock_ns(CLOCK_REALTIME));
}

static void after_launch(void)
{
    if (launching_thread == thread_id())
        atomic_store_explicit(&launching_thread, 0, memory_order_relaxed);
}

bool calls_in_launch(void)
{
    return launching_thread == thread_id_uncached() && activity_is_enabled();
}

static void before_call(const CUpti_CallbackData *call, enum call_role role)
{
    switch (role) {
    case CALL_LAUNCH:
    case CALL_REPLAY:
        before_launch(call, role);
        break;
    case CALL_COPY:
        before_launch(call, role);
        begin_wait(call);
        break;
    case CALL_SYNCHRONISE:
    case CALL_ALLOCATE:
        begin_wait(call);
        break;
    case CALL_BEGIN_CAPTURE:
        detach_note_capture();
        switch_hold_tasks(true);
        break;
    case CALL_INSTANTIATE:
        switch_hold_tasks(true);
        break;
    case CALL_DESTROY_GRAPH:
        graphs_forget(((const cuGraphExecDestroy_params *)call->functionParams)->hGraphExec);
        break;
    default:
        break;
    }
}

static bool has_succeeded(const CUpti_CallbackData *call)
{
    return *(const CUresult *)call->functionReturnValue == CUDA_SUCCESS;
}

/* The new graph may have the handle of one that was destroyed while CUPTI was detached. Every
 * variant of the call has the place of that handle as its first parameter. */
static void after_instantiation(const CUpti_CallbackData *call)
{
    const cuGraphInstantiateWithFlags_params *parameters = call->functionParams;
    if (has_succeeded(call) && parameters)
        graphs_forget(*parameters->phGraphExec);
    detach_note_instantiation();
    switch_hold_tasks(false);
}

static void count_captures(int change)
{
    captures += change;
    control->graph_captures += change;
}

static void after_call(const CUpti_CallbackData *call, enum call_role role)
{
    switch (role) {
    case CALL_LAUNCH:
    case CALL_REPLAY:
        after_launch();
        break;
    case CALL_COPY:
        end_wait(call, WAIT_COPY);
        after_launch();
        break;
    case CALL_SYNCHRONISE:
        end_wait(call, WAIT_SYNCHRONISE);
        switch_after_wait();
        break;
    case CALL_ALLOCATE:
        end_wait(call, WAIT_OTHER);
        break;
    case CALL_BEGIN_CAPTURE:
        count_captures(has_succeeded(call) ? 1 : 0);
        break;
    case CALL_END_CAPTURE:
        count_captures(captures > 0 ? -1 : 0);
        break;
    case CALL_INSTANTIATE:
        after_instantiation(call);
        break;
    default:
        break;
    }
}

void calls_handle(const CUpti_CallbackData *call, enum call_role role)
{
    if (!tracer_enter())
        return;
    if (call->callbackSite == CUPTI_API_ENTER)
        before_call(call, role);
    else
        after_call(call, role);
    tracer_leave();
}

bool calls_in_capture(void)
{
    return captures > 0;
}

void calls_forget_launch(void)
{
    launching_thread = 0;
}
