/* An accelerator's figures, and the table of known chips. */
#pragma once

#include "schema/facts.h"

#include <stddef.h>

/* The types that have peaks of their own. 16-bit is FP16 and BF16. */
enum arithmetic {
    ARITHMETIC_FP64,
    ARITHMETIC_FP32,
    ARITHMETIC_TF32,
    ARITHMETIC_16_BIT,
    ARITHMETIC_FP8,
    ARITHMETIC_INT8,
    ARITHMETIC_FP4,
    ARITHMETIC_COUNT
};

/* Here alone 0 is unknown, so that a table row leaves out what it lacks. It is stored as NULL. */
struct device {
    char name[96];
    enum level level;
    bool assumed;       /* the source does not name the exact chip */
    bool keeps_l2_size; /* it suits the counters, so --device leaves it; not stored */
    double bandwidth_bytes_per_s;
    double matrix_flops_per_s;       /* dense 16-bit */
    double vector_flops_per_s;       /* 32-bit, outside the matrix units */
    double l2_bandwidth_bytes_per_s; /* this and the next two: only a recording knows them */
    double l2_request_bandwidth_bytes_per_s;
    double pcie_bandwidth_bytes_per_s; /* in each direction */
    int64_t memory_bytes;
    int64_t l2_bytes;
    int64_t cores;
    int64_t ub_bytes; /* this and the rest: Ascend, per core */
    int64_t l1_bytes;
    int64_t l0a_bytes;
    int64_t l0b_bytes;
    int64_t l0c_bytes;
    /* Only the table has these, and they are not stored. FP64 is a multiple of the vector rate, the
     * others of the matrix rate. */
    double peak_ratios[ARITHMETIC_COUNT];
    int pcie_generation;
};

#define DEVICE_A3_HINT                                                                             \
    "`npu-smi info` prints just Ascend910 for an A3, which is not a 910A. Name it as in "          \
    "910_9382, with the NPU Name from `npu-smi info -t board -i 0 -c 0`"

/* The known chip that a user or a driver means by `name` ("910b3", "NVIDIA H100 80GB HBM3"),
 * or NULL. */
const struct device *device_find(const char *name);

/* Whether the chip that device_find() gives is only a near relative of the one named. */
bool device_is_lookalike(const char *name);

/* The dense peak, or 0 if it is unknown or the chip lacks the type. Types other than FP32 and
 * 16-bit need a search of the table by name, so keep this out of inner loops. */
double device_peak_flops_per_s(const struct device *device, enum arithmetic arithmetic);

/* The link to the host, in each direction: as recorded, or else 16 lanes of the chip's PCIe
 * generation. 0 if it is unknown. */
double device_link_bytes_per_s(const struct device *device);

const struct device *device_table(size_t *count);
