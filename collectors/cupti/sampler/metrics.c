#include "collectors/cupti/sampler/metrics.h"

#include "collectors/samples/sample.h"
#include "schema/util/memory.h"

#include <string.h>

#define OF_PEAK "_throughput.avg.pct_of_peak_sustained_elapsed"

/* In order of preference. Chips and versions of CUPTI differ in what they have and what they call
 * it. A percentage comes with its cycles, because the DRAM clock changes with the power state. */
static const char *metric_sets[][MOST_DRAM_COUNTERS] = {
    {"dram__bytes_read.sum", "dram__bytes_write.sum"},
    {"dram__bytes_op_read.sum", "dram__bytes_op_write.sum"},
    {"dramc__read" OF_PEAK, "dramc__write" OF_PEAK, "dramc__cycles_elapsed.avg"},
    {"dram__read" OF_PEAK, "dram__write" OF_PEAK, "dram__cycles_elapsed.avg"},
};

static bool open_host(const char *chip, struct metrics *metrics, struct error *error)
{
    CUPTI_PARAMS(CUpti_Profiler_Host_Initialize_Params, host,
                 .profilerType = CUPTI_PROFILER_TYPE_PM_SAMPLING, .pChipName = chip);
    CUptiResult result = nvidia.cuptiProfilerHostInitialize(&host);
    metrics->host = host.pHostObject;
    if (result == CUPTI_SUCCESS)
        return true;
    if (cupti_library.doubt.message[0])
        return cupti_check(result, "cuptiProfilerHostInitialize", error);
    if (!cupti_library.answers)
        return FAIL(error, "this CUPTI answers only where a working NVIDIA driver is installed");
    return FAIL(error,
                "CUPTI %d.%d has no DRAM counters for a chip named %s; for a recent GPU, set "
                "MEMPROF_CUPTI to a newer libcupti",
                cupti_library.version.major, cupti_library.version.minor, chip);
}

static bool add_metrics(struct metrics *metrics)
{
    CUPTI_PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add, .pHostObject = metrics->host,
                 .ppMetricNames = metrics->names, .numMetrics = metrics->count);
    return nvidia.cuptiProfilerHostConfigAddMetrics(&add) == CUPTI_SUCCESS;
}

static bool make_config(const char *chip, struct metrics *metrics, struct error *error)
{
    CUPTI_PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params, size, .pHostObject = metrics->host);
    if (!CUPTI_CALL(cuptiProfilerHostGetConfigImageSize, &size, error))
        return false;
    metrics->config_bytes = size.configImageSize;
    metrics->config = allocate(metrics->config_bytes, 1);
    CUPTI_PARAMS(CUpti_Profiler_Host_GetConfigImage_Params, image, .pHostObject = metrics->host,
                 .configImageSize = metrics->config_bytes, .pConfigImage = metrics->config);
    CUPTI_PARAMS(CUpti_Profiler_Host_GetNumOfPasses_Params, passes,
                 .configImageSize = metrics->config_bytes, .pConfigImage = metrics->config);
    if (!CUPTI_CALL(cuptiProfilerHostGetConfigImage, &image, error) ||
        !CUPTI_CALL(cuptiProfilerHostGetNumOfPasses, &passes, error))
        return false;
    return passes.numOfPasses == 1 ||
           FAIL(error, "chip %s cannot count DRAM reads and writes at the same time", chip);
}

static size_t place_of(struct metrics *metrics, const char *name)
{
    size_t place = 0;
    while (place < metrics->count && strcmp(metrics->names[place], name) != 0)
        place++;
    if (place == metrics->count)
        metrics->names[metrics->count++] = name;
    return place;
}

static void add_further(struct metrics *metrics, enum metric metric,
                        const struct spelling *spelling)
{
    size_t counter = place_of(metrics, spelling->counter);
    metrics->further[metrics->further_count++] = (struct further_metric){
        metric, spelling, counter, spelling->per ? place_of(metrics, spelling->per) : counter,
        spelling->peak ? place_of(metrics, spelling->peak) : counter};
}

/* CUPTI cannot take a counter out of a configuration, so each set is tried in a new one. */
static bool adopt_if_one_pass(const char *chip, struct metrics *metrics, struct metrics trial)
{
    trial.host = NULL;
    trial.config = NULL;
    struct error unused;
    bool fits = open_host(chip, &trial, &unused) && add_metrics(&trial) &&
                make_config(chip, &trial, &unused);
    metrics_free(fits ? metrics : &trial);
    if (fits)
        *metrics = trial;
    return fits;
}

static struct metrics with_best_spellings(struct metrics metrics, size_t most)
{
    for (enum metric metric = 0; metric < METRIC_COUNT && metrics.further_count < most; metric++)
        SPELLINGS_EACH (spelling, metric)
            if (spelling->source == FROM_CUPTI) {
                add_further(&metrics, metric, spelling);
                break;
            }
    return metrics;
}

struct metrics metrics_widen(const char *chip, const struct metrics *dram, size_t most)
{
    struct metrics wide = *dram;
    wide.host = NULL;
    wide.config = NULL;
    if (!most || adopt_if_one_pass(chip, &wide, with_best_spellings(wide, most)))
        return wide;
    for (enum metric metric = 0; metric < METRIC_COUNT && wide.further_count < most; metric++)
        SPELLINGS_EACH (spelling, metric) {
            if (spelling->source != FROM_CUPTI)
                continue;
            struct metrics trial = wide;
            add_further(&trial, metric, spelling);
            if (adopt_if_one_pass(chip, &wide, trial))
                break;
        }
    return wide;
}

bool metrics_prepare(const char *chip, struct metrics *metrics, struct error *error)
{
    *metrics = (struct metrics){.bytes_per_unit = 1};
    error_set(error,
              "CUPTI has no DRAM counters to sample on chip %s. GPUs that use the CPU's "
              "memory, such as GB10 and Jetson, have none, nor do those before Turing",
              chip);
    for (size_t i = 0; i < COUNT_OF(metric_sets); i++) {
        bool has_cycles = metric_sets[i][DRAM_CYCLES];
        memcpy(metrics->names, metric_sets[i], sizeof metric_sets[i]);
        metrics->count = has_cycles ? MOST_DRAM_COUNTERS : DRAM_CYCLES;
        metrics->needs_calibration = has_cycles;
        if (!open_host(chip, metrics, error))
            return false;
        if (add_metrics(metrics) && make_config(chip, metrics, error))
            return true;
        metrics_free(metrics);
    }
    return false;
}

double metrics_bytes(const struct metrics *metrics, const double *values, int direction)
{
    if (!metrics->needs_calibration)
        return values[direction];
    return values[direction] * values[DRAM_CYCLES] * metrics->bytes_per_unit;
}

int64_t metrics_further(const struct further_metric *further, const double *values,
                        int64_t length_ns)
{
    double value =
        spelling_value(further->spelling, values[further->counter], values[further->per]);
    return known_from_real(value * sample_scale(further->metric, length_ns));
}

void metrics_note_peak(struct further_metric *further, const double *values)
{
    double peak_per_s = spelling_value(further->spelling, values[further->peak], 1);
    if (further->spelling->peak && peak_per_s > 0)
        further->peak_per_s += (peak_per_s - further->peak_per_s) / ++further->peak_samples;
}

void metrics_free(struct metrics *metrics)
{
    CUPTI_PARAMS(CUpti_Profiler_Host_Deinitialize_Params, host, .pHostObject = metrics->host);
    if (metrics->host)
        nvidia.cuptiProfilerHostDeinitialize(&host);
    free(metrics->config);
    metrics->config = NULL;
    metrics->host = NULL;
}
