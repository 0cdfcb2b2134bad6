/* The known chips, with their makers' figures. Rates are dense, without sparsity. 0 is unknown. */
#include "schema/device.h"

#include "schema/util/memory.h"

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define CHIP(chip, gb_per_s, matrix_tflops, vector_tflops, memory_gib, l2_mib, core_count)         \
    .name = {chip}, .bandwidth_bytes_per_s = (gb_per_s)*1e9,                                       \
    .matrix_flops_per_s = (matrix_tflops)*1e12, .vector_flops_per_s = (vector_tflops)*1e12,        \
    .memory_bytes = (memory_gib)*GIB, .l2_bytes = (l2_mib)*MIB, .cores = (core_count)

#define RATIOS(fp64, tf32, fp8, int8, fp4)                                                         \
    .peak_ratios = {[ARITHMETIC_FP64] = (fp64),                                                    \
                    [ARITHMETIC_TF32] = (tf32),                                                    \
                    [ARITHMETIC_FP8] = (fp8),                                                      \
                    [ARITHMETIC_INT8] = (int8),                                                    \
                    [ARITHMETIC_FP4] = (fp4)}

/* GeForce cards halve their 16-bit rate when they accumulate in FP32, as PyTorch does. The table
 * has the halved rate, so their narrow types have larger ratios. */
#define VOLTA RATIOS(0.5, 0, 0, 0, 0), .pcie_generation = 3
#define TURING RATIOS(1.0 / 32, 0, 0, 2, 0), .pcie_generation = 3
#define GA100 RATIOS(1, 0.5, 0, 2, 0), .pcie_generation = 4
#define AMPERE RATIOS(1.0 / 64, 0.5, 0, 2, 0), .pcie_generation = 4
#define ADA RATIOS(1.0 / 64, 0.5, 2, 2, 0), .pcie_generation = 4
#define HOPPER RATIOS(1, 0.5, 2, 2, 0), .pcie_generation = 5
#define HOPPER_EXPORT RATIOS(0, 0.5, 2, 2, 0), .pcie_generation = 5
#define BLACKWELL RATIOS(0.5, 0.5, 2, 2, 4), .pcie_generation = 5
#define BLACKWELL_ULTRA RATIOS(1.0 / 60, 0.5, 2, 1.0 / 15, 6), .pcie_generation = 5
#define RTX_BLACKWELL RATIOS(1.0 / 64, 0.5, 2, 2, 4), .pcie_generation = 5
#define GEFORCE_30 RATIOS(1.0 / 64, 0.5, 0, 4, 0), .pcie_generation = 4
#define GEFORCE_40 RATIOS(1.0 / 64, 0.5, 2, 4, 0), .pcie_generation = 4
#define GEFORCE_50 RATIOS(1.0 / 64, 0.5, 4, 4, 8), .pcie_generation = 5
#define CDNA1 RATIOS(0.5, 0, 0, 1, 0), .pcie_generation = 4
#define CDNA2 RATIOS(1, 0, 0, 1, 0), .pcie_generation = 4
#define CDNA3 RATIOS(1, 0.5, 2, 2, 0), .pcie_generation = 5
#define CDNA4 RATIOS(0.5, 0, 2, 2, 4), .pcie_generation = 5

#define ASCEND_BUFFERS(ub_kib, l1_kib, l0c_kib)                                                    \
    .level = LEVEL_GM, .ub_bytes = (ub_kib)*KIB, .l1_bytes = (l1_kib)*KIB, .l0a_bytes = 64 * KIB,  \
    .l0b_bytes = 64 * KIB, .l0c_bytes = (l0c_kib)*KIB
#define ASCEND_CORE(...) ASCEND_BUFFERS(__VA_ARGS__), RATIOS(0, 0, 0, 2, 0)

/* Buffers, and a sub-model's cores, L2 and memory, are those of CANN's platform files. Bandwidths
 * and the plain rows, each the largest of its series, are as reported of Huawei's white paper. */
#define ASCEND_950 ASCEND_BUFFERS(248, 512, 256), RATIOS(0, 0, 2, 2, 4)

/* A name is the maker, the model, and then words that tell its variants apart. The commonest
 * variant comes first. For AMD the last-level cache stands in for L2. An MI250 row is one of
 * the card's two dies, since programs see each die as a device. */
static const struct device devices[] = {
    /*    name                     GB/s  matrix vector GiB  L2  cores */
    {CHIP("NVIDIA V100 SXM2 32GB", 900, 125, 15.7, 32, 6, 80), VOLTA},
    {CHIP("NVIDIA V100 SXM2 16GB", 900, 125, 15.7, 16, 6, 80), VOLTA},
    {CHIP("NVIDIA V100 PCIe 32GB", 900, 112, 14, 32, 6, 80), VOLTA},
    {CHIP("NVIDIA V100 PCIe 16GB", 900, 112, 14, 16, 6, 80), VOLTA},
    {CHIP("NVIDIA V100S", 1134, 130, 16.4, 32, 6, 80), VOLTA},
    {CHIP("NVIDIA T4", 320, 65, 8.1, 16, 4, 40), TURING},
    {CHIP("NVIDIA A100 SXM4 80GB", 2039, 312, 19.5, 80, 40, 108), GA100},
    {CHIP("NVIDIA A100 SXM4 40GB", 1555, 312, 19.5, 40, 40, 108), GA100},
    {CHIP("NVIDIA A100 PCIe 80GB", 1935, 312, 19.5, 80, 40, 108), GA100},
    {CHIP("NVIDIA A100 PCIe 40GB", 1555, 312, 19.5, 40, 40, 108), GA100},
    {CHIP("NVIDIA A800 SXM4 80GB", 2039, 312, 19.5, 80, 40, 108), GA100},
    {CHIP("NVIDIA A800 PCIe 80GB", 1935, 312, 19.5, 80, 40, 108), GA100},
    {CHIP("NVIDIA A10", 600, 125, 31.2, 24, 6, 72), AMPERE},
    {CHIP("NVIDIA A10G", 600, 70, 35, 24, 6, 80), AMPERE},
    {CHIP("NVIDIA A30", 933, 165, 10.3, 24, 24, 56), GA100},
    {CHIP("NVIDIA A40", 696, 150, 37.4, 48, 6, 84), AMPERE},
    {CHIP("NVIDIA A4000", 448, 76.7, 19.2, 16, 4, 48), AMPERE},
    {CHIP("NVIDIA A5000", 768, 111, 27.8, 24, 6, 64), AMPERE},
    {CHIP("NVIDIA A6000", 768, 155, 38.7, 48, 6, 84), AMPERE},
    {CHIP("NVIDIA L4", 300, 121, 30.3, 24, 48, 58), ADA},
    {CHIP("NVIDIA L20", 864, 119.5, 59.8, 48, 96, 92), ADA},
    {CHIP("NVIDIA L40", 864, 181, 90.5, 48, 96, 142), ADA},
    {CHIP("NVIDIA L40S", 864, 362, 91.6, 48, 96, 142), ADA},
    {CHIP("NVIDIA RTX-6000-Ada", 960, 364, 91.1, 48, 96, 142), ADA},
    {CHIP("NVIDIA RTX-PRO-6000 Workstation", 1792, 504, 126, 96, 128, 188), RTX_BLACKWELL},
    {CHIP("NVIDIA RTX-PRO-6000 Max-Q Workstation", 1792, 439, 110, 96, 128, 188), RTX_BLACKWELL},
    {CHIP("NVIDIA RTX-PRO-6000 Server", 1597, 0, 0, 96, 128, 188), RTX_BLACKWELL},
    {CHIP("NVIDIA RTX-3060", 360, 25.5, 12.7, 12, 3, 28), GEFORCE_30},
    {CHIP("NVIDIA RTX-3080", 760, 59.5, 29.8, 10, 5, 68), GEFORCE_30},
    {CHIP("NVIDIA RTX-3090", 936, 71, 35.6, 24, 6, 82), GEFORCE_30},
    {CHIP("NVIDIA RTX-4080", 717, 97.5, 48.7, 16, 64, 76), GEFORCE_40},
    {CHIP("NVIDIA RTX-4090", 1008, 165, 82.6, 24, 72, 128), GEFORCE_40},
    {CHIP("NVIDIA RTX-5080", 960, 112.6, 56.3, 16, 64, 84), GEFORCE_50},
    {CHIP("NVIDIA RTX-5090", 1792, 210, 104.8, 32, 96, 170), GEFORCE_50},
    {CHIP("NVIDIA H100 SXM", 3352, 989, 67, 80, 50, 132), HOPPER},
    {CHIP("NVIDIA H100 PCIe", 2039, 756, 51, 80, 50, 114), HOPPER},
    {CHIP("NVIDIA H100 NVL", 3938, 835, 60, 94, 60, 132), HOPPER},
    {CHIP("NVIDIA H800 SXM", 3352, 989, 67, 80, 50, 132), HOPPER_EXPORT},
    {CHIP("NVIDIA H800 PCIe", 2039, 756, 51, 80, 50, 114), HOPPER_EXPORT},
    {CHIP("NVIDIA H20", 4023, 148, 44, 96, 60, 78), HOPPER_EXPORT},
    {CHIP("NVIDIA H200 SXM", 4814, 989, 67, 141, 60, 132), HOPPER},
    {CHIP("NVIDIA H200 NVL", 4814, 835, 60, 141, 60, 132), HOPPER},
    {CHIP("NVIDIA GH200", 4023, 989, 67, 96, 60, 132), HOPPER},
    {CHIP("NVIDIA GH200 144GB HBM3e", 4917, 989, 67, 144, 60, 132), HOPPER},
    {CHIP("NVIDIA B200", 7700, 2250, 75, 180, 126, 148), BLACKWELL},
    {CHIP("NVIDIA GB200", 8000, 2500, 80, 186, 126, 152), BLACKWELL},
    {CHIP("NVIDIA B300", 7700, 2250, 75, 270, 126, 148), BLACKWELL_ULTRA},
    {CHIP("NVIDIA GB300", 8000, 2500, 80, 279, 129, 152), BLACKWELL_ULTRA},
    {CHIP("NVIDIA GB10", 273, 0, 31, 128, 24, 48), RTX_BLACKWELL},
    {CHIP("AMD MI100", 1229, 184.6, 23.1, 32, 8, 120), CDNA1},
    {CHIP("AMD MI210", 1638, 181, 45.3, 64, 8, 104), CDNA2},
    {CHIP("AMD MI250X", 1638, 191.5, 47.9, 64, 8, 110), CDNA2},
    {CHIP("AMD MI250", 1638, 181, 45.3, 64, 8, 104), CDNA2},
    {CHIP("AMD MI300A", 5300, 981, 122.6, 128, 256, 228), CDNA3},
    {CHIP("AMD MI300X", 5300, 1307, 163.4, 192, 256, 304), CDNA3},
    {CHIP("AMD MI325X", 6000, 1307, 163.4, 256, 256, 304), CDNA3},
    {CHIP("AMD MI355X", 8000, 2517, 157.3, 288, 256, 256), CDNA4},
    {CHIP("AMD MI350X", 8000, 2310, 144.2, 288, 256, 256), CDNA4},
    {CHIP("Ascend 910A", 1200, 262, 0, 32, 32, 32), ASCEND_CORE(256, 1024, 256)},
    {CHIP("Ascend 910B1", 1800, 364, 0, 64, 192, 24), ASCEND_CORE(192, 512, 128)},
    {CHIP("Ascend 910B2", 1750, 354, 0, 64, 192, 24), ASCEND_CORE(192, 512, 128)},
    {CHIP("Ascend 910B2C", 1750, 354, 0, 64, 192, 24), ASCEND_CORE(192, 512, 128)},
    {CHIP("Ascend 910B3", 1750, 295, 0, 64, 192, 20), ASCEND_CORE(192, 512, 128)},
    {CHIP("Ascend 910B4", 800, 270, 0, 32, 96, 20), ASCEND_CORE(192, 512, 128)},
    {CHIP("Ascend 910B4-1", 1600, 270, 0, 64, 168, 20), ASCEND_CORE(192, 512, 128)},
    {CHIP("Ascend 910_9391", 1760, 364, 0, 64, 192, 24), ASCEND_CORE(192, 512, 128)},
    {CHIP("Ascend 910_9392", 1760, 364, 0, 64, 192, 24), ASCEND_CORE(192, 512, 128)},
    {CHIP("Ascend 910_9381", 1760, 354, 0, 64, 192, 24), ASCEND_CORE(192, 512, 128)},
    {CHIP("Ascend 910_9382", 1760, 354, 0, 64, 192, 24), ASCEND_CORE(192, 512, 128)},
    {CHIP("Ascend 910_9372", 1760, 295, 0, 64, 192, 20), ASCEND_CORE(192, 512, 128)},
    {CHIP("Ascend 910_9362", 1760, 246, 0, 0, 168, 20), ASCEND_CORE(192, 512, 128)},
    {CHIP("Ascend 950PR", 1600, 432, 0, 128, 128, 32), ASCEND_950},
    {CHIP("Ascend 950PR_9579", 1600, 378, 0, 128, 128, 28), ASCEND_950},
    {CHIP("Ascend 950DT", 4000, 486, 0, 144, 128, 36), ASCEND_950},
    {CHIP("Ascend 950DT_9582", 4000, 432, 0, 96, 128, 32), ASCEND_950},
    {CHIP("Ascend 310P3", 204, 69, 0, 0, 16, 8), ASCEND_CORE(256, 1024, 256)},
    {CHIP("Ascend 310B1", 51, 10, 0, 0, 4, 1), ASCEND_CORE(248, 1024, 128)},
    {CHIP("Ascend 310B4", 26, 4.1, 0, 0, 4, 1), ASCEND_CORE(248, 1024, 128)},
};

const struct device *device_table(size_t *count)
{
    *count = COUNT_OF(devices);
    return devices;
}
