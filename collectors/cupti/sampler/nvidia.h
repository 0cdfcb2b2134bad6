/* The driver and CUPTI as the sampler uses them, and what the driver says about a GPU. */
#pragma once

#include "collectors/cupti/symbols.h"
#include "schema/util/error.h"

#include <cuda.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <cupti_version.h>
#include <stdint.h>

#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetUuid)                                                                             \
    X(cuDeviceTotalMem)                                                                            \
    X(cuDriverGetVersion)                                                                          \
    X(cuGetErrorName)                                                                              \
    X(cuInit)

#define SAMPLER_CUPTI_FUNCTIONS(X)                                                                 \
    X(cuptiDeviceGetChipName)                                                                      \
    X(cuptiGetResultString)                                                                        \
    X(cuptiPmSamplingCounterDataGetSampleInfo)                                                     \
    X(cuptiPmSamplingCounterDataImageInitialize)                                                   \
    X(cuptiPmSamplingDecodeData)                                                                   \
    X(cuptiPmSamplingDisable)                                                                      \
    X(cuptiPmSamplingEnable)                                                                       \
    X(cuptiPmSamplingGetCounterDataInfo)                                                           \
    X(cuptiPmSamplingGetCounterDataSize)                                                           \
    X(cuptiPmSamplingSetConfig)                                                                    \
    X(cuptiPmSamplingStart)                                                                        \
    X(cuptiPmSamplingStop)                                                                         \
    X(cuptiProfilerHostConfigAddMetrics)                                                           \
    X(cuptiProfilerHostDeinitialize)                                                               \
    X(cuptiProfilerHostEvaluateToGpuValues)                                                        \
    X(cuptiProfilerHostGetConfigImage)                                                             \
    X(cuptiProfilerHostGetConfigImageSize)                                                         \
    X(cuptiProfilerHostGetNumOfPasses)                                                             \
    X(cuptiProfilerHostInitialize)                                                                 \
    X(cuptiProfilerInitialize)

struct sampler_functions {
    DRIVER_FUNCTIONS(SYMBOL_FIELD)
    SAMPLER_CUPTI_FUNCTIONS(SYMBOL_FIELD)
};

extern struct sampler_functions nvidia;

/* Declares CUPTI's parameter struct `name`, with its size filled in. */
#define CUPTI_PARAMS(type, name, ...) type name = {.structSize = type##_STRUCT_SIZE, __VA_ARGS__}

struct gpu {
    int ordinal;
    char name[96];
    CUuuid uuid;
    int compute_capability; /* 90 for 9.0 */
    int cores;
    int clock_khz;
    int l2_bytes;
    size_t memory_bytes;
    int64_t bandwidth_bytes_per_s;
};

/* Errors from these give a cause and a remedy. */
bool driver_start(int *gpu_count, struct error *error);
bool cupti_load(const char **path, struct error *error);
bool cupti_start(struct error *error);
bool cupti_check(CUptiResult result, const char *call, struct error *error);

/* Calls a CUPTI function that takes one parameter struct. */
#define CUPTI_CALL(function, params, error) cupti_check(nvidia.function(params), #function, error)

struct gpu gpu_describe(int ordinal);
