/* The counters to sample on a chip, set up through CUPTI's host API, which needs no GPU. */
#pragma once

#include "collectors/cupti/sampler/nvidia.h"
#include "schema/metric.h"

enum { DRAM_READ, DRAM_WRITE, DRAM_CYCLES, MOST_DRAM_COUNTERS };
enum { MOST_COUNTERS = MOST_DRAM_COUNTERS + 3 * METRIC_COUNT };

/* A metric that is sampled beside DRAM bytes. */
struct further_metric {
    enum metric metric;
    const struct spelling *spelling;
    size_t counter, per, peak; /* places in `names` */
    double peak_per_s;         /* the mean over `peak_samples`, since clocks change */
    double peak_samples;
};

struct metrics {
    CUpti_Profiler_Host_Object *host;
    const char *names[MOST_COUNTERS];
    size_t count;
    struct further_metric further[METRIC_COUNT];
    size_t further_count;
    /* CUPTI 12.6 and 12.8 count no bytes, only a percentage of some peak in each DRAM cycle. */
    bool needs_calibration;
    double bytes_per_unit; /* 1 until it is calibrated */
    uint8_t *config;       /* must outlive the sampling that uses it */
    size_t config_bytes;
};

/* Takes the best DRAM counters that this CUPTI has. `chip` is its name for one, such as "GH100". */
bool metrics_prepare(const char *chip, struct metrics *metrics, struct error *error);

/* The wide set: the counters of `dram`, and the first `most` metrics with a CUPTI spelling that fit
 * in the same pass. If none does, it has no further metrics and must not be sampled. */
struct metrics metrics_widen(const char *chip, const struct metrics *dram, size_t most);

/* The bytes of one sample, from its `values` in the order of `names`. NaN or negative if the
 * sample is unusable. `direction` is DRAM_READ or DRAM_WRITE. */
double metrics_bytes(const struct metrics *metrics, const double *values, int direction);

/* A further metric of one sample, as a file of samples holds it. */
int64_t metrics_further(const struct further_metric *further, const double *values,
                        int64_t length_ns);

void metrics_note_peak(struct further_metric *further, const double *values);

void metrics_free(struct metrics *metrics);
