#include "collectors/input/gpu.h"

#include "schema/util/match.h"
#include "schema/util/memory.h"

#include <stdio.h>
#include <string.h>

enum task_kind gpu_kernel_kind(const char *name)
{
    bool is_collective = MATCH_ANY(name, text_has, "ncclKernel", "ncclDevKernel", "ncclSymk",
                                   "rcclGeneric", "mscclKernel", "cross_device_reduce",
                                   "deep_ep::", "multimem_all_reduce", "_shot_all_reduce");
    return is_collective ? TASK_COLLECTIVE : TASK_KERNEL;
}

/* CUDA writes "Memcpy HtoD (Pinned -> Device)", older ROCm "CopyHostToDevice", and rocprofv3
 * "MEMORY_COPY_HOST_TO_DEVICE". */
const char *gpu_copy_name(const char *name)
{
    static const char *const directions[][4] = {
        {COPY_TO_DEVICE, "HtoD", "HostToDevice", "HOST_TO_DEVICE"},
        {COPY_TO_HOST, "DtoH", "DeviceToHost", "DEVICE_TO_HOST"},
        {COPY_ON_DEVICE, "DtoD", "DeviceToDevice", "DEVICE_TO_DEVICE"},
        {COPY_TO_PEER, "PtoP", "PeerToPeer", "PEER_TO_PEER"}};
    if (strstr(name, "HtoD (Pageable"))
        return COPY_FROM_PAGEABLE;
    if (strstr(name, "HtoD (Pinned"))
        return COPY_FROM_PINNED;
    for (size_t i = 0; i < COUNT_OF(directions); i++)
        for (size_t j = 1; j < COUNT_OF(directions[i]); j++)
            if (strstr(name, directions[i][j]))
                return directions[i][0];
    return name;
}

/* ROCm may leave the name empty. Drivers report a little less memory than the data sheet. */
static const struct device *find_by_size(const struct gpu_description *gpu)
{
    size_t count;
    const struct device *chips = device_table(&count);
    for (const struct device *chip = chips; chip < chips + count; chip++)
        if (chip->level == LEVEL_DRAM && chip->cores == gpu->cores && gpu->memory_bytes > 0 &&
            fabs((double)chip->memory_bytes / gpu->memory_bytes - 1) < 0.1)
            return chip;
    return NULL;
}

void gpu_store(struct writer *writer, const struct gpu_description *gpu)
{
    struct device *device = writer_device(writer);
    if (device->name[0])
        return;
    bool is_named = gpu->name[0];
    const struct device *chip = is_named ? device_find(gpu->name) : find_by_size(gpu);
    if (!chip && !is_named)
        chip = device_find(gpu->likely_name);
    if (chip)
        *device = *chip;
    if (is_named)
        snprintf(device->name, sizeof device->name, "%s", gpu->name);
    device->assumed = chip && (!is_named || device_is_lookalike(gpu->name));
    if (gpu->cores > 0)
        device->cores = gpu->cores;
    if (gpu->memory_bytes > 0)
        device->memory_bytes = gpu->memory_bytes;
    if (gpu->l2_bytes > 0)
        device->l2_bytes = gpu->l2_bytes;
}
