/* A step's timeline as it would be without the profiler: the host launches tasks into a queue, and
 * the device runs each as soon as it has been launched and the one before has ended. */
#pragma once

#include "analyzers/regions/roofline.h"

/* The longest gap that the device itself leaves between two queued tasks. */
#define DISPATCH_NS 3e3

/* Times are per step. */
struct site_pace {
    enum bound bound;
    double host_ns;  /* from the launch before to this one */
    double wait_ns;  /* the device is idle before it, for want of the launch */
    double busy_ns;  /* its duration and dispatch, less its share of what runs side by side */
    double stall_ns; /* a long gap before it though it was launched, as for another stream's work */
};

struct pace {
    const struct mean_step *step;
    struct site_pace *sites; /* one for each of the step's */
    double time_ns;
    double assumed_slowdown; /* of the host by tracing; 0 where nothing had to be assumed */
    bool is_cold;            /* a recording's only such step, whose long pauses are left out */
};

/* Whether memprof itself traced the run, which slows the host less than a profiler does. */
bool find_is_recording(const struct run *run, bool *is_recording, struct error *error);

/* Release it with pace_free(). */
struct pace pace_of_step(const struct run *run, const struct mean_step *step, bool is_recording);
void pace_free(struct pace *pace);

/* The step's time under each bound. Waits count as BOUND_LAUNCH, and stalls as BOUND_UNKNOWN. */
void pace_time_by_bound(const struct pace *pace, double time_ns[BOUND_COUNT]);

/* The one with most time, which may be BOUND_UNKNOWN. */
enum bound dominant_bound(const double time_ns[BOUND_COUNT]);

/* Plays tasks through the queue. Starts zeroed; device_ns is when the last task ends. */
struct queue_clock {
    double host_ns;
    double device_ns;
};

/* Gives the device's wait. */
double queue_clock_run(struct queue_clock *clock, double host_ns, double busy_ns);

/* The mean step of the rank that spends longest outside collectives, which the others wait for.
 * Ranks with known bytes come first. NULL for a kind that is only loading or warm-up, or has no
 * sites. */
const struct mean_step *busiest_step(const struct run *run, uint32_t kind_id);
