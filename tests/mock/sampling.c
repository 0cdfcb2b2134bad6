/* CUPTI's PM sampling, with the faults of the real one that the sampler works around.
 *
 * With $MOCK_THROUGHPUT set it has no byte counters, like CUPTI 12.8. Further values of $MOCK_FAULT
 * are "cold_pages", "slow", "integrated", "exclusive", "unsteady" and "miscount"; the last two
 * affect copies. Under "silent_pcie" and "silent_wide", a set that has PCIe's or any further
 * counters gives no samples. Under "overflow", the first burst overflows its buffer. */
#include "tests/mock/mock.h"

#include "collectors/cupti/sampler/nvidia.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

struct CUpti_PmSampling_Object {
    int gpu;
    int64_t interval_ns;
    int64_t stale_since_ns; /* 0 once the first sample after a start is out */
    int64_t next_ns;
    int64_t stopped_ns;
    bool is_silent, is_wide;
};

struct CUpti_Profiler_Host_Object {
    bool is_silent, is_wide; /* which is all that its configuration image holds */
};

/* What an image holds. Its samples are worked out on demand. */
struct image {
    struct CUpti_PmSampling_Object from;
    size_t sample_count;
    size_t kernel_count;
    struct mock_kernel kernels[4096];
};

#define ANSWER(function, type, field, value)                                                       \
    CUptiResult function(type(*pParams))                                                           \
    {                                                                                              \
        pParams->field = value;                                                                    \
        return CUPTI_SUCCESS;                                                                      \
    }

ANSWER(cuptiProfilerHostInitialize, CUpti_Profiler_Host_Initialize_Params, pHostObject,
       calloc(1, sizeof *pParams->pHostObject))
ANSWER(cuptiProfilerHostGetConfigImage, CUpti_Profiler_Host_GetConfigImage_Params, pConfigImage[0],
       pParams->pHostObject->is_silent | pParams->pHostObject->is_wide << 1)
ANSWER(cuptiDeviceGetChipName, CUpti_Device_GetChipName_Params, pChipName, "MOCK100")
ANSWER(cuptiProfilerHostGetConfigImageSize, CUpti_Profiler_Host_GetConfigImageSize_Params,
       configImageSize, 1)
ANSWER(cuptiProfilerHostGetNumOfPasses, CUpti_Profiler_Host_GetNumOfPasses_Params, numOfPasses, 1)
ANSWER(cuptiPmSamplingGetCounterDataSize, CUpti_PmSampling_GetCounterDataSize_Params,
       counterDataSize,
       sizeof(struct image) + (has_fault("cold_pages") ? 1024UL * pParams->maxSamples : 0))
ANSWER(cuptiPmSamplingGetCounterDataInfo, CUpti_PmSampling_GetCounterDataInfo_Params,
       numCompletedSamples, ((const struct image *)pParams->pCounterDataImage)->sample_count)
ANSWER(cuptiPmSamplingStop, CUpti_PmSampling_Stop_Params, pPmSamplingObject->stopped_ns,
       clock_ns(CLOCK_REALTIME))

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *pParams)
{
    (void)pParams;
    return has_fault("permission") ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES : CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params *pParams)
{
    free(pParams->pHostObject);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params *pParams)
{
    for (size_t i = 0; i < pParams->numMetrics; i++) {
        const char *name = pParams->ppMetricNames[i];
        if (strstr(name, "lts__t_") && getenv("MOCK_THROUGHPUT"))
            return CUPTI_ERROR_UNKNOWN;
        pParams->pHostObject->is_wide |= !strstr(name, "dram");
        pParams->pHostObject->is_silent |= has_fault("silent") ||
                                           (has_fault("silent_wide") && !strstr(name, "dram")) ||
                                           (has_fault("silent_pcie") && strstr(name, "pcie"));
    }
    bool counts_bytes = strstr(pParams->ppMetricNames[0], "bytes");
    return counts_bytes && getenv("MOCK_THROUGHPUT") ? CUPTI_ERROR_UNKNOWN : CUPTI_SUCCESS;
}

/* In a virtual machine, touching new pages can be slow enough to overflow the hardware buffer. */
CUptiResult cuptiPmSamplingCounterDataImageInitialize(
    CUpti_PmSampling_CounterDataImage_Initialize_Params *pParams)
{
    uint8_t *probe = pParams->pCounterData + pParams->counterDataSize * 3 / 4;
    unsigned char is_resident = 0;
    mincore(probe - (uintptr_t)probe % getpagesize(), 1, &is_resident);
    return has_fault("cold_pages") && !(is_resident & 1) ? CUPTI_ERROR_OUT_OF_MEMORY
                                                         : CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params *pParams)
{
    pParams->pPmSamplingObject = calloc(1, sizeof *pParams->pPmSamplingObject);
    pParams->pPmSamplingObject->gpu = mock_gpu_of((int)pParams->deviceIndex);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params *pParams)
{
    free(pParams->pPmSamplingObject);
    return CUPTI_SUCCESS;
}

/* The mock's clock runs at 1 GHz, so a cycle is a nanosecond. */
CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params *pParams)
{
    /* As 12.6 does, whatever the headers of this build. */
    if (pParams->structSize !=
        offsetof(CUpti_PmSampling_SetConfig_Params, triggerMode) + sizeof pParams->triggerMode)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (has_fault("busy"))
        return CUPTI_ERROR_HARDWARE_BUSY;
    if (has_fault("a100") &&
        (pParams->samplingInterval < 20000 ||
         pParams->triggerMode != CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL))
        return CUPTI_ERROR_INVALID_PARAMETER;
    pParams->pPmSamplingObject->is_silent = pParams->pConfig[0] & 1;
    pParams->pPmSamplingObject->is_wide = pParams->pConfig[0] & 2;
    if (!pParams->pPmSamplingObject->interval_ns)
        pParams->pPmSamplingObject->interval_ns = (int64_t)pParams->samplingInterval;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params *pParams)
{
    if (has_fault("crash"))
        raise(SIGKILL);
    CUpti_PmSampling_Object *sampling = pParams->pPmSamplingObject;
    sampling->next_ns = clock_ns(CLOCK_REALTIME);
    sampling->stale_since_ns = sampling->next_ns - NS_PER_S;
    sampling->stopped_ns = INT64_MAX;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params *pParams)
{
    CUpti_PmSampling_Object *sampling = pParams->pPmSamplingObject;
    struct image *image = (struct image *)pParams->pCounterDataImage;
    static int wide_decodes; /* the first is the trial of the set */
    if (has_fault("overflow") && sampling->is_wide && ++wide_decodes == 2)
        return CUPTI_ERROR_OUT_OF_MEMORY;
    int file = mock_lock_gpus();
    int64_t now_ns = clock_ns(CLOCK_REALTIME);
    image->from = *sampling;
    image->sample_count =
        (MIN(now_ns, sampling->stopped_ns) - sampling->next_ns) / sampling->interval_ns;
    image->kernel_count = 0;
    for (struct mock_kernel kernel; read(file, &kernel, sizeof kernel) == sizeof kernel;)
        if (kernel.gpu == sampling->gpu && kernel.traffic.end_ns > sampling->next_ns &&
            image->kernel_count < sizeof image->kernels / sizeof kernel)
            image->kernels[image->kernel_count++] = kernel;
    close(file);
    sampling->next_ns += (int64_t)image->sample_count * sampling->interval_ns;
    if (image->sample_count)
        sampling->stale_since_ns = 0;
    if (sampling->is_silent)
        image->sample_count = 0;
    return CUPTI_SUCCESS;
}

static struct dram_sample sample_at(const uint8_t *bytes, size_t index)
{
    const struct image *image = (const struct image *)bytes;
    struct dram_sample sample = {image->from.next_ns + (int64_t)index * image->from.interval_ns};
    sample.end_ns = sample.start_ns + image->from.interval_ns;
    if (index == 0 && image->from.stale_since_ns)
        return (struct dram_sample){image->from.stale_since_ns, sample.end_ns, 1LL << 36};
    for (size_t i = 0; i < image->kernel_count; i++) {
        const struct dram_sample *kernel = &image->kernels[i].traffic;
        int64_t overlap_ns =
            MIN(kernel->end_ns, sample.end_ns) - MAX(kernel->start_ns, sample.start_ns);
        int64_t length_ns = kernel->end_ns - kernel->start_ns;
        int64_t write_bytes = kernel->write_bytes ? kernel->write_bytes : kernel->read_bytes / 2;
        sample.read_bytes += kernel->read_bytes * MAX(overlap_ns, 0) / length_ns;
        sample.write_bytes += write_bytes * MAX(overlap_ns, 0) / length_ns;
    }
    return sample;
}

CUptiResult
cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params *pParams)
{
    struct dram_sample sample = sample_at(pParams->pCounterDataImage, pParams->sampleIndex);
    pParams->startTimestamp = sample.start_ns;
    pParams->endTimestamp = sample.end_ns;
    return CUPTI_SUCCESS;
}

/* Each follows from the DRAM bytes. Kernels read 1,000 bytes a nanosecond at the most. */
static double further_value(const char *name, struct dram_sample sample)
{
    enum { SAMPLE_BYTES = 13824 }; /* which crosses PCIe itself */
    double busy_percent = sample.read_bytes / 10.0 / (double)(sample.end_ns - sample.start_ns);
    return strstr(name, "peak_sustained_elapsed.per_second") ? 6e12
           : strstr(name, "lts__t_bytes")                    ? 3.0 * sample.read_bytes
           : strstr(name, "srcunit_tex")                     ? 2.0 * sample.read_bytes / 32
           : strstr(name, "sm__cycles_active")               ? busy_percent
           : strstr(name, "pcie__write")                     ? SAMPLE_BYTES
           : strstr(name, "tensor")                          ? busy_percent / 2
                                                             : 0;
}

CUptiResult
cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *pParams)
{
    struct dram_sample sample = sample_at(pParams->pCounterDataImage, pParams->rangeIndex);
    if (has_fault("slow"))
        sleep_ns(20LL * NS_PER_US);
    for (size_t i = 2; i < pParams->numMetrics; i++)
        pParams->pMetricValues[i] = further_value(pParams->ppMetricNames[i], sample);
    double bytes_per_value = 1;
    if (strstr(pParams->ppMetricNames[0], "pct_of_peak")) {
        /* The DRAM clock differs from one interval to another, as it may between power states. */
        int64_t length_ns = sample.end_ns - sample.start_ns;
        double cycles = length_ns * (length_ns < 10LL * NS_PER_US ? 1.5 : 2.5);
        pParams->pMetricValues[2] = cycles;
        bytes_per_value = cycles * 1234.5;
    }
    pParams->pMetricValues[0] = sample.read_bytes / bytes_per_value;
    pParams->pMetricValues[1] = sample.write_bytes / bytes_per_value;
    return CUPTI_SUCCESS;
}
