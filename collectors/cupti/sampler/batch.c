#include "collectors/cupti/sampler/batch.h"

#include <sys/param.h>

static bool resize(struct batch *batch, CUpti_PmSampling_Object *sampling, struct metrics *metrics,
                   int64_t room_samples, struct error *error)
{
    batch->metrics = metrics;
    batch->samples.count = 0;
    CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataSize_Params, size, .pPmSamplingObject = sampling,
                 .pMetricNames = batch->metrics->names, .numMetrics = metrics->count,
                 .maxSamples = room_samples);
    if (!CUPTI_CALL(cuptiPmSamplingGetCounterDataSize, &size, error))
        return false;
    batch->image_bytes = size.counterDataSize;
    if (batch->image_bytes > batch->image_capacity_bytes) {
        batch->image = reallocate(batch->image, batch->image_bytes, 1);
        batch->image_capacity_bytes = batch->image_bytes;
    }
    return true;
}

static void work_in_background(struct batch *batch, void *(*work)(void *batch))
{
    batch->has_worker = pthread_create(&batch->worker, NULL, work, batch) == 0;
    if (!batch->has_worker)
        work(batch);
}

static void *touch_pages(void *argument)
{
    struct batch *batch = argument;
    memset(batch->image, 0, batch->image_capacity_bytes);
    return NULL;
}

bool batch_reserve(struct batch *batch, CUpti_PmSampling_Object *sampling, struct metrics *metrics,
                   int64_t room_samples, struct error *error)
{
    if (!resize(batch, sampling, metrics, room_samples, error))
        return false;
    work_in_background(batch, touch_pages);
    return true;
}

bool batch_clear(struct batch *batch, CUpti_PmSampling_Object *sampling, struct metrics *metrics,
                 int64_t room_samples, struct error *error)
{
    if (!resize(batch, sampling, metrics, room_samples, error))
        return false;
    CUPTI_PARAMS(CUpti_PmSampling_CounterDataImage_Initialize_Params, clear,
                 .pPmSamplingObject = sampling, .counterDataSize = batch->image_bytes,
                 .pCounterData = batch->image);
    return CUPTI_CALL(cuptiPmSamplingCounterDataImageInitialize, &clear, error);
}

static bool read_times(struct batch *batch, CUpti_PmSampling_Object *sampling, struct error *error)
{
    CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataInfo_Params, info,
                 .pCounterDataImage = batch->image, .counterDataImageSize = batch->image_bytes);
    if (!CUPTI_CALL(cuptiPmSamplingGetCounterDataInfo, &info, error))
        return false;
    for (size_t i = 0; i < info.numCompletedSamples; i++) {
        CUPTI_PARAMS(CUpti_PmSampling_CounterData_GetSampleInfo_Params, times,
                     .pPmSamplingObject = sampling, .pCounterDataImage = batch->image,
                     .counterDataImageSize = batch->image_bytes, .sampleIndex = i);
        if (!CUPTI_CALL(cuptiPmSamplingCounterDataGetSampleInfo, &times, error))
            return false;
        *ARRAY_PUSH(&batch->samples) = (struct dram_sample){
            (int64_t)times.startTimestamp, (int64_t)times.endTimestamp, .read_bytes = -1};
    }
    return true;
}

bool batch_decode(struct batch *batch, CUpti_PmSampling_Object *sampling, struct error *error)
{
    CUPTI_PARAMS(CUpti_PmSampling_DecodeData_Params, data, .pPmSamplingObject = sampling,
                 .pCounterDataImage = batch->image, .counterDataImageSize = batch->image_bytes);
    CUptiResult result = nvidia.cuptiPmSamplingDecodeData(&data);
    if (result == CUPTI_ERROR_OUT_OF_MEMORY || data.overflow)
        return FAIL(error, "samples came faster than this host could read them; give a longer "
                           "--interval");
    return cupti_check(result, "cuptiPmSamplingDecodeData", error) &&
           read_times(batch, sampling, error);
}

static void *evaluate(void *argument)
{
    struct batch *batch = argument;
    struct metrics *metrics = batch->metrics;
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    double values[MOST_COUNTERS];
    CUPTI_PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, params,
                 .pHostObject = metrics->host, .pCounterDataImage = batch->image,
                 .counterDataImageSize = batch->image_bytes, .ppMetricNames = metrics->names,
                 .numMetrics = metrics->count, .pMetricValues = values);
    batch->further = reallocate(batch->further, batch->samples.count * metrics->further_count + 1,
                                sizeof *batch->further);
    ARRAY_EACH (sample, &batch->samples) {
        params.rangeIndex = sample - batch->samples.items;
        if (nvidia.cuptiProfilerHostEvaluateToGpuValues(&params) != CUPTI_SUCCESS)
            continue;
        double read_bytes = metrics_bytes(metrics, values, DRAM_READ);
        double write_bytes = metrics_bytes(metrics, values, DRAM_WRITE);
        if (read_bytes >= 0 && write_bytes >= 0 && read_bytes + write_bytes < 0x1p62) {
            sample->read_bytes = (int64_t)read_bytes;
            sample->write_bytes = (int64_t)write_bytes;
        }
        for (size_t i = 0; i < metrics->further_count; i++) {
            batch->further[params.rangeIndex * metrics->further_count + i] =
                metrics_further(&metrics->further[i], values, sample->end_ns - sample->start_ns);
            if (params.rangeIndex > 0) /* the first may be stale */
                metrics_note_peak(&metrics->further[i], values);
        }
    }
    int64_t evaluating_ns = clock_ns(CLOCK_MONOTONIC) - began_ns;
    batch->cost_ns = MAX(batch->cost_ns, evaluating_ns);
    return NULL;
}

void batch_evaluate(struct batch *batch)
{
    work_in_background(batch, evaluate);
}

void batch_await(struct batch *batch)
{
    if (batch->has_worker)
        pthread_join(batch->worker, NULL);
    batch->has_worker = false;
}

void batch_free(struct batch *batch)
{
    batch_await(batch);
    free(batch->image);
    free(batch->further);
    free(batch->samples.items);
    *batch = (struct batch){0};
}
