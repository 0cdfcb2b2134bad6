/* Samples continuously while the program launches work. When a tracer asks, it takes a short burst
 * of finer samples, which the host could not decode as fast as they arrive. */
#include "collectors/cupti/sampler/calibration.h"
#include "collectors/cupti/sampler/energy.h"
#include "collectors/cupti/sampler/library.h"
#include "collectors/cupti/sampler/modes.h"
#include "collectors/cupti/sampler/sample_files.h"
#include "schema/util/memory.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    POLL_NS = NS_PER_MS,
    DRAIN_PERIOD_NS = 40 * NS_PER_MS,
    IDLE_STOP_NS = 2 * NS_PER_S,
    PERIODS_PER_BURST = 3,
    BURSTS_PER_WINDOW = 4,
    MOST_FAILURES = 8,
    CPUS_PER_SAMPLER = 4,
    STEADY_WIDE_INTERVAL_NS = 80 * NS_PER_US,
    FINEST_WIDE_INTERVAL_NS = 4 * NS_PER_US,
};

struct sampler {
    struct control *control;
    struct device_control *device;
    struct counters counters;
    struct sample_files files;
    enum { WIDE_IN_BURSTS, WIDE_NEVER, WIDE_ALWAYS } wide_use;
    int64_t busy_until_ns; /* the end of the last sample with much traffic */
    int wide_bursts_left;
    int64_t interval_ns;
    int64_t active_ns; /* when the program last launched, or the device last moved much */
    unsigned launches_seen;
    int64_t drained_samples;
    int bursts_left;
    int failures;
    bool window_was_near;
    bool has_reserved;
    bool has_started;
};

static void keep_sample(const struct dram_sample *sample, const int64_t *further, void *context)
{
    enum { BUSY_BYTES_PER_NS = 10 };
    struct sampler *sampler = context;
    int64_t bytes = sample->read_bytes + sample->write_bytes;
    sampler->drained_samples++;
    if (bytes > BUSY_BYTES_PER_NS * (sample->end_ns - sample->start_ns)) {
        sampler->active_ns = sampler->counters.drained_ns;
        sampler->busy_until_ns = sample->end_ns;
    }
    sample_files_add(&sampler->files, sample, sampler->counters.is_wide ? further : NULL);
}

/* For whoever looks into a kept capture, to see why samples were lost or made coarser. */
static void log_if_slow(const struct drain_times *drain)
{
    if (drain->clearing_ns + drain->decoding_ns + drain->handing_on_ns > 3LL * DRAIN_PERIOD_NS)
        printf("slow-drain\t%" PRId64 " samples\tclear %.0f ms\tdecode %.0f ms\thand on %.0f ms\n",
               drain->samples, drain->clearing_ns / 1e6, drain->decoding_ns / 1e6,
               drain->handing_on_ns / 1e6);
}

static void log_duration(const char *step, int64_t began_ns)
{
    printf("setup\t%s\t%.0f ms\n", step, (clock_ns(CLOCK_MONOTONIC) - began_ns) / 1e6);
}

/* Returns false only after so many failures in a row that retrying is pointless. */
static bool drain(struct sampler *sampler, struct error *error)
{
    bool drained = counters_drain(&sampler->counters, keep_sample, sampler, error);
    log_if_slow(&sampler->counters.last_drain);
    if (sampler->counters.lost_samples)
        printf("lost\t%" PRId64 "\n", sampler->counters.lost_samples);
    sampler->counters.lost_samples = 0;
    int64_t written_bytes;
    if (!sample_files_flush(&sampler->files, &written_bytes, error))
        return false;
    sampler->control->sample_bytes += written_bytes;
    sampler->failures = drained ? 0 : sampler->failures + 1;
    return sampler->failures < MOST_FAILURES;
}

static bool stop(struct sampler *sampler, enum sampler_state state, struct error *error)
{
    sampler->device->state = state;
    if (!sampler->counters.running)
        return true;
    counters_stop(&sampler->counters);
    return drain(sampler, error);
}

static bool take(struct sampler *sampler, int64_t interval_ns, struct error *error)
{
    if (!counters_take(&sampler->counters, interval_ns, error))
        return false;
    if (sampler->has_reserved)
        return true;
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    sampler->has_reserved = counters_reserve(&sampler->counters, error);
    log_duration("reserve", began_ns);
    return sampler->has_reserved;
}

static bool start(struct sampler *sampler, int64_t interval_ns, struct error *error)
{
    if (!take(sampler, interval_ns, error) ||
        !counters_start(&sampler->counters, interval_ns, error))
        return false;
    sampler->has_started = true;
    /* The first sample is stale, so nothing may be launched into it. */
    sleep_ns(2 * sampler->counters.interval_ns);
    sampler->active_ns = clock_ns(CLOCK_MONOTONIC);
    sampler->device->state = SAMPLER_RUNNING;
    return true;
}

/* Coarser with many devices, so that together the samplers take a fraction of the CPUs. */
static int64_t steady_interval_ns(const struct sampler *sampler)
{
    if (sampler->control->fixed_interval_ns)
        return sampler->control->fixed_interval_ns;
    int devices = 1;
    while (devices < MAX_DEVICES && sampler->control->devices[devices].key)
        devices++;
    cpu_set_t cpus;
    int cpu_count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
    int64_t alone_ns = sampler->counters.is_wide ? STEADY_WIDE_INTERVAL_NS : STEADY_INTERVAL_NS;
    int64_t fair_ns = alone_ns * howmany(devices * CPUS_PER_SAMPLER, cpu_count);
    return counters_sustainable_interval_ns(&sampler->counters, MAX(sampler->interval_ns, fair_ns));
}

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

/* The program is held back, but may have queued much work. Sampling goes on until that is done.
 * Gives how long it took. */
static bool await_idle_gpu(struct sampler *sampler, int64_t *busy_ns, struct error *error)
{
    enum { QUIET_NS = NS_PER_MS, LONGEST_NS = NS_PER_S };
    struct counters *counters = &sampler->counters;
    int64_t began_ns = clock_ns(CLOCK_REALTIME);
    while (counters->running && clock_ns(CLOCK_REALTIME) - began_ns < LONGEST_NS &&
           counters->last_end_ns < MAX(sampler->busy_until_ns, began_ns) + QUIET_NS) {
        sleep_ns(POLL_NS);
        if (!drain(sampler, error))
            return false;
    }
    *busy_ns = MAX(sampler->busy_until_ns - began_ns, 0);
    return true;
}

/* Fine enough for short kernels if a step then fits in the burst, with room to spare. */
static int64_t wide_interval_ns(int64_t period_ns)
{
    int64_t roomy_ns = period_ns * PERIODS_PER_BURST / WIDE_BACKLOG_SAMPLES;
    int64_t tight_ns = period_ns * 5 / 4 / WIDE_BACKLOG_SAMPLES;
    return MAX(MIN(MAX(roomy_ns, FINEST_WIDE_INTERVAL_NS), STEADY_INTERVAL_NS), tight_ns);
}

static void offer_wide(struct sampler *sampler)
{
    const struct counters *counters = &sampler->counters;
    bool is_slow =
        counters_sustainable_interval_ns(counters, STEADY_INTERVAL_NS) > STEADY_INTERVAL_NS;
    sampler->device->offers_wide = sampler->wide_use == WIDE_IN_BURSTS && !is_slow &&
                                   sampler->wide_bursts_left > 0 && counters->wide.further_count;
}

/* A long burst ends early with the program or its capture window. */
static void sleep_through_burst(const struct sampler *sampler, int64_t burst_ns)
{
    int64_t end_ns = sampler->counters.drained_ns + burst_ns;
    while (sampler->control->tracing && clock_ns(CLOCK_MONOTONIC) + POLL_NS < end_ns)
        sleep_ns(POLL_NS);
}

static bool take_wide_burst(struct sampler *sampler, int64_t period_ns, struct error *error)
{
    struct counters *counters = &sampler->counters;
    sampler->wide_bursts_left--;
    sampler->device->offers_wide = false;
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC), queued_ns;
    if (!await_idle_gpu(sampler, &queued_ns, error) || !stop(sampler, SAMPLER_CATCHING_UP, error))
        return false;
    log_duration("await idle", began_ns);
    int64_t interval_ns = wide_interval_ns(period_ns + queued_ns);
    struct error unused; /* if DRAM counters fail too, their start reports it */
    bool started = choose_wide(sampler, interval_ns) && start(sampler, interval_ns, &unused);
    log_duration("widen", began_ns);
    printf("wide-burst\tperiod %" PRId64 " ns\tqueued %" PRId64 " ns\tinterval %" PRId64 " ns\n",
           period_ns, queued_ns, interval_ns);
    if (started) {
        sampler->device->wide_period_ns = 0;
        sleep_through_burst(sampler, WIDE_BACKLOG_SAMPLES * counters->interval_ns);
    }
    began_ns = clock_ns(CLOCK_MONOTONIC);
    bool ok = stop(sampler, SAMPLER_CATCHING_UP, error);
    counters_choose(counters, false);
    ok = ok && (!sampler->control->tracing || start(sampler, steady_interval_ns(sampler), error));
    log_duration("narrow", began_ns);
    sampler->device->wide_period_ns = 0;
    return ok;
}

static bool take_burst(struct sampler *sampler, int64_t period_ns, struct error *error)
{
    int64_t burst_samples = BACKLOG_SAMPLES * 7 / 8;
    int64_t interval_ns = MAX(period_ns * PERIODS_PER_BURST / burst_samples,
                              counters_finest_interval_ns(&sampler->counters));
    if (!sampler->bursts_left || sampler->control->fixed_interval_ns || sampler->counters.is_wide ||
        2 * interval_ns > sampler->counters.interval_ns) {
        sampler->device->burst_period_ns = 0;
        return true;
    }
    sampler->bursts_left--;
    if (!stop(sampler, SAMPLER_CATCHING_UP, error) || !start(sampler, interval_ns, error))
        return false;
    sampler->device->burst_period_ns = 0;
    sleep_ns(burst_samples * interval_ns);
    if (!stop(sampler, SAMPLER_CATCHING_UP, error))
        return false;
    if (sampler->device->wide_period_ns && sampler->control->tracing)
        return take_wide_burst(sampler, MAX(period_ns, sampler->device->wide_period_ns), error);
    return (sampler->control->finished || start(sampler, steady_interval_ns(sampler), error));
}

/* Drains, and goes to a coarser interval on a host that cannot keep up. */
static bool keep_up(struct sampler *sampler, struct error *error)
{
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t sampled_ns = began_ns - sampler->counters.drained_ns;
    int64_t backlog_ns =
        sampler->counters.interval_ns * counters_backlog_samples(&sampler->counters);
    if (sampled_ns < MIN(DRAIN_PERIOD_NS, backlog_ns / 8))
        return true;
    if (!drain(sampler, error))
        return false;
    /* What came during this drain is the next one's backlog. */
    if (clock_ns(CLOCK_MONOTONIC) - began_ns > backlog_ns * 2 / 3)
        sampler->interval_ns = sampler->counters.interval_ns * 3 / 2;
    int64_t interval_ns = steady_interval_ns(sampler);
    if (sampler->counters.running && interval_ns <= sampler->counters.interval_ns)
        return true;
    return stop(sampler, SAMPLER_ASLEEP, error) && start(sampler, interval_ns, error);
}

/* While tracing is off, other tools may have the counters, unless a capture window is near. */
static bool stand_by(struct sampler *sampler, bool window_is_near, struct error *error)
{
    bool ok = stop(sampler, SAMPLER_ASLEEP, error);
    struct error unused; /* the next start reports the same failure */
    if (!window_is_near)
        counters_release(&sampler->counters);
    else if (!sampler->window_was_near)
        take(sampler, steady_interval_ns(sampler), &unused);
    sampler->window_was_near = window_is_near;
    sampler->bursts_left = sampler->wide_bursts_left = BURSTS_PER_WINDOW;
    sampler->device->wide_period_ns = 0;
    return ok;
}

static bool take_turn(struct sampler *sampler, struct error *error)
{
    unsigned launches = sampler->device->launches;
    bool launched = launches != sampler->launches_seen;
    sampler->launches_seen = launches;
    bool window_is_near = sampler->control->window_is_near; /* read first, as it is cleared last */
    offer_wide(sampler);
    if (!sampler->control->tracing)
        return stand_by(sampler, window_is_near, error);
    if (sampler->device->wide_period_ns)
        return take_wide_burst(sampler, sampler->device->wide_period_ns, error);
    if (!sampler->counters.running && launched && sampler->wide_use == WIDE_ALWAYS) {
        counters_choose(&sampler->counters, true);
        if (!choose_wide(sampler, steady_interval_ns(sampler)))
            counters_choose(&sampler->counters, false);
    }
    if (!sampler->counters.running)
        return !launched || start(sampler, steady_interval_ns(sampler), error);
    if (sampler->device->burst_period_ns)
        return take_burst(sampler, sampler->device->burst_period_ns, error);
    if (launched)
        sampler->active_ns = clock_ns(CLOCK_MONOTONIC);
    else if (clock_ns(CLOCK_MONOTONIC) - sampler->active_ns > IDLE_STOP_NS)
        return stop(sampler, SAMPLER_ASLEEP, error);
    return keep_up(sampler, error);
}

static void print_peaks(const struct metrics *wide)
{
    for (size_t i = 0; i < wide->further_count; i++)
        if (wide->further[i].peak_samples)
            printf("peak\t%s\t%.0f\n", metric_table[wide->further[i].metric].name,
                   wide->further[i].peak_per_s);
}

static bool sample(struct sampler *sampler, const char *folder, int slot, struct error *error)
{
    bool ok = sample_files_open(&sampler->files, folder, slot, error);
    for (; ok && !sampler->control->finished; sleep_ns(POLL_NS))
        ok = take_turn(sampler, error);
    ok = ok && stop(sampler, SAMPLER_UNAVAILABLE, error);
    sample_files_close(&sampler->files);
    print_peaks(&sampler->counters.wide);
    printf("sample-cost\t%" PRId64 " ns\tinterval %" PRId64 " ns\n",
           sampler->counters.sample_cost_ns, sampler->counters.interval_ns);
    if (ok && sampler->has_started && !sampler->drained_samples)
        return FAIL(error, NO_SAMPLES);
    return ok;
}

static bool find_gpu(uint64_t key, int gpu_count, struct gpu *gpu, struct error *error)
{
    for (int ordinal = 0; ordinal < gpu_count; ordinal++) {
        *gpu = gpu_describe(ordinal);
        if (device_key(gpu->uuid.bytes) == key)
            return true;
    }
    return FAIL(error, "the program's GPU is not a whole one that the sampler can see; MIG "
                       "instances have no DRAM counters of their own");
}

/* Waits until the program has initialised CUDA, when its tracer names the libcupti that it uses. */
static bool load_cupti_of_program(const struct sampler *sampler, const char *folder,
                                  struct error *error)
{
    char *link = text_format("%s/" CAPTURE_CUPTI_LINK, folder);
    while (!cupti_chosen_by_user() && access(link, F_OK) != 0 && !sampler->device->key &&
           !sampler->control->finished)
        sleep_ns(POLL_NS);
    char *path = realpath(link, NULL);
    bool is_wanted = sampler->device->key || !sampler->control->finished;
    bool ok = is_wanted && cupti_load(path, error) && cupti_start(error);
    free(path);
    free(link);
    return ok;
}

/* The program is waiting in the creation of its context, so it has nothing on the GPU yet. */
static bool calibrate(struct sampler *sampler, struct error *error)
{
    if (calibration_recall(&sampler->counters))
        return true;
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    bool ok = calibration_run(&sampler->counters, error);
    log_duration("calibrate", began_ns);
    return ok;
}

static bool prepare(struct sampler *sampler, const struct gpu *gpu, struct error *error)
{
    if (!counters_prepare(&sampler->counters, gpu, error))
        return false;
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    counters_widen(&sampler->counters, sampler->wide_use == WIDE_NEVER ? 0 : METRIC_COUNT);
    log_duration("wide set", began_ns);
    return true;
}

/* The first sampler starts with the program, and guesses at GPU 0 until that has a context. */
static bool serve(struct sampler *sampler, struct energy_watch *energy, const char *folder,
                  int slot, struct error *error)
{
    /* The program may see other GPUs than we were given. They are matched by UUID. */
    unsetenv("CUDA_VISIBLE_DEVICES");
    int gpu_count;
    if (!driver_start(&gpu_count, error))
        return false;
    struct gpu gpu = gpu_describe(0);
    bool has_cupti = load_cupti_of_program(sampler, folder, error);
    bool prepared = has_cupti && slot == 0 && prepare(sampler, &gpu, error);

    while (!sampler->device->key && !sampler->control->finished)
        sleep_ns(POLL_NS);
    if (!sampler->device->key)
        return true;
    if (!find_gpu(sampler->device->key, gpu_count, &gpu, error))
        return false;
    print_gpu(&gpu);
    energy->uuid = gpu.uuid;
    energy_watch_start(energy);

    if (!counters_exist(&gpu, error))
        return false;
    if (has_cupti && (!prepared || gpu.ordinal != 0)) {
        counters_free(&sampler->counters);
        prepared = prepare(sampler, &gpu, error);
    }
    if (!prepared || !calibrate(sampler, error))
        return false;
    printf("counters\t%s\t%s\n", sampler->counters.metrics.names[DRAM_READ], cupti_library.path);
    sampler->device->is_prepared = true;
    return sample(sampler, folder, slot, error);
}

int mode_record(const char *folder, int slot)
{
    struct control *control = control_attach(folder);
    if (!control || slot < 0 || slot >= MAX_DEVICES)
        return 2;
    struct sampler sampler = {.control = control,
                              .device = &control->devices[slot],
                              .bursts_left = BURSTS_PER_WINDOW,
                              .wide_bursts_left = BURSTS_PER_WINDOW};
    const char *set = getenv("MEMPROF_COUNTERS");
    if (set)
        sampler.wide_use = !strcmp(set, "all")    ? WIDE_ALWAYS
                           : !strcmp(set, "dram") ? WIDE_NEVER
                                                  : WIDE_IN_BURSTS;
    struct energy_watch energy = {.control = control, .log = stdout};
    struct error error;
    bool ok = serve(&sampler, &energy, folder, slot, &error);
    if (!ok)
        printf("problem\t%s\n", error.message);
    sampler.device->state = SAMPLER_UNAVAILABLE;
    counters_free(&sampler.counters);
    energy_watch_join(&energy);
    return !ok;
}
