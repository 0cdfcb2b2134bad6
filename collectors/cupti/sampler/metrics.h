/* The two DRAM counters of a chip, set up through CUPTI's host API, which needs no GPU. */
#pragma once

#include "collectors/cupti/sampler/nvidia.h"

enum { METRIC_READ, METRIC_WRITE, METRIC_COUNT };

struct metrics {
    CUpti_Profiler_Host_Object *host;
    const char **names;
    uint8_t *config; /* must outlive the sampling that uses it */
    size_t config_bytes;
};

/* `chip` is CUPTI's name for it, such as "GH100". */
bool metrics_prepare(const char *chip, struct metrics *metrics, struct error *error);
void metrics_free(struct metrics *metrics);
