/* The timeline of a typical step, which takes the kind's step time: the host launches tasks into a
 * queue, and the device runs each as soon as it has been launched and the one before has ended. */
#pragma once

#include "analyzers/regions/roofline.h"
#include "analyzers/regions/stall.h"

/* The longest gap that the device itself leaves between two queued tasks. */
#define DISPATCH_NS 3e3

/* Times are per step. The device is idle before the task for the sum of the three gaps. */
struct site_pace {
    enum bound bound;
    enum cause cause;
    bool follows_sync;     /* the host launches it only once all earlier tasks have ended */
    double host_ns;        /* to its launch, from the launch before or from that end */
    double busy_ns;        /* its duration and dispatch, less its share of what runs side by side */
    double wait_ns;        /* a gap of launch overhead */
    double host_stall_ns;  /* a gap in which the host was blocked, or did other work */
    double unexplained_ns; /* a long gap although it had been launched, as for another process */
    enum stall_cause stall_cause;
};

struct pace {
    const struct mean_step *step;
    struct site_pace *sites; /* one for each of the step's */
    double time_ns;
    double idle_share; /* of that time, in which no task runs; NAN if unknown */
    bool
        waits_may_be_tracing; /* its launch overhead is notable, but a profiler can cause as much */
};

/* Runs after find_stalls(). */
struct pace pace_of_step(const struct run *run, const struct mean_step *step);
void pace_free(struct pace *pace);

/* Its busy_ns and the three gaps are sums over the step. */
struct site_pace pace_sum(const struct pace *pace);

/* The time before a task that passes however early the host launches it. */
double pace_held_ns(const struct site_pace *paced);

/* The step's time under each bound. Each gap has its own bound, whatever task follows it. */
void pace_time_by_bound(const struct pace *pace, double time_ns[BOUND_COUNT]);

/* The cause of most of the time that the step's tasks spend under this bound. */
enum cause pace_cause(const struct pace *pace, enum bound bound);

/* The one with most time, which may be BOUND_UNKNOWN. */
enum bound dominant_bound(const double time_ns[BOUND_COUNT]);

/* The step's own. It is never memory or compute where too few tasks have bytes to tell. */
enum bound step_bound(const struct pace *pace);

/* Plays tasks through the queue. Starts zeroed; device_ns is when the last task ends. */
struct queue_clock {
    double host_ns;
    double device_ns;
};

/* Gives the device's wait. */
double queue_clock_run(struct queue_clock *clock, double host_ns, double busy_ns);

/* The host waits for the tasks that it has launched. */
void queue_clock_sync(struct queue_clock *clock);

/* The mean step of the rank that spends longest outside collectives, which the others wait for.
 * It is one of the ranks in the kind's mean, and those with known bytes come first. NULL for a kind
 * that is only loading or warm-up, or has no sites. */
const struct mean_step *busiest_step(const struct run *run, uint32_t kind_id);
