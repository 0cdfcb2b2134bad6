#pragma once

/* The DRAM bytes that were measured for a step of a reference workload. `mode` is "eager" or
 * "compiled". Skips the test without ../shared. */
double true_bytes(const char *workload, int batch, const char *mode);
