/* CUPTI's callbacks and activity records, and the launches that cause them. */
#include "tests/mock/mock.h"

#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { KERNEL_NS = 500 * NS_PER_US, MOST_NODES = 16, MOST_CALLS = 2048, CLONE_OFFSET = 1000 };

static _Atomic(CUpti_CallbackFunc) on_callback;
static atomic_bool watched_calls[MOST_CALLS];
static atomic_bool kernels_traced;
static _Atomic(CUpti_BuffersCallbackRequestFunc) request_buffer;
static _Atomic(CUpti_BuffersCallbackCompleteFunc) complete_buffer;
static atomic_uint correlation;
static _Thread_local uint32_t own_correlation;
static struct CUctx_st *const the_context = (CUcontext)&correlation;

static pthread_mutex_t buffer_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    uint8_t *bytes;
    size_t size, used;
} pending;

static struct node {
    uint64_t id;
    const char *name;
    int64_t read_bytes;
} nodes[MOST_NODES];
static size_t node_count;
static bool capturing, built_under_tracing;
static atomic_bool is_attached; /* any call of CUPTI's attaches it */
static atomic_bool is_torn_down;
static atomic_int requests;

/* The real CUPTI restores a graph as it leaves, unless the graph has run untraced in between. */
static _Atomic enum { GRAPH_CLEAN, GRAPH_TRACED, GRAPH_FORGOTTEN, GRAPH_BROKEN } graph_state;

static const char *const call_names[MOST_CALLS] = {
    [CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel] = "cuLaunchKernel",
    [CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch] = "cuGraphLaunch",
    [CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize] = "cuStreamSynchronize",
    [CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2] = "cuStreamBeginCapture_v2",
    [CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture] = "cuStreamEndCapture",
    [CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags] = "cuGraphInstantiateWithFlags",
    [CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy] = "cuGraphExecDestroy",
    [CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoHAsync_v2] = "cuMemcpyDtoHAsync_v2",
    [CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2] = "cuMemFree_v2",
};

/* A call that is not an answer to a callback. After its exit handler, CUPTI's data is gone. */
static void take_request(void)
{
    if (is_torn_down)
        abort();
    requests++;
    is_attached = true;
}

static void tear_down(void)
{
    is_torn_down = true;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = has_fault("cupti11") ? 17 : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    *str = result ? "MOCK_ERROR" : "CUPTI_SUCCESS";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    *subscriber = userdata;
    on_callback = callback;
    take_request();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize(void)
{
    take_request();
    if (mock_is_busy)
        abort(); /* the real one would hang */
    on_callback = NULL;
    for (int call = 0; call < MOST_CALLS; call++)
        watched_calls[call] = false;
    kernels_traced = is_attached = false;
    correlation = 0;
    graph_state = graph_state == GRAPH_FORGOTTEN ? GRAPH_BROKEN : GRAPH_CLEAN;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    (void)subscriber;
    on_callback = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    (void)subscriber;
    take_request();
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        watched_calls[cbid] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    *name = domain == CUPTI_CB_DOMAIN_DRIVER_API ? call_names[cbid] : NULL;
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *deviceId)
{
    is_attached = true;
    *deviceId = 0;
    return context ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_CONTEXT;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *nodeId)
{
    *nodeId = ((const struct node *)node)->id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    request_buffer = funcBufferRequested;
    complete_buffer = funcBufferCompleted;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    take_request();
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        kernels_traced = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    take_request();
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        kernels_traced = false;
    return CUPTI_SUCCESS;
}

static void hand_in_buffer(void)
{
    pthread_mutex_lock(&buffer_lock);
    if (pending.bytes)
        complete_buffer(NULL, 0, pending.bytes, pending.size, pending.used);
    pending.bytes = NULL;
    pending.used = 0;
    pthread_mutex_unlock(&buffer_lock);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    (void)flag;
    take_request();
    hand_in_buffer();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(CUpti_ActivityKernel9) : buffer;
    *record = (CUpti_Activity *)next;
    return next < buffer + validBufferSizeBytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    *dropped = 0;
    return context || streamId ? CUPTI_ERROR_INVALID_PARAMETER : CUPTI_SUCCESS;
}

static _Thread_local const char *launched_name;

static void report_call(CUpti_CallbackId call, CUpti_ApiCallbackSite site)
{
    CUresult result = CUDA_SUCCESS;
    CUgraphExec graph = (CUgraphExec)nodes; /* every graph gets the same handle */
    cuGraphLaunch_params use = {.hGraph = graph};
    cuGraphInstantiateWithFlags_params creation = {.phGraphExec = &graph};
    bool creates = call == CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags;
    CUpti_CallbackData data = {
        .callbackSite = site,
        .functionName = call_names[call],
        .symbolName = call == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel ? launched_name : NULL,
        .functionParams = creates ? (void *)&creation : &use,
        .functionReturnValue = &result,
        .context = the_context,
        .correlationId = own_correlation};
    CUpti_CallbackFunc callback = on_callback;
    if (callback && watched_calls[call])
        callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, call, &data);
}

static void enter_driver(CUpti_CallbackId call)
{
    own_correlation = ++correlation;
    report_call(call, CUPTI_API_ENTER);
    if (capturing || call == CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags)
        built_under_tracing |= kernels_traced;
}

static void block_in_driver(CUpti_CallbackId call, int64_t duration_ns)
{
    enter_driver(call);
    if (duration_ns)
        sleep_ns(duration_ns);
    report_call(call, CUPTI_API_EXIT);
}

static void call_driver(CUpti_CallbackId call)
{
    block_in_driver(call, 0);
}

static void announce(CUpti_CallbackId event, struct node *node, struct node *original)
{
    CUpti_GraphData graph = {.node = (CUgraphNode)node, .originalNode = (CUgraphNode)original};
    CUpti_ResourceData data = {the_context, .resourceDescriptor = &graph};
    if (on_callback)
        on_callback(NULL, CUPTI_CB_DOMAIN_RESOURCE, event, &data);
}

static void report(const CUpti_ActivityKernel9 *record)
{
    size_t most_records;
    pthread_mutex_lock(&buffer_lock);
    if (!pending.bytes)
        request_buffer(&pending.bytes, &pending.size, &most_records);
    memcpy(pending.bytes + pending.used, record, sizeof *record);
    pending.used += sizeof *record;
    bool is_full = pending.used + sizeof *record > pending.size;
    pthread_mutex_unlock(&buffer_lock);
    if (is_full)
        hand_in_buffer();
}

static int64_t kernel_ns(void)
{
    return getenv("MOCK_LONG_KERNELS") ? 8LL * KERNEL_NS : KERNEL_NS;
}

static void report_kernel(const struct node *work, int64_t start_ns)
{
    report(&(CUpti_ActivityKernel9){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                    .start = start_ns,
                                    .end = start_ns + kernel_ns(),
                                    .name = work->name,
                                    .gridX = 7,
                                    .blockX = 128,
                                    .registersPerThread = 32,
                                    .dynamicSharedMemory = 512,
                                    .correlationId = own_correlation,
                                    .graphId = work->id != 0,
                                    .graphNodeId = work->id});
}

static void execute(const struct node *work)
{
    bool traced = kernels_traced;
    int file = mock_lock_gpus();
    int64_t start_ns = clock_ns(CLOCK_REALTIME);
    struct mock_kernel kernel = {{start_ns, start_ns + kernel_ns(), work->read_bytes},
                                 mock_gpu_of(0)};
    if (write(file, &kernel, sizeof kernel) != sizeof kernel)
        abort();
    close(file);
    sleep_ns(2 * kernel_ns());
    if (traced)
        report_kernel(work, start_ns);
}

void mock_init(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    atexit(tear_down);
    if (path)
        ((int (*)(void))dlsym(dlopen(path, RTLD_NOW), "InitializeInjection"))();
    announce(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, NULL, NULL);
}

void mock_launch(const char *name, int64_t read_bytes)
{
    launched_name = name;
    enter_driver(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    if (capturing && node_count < MOST_NODES) {
        nodes[node_count] = (struct node){node_count + 1, name, read_bytes};
        announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &nodes[node_count++], NULL);
    } else {
        execute(&(struct node){0, name, read_bytes});
    }
    report_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_API_EXIT);
}

void mock_launch_empty(void)
{
    launched_name = "empty";
    enter_driver(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    if (kernels_traced)
        report_kernel(&(struct node){0, "empty"}, clock_ns(CLOCK_REALTIME));
    report_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_API_EXIT);
}

void mock_raise_in_cupti(int signal, bool in_launch)
{
    if (in_launch)
        enter_driver(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    pthread_mutex_lock(&buffer_lock);
    raise(signal);
    abort();
}

void mock_block(int64_t duration_ns)
{
    block_in_driver(CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoHAsync_v2, duration_ns);
    block_in_driver(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, duration_ns);
    block_in_driver(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, duration_ns);
}

void mock_begin_capture(void)
{
    call_driver(CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2);
    capturing = true;
    node_count = 0;
}

void mock_end_capture(void)
{
    call_driver(CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture);
    capturing = false;
}

/* What is replayed is a clone of what was captured. */
void mock_instantiate(void)
{
    call_driver(CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags);
    for (struct node *node = nodes; node < nodes + node_count; node++) {
        struct node original = *node;
        node->id += CLONE_OFFSET;
        announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, node, &original);
    }
    announce(CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED, NULL, NULL);
}

void mock_replay(void)
{
    enter_driver(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch);
    if (graph_state == GRAPH_BROKEN)
        abort();
    if (kernels_traced || graph_state == GRAPH_TRACED)
        graph_state = kernels_traced ? GRAPH_TRACED : GRAPH_FORGOTTEN;
    for (size_t i = 0; i < node_count; i++)
        execute(&nodes[i]);
    report_call(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, CUPTI_API_EXIT);
}

void mock_destroy_graph(void)
{
    call_driver(CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy);
}

void mock_launch_endless(void)
{
    mock_is_busy = true;
    mock_launch("listen", 0);
}

void mock_create_context(void)
{
    CUpti_ResourceData data = {(CUcontext)nodes};
    if (on_callback)
        on_callback(NULL, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &data);
}

void mock_synchronize(void)
{
    call_driver(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize);
}

int mock_cupti_requests(void)
{
    return requests;
}

bool mock_is_attached(void)
{
    return is_attached;
}

bool mock_graph_was_built_under_tracing(void)
{
    return built_under_tracing;
}

bool mock_is_tracing(void)
{
    return kernels_traced;
}
