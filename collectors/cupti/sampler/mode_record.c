/* Samples continuously while the program launches work. When a tracer asks, it takes a short burst
 * of finer samples, which the host could not decode as fast as they arrive. */
#include "collectors/cupti/sampler/calibration.h"
#include "collectors/cupti/sampler/energy.h"
#include "collectors/cupti/sampler/library.h"
#include "collectors/cupti/sampler/modes.h"
#include "collectors/cupti/sampler/wide.h"
#include "schema/util/memory.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

enum { IDLE_STOP_NS = 2 * NS_PER_S, PERIODS_PER_BURST = 3 };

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
    if (!sampler_stop(sampler, SAMPLER_CATCHING_UP, error) ||
        !sampler_start(sampler, interval_ns, error))
        return false;
    sampler->device->burst_period_ns = 0;
    sleep_ns(burst_samples * interval_ns);
    if (!sampler_stop(sampler, SAMPLER_CATCHING_UP, error))
        return false;
    if (sampler->device->wide_request && sampler->control->tracing)
        return wide_serve(sampler, error);
    return (sampler->control->finished ||
            sampler_start(sampler, sampler_steady_interval_ns(sampler), error));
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
    if (!sampler_drain(sampler, error))
        return false;
    /* What came during this drain is the next one's backlog. */
    if (clock_ns(CLOCK_MONOTONIC) - began_ns > backlog_ns * 2 / 3)
        sampler->interval_ns = sampler->counters.interval_ns * 3 / 2;
    int64_t interval_ns = sampler_steady_interval_ns(sampler);
    if (sampler->counters.running && interval_ns <= sampler->counters.interval_ns)
        return true;
    return sampler_stop(sampler, SAMPLER_ASLEEP, error) &&
           sampler_start(sampler, interval_ns, error);
}

/* While tracing is off, other tools may have the counters, unless a capture window is near. */
static bool stand_by(struct sampler *sampler, bool window_is_near, struct error *error)
{
    bool ok = sampler_stop(sampler, SAMPLER_ASLEEP, error);
    struct error unused; /* the next start reports the same failure */
    if (!window_is_near)
        counters_release(&sampler->counters);
    else if (!sampler->window_was_near)
        sampler_take(sampler, sampler_steady_interval_ns(sampler), &unused);
    sampler->window_was_near = window_is_near;
    sampler->bursts_left = sampler->wide_bursts_left = BURSTS_PER_WINDOW;
    sampler->device->wide_request = WIDE_REQUEST_NONE;
    return ok;
}

static bool take_turn(struct sampler *sampler, struct error *error)
{
    unsigned launches = sampler->device->launches;
    bool launched = launches != sampler->launches_seen;
    sampler->launches_seen = launches;
    bool window_is_near = sampler->control->window_is_near; /* read first, as it is cleared last */
    wide_offer(sampler);
    if (!sampler->control->tracing)
        return stand_by(sampler, window_is_near, error);
    if (sampler->device->wide_request)
        return wide_serve(sampler, error);
    if (launched && !sampler->has_started)
        wide_begin(sampler);
    if (!sampler->counters.running)
        return !launched || sampler_start(sampler, sampler_steady_interval_ns(sampler), error);
    if (sampler->device->burst_period_ns)
        return take_burst(sampler, sampler->device->burst_period_ns, error);
    if (launched)
        sampler->active_ns = clock_ns(CLOCK_MONOTONIC);
    else if (clock_ns(CLOCK_MONOTONIC) - sampler->active_ns > IDLE_STOP_NS)
        return sampler_stop(sampler, SAMPLER_ASLEEP, error);
    return keep_up(sampler, error);
}

static bool sample(struct sampler *sampler, const char *folder, int slot, struct error *error)
{
    bool ok = sample_files_open(&sampler->files, folder, slot, error);
    for (; ok && !sampler->control->finished; sleep_ns(POLL_NS))
        ok = take_turn(sampler, error);
    ok = ok && sampler_stop(sampler, SAMPLER_UNAVAILABLE, error);
    sample_files_close(&sampler->files);
    wide_print_peaks(sampler);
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
    sampler_log_duration("calibrate", began_ns);
    return ok;
}

static bool prepare(struct sampler *sampler, const struct gpu *gpu, struct error *error)
{
    if (!counters_prepare(&sampler->counters, gpu, error))
        return false;
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    counters_widen(&sampler->counters, sampler->control->wide_use == WIDE_NEVER ? 0 : METRIC_COUNT);
    sampler_log_duration("wide set", began_ns);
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
                              .folder = folder,
                              .device = &control->devices[slot],
                              .bursts_left = BURSTS_PER_WINDOW,
                              .wide_bursts_left = BURSTS_PER_WINDOW};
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
