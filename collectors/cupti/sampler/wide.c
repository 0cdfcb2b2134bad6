#include "collectors/cupti/sampler/wide.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

enum { FINEST_INTERVAL_NS = 4 * NS_PER_US, FEWEST_BURST_SAMPLES = WIDE_BACKLOG_SAMPLES / 2 };

/* The opening goes on while the mean task is this many samples long. */
enum { SAMPLES_PER_LONG_TASK = 5 };

/* A set can be accepted and then give no samples, so it is tried first. */
static bool gives_samples(struct counters *counters, int64_t interval_ns)
{
    enum { TRIAL_SAMPLES = 32 };
    struct error unused;
    struct traffic traffic = {0};
    if (!counters_start(counters, interval_ns, &unused))
        return false;
    sleep_ns(MAX(TRIAL_SAMPLES * counters->interval_ns, NS_PER_MS));
    counters_stop(counters);
    return counters_drain(counters, traffic_add, &traffic, &unused) && traffic.time_ns > 0;
}

/* Chooses the widest set that gives samples. False if that is the DRAM set. */
static bool choose_wide(struct sampler *sampler, int64_t interval_ns)
{
    enum { DROPPED_AT_A_TIME = 2 };
    struct counters *counters = &sampler->counters;
    while (counters->wide.further_count) {
        counters_choose(counters, true);
        if (sampler->files.wide.further_count)
            return true;
        struct error unused;
        if (!counters_take(counters, interval_ns, &unused))
            return false; /* another tool may have the counters, which says nothing of the set */
        if (gives_samples(counters, interval_ns)) {
            sample_files_name_metrics(&sampler->files, &counters->wide);
            return true;
        }
        size_t count = counters->wide.further_count;
        printf("silent\t%zu metrics\n", count);
        counters_widen(counters, count - MIN(count, DROPPED_AT_A_TIME));
    }
    return false;
}

/* With a CUPTI that is slow to read even DRAM samples, a burst would take seconds. */
static bool may_choose(const struct sampler *sampler)
{
    const struct counters *counters = &sampler->counters;
    return sampler->control->wide_use == WIDE_AUTO && !sampler->control->fixed_interval_ns &&
           counters->wide.further_count &&
           counters_sustainable_interval_ns(counters, STEADY_INTERVAL_NS) == STEADY_INTERVAL_NS;
}

static bool has_model(const struct sampler *sampler)
{
    char *path = text_format("%s/" MODEL_FILE, sampler->folder);
    sampler->control->has_model = access(path, F_OK) == 0;
    free(path);
    return sampler->control->has_model;
}

void wide_begin(struct sampler *sampler)
{
    bool opens = !has_model(sampler) && !sampler->control->passes && may_choose(sampler);
    if (!opens && sampler->control->wide_use != WIDE_ALWAYS)
        return;
    counters_choose(&sampler->counters, true);
    if (choose_wide(sampler, sampler_steady_interval_ns(sampler)))
        sampler->device->is_opening = opens;
    else
        wide_end(sampler);
}

void wide_end(struct sampler *sampler)
{
    if (sampler->device->is_opening)
        sampler->interval_ns = 0;
    sampler->device->is_opening = false;
    counters_choose(&sampler->counters, false);
}

void wide_offer(struct sampler *sampler)
{
    sampler->device->offers_wide_burst = may_choose(sampler) && sampler->wide_bursts_left > 0;
}

static const int64_t LONGEST_QUEUE_NS = 2LL * NS_PER_S;

/* The program is held back, but may have queued much work. Sampling goes on until that is done.
 * Gives how long it took. */
static bool await_idle_gpu(struct sampler *sampler, int64_t *queued_ns, struct error *error)
{
    enum { QUIET_NS = NS_PER_MS };
    struct counters *counters = &sampler->counters;
    int64_t began_ns = clock_ns(CLOCK_REALTIME);
    while (counters->running && clock_ns(CLOCK_REALTIME) - began_ns < LONGEST_QUEUE_NS &&
           counters->last_end_ns < MAX(sampler->busy_until_ns, began_ns) + QUIET_NS) {
        sleep_ns(2LL * QUIET_NS);
        if (!sampler_drain_whole(sampler, error))
            return false;
    }
    *queued_ns = MAX(sampler->busy_until_ns - began_ns, 0);
    return true;
}

static bool tasks_were_long(struct sampler *sampler)
{
    uint64_t launches = sampler->device->counted_launches - sampler->reviewed_launches;
    bool were_long = sampler->busy_ns / (int64_t)MAX(launches, 1) >=
                     SAMPLES_PER_LONG_TASK * sampler->counters.interval_ns;
    printf("review\t%" PRIu64 " launches\tbusy %" PRId64 " ns\n", launches, sampler->busy_ns);
    sampler->reviewed_launches += launches;
    sampler->busy_ns = 0;
    return were_long;
}

/* Three periods if they fit at a fine interval, since repeats help to share the samples. A long
 * period is covered once, with room to spare. */
static int64_t burst_interval_ns(int64_t period_ns)
{
    if (!period_ns)
        return STEADY_INTERVAL_NS;
    int64_t thrice_ns = period_ns * 3 / WIDE_BACKLOG_SAMPLES;
    int64_t once_ns = period_ns * 5 / 4 / WIDE_BACKLOG_SAMPLES;
    return MAX(MIN(MAX(thrice_ns, FINEST_INTERVAL_NS), STEADY_INTERVAL_NS), once_ns);
}

static int64_t burst_length_ns(int64_t period_ns, int64_t interval_ns)
{
    int64_t samples = period_ns ? period_ns * 3 / interval_ns : WIDE_BACKLOG_SAMPLES;
    return interval_ns * MIN(MAX(samples, FEWEST_BURST_SAMPLES), WIDE_BACKLOG_SAMPLES);
}

/* The counters must have been stopped. A failure only loses the burst. */
static bool take_burst(struct sampler *sampler, int64_t period_ns, struct error *error)
{
    struct counters *counters = &sampler->counters;
    int64_t interval_ns = burst_interval_ns(period_ns);
    struct error unused;
    sampler->wide_bursts_left--;
    if (!choose_wide(sampler, interval_ns) || !sampler_start(sampler, interval_ns, &unused))
        return true;
    /* Outside a model, new work might be a single kernel that would outlast the burst. */
    if (!period_ns)
        sampler->device->state = SAMPLER_CATCHING_UP;
    sampler->device->wide_request = WIDE_REQUEST_NONE;
    int64_t end_ns = counters->drained_ns + burst_length_ns(period_ns, counters->interval_ns);
    while (sampler->control->tracing && clock_ns(CLOCK_MONOTONIC) + POLL_NS < end_ns)
        sleep_ns(POLL_NS);
    printf("wide-burst\tperiod %" PRId64 " ns\tinterval %" PRId64 " ns\n", period_ns,
           counters->interval_ns);
    /* It is lost if the buffer overflowed, or if a busy host launched nothing in time. */
    int64_t busy_before_ns = sampler->busy_until_ns;
    bool ok = sampler_stop(sampler, SAMPLER_CATCHING_UP, error);
    sampler->device->has_lost_wide_burst = sampler->busy_until_ns == busy_before_ns;
    return ok;
}

static bool change_set(struct sampler *sampler, bool with_burst, int64_t period_ns,
                       struct error *error)
{
    sampler->device->offers_wide_burst = false;
    bool ok = sampler_stop(sampler, SAMPLER_CATCHING_UP, error);
    wide_end(sampler);
    ok = ok && (!with_burst || take_burst(sampler, period_ns, error));
    wide_end(sampler);
    wide_offer(sampler);
    bool is_unanswered =
        sampler->device->wide_request; /* the next may come right after the start */
    ok = ok && (!sampler->control->tracing ||
                sampler_start(sampler, sampler_steady_interval_ns(sampler), error));
    if (is_unanswered)
        sampler->device->wide_request = WIDE_REQUEST_NONE;
    return ok;
}

bool wide_serve(struct sampler *sampler, struct error *error)
{
    struct device_control *device = sampler->device;
    enum wide_request request = device->wide_request;
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC), period_ns = device->wide_period_ns, queued_ns = 0;
    bool is_review = request == WIDE_REQUEST_REVIEW || request == WIDE_REQUEST_REVIEW_OR_BURST;
    bool has_begun_loading = is_review && !sampler->control->has_model && has_model(sampler);
    bool with_burst = device->offers_wide_burst && !has_begun_loading &&
                      (request == WIDE_REQUEST_BURST || request == WIDE_REQUEST_REVIEW_OR_BURST);
    bool changes = with_burst || device->is_opening || device->state == SAMPLER_CATCHING_UP;
    bool ok = !changes || await_idle_gpu(sampler, &queued_ns, error);
    /* A kernel that never ends would hold the program back at every review. */
    bool ran_dry = queued_ns < LONGEST_QUEUE_NS * 3 / 4;
    if (device->is_opening && is_review && !has_begun_loading && ran_dry &&
        tasks_were_long(sampler))
        changes = false;
    /* A host that runs ahead understates the period, and has queued the last two or three. */
    period_ns += period_ns ? queued_ns / 2 : 0;
    if (ok && changes)
        ok = change_set(sampler, with_burst, period_ns, error);
    else
        device->wide_request = WIDE_REQUEST_NONE;
    sampler_log_duration(changes ? "change of set" : "review", began_ns);
    return ok;
}

void wide_print_peaks(const struct sampler *sampler)
{
    const struct metrics *wide = &sampler->counters.wide;
    for (size_t i = 0; i < wide->further_count; i++)
        if (wide->further[i].peak_samples)
            printf("peak\t%s\t%.0f\n", metric_table[wide->further[i].metric].name,
                   wide->further[i].peak_per_s);
}
