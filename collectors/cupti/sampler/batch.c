#include "collectors/cupti/sampler/batch.h"

bool batch_clear(struct batch *batch, CUpti_PmSampling_Object *sampling,
                 const struct metrics *metrics, int64_t room_samples, struct error *error)
{
    batch->metrics = metrics;
    batch->samples.count = 0;
    CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataSize_Params, size, .pPmSamplingObject = sampling,
                 .pMetricNames = batch->metrics->names, .numMetrics = METRIC_COUNT,
                 .maxSamples = room_samples);
    if (!CUPTI_CALL(cuptiPmSamplingGetCounterDataSize, &size, error))
        return false;
    batch->image_bytes = size.counterDataSize;
    if (batch->image_bytes > batch->image_capacity_bytes) {
        batch->image = reallocate(batch->image, batch->image_bytes, 1);
        batch->image_capacity_bytes = batch->image_bytes;
    }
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
    double bytes[METRIC_COUNT];
    CUPTI_PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, params,
                 .pHostObject = batch->metrics->host, .pCounterDataImage = batch->image,
                 .counterDataImageSize = batch->image_bytes, .ppMetricNames = batch->metrics->names,
                 .numMetrics = METRIC_COUNT, .pMetricValues = bytes);
    ARRAY_EACH (sample, &batch->samples) {
        params.rangeIndex = sample - batch->samples.items;
        if (nvidia.cuptiProfilerHostEvaluateToGpuValues(&params) == CUPTI_SUCCESS &&
            bytes[METRIC_READ] >= 0 && bytes[METRIC_WRITE] >= 0) {
            sample->read_bytes = (int64_t)bytes[METRIC_READ];
            sample->write_bytes = (int64_t)bytes[METRIC_WRITE];
        }
    }
    return NULL;
}

void batch_evaluate(struct batch *batch)
{
    batch->is_evaluating = pthread_create(&batch->evaluator, NULL, evaluate, batch) == 0;
    if (!batch->is_evaluating)
        evaluate(batch);
}

void batch_await(struct batch *batch)
{
    if (batch->is_evaluating)
        pthread_join(batch->evaluator, NULL);
    batch->is_evaluating = false;
}

void batch_free(struct batch *batch)
{
    batch_await(batch);
    free(batch->image);
    free(batch->samples.items);
    *batch = (struct batch){0};
}
