/* N.device, N.samples and N.metrics, from a sampler. The first has these lines:
 *
 *   gpu     ORDINAL BANDWIDTH_BYTES_PER_S MEMORY_BYTES L2_BYTES CORES NAME
 *   energy  TIME MILLIJOULES
 *   pcie    GENERATION LANES
 *   peak    METRIC MOST_PER_S
 *   lost SAMPLES, problem TEXT */
#pragma once

#include "collectors/cupti/capture/cuda_log.h"
#include "collectors/record/lines.h"

/* Reads the fields of a gpu line, and gives the ordinal. */
int64_t gpu_line_parse(struct fields *fields, struct device *gpu);

/* Stores what the sampler of `slot` found, and gives that device's tasks their bytes. `ordinal` is
 * the device's number on its machine. */
bool device_log_apply(const char *folder, int slot, struct task_list *tasks, struct writer *writer,
                      int64_t *ordinal, int64_t *invalid_lines, struct error *error);

/* Why the first sampler gave up, or NULL. The caller frees it. */
char *device_log_problem(const char *folder);
