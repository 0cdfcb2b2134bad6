#include "collectors/cupti/sampler/metrics.h"

#include "schema/util/memory.h"

/* GB202 and its kin use the second spelling. */
static const char *spellings[][METRIC_COUNT] = {
    {"dram__bytes_read.sum", "dram__bytes_write.sum"},
    {"dram__bytes_op_read.sum", "dram__bytes_op_write.sum"},
};

static bool add_metrics(const char *chip, struct metrics *metrics)
{
    CUPTI_PARAMS(CUpti_Profiler_Host_Initialize_Params, host,
                 .profilerType = CUPTI_PROFILER_TYPE_PM_SAMPLING, .pChipName = chip);
    if (nvidia.cuptiProfilerHostInitialize(&host) != CUPTI_SUCCESS)
        return false;
    metrics->host = host.pHostObject;
    CUPTI_PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add, .pHostObject = metrics->host,
                 .ppMetricNames = metrics->names, .numMetrics = METRIC_COUNT);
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

bool metrics_prepare(const char *chip, struct metrics *metrics, struct error *error)
{
    *metrics = (struct metrics){0};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        metrics->names = spellings[i];
        if (add_metrics(chip, metrics))
            return make_config(chip, metrics, error);
        metrics_free(metrics);
    }
    return FAIL(error, "this CUPTI has no DRAM counters to sample on chip %s; a newer one may",
                chip);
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
