#include "schema/vendor.h"

#include "schema/util/match.h"
#include "schema/util/memory.h"

#include <string.h>

/* 68 is the limit in Inductor's is_big_gpu(), which exempts AMD. */
static const struct vendor unknown_vendor = {.uses_inductor = true, .least_autotune_cores = 68};

static const struct vendor vendors[] = {
    {.name = "ascend",
     .level = LEVEL_GM,
     .can_record = true,
     .records_only_windows = true,
     .kernels_list_tensors = true,
     .tile_buffer = "L0C"},
    {.name = "amd",
     .graphs_name = "HIP graphs",
     .sources = {"rocprof"},
     .device_words = {"AMD", "Radeon", "Instinct", "gfx"},
     .kernel_words = {"Cijk_", "rocclr", "miopen", "MIOpen", "rocprim"},
     .uses_inductor = true,
     .largest_l2_bytes = 32 << 20},
    {.name = "nvidia",
     .graphs_name = "CUDA graphs",
     .sources = {"cupti", "ncu", "nsys"},
     .device_words = {"NVIDIA", "Tesla", "GeForce", "Quadro"},
     .kernel_words = {"cudnn", "cublas", "nvjet", "xmma", "ampere_"},
     .can_record = true,
     .uses_inductor = true,
     .least_autotune_cores = 68,
     .tile_register_bytes = 128 * 256 * 4, /* half of an SM's */
     .needs_aligned_rows = true},
};

bool vendor_fits(const struct vendor *vendor, const char *name)
{
    return !name || (vendor->name && strcmp(vendor->name, name) == 0);
}

const struct vendor *vendor_named(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(vendors); i++)
        if (strcmp(vendors[i].name, name) == 0)
            return &vendors[i];
    return &unknown_vendor;
}

const struct vendor *vendor_of_session(const char *source, enum level level, const char *device)
{
    for (const struct vendor *vendor = vendors; vendor < vendors + COUNT_OF(vendors); vendor++)
        if (vendor->level == level &&
            (level != LEVEL_DRAM || match_any(source, text_has, vendor->sources) ||
             match_any(device, text_has, vendor->device_words)))
            return vendor;
    return &unknown_vendor;
}

const struct vendor *vendor_of_kernel(const char *kernel_name)
{
    for (size_t i = 0; i < COUNT_OF(vendors); i++)
        if (match_any(kernel_name, text_has, vendors[i].kernel_words))
            return &vendors[i];
    return &unknown_vendor;
}
