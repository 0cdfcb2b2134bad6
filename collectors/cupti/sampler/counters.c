#include "collectors/cupti/sampler/counters.h"

#include <sys/param.h>

/* A sample takes less than this in the hardware's buffer, which is pinned host memory. A wide one
 * takes 14 kB on an H200. The rest is for a burst that is stopped late: an overflow loses it whole.
 */
enum { RAW_SAMPLE_BYTES = 3 * 1024, WIDE_RAW_SAMPLE_BYTES = 24 * 1024 };

enum { OLDEST_COMPUTE_CAPABILITY = 75, FIRST_WITH_TIME_TRIGGER = 86 };
enum { FEWEST_TRIGGER_CYCLES = 20000, FINEST_TIME_TRIGGER_NS = 1000 };

/* In an image, a sample of the wide set takes about nine times the room of a DRAM sample, so these
 * fill the same memory. */
enum { MOST_ROOM = BACKLOG_SAMPLES * 3 / 2, MOST_WIDE_ROOM = WIDE_BACKLOG_SAMPLES * 5 / 4 };

void traffic_add(const struct dram_sample *sample, const int64_t *further, void *traffic)
{
    (void)further;
    struct traffic *sum = traffic;
    sum->time_ns += sample->end_ns - sample->start_ns;
    sum->read_bytes += sample->read_bytes;
    sum->write_bytes += sample->write_bytes;
}

bool counters_exist(const struct gpu *gpu, struct error *error)
{
    if (gpu->shares_host_memory)
        return FAIL(error, "%s uses the CPU's memory, and has no DRAM counters of its own",
                    gpu->name);
    if (gpu->compute_capability < OLDEST_COMPUTE_CAPABILITY)
        return FAIL(error, "%s has no PM sampling, which needs a Turing or later GPU", gpu->name);
    return true;
}

bool counters_prepare(struct counters *counters, const struct gpu *gpu, struct error *error)
{
    *counters = (struct counters){.gpu = *gpu};
    if (!counters_exist(gpu, error))
        return false;
    CUPTI_PARAMS(CUpti_Device_GetChipName_Params, chip, .deviceIndex = gpu->ordinal);
    if (!CUPTI_CALL(cuptiDeviceGetChipName, &chip, error))
        return false;
    counters->chip = chip.pChipName;
    return metrics_prepare(counters->chip, &counters->metrics, error);
}

void counters_choose(struct counters *counters, bool wide)
{
    if (wide != counters->is_wide)
        counters_release(counters);
    counters->is_wide = wide;
    counters->wide.bytes_per_unit = counters->metrics.bytes_per_unit;
}

void counters_widen(struct counters *counters, size_t most)
{
    counters_choose(counters, false);
    metrics_free(&counters->wide);
    counters->wide = metrics_widen(counters->chip, &counters->metrics, most);
}

static struct metrics *chosen_set(struct counters *counters)
{
    return counters->is_wide ? &counters->wide : &counters->metrics;
}

int64_t counters_backlog_samples(const struct counters *counters)
{
    return counters->is_wide ? WIDE_BACKLOG_SAMPLES : BACKLOG_SAMPLES;
}

static int64_t most_room(const struct counters *counters)
{
    return counters->is_wide ? MOST_WIDE_ROOM : MOST_ROOM;
}

/* Turing and the A100 can only count clock cycles between samples. */
static bool has_time_trigger(const struct counters *counters)
{
    return counters->gpu.compute_capability >= FIRST_WITH_TIME_TRIGGER;
}

int64_t counters_finest_interval_ns(const struct counters *counters)
{
    if (has_time_trigger(counters))
        return FINEST_TIME_TRIGGER_NS;
    return (int64_t)FEWEST_TRIGGER_CYCLES * NS_PER_MS / MAX(counters->gpu.clock_khz, 1) + 1;
}

int64_t counters_sustainable_interval_ns(const struct counters *counters, int64_t wanted_ns)
{
    int64_t cost_ns = counters->sample_cost_ns;
    return cost_ns > 2 * wanted_ns ? roundup(cost_ns * 3 / 2, NS_PER_US) : wanted_ns;
}

static bool acquire(struct counters *counters, struct error *error)
{
    CUPTI_PARAMS(CUpti_PmSampling_Enable_Params, enable, .deviceIndex = counters->gpu.ordinal);
    if (!CUPTI_CALL(cuptiPmSamplingEnable, &enable, error))
        return false;
    counters->sampling = enable.pPmSamplingObject;

    const struct metrics *set = chosen_set(counters);
    size_t raw_bytes = counters->is_wide ? WIDE_RAW_SAMPLE_BYTES : RAW_SAMPLE_BYTES;
    CUPTI_PARAMS(CUpti_PmSampling_SetConfig_Params, config, .pPmSamplingObject = counters->sampling,
                 .configSize = set->config_bytes, .pConfig = set->config,
                 .hardwareBufferSize = counters_backlog_samples(counters) * raw_bytes,
                 .triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL,
                 .samplingInterval = counters->interval_ns);
    if (!has_time_trigger(counters)) {
        config.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL;
        config.samplingInterval = counters->interval_ns * counters->gpu.clock_khz / NS_PER_MS;
    }
    return CUPTI_CALL(cuptiPmSamplingSetConfig, &config, error);
}

static bool start(struct counters *counters, struct error *error)
{
    CUPTI_PARAMS(CUpti_PmSampling_Start_Params, params, .pPmSamplingObject = counters->sampling);
    counters->drained_ns = clock_ns(CLOCK_MONOTONIC);
    counters->last_end_ns = 0;
    counters->running = CUPTI_CALL(cuptiPmSamplingStart, &params, error);
    return counters->running;
}

bool counters_take(struct counters *counters, int64_t interval_ns, struct error *error)
{
    interval_ns = MAX(interval_ns, counters_finest_interval_ns(counters));
    /* A second SetConfig reports success and keeps the old interval. */
    if (interval_ns != counters->interval_ns)
        counters_release(counters);
    counters->interval_ns = interval_ns;
    if (counters->sampling || acquire(counters, error))
        return true;
    counters_release(counters);
    return false;
}

bool counters_reserve(struct counters *counters, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(counters->batches); i++)
        ok = batch_reserve(&counters->batches[i], counters->sampling, &counters->metrics, MOST_ROOM,
                           error);
    for (size_t i = 0; i < COUNT_OF(counters->batches); i++)
        batch_await(&counters->batches[i]);
    return ok;
}

bool counters_start(struct counters *counters, int64_t interval_ns, struct error *error)
{
    if (counters_take(counters, interval_ns, error) && start(counters, error))
        return true;
    counters_release(counters);
    return false;
}

void counters_stop(struct counters *counters)
{
    CUPTI_PARAMS(CUpti_PmSampling_Stop_Params, stop, .pPmSamplingObject = counters->sampling);
    if (counters->running)
        nvidia.cuptiPmSamplingStop(&stop);
    counters->running = false;
}

static int64_t samples_due(const struct counters *counters)
{
    return (clock_ns(CLOCK_MONOTONIC) - counters->drained_ns) / counters->interval_ns;
}

/* Clearing an image costs by its size, so each gets room for its own backlog. More samples come
 * while it is being cleared, and on a busy host so many that it has to be done again. */
static bool make_room(struct counters *counters, struct batch *batch, struct error *error)
{
    enum { SPARE_NS = 20 * NS_PER_MS, SPARE_SAMPLES = 16 };
    int64_t spare_ns = counters->running ? SPARE_NS : NS_PER_MS;
    int64_t spare = SPARE_SAMPLES + spare_ns / counters->interval_ns;
    int64_t room;
    do {
        room = MIN(samples_due(counters) * 5 / 4 + 2 * spare, most_room(counters));
        if (!batch_clear(batch, counters->sampling, chosen_set(counters), room, error))
            return false;
    } while (counters->running && room < most_room(counters) &&
             samples_due(counters) + spare > room);
    return true;
}

static void note_cost(struct counters *counters, const struct batch *batch)
{
    enum { FEWEST_SAMPLES = 500 };
    if (counters->is_wide || batch->samples.count < FEWEST_SAMPLES)
        return;
    int64_t cost_ns = batch->cost_ns / (int64_t)batch->samples.count + 1;
    if (!counters->sample_cost_ns || cost_ns < counters->sample_cost_ns)
        counters->sample_cost_ns = cost_ns;
}

void counters_flush(struct counters *counters, sample_handler *handle, void *context)
{
    struct batch *batch = &counters->batches[counters->newest_batch];
    batch_await(batch);
    note_cost(counters, batch);
    ARRAY_EACH (sample, &batch->samples) {
        if (sample->read_bytes < 0)
            continue; /* counted as the gap that it leaves */
        /* The first sample after a start spans all the time since the last stop. */
        if (counters->last_end_ns) {
            int64_t gap_ns = MAX(sample->start_ns - counters->last_end_ns, 0);
            counters->lost_samples += (gap_ns + counters->interval_ns / 2) / counters->interval_ns;
            size_t index = sample - batch->samples.items;
            handle(sample, batch->further + index * batch->metrics->further_count, context);
        }
        counters->last_end_ns = sample->end_ns;
    }
    batch->samples.count = 0;
}

bool counters_drain(struct counters *counters, sample_handler *handle, void *context,
                    struct error *error)
{
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC), waiting_samples = samples_due(counters);
    struct batch *next = &counters->batches[!counters->newest_batch];
    bool has_room = make_room(counters, next, error);
    int64_t cleared_ns = clock_ns(CLOCK_MONOTONIC);
    bool decoded = has_room && batch_decode(next, counters->sampling, error);
    int64_t decoded_ns = clock_ns(CLOCK_MONOTONIC);
    counters_flush(counters, handle, context);
    counters->last_drain =
        (struct drain_times){(int64_t)next->samples.count, cleared_ns - began_ns,
                             decoded_ns - cleared_ns, clock_ns(CLOCK_MONOTONIC) - decoded_ns};
    if (!decoded) {
        /* After an overflow every later start fails, unless the counters are taken anew. */
        counters->lost_samples += counters->running ? samples_due(counters) : waiting_samples;
        counters_release(counters);
        return false;
    }
    counters->drained_ns = cleared_ns;
    counters->newest_batch = !counters->newest_batch;
    next->cost_ns = decoded_ns - cleared_ns;
    batch_evaluate(next);
    if (!counters->running)
        counters_flush(counters, handle, context);
    return true;
}

void counters_release(struct counters *counters)
{
    counters_stop(counters);
    CUPTI_PARAMS(CUpti_PmSampling_Disable_Params, disable, .pPmSamplingObject = counters->sampling);
    if (counters->sampling)
        nvidia.cuptiPmSamplingDisable(&disable);
    counters->sampling = NULL;
}

void counters_free(struct counters *counters)
{
    counters_release(counters);
    batch_free(&counters->batches[0]);
    batch_free(&counters->batches[1]);
    metrics_free(&counters->metrics);
    metrics_free(&counters->wide);
    *counters = (struct counters){0};
}
