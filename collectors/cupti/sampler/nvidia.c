#include "collectors/cupti/sampler/nvidia.h"

#include <stdlib.h>

struct sampler_functions nvidia;

bool driver_start(int *gpu_count, struct error *error)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return FAIL(error, "there is no NVIDIA driver (libcuda.so.1) on this machine; install "
                           "it, or start the container with `--gpus all`");
    struct sampler_functions *functions = &nvidia;
    const char *missing = NULL;
    DRIVER_FUNCTIONS(SYMBOL_LOAD)
    if (missing)
        return FAIL(error, "the NVIDIA driver is too old (it lacks %s); upgrade it", missing);

    /* The program may see other GPUs than we were given. They are matched by UUID. */
    unsetenv("CUDA_VISIBLE_DEVICES");
    CUresult result = nvidia.cuInit(0);
    if (result == CUDA_SUCCESS)
        result = nvidia.cuDeviceGetCount(gpu_count);
    if (result == CUDA_SUCCESS && *gpu_count > 0)
        return true;
    const char *name = NULL;
    nvidia.cuGetErrorName(result ? result : CUDA_ERROR_NO_DEVICE, &name);
    return FAIL(error, "the NVIDIA driver finds no GPU (%s); check `nvidia-smi`",
                name ? name : "unknown error");
}

bool cupti_load(const char **path, struct error *error)
{
    void *library = cupti_open_installed();
    if (!library)
        return FAIL(error, "libcupti was not found; install the CUDA toolkit's CUPTI (12.6 or "
                           "later), or set MEMPROF_CUPTI to the library's path");
    struct sampler_functions *functions = &nvidia;
    const char *missing = NULL;
    SAMPLER_CUPTI_FUNCTIONS(SYMBOL_LOAD)
    if (missing)
        return FAIL(error, "this CUPTI is too old for PM sampling; install 12.6 or later, and set "
                           "MEMPROF_CUPTI to the library's path");
    Dl_info object;
    *path = dladdr((void *)nvidia.cuptiPmSamplingStart, &object) ? object.dli_fname : "libcupti";
    return true;
}

bool cupti_start(struct error *error)
{
    CUPTI_PARAMS(CUpti_Profiler_Initialize_Params, initialize, .pPriv = NULL);
    return CUPTI_CALL(cuptiProfilerInitialize, &initialize, error);
}

static const char *explanation_of(CUptiResult result)
{
    switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
        return "only administrators may read this GPU's counters; run as root, start the container "
               "with `--cap-add SYS_ADMIN`, or load the nvidia module with "
               "NVreg_RestrictProfilingToAdminUsers=0";
    case CUPTI_ERROR_HARDWARE_BUSY:
    case CUPTI_ERROR_OLD_PROFILER_API_INITIALIZED:
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
        return "another program holds this GPU's counters, most likely DCGM, Nsight or another "
               "memprof; wait for it, or pause DCGM with `dcgmi profile --pause`";
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
        return "a virtual GPU has no PM sampling; use a whole or passed-through GPU";
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
        return "confidential computing forbids counters; use a GPU with that mode off";
#if CUPTI_API_VERSION >= 130000
    case CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED:
        return "the DRAM counters of a GPU in MIG mode cannot be sampled; use a whole GPU";
#endif
    case CUPTI_ERROR_NOT_INITIALIZED:
    case CUPTI_ERROR_NOT_COMPATIBLE:
        return "CUPTI does not work with this driver; set MEMPROF_CUPTI to a libcupti no newer "
               "than the CUDA version that `nvidia-smi` shows";
    default:
        return "CUPTI refused to sample this GPU; the usual causes are missing permission (run as "
               "root), another profiler or DCGM holding the counters, and virtual or MIG GPUs";
    }
}

bool cupti_check(CUptiResult result, const char *call, struct error *error)
{
    if (result == CUPTI_SUCCESS)
        return true;
    const char *name = "unknown error";
    nvidia.cuptiGetResultString(result, &name);
    return FAIL(error, "%s (%s: %s)", explanation_of(result), call, name);
}

static int attribute(int ordinal, CUdevice_attribute which)
{
    int value = 0;
    nvidia.cuDeviceGetAttribute(&value, which, ordinal);
    return value;
}

struct gpu gpu_describe(int ordinal)
{
    int64_t memory_clock_hz = 1000LL * attribute(ordinal, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    int bus_bytes = attribute(ordinal, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
    struct gpu gpu = {
        .ordinal = ordinal,
        .compute_capability =
            10 * attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
            attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        .cores = attribute(ordinal, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .clock_khz = attribute(ordinal, CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
        .l2_bytes = attribute(ordinal, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        .bandwidth_bytes_per_s = 2 * memory_clock_hz * bus_bytes, /* both clock edges carry data */
    };
    nvidia.cuDeviceGetName(gpu.name, sizeof gpu.name - 1, ordinal);
    nvidia.cuDeviceGetUuid(&gpu.uuid, ordinal);
    nvidia.cuDeviceTotalMem(&gpu.memory_bytes, ordinal);
    return gpu;
}
