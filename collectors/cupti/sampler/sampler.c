#include "collectors/cupti/sampler/sampler.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/param.h>

enum { MOST_FAILURES = 8, CPUS_PER_SAMPLER = 4 };

static bool is_busy(const struct counters *counters, const struct dram_sample *sample,
                    const int64_t *further)
{
    enum { BUSY_BYTES_PER_NS = 10 };
    for (size_t i = 0; counters->is_wide && i < counters->wide.further_count; i++)
        if (counters->wide.further[i].metric == METRIC_SM_ACTIVE && further[i] > 0)
            return true;
    return sample->read_bytes + sample->write_bytes >
           BUSY_BYTES_PER_NS * (sample->end_ns - sample->start_ns);
}

static void keep_sample(const struct dram_sample *sample, const int64_t *further, void *context)
{
    struct sampler *sampler = context;
    sampler->drained_samples++;
    if (is_busy(&sampler->counters, sample, further)) {
        sampler->active_ns = sampler->counters.drained_ns;
        sampler->busy_until_ns = sample->end_ns;
        sampler->busy_ns += sample->end_ns - sample->start_ns;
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

void sampler_log_duration(const char *step, int64_t began_ns)
{
    printf("setup\t%s\t%.0f ms\n", step, (clock_ns(CLOCK_MONOTONIC) - began_ns) / 1e6);
}

bool sampler_drain(struct sampler *sampler, struct error *error)
{
    bool drained = counters_drain(&sampler->counters, keep_sample, sampler, error);
    log_if_slow(&sampler->counters.last_drain);
    if (!drained)
        printf("failed-drain\t%s\n", error->message);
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

bool sampler_drain_whole(struct sampler *sampler, struct error *error)
{
    bool ok = sampler_drain(sampler, error);
    counters_flush(&sampler->counters, keep_sample, sampler);
    return ok;
}

bool sampler_stop(struct sampler *sampler, enum sampler_state state, struct error *error)
{
    sampler->device->state = state;
    if (!sampler->counters.running)
        return true;
    counters_stop(&sampler->counters);
    return sampler_drain(sampler, error);
}

bool sampler_take(struct sampler *sampler, int64_t interval_ns, struct error *error)
{
    if (!counters_take(&sampler->counters, interval_ns, error))
        return false;
    if (sampler->has_reserved)
        return true;
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    sampler->has_reserved = counters_reserve(&sampler->counters, error);
    sampler_log_duration("reserve", began_ns);
    return sampler->has_reserved;
}

bool sampler_start(struct sampler *sampler, int64_t interval_ns, struct error *error)
{
    if (!sampler_take(sampler, interval_ns, error) ||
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
int64_t sampler_steady_interval_ns(const struct sampler *sampler)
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
