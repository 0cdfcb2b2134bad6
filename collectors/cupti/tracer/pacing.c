/* Makes the program wait for the sampler and the recorder. Every wait has a time limit. */
#include "collectors/cupti/tracer/tracer.h"

#include <sys/param.h>

enum { MOST_ORDINALS = 64, POLL_NS = 100 * NS_PER_US };

/* By then the graph is warm, and the time between its replays is known. */
enum { REPLAYS_BEFORE_BURST = 2, REPLAYS_BEFORE_WIDE_BURST = 6, CALLS_BEFORE_WIDE_BURST = 2 };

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

static bool is_not_sampling(const struct device_control *device)
{
    return is_asleep(device) || (device->state == SAMPLER_CATCHING_UP && control->tracing);
}

static bool has_burst_pending(const struct device_control *device)
{
    return (device->burst_period_ns || device->wide_period_ns) &&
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

static void request_wide_burst(struct device_control *device, int64_t period_ns)
{
    if (!device || !device->offers_wide)
        return;
    device->wide_period_ns = MAX(period_ns, 1);
    wait_while(has_burst_pending, device);
}

/* New work gets a burst of the wide counters once it repeats. A step may call several models, and
 * they count their repeats alike, so it begins where that count changes. One of the last two steps
 * was slowed by the logging of its ops. */
void pacing_pass(struct device_control *device, int repeats)
{
    static _Thread_local struct {
        bool has_new_work;
        int repeats;
        int64_t began_ns, last_length_ns;
    } step;
    count_pass(device, repeats);
    int64_t length_ns = clock_ns(CLOCK_MONOTONIC) - step.began_ns;
    step.has_new_work |= repeats < CALLS_BEFORE_WIDE_BURST;
    if (step.has_new_work && repeats >= CALLS_BEFORE_WIDE_BURST && step.began_ns) {
        request_wide_burst(device, MIN(length_ns, step.last_length_ns));
        step.has_new_work = false;
    }
    if (repeats != step.repeats || !step.began_ns) {
        step.began_ns = clock_ns(CLOCK_MONOTONIC);
        step.last_length_ns = length_ns;
    }
    step.repeats = repeats;
}

/* A graph runs tiny kernels back to back, several in one ordinary sample, so it gets a burst of
 * shorter samples. */
void pacing_replay(struct device_control *device, int repeats, int64_t period_ns)
{
    count_pass(device, repeats);
    if (repeats == REPLAYS_BEFORE_WIDE_BURST)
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
    control->pause_request_ns = duration_ns;
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + longest_wait_for_pause_ns;
    while (control->pause_request_ns && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        sleep_ns(POLL_NS);
}
