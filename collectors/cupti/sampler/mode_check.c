#include "collectors/cupti/sampler/counters.h"
#include "collectors/cupti/sampler/modes.h"

#include <stdio.h>

enum { TRIAL_INTERVAL_NS = 100 * NS_PER_US, TRIAL_NS = 20 * NS_PER_MS };

static int failed(const char *topic, const struct error *error)
{
    printf("check\t%s\tfailed\t%s\n", topic, error->message);
    return 1;
}

static void count_sample(const struct dram_sample *sample, void *count)
{
    (void)sample;
    ++*(int *)count;
}

/* A metric set can be accepted and still yield nothing, so only samples count as success. */
static bool try_sampling(struct counters *counters, struct error *error)
{
    if (!counters_start(counters, TRIAL_INTERVAL_NS, error))
        return false;
    sleep_ns(TRIAL_NS);
    counters_stop(counters);
    int count = 0;
    return counters_drain(counters, count_sample, &count, error) &&
           (count > 0 || FAIL(error, "the counters start but give no samples, as on some virtual "
                                     "machines; try a bare-metal host"));
}

static int check_gpu(int ordinal)
{
    char topic[32];
    struct error error;
    struct gpu gpu = gpu_describe(ordinal);
    struct counters counters;
    int status = 0;
    snprintf(topic, sizeof topic, "GPU %d chip", ordinal);
    if (counters_prepare(&counters, &gpu, &error)) {
        printf("check\t%s\tok\t%s (%s)\n", topic, gpu.name, counters.chip);
        snprintf(topic, sizeof topic, "GPU %d counters", ordinal);
        if (try_sampling(&counters, &error))
            printf("check\t%s\tok\tsampled %s and %s\n", topic, counters.metrics.names[METRIC_READ],
                   counters.metrics.names[METRIC_WRITE]);
        else
            status = failed(topic, &error);
    } else {
        status = failed(topic, &error);
    }
    counters_free(&counters);
    return status;
}

static int check_cupti(void)
{
    struct error error;
    const char *path;
    if (!cupti_load(&path, &error))
        return failed("CUPTI", &error);
    printf("check\tCUPTI\tok\t%s\n", path);
    return 0;
}

int mode_check(void)
{
    struct error error;
    int gpu_count, version = 0, status = 0;
    if (driver_start(&gpu_count, &error)) {
        nvidia.cuDriverGetVersion(&version);
        printf("check\tdriver\tok\tCUDA %d.%d, %d GPU%s\n", version / 1000, version % 1000 / 10,
               gpu_count, gpu_count == 1 ? "" : "s");
    } else {
        status = failed("driver", &error);
    }
    if (check_cupti() || status)
        return 1;
    if (!cupti_start(&error))
        return failed("counters", &error);
    for (int ordinal = 0; ordinal < gpu_count; ordinal++)
        status |= check_gpu(ordinal);
    return status;
}

int mode_check_chip(const char *chip)
{
    if (check_cupti())
        return 1;
    struct error error;
    struct metrics metrics;
    bool ok = metrics_prepare(chip, &metrics, &error);
    if (ok)
        printf("check\tchip\tok\t%s has %s and %s\n", chip, metrics.names[METRIC_READ],
               metrics.names[METRIC_WRITE]);
    metrics_free(&metrics);
    return ok ? 0 : failed("chip", &error);
}
