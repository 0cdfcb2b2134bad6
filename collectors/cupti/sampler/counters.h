/* PM sampling of one GPU's counters. They count every process's traffic.
 *
 * There are two sets: DRAM bytes alone, and the wide set, which adds further metrics and costs the
 * host about nine times as much for each sample. */
#pragma once

#include "collectors/cupti/sampler/batch.h"

/* The most samples that may wait between two drains. */
enum { BACKLOG_SAMPLES = 32 * 1024, WIDE_BACKLOG_SAMPLES = 4608 };

/* What a recording samples at, where the host can keep up. */
enum { STEADY_INTERVAL_NS = 8 * NS_PER_US, STEADY_WIDE_INTERVAL_NS = 80 * NS_PER_US };

#define NO_SAMPLES                                                                                 \
    "the counters start but give no samples, as on some virtual machines; try a bare-metal host"

/* Where the time of a drain went. */
struct drain_times {
    int64_t samples;
    int64_t clearing_ns;
    int64_t decoding_ns;
    int64_t handing_on_ns; /* which includes waiting for the evaluation of the batch before */
};

struct counters {
    struct gpu gpu;
    const char *chip;
    struct metrics metrics;
    struct metrics wide; /* without further metrics until counters_widen() finds some */
    bool is_wide;        /* which of the two is sampled */
    CUpti_PmSampling_Object *sampling; /* NULL while other programs may have the counters */
    bool running;
    int64_t interval_ns;
    int64_t drained_ns;     /* CLOCK_MONOTONIC */
    int64_t last_end_ns;    /* of the newest sample; 0 right after a start */
    int64_t lost_samples;   /* ever */
    int64_t sample_cost_ns; /* the least host time that a DRAM sample has taken, or 0 */
    struct drain_times last_drain;
    struct batch batches[2];
    int newest_batch;
};

/* `further` has a value for each of the further metrics. */
typedef void sample_handler(const struct dram_sample *sample, const int64_t *further,
                            void *context);

struct traffic {
    double time_ns;
    double read_bytes;
    double write_bytes;
};

/* A handler that sums samples into a struct traffic. */
void traffic_add(const struct dram_sample *sample, const int64_t *further, void *traffic);

/* False for a GPU that no CUPTI or permission would let us sample. */
bool counters_exist(const struct gpu *gpu, struct error *error);

/* Does the slow part of the set-up, without taking the counters. Needs cupti_start(). */
bool counters_prepare(struct counters *counters, const struct gpu *gpu, struct error *error);

/* Prepares the wide set, of at most `most` further metrics, and chooses the DRAM set. */
void counters_widen(struct counters *counters, size_t most);

/* Chooses the set for the next start. A change releases the counters, so drain them first. */
void counters_choose(struct counters *counters, bool wide);

/* The most samples of the chosen set that may wait between two drains. */
int64_t counters_backlog_samples(const struct counters *counters);

/* The finest interval that this GPU offers. */
int64_t counters_finest_interval_ns(const struct counters *counters);

/* `wanted_ns`, or a longer interval if the host cannot read samples at even half that rate. A
 * smaller shortfall may be a passing one. */
int64_t counters_sustainable_interval_ns(const struct counters *counters, int64_t wanted_ns);

/* Takes the counters ahead of a start, which then needs a millisecond and not some hundred. */
bool counters_take(struct counters *counters, int64_t interval_ns, struct error *error);

/* Sets aside the memory for the largest backlog, after counters_take(). In a virtual machine, the
 * first touch of a page can take longer than the sample that fills it, so at a fine interval a
 * drain that had to grow its image would never catch up. */
bool counters_reserve(struct counters *counters, struct error *error);

/* Samples that were not drained before a start are lost. */
bool counters_start(struct counters *counters, int64_t interval_ns, struct error *error);
void counters_stop(struct counters *counters);

/* Hands on the waiting samples, in order. While sampling runs, the newest are held over to the next
 * drain. After a failure the counters are released. */
bool counters_drain(struct counters *counters, sample_handler *handle, void *context,
                    struct error *error);

/* Hands on the samples that a drain held over. */
void counters_flush(struct counters *counters, sample_handler *handle, void *context);

/* Lets other programs have the counters until the next start. */
void counters_release(struct counters *counters);
void counters_free(struct counters *counters);
