/* Makes the program wait for the sampler and the recorder. Every wait has a time limit. */
#include "collectors/cupti/tracer/tracer.h"

#include <sys/param.h>

enum { MOST_ORDINALS = 64, POLL_NS = 100 * NS_PER_US };

/* By then the graph is warm, and the time between its replays is known. */
enum { REPLAYS_BEFORE_BURST = 2, REPLAYS_BEFORE_WIDE_BURST = 6, CALLS_BEFORE_WIDE_BURST = 2 };

/* A model whose shapes never repeat gets its burst after this many calls. */
enum { UNREPEATED_CALLS_BEFORE_WIDE_BURST = 8 };

/* Loading a model repeats a few kernels many times, and is worth no burst. */
enum { LAUNCHES_BEFORE_FIRST_REVIEW = 16, MOST_LAUNCHES_OF_LOADING = 4096 };

static const int64_t longest_wait_ns = 10LL * NS_PER_S;
static const int64_t longest_wait_for_window_ns = 200LL * NS_PER_MS;
static const int64_t longest_wait_for_pause_ns = 50LL * NS_PER_MS;

/* After one wait has timed out, the program is never held back again. */
static atomic_bool gave_up;

static struct device_control *claim_slot(uint32_t ordinal)
{
    CUuuid uuid;
    if (nvidia.cuDeviceGetUuid(&uuid, (CUdevice)ordinal) != CUDA_SUCCESS)
        return NULL;
    unsigned long long key = device_key(uuid.bytes);
    for (int slot = 0; slot < MAX_DEVICES; slot++) {
        unsigned long long holder = 0;
        if (atomic_compare_exchange_strong(&control->devices[slot].key, &holder, key) ||
            holder == key) {
            log_line("device\t%u\t%d", ordinal, slot);
            return &control->devices[slot];
        }
    }
    return NULL;
}

struct device_control *pacing_device(CUcontext context)
{
    static _Atomic(struct device_control *) by_ordinal[MOST_ORDINALS];
    static _Thread_local struct device_control *latest;
    uint32_t ordinal;
    if (!context || nvidia.cuptiGetDeviceId(context, &ordinal) != CUPTI_SUCCESS ||
        ordinal >= MOST_ORDINALS)
        return latest;
    if (!by_ordinal[ordinal])
        by_ordinal[ordinal] = claim_slot(ordinal);
    latest = by_ordinal[ordinal];
    return latest;
}

static bool is_unprepared(const struct device_control *device)
{
    return !device->is_prepared && device->state != SAMPLER_UNAVAILABLE && !control->finished;
}

static bool is_asleep(const struct device_control *device)
{
    return device->state == SAMPLER_ASLEEP && control->tracing;
}

static bool is_catching_up(const struct device_control *device)
{
    return device->state == SAMPLER_CATCHING_UP && control->tracing;
}

static bool is_not_sampling(const struct device_control *device)
{
    return is_asleep(device) || is_catching_up(device);
}

static bool has_burst_pending(const struct device_control *device)
{
    return (device->burst_period_ns || device->wide_request) &&
           device->state != SAMPLER_UNAVAILABLE && control->tracing;
}

static void wait_while(bool (*condition)(const struct device_control *),
                       struct device_control *device)
{
    if (!condition(device))
        return;
    int64_t start_ns = clock_ns(CLOCK_REALTIME);
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + longest_wait_ns;
    while (condition(device) && !gave_up && state_now() < STATE_ENDING) {
        device->launches += condition != is_unprepared; /* keeps the sampler awake */
        sleep_ns(POLL_NS);
        if (clock_ns(CLOCK_MONOTONIC) > deadline_ns)
            gave_up = true;
    }
    calls_log_wait(start_ns, WAIT_PROFILER, "memprof");
}

/* The sampler may have to calibrate its counters, for which it needs the GPU to itself. */
void pacing_context(struct device_control *device)
{
    if (device)
        wait_while(is_unprepared, device);
}

void pacing_launch(struct device_control *device)
{
    if (!device)
        return;
    device->launches++;
    wait_while(is_asleep, device);
}

static void count_pass(struct device_control *device, int repeats)
{
    control->passes++;
    control->novelties += repeats == 0;
    if (device && repeats <= 0)
        wait_while(is_not_sampling, device);
}

static void request_wide(struct device_control *device, enum wide_request request,
                         int64_t period_ns)
{
    device->wide_period_ns = period_ns;
    device->wide_request = request;
    wait_while(has_burst_pending, device);
}

/* True once for each burst that was lost. */
static bool must_ask_again(struct device_control *device)
{
    return device && device->has_lost_wide_burst &&
           atomic_exchange(&device->has_lost_wide_burst, false);
}

/* False if none is to be had now. */
static bool request_wide_burst(struct device_control *device, int64_t period_ns)
{
    if (!device)
        return false;
    wait_while(is_catching_up, device);
    bool is_offered = device->offers_wide_burst;
    if (is_offered)
        request_wide(device, WIDE_REQUEST_BURST, MAX(period_ns, 1));
    return is_offered;
}

/* By a hash of its name, so a new kernel may now and then pass for a known one. */
static bool is_new_kernel(const char *name)
{
    enum { HASHES = 1 << 16 };
    static atomic_uchar seen[HASHES];
    uint32_t hash = 0;
    for (; *name; name++)
        hash = hash * 31 + (unsigned char)*name;
    return !atomic_exchange_explicit(&seen[hash % HASHES], true, memory_order_relaxed);
}

/* Where no model tells of steps, kernels stand in for them. Each time that the launches have
 * doubled, work that has settled into repeats gets a burst of the wide counters. */
void pacing_kernel(struct device_control *device, const char *name)
{
    static atomic_ullong last_new_launch, last_burst_launch;
    if (!device || (control->passes && !device->is_opening))
        return;
    unsigned long long launch = ++device->counted_launches;
    if (is_new_kernel(name)) {
        last_new_launch = launch;
        wait_while(is_not_sampling, device);
    }
    if (launch < LAUNCHES_BEFORE_FIRST_REVIEW || !powerof2(launch))
        return;
    if (must_ask_again(device))
        last_burst_launch = 0;
    bool is_loading = control->has_model && launch <= MOST_LAUNCHES_OF_LOADING;
    bool wants_burst = !control->passes && !is_loading && device->offers_wide_burst &&
                       last_new_launch <= launch / 2 && last_new_launch >= last_burst_launch;
    if (wants_burst || device->is_opening)
        request_wide(device, wants_burst ? WIDE_REQUEST_REVIEW_OR_BURST : WIDE_REQUEST_REVIEW, 0);
    if (wants_burst && !device->is_opening)
        last_burst_launch = launch;
}

/* New work gets a burst of the wide counters once it repeats. A step may call several models, and
 * they count their repeats alike, so it begins where that count changes. One of the last two steps
 * was slowed by the logging of its ops. */
void pacing_pass(struct device_control *device, int repeats)
{
    static _Thread_local struct {
        bool has_new_work, has_asked;
        int calls, repeats;
        int64_t began_ns, last_length_ns, last_call_ns;
    } step;
    count_pass(device, repeats);
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC), length_ns = now_ns - step.began_ns;
    step.has_new_work |= must_ask_again(device) || repeats < CALLS_BEFORE_WIDE_BURST;
    if (step.has_new_work && repeats >= CALLS_BEFORE_WIDE_BURST && step.began_ns) {
        step.has_new_work = !request_wide_burst(device, MIN(length_ns, step.last_length_ns));
        step.has_asked = true;
    } else if (!step.has_asked && step.calls++ == UNREPEATED_CALLS_BEFORE_WIDE_BURST) {
        request_wide_burst(device, now_ns - step.last_call_ns);
        step.has_asked = true;
    }
    step.last_call_ns = clock_ns(CLOCK_MONOTONIC);
    if (repeats != step.repeats || !step.began_ns) {
        step.began_ns = step.last_call_ns;
        step.last_length_ns = length_ns;
    }
    step.repeats = repeats;
}

/* A graph runs tiny kernels back to back, several in one ordinary sample, so it gets a burst of
 * shorter samples. */
void pacing_replay(struct device_control *device, int repeats, int64_t period_ns)
{
    count_pass(device, repeats);
    if (device && device->is_opening)
        request_wide(device, WIDE_REQUEST_END_OPENING, 0);
    if (repeats == REPLAYS_BEFORE_WIDE_BURST ||
        (repeats > REPLAYS_BEFORE_WIDE_BURST && must_ask_again(device)))
        request_wide_burst(device, period_ns);
    if (device && repeats == REPLAYS_BEFORE_BURST) {
        device->burst_period_ns = period_ns;
        wait_while(has_burst_pending, device);
    }
}

void pacing_request_window(void)
{
    control->window_requests++;
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + longest_wait_for_window_ns;
    while (control->grants_requests && !control->tracing && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        sleep_ns(POLL_NS);
}

void pacing_request_pause(int64_t duration_ns)
{
    if (!control->tracing || !control->grants_requests)
        return;
    /* A sampler that is catching up slows the program, whose steps are about to be timed. */
    struct device_control *device = pacing_device(NULL);
    if (device)
        wait_while(is_catching_up, device);
    control->pause_request_ns = duration_ns;
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + longest_wait_for_pause_ns;
    while (control->pause_request_ns && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        sleep_ns(POLL_NS);
}
