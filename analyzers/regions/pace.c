#include "analyzers/regions/pace.h"

/* A task that was queued for this long before a gap began was not waiting for the host. Means over
 * steps, only some of which were starved, come to a few hundred microseconds. */
static const double DEEP_QUEUE_NS = 1e6;

/* The least that a framework spends on one launch. */
static const double LEAST_HOST_NS = 5e3;

/* How much tracing is taken to slow the host, where no untraced step tells. PyTorch's profiler does
 * so 1.6 to 3.4 times with stacks, and less without. */
static const double PROFILER_SLOWDOWN = 2;
static const double RECORDER_SLOWDOWN = 1.25;

/* A task is launch-bound when a wait beside it is more than this share of its own time. */
static const double TOLERATED_WAIT = 0.5;

/* A longer gap is no part of starting a task, nor of a host's usual work between two launches. */
static const double LONG_GAP_NS = 50e3;

enum { BISECTION_ROUNDS = 32 };

double queue_clock_run(struct queue_clock *clock, double host_ns, double busy_ns)
{
    clock->host_ns += host_ns;
    double wait_ns = fmax(0, clock->host_ns - clock->device_ns);
    clock->device_ns += wait_ns + busy_ns;
    return wait_ns;
}

/* A graph is launched whole, so no gap inside it is a wait for the host. */
static bool was_launched_late(const struct site *site, const struct step_kind *kind)
{
    double slack_ns = kind->is_graph ? DISPATCH_NS : DEEP_QUEUE_NS;
    return site->idle_before_ns > DISPATCH_NS &&
           !(site->queued_ns > site->idle_before_ns + slack_ns);
}

static double idle_ns_at(const struct mean_step *step, size_t index)
{
    const struct site *site = &step->sites.items[index];
    return index ? site->calls * fmax(site->idle_before_ns, 0) : 0;
}

/* Sites hold means, so one long pause in one step shows as a gap in all. This gives the length to
 * cut the longest gaps to, for the mean step to be no longer than the median. */
static double longest_usual_gap_ns(const struct mean_step *step, double median_ns)
{
    double excess_ns = NAN, low_ns = DISPATCH_NS, high_ns = DISPATCH_NS;
    for (size_t i = 0; i < step->sites.count; i++) {
        const struct site *site = &step->sites.items[i];
        excess_ns = fmax(excess_ns, site->offset_ns + site->duration_ns - median_ns);
        high_ns = fmax(high_ns, idle_ns_at(step, i));
    }
    for (int round = 0; excess_ns > 0 && round < BISECTION_ROUNDS; round++) {
        double middle_ns = (low_ns + high_ns) / 2, cut_ns = 0;
        for (size_t i = 0; i < step->sites.count; i++)
            cut_ns += fmax(0, idle_ns_at(step, i) - middle_ns);
        *(cut_ns > excess_ns ? &low_ns : &high_ns) = middle_ns;
    }
    return high_ns;
}

static void copy_traced_times(struct pace *pace, const struct step_kind *kind)
{
    double longest_gap_ns =
        pace->is_cold ? LONG_GAP_NS : longest_usual_gap_ns(pace->step, kind->time_ns);
    for (size_t i = 0; i < pace->step->sites.count; i++) {
        const struct site *site = &pace->step->sites.items[i];
        struct site_pace *paced = &pace->sites[i];
        double idle_ns = fmin(idle_ns_at(pace->step, i), longest_gap_ns);
        paced->busy_ns = site->calls * fmax(site->duration_ns, 0);
        if (was_launched_late(site, kind))
            paced->wait_ns = idle_ns;
        else if (idle_ns > site->calls * LONG_GAP_NS)
            paced->stall_ns = idle_ns;
        else
            paced->busy_ns += idle_ns;
    }
}

/* The device can start nothing else in this time. */
static double occupied_ns(const struct site_pace *paced)
{
    return paced->stall_ns + paced->busy_ns;
}

/* Shortens the collectives, or else all tasks, until the step takes no more than `time_ns`. */
static void remove_overlap(struct pace *pace, double time_ns, bool from_collectives)
{
    const struct site *sites = pace->step->sites.items;
    double excess_ns = -time_ns, shortened_ns = 0;
    for (size_t i = 0; i < pace->step->sites.count; i++) {
        excess_ns += pace->sites[i].wait_ns + occupied_ns(&pace->sites[i]);
        if (!from_collectives || sites[i].kind == TASK_COLLECTIVE)
            shortened_ns += pace->sites[i].busy_ns;
    }
    if (!(excess_ns > 0 && shortened_ns > 0))
        return;
    for (size_t i = 0; i < pace->step->sites.count; i++)
        if (!from_collectives || sites[i].kind == TASK_COLLECTIVE)
            pace->sites[i].busy_ns *= fmax(0, 1 - excess_ns / shortened_ns);
}

/* The factor on the host's clock at which the step ends after `time_ns`. A late launch at t holds
 * the end back to factor * t plus the work from there on. */
static double host_scale_for(const struct pace *pace, double time_ns)
{
    double work_left_ns = 0, start_ns = 0, scale = 1;
    for (size_t i = 0; i < pace->step->sites.count; i++)
        work_left_ns += occupied_ns(&pace->sites[i]);
    for (size_t i = 0; i < pace->step->sites.count; i++) {
        start_ns += pace->sites[i].wait_ns;
        if (pace->sites[i].wait_ns > 0)
            scale = fmin(scale, (time_ns - work_left_ns) / start_ns);
        start_ns += occupied_ns(&pace->sites[i]);
        work_left_ns -= occupied_ns(&pace->sites[i]);
    }
    return fmax(scale, 0);
}

/* Replaces the traced waits with those of a host whose clock runs at `scale`. */
static void replay_host(struct pace *pace, double scale, double least_host_ns)
{
    struct queue_clock clock = {0};
    double traced_start_ns = 0;
    for (size_t i = 0; i < pace->step->sites.count; i++) {
        struct site_pace *paced = &pace->sites[i];
        traced_start_ns += paced->wait_ns;
        double launch_ns = scale * traced_start_ns;
        if (paced->wait_ns == 0) {
            launch_ns -= scale * pace->step->sites.items[i].queued_ns;
            launch_ns = fmin(fmax(launch_ns, clock.host_ns + least_host_ns), clock.device_ns);
        }
        traced_start_ns += occupied_ns(paced);
        paced->host_ns = fmax(0, launch_ns - clock.host_ns);
        paced->wait_ns = queue_clock_run(&clock, paced->host_ns, occupied_ns(paced));
    }
    pace->time_ns = clock.device_ns;
}

/* A wait after a task counts too: the device would only idle longer if that task were faster. */
static void classify(const struct run *run, struct pace *pace)
{
    size_t count = pace->step->sites.count;
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &pace->step->sites.items[i];
        struct site_pace *paced = &pace->sites[i];
        double wait_ns = fmax(paced->wait_ns, i + 1 < count ? paced[1].wait_ns : 0);
        bool is_starved = wait_ns > TOLERATED_WAIT * site->calls * site->duration_ns;
        paced->bound =
            is_starved && site->kind != TASK_COLLECTIVE ? BOUND_LAUNCH : roofline_bound(run, site);
    }
}

bool find_is_recording(const struct run *run, bool *is_recording, struct error *error)
{
    int64_t stretches = 0;
    bool ok =
        query_scalar(run->db, &stretches, error,
                     "SELECT count(*) FROM stretch WHERE session_id = ?", "i", run->session_id);
    *is_recording = stretches > 0;
    return ok;
}

struct pace pace_of_step(const struct run *run, const struct mean_step *step, bool is_recording)
{
    const struct step_kind *kind = &run->kinds.items[step->kind_id];
    struct pace pace = {.step = step,
                        .sites = allocate(step->sites.count, sizeof(*pace.sites)),
                        .is_cold = is_recording && kind->steady_steps == 1 && !kind->is_graph};
    copy_traced_times(&pace, kind);
    remove_overlap(&pace, kind->time_ns, true);
    remove_overlap(&pace, kind->time_ns, false);

    double scale = 1;
    if (!isnan(kind->untraced_time_ns)) {
        scale = host_scale_for(&pace, kind->untraced_time_ns);
    } else if (!kind->is_graph) {
        pace.assumed_slowdown = is_recording ? RECORDER_SLOWDOWN : PROFILER_SLOWDOWN;
        scale = 1 / pace.assumed_slowdown;
    }
    replay_host(&pace, scale, kind->is_graph ? 0 : LEAST_HOST_NS);
    classify(run, &pace);
    return pace;
}

void pace_free(struct pace *pace)
{
    free(pace->sites);
}

void pace_time_by_bound(const struct pace *pace, double time_ns[BOUND_COUNT])
{
    for (enum bound bound = 0; bound < BOUND_COUNT; bound++)
        time_ns[bound] = 0;
    for (size_t i = 0; i < pace->step->sites.count; i++) {
        time_ns[BOUND_LAUNCH] += pace->sites[i].wait_ns;
        time_ns[BOUND_UNKNOWN] += pace->sites[i].stall_ns;
        time_ns[pace->sites[i].bound] += pace->sites[i].busy_ns;
    }
}

enum bound dominant_bound(const double time_ns[BOUND_COUNT])
{
    enum bound dominant = BOUND_UNKNOWN;
    for (enum bound bound = 0; bound < BOUND_COUNT; bound++)
        if (time_ns[bound] > time_ns[dominant])
            dominant = bound;
    return dominant;
}

const struct mean_step *busiest_step(const struct run *run, uint32_t kind_id)
{
    bool any_is_steady = false;
    ARRAY_EACH (kind, &run->kinds)
        any_is_steady |= kind->steady_steps > 0;
    if (any_is_steady && run->kinds.items[kind_id].steady_steps == 0)
        return NULL;

    const struct mean_step *busiest = NULL;
    double most_ns = -1;
    bool busiest_has_bytes = false;
    ARRAY_EACH (step, &run->mean_steps) {
        if (step->kind_id != kind_id || step->sites.count == 0)
            continue;
        double busy_ns = 0;
        bool has_bytes = false;
        ARRAY_EACH (site, &step->sites) {
            has_bytes |= !isnan(site_bytes(site));
            if (site->kind != TASK_COLLECTIVE)
                busy_ns += site->calls * or_zero(site->duration_ns);
        }
        if (has_bytes == busiest_has_bytes ? busy_ns > most_ns : has_bytes) {
            busiest_has_bytes = has_bytes;
            most_ns = busy_ns;
            busiest = step;
        }
    }
    return busiest;
}
