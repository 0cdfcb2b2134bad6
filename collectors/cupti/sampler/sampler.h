/* One device's sampler in a recording, and the steps that it takes with the counters. */
#pragma once

#include "collectors/cupti/sampler/counters.h"
#include "collectors/cupti/sampler/sample_files.h"

enum { POLL_NS = NS_PER_MS, DRAIN_PERIOD_NS = 40 * NS_PER_MS, BURSTS_PER_WINDOW = 4 };

struct sampler {
    struct control *control;
    struct device_control *device;
    const char *folder;
    struct counters counters;
    struct sample_files files;
    int64_t interval_ns;   /* the least that the host has kept up with, for the chosen set */
    int64_t active_ns;     /* when the program last launched, or the device was last busy */
    int64_t busy_until_ns; /* the end of the last sample in which it was busy, on CUPTI's clock */
    int64_t busy_ns;       /* of all such samples since the last review of the opening */
    uint64_t reviewed_launches;
    unsigned launches_seen;
    int64_t drained_samples;
    int bursts_left, wide_bursts_left;
    int failures;
    bool window_was_near;
    bool has_reserved;
    bool has_started;
};

/* Returns false only after so many failures in a row that retrying is pointless. */
bool sampler_drain(struct sampler *sampler, struct error *error);

/* The same, without holding the newest samples over. */
bool sampler_drain_whole(struct sampler *sampler, struct error *error);

/* Drains the counters, and leaves the device in `state`. */
bool sampler_stop(struct sampler *sampler, enum sampler_state state, struct error *error);
bool sampler_take(struct sampler *sampler, int64_t interval_ns, struct error *error);
bool sampler_start(struct sampler *sampler, int64_t interval_ns, struct error *error);

/* For sampling the chosen set without gaps. */
int64_t sampler_steady_interval_ns(const struct sampler *sampler);

/* For whoever looks into a kept capture. */
void sampler_log_duration(const char *step, int64_t began_ns);
