#include "analyzers/regions/pace.h"

#include "analyzers/coverage.h"
#include "analyzers/regions/cause.h"
#include "analyzers/regions/typical_gaps.h"

/* A task that was queued for this long before a gap began was not waiting for the host. Means over
 * steps, only some of which were starved, come to a few hundred microseconds. */
static const double DEEP_QUEUE_NS = 1e6;

/* The least that a framework spends on one launch. */
static const double LEAST_HOST_NS = 5e3;

/* Limits on the host's untraced time as a share of its traced time. Where the untraced step needs
 * a lower share, stalls shrink too; where it needs a higher one, the rest is unexplained. */
static const double LEAST_HOST_SCALE = 0.7, MOST_HOST_SCALE = 1.5;

/* Tracing makes a host that only launches take about 1.3 times as long. */
static const double USUAL_HOST_SCALE = 0.77;

/* A task is launch-bound when a wait beside it is more than this share of its own time. Where
 * only traced times are known it takes more, since a profiler lengthens the waits. */
static const double TOLERATED_WAIT = 0.5, TOLERATED_TRACED_WAIT = 2;

/* Launch overhead in this range of a traced step may be all the profiler's, or none of it. */
static const double LEAST_DOUBTFUL_WAIT = 0.1, MOST_DOUBTFUL_WAIT = 0.5;

/* A longer gap is no part of starting a task. */
static const double LONG_GAP_NS = 50e3;

double queue_clock_run(struct queue_clock *clock, double host_ns, double busy_ns)
{
    clock->host_ns += host_ns;
    double wait_ns = fmax(0, clock->host_ns - clock->device_ns);
    clock->device_ns += wait_ns + busy_ns;
    return wait_ns;
}

void queue_clock_sync(struct queue_clock *clock)
{
    clock->host_ns = fmax(clock->host_ns, clock->device_ns);
}

/* A graph is launched whole, so no gap inside it is a wait for the host. */
static bool was_launched_late(const struct site *site, double gap_ns, const struct step_kind *kind)
{
    double slack_ns = kind->is_graph ? DISPATCH_NS : DEEP_QUEUE_NS;
    return gap_ns > DISPATCH_NS && !(site->queued_ns > gap_ns + slack_ns);
}

/* Leaves in wait_ns only what is launch overhead. */
static void split_gaps(struct pace *pace, const struct step_kind *kind)
{
    for (size_t i = 0; i < pace->step->sites.count; i++) {
        const struct site *site = &pace->step->sites.items[i];
        struct site_pace *paced = &pace->sites[i];
        double gap_ns = paced->wait_ns - paced->host_stall_ns, calls = i ? site->calls : 1;
        paced->wait_ns = 0;
        if (was_launched_late(site, gap_ns / calls, kind) || (i == 0 && gap_ns > LONG_GAP_NS))
            paced->wait_ns = gap_ns;
        else if (gap_ns > calls * LONG_GAP_NS)
            paced->unexplained_ns = gap_ns;
        else
            paced->busy_ns += gap_ns;
    }
}

/* Without this, the time that the host spends waiting would count as its own work, which no faster
 * kernel shortens. Sources without the host's calls still show its copies from the device. */
static void find_syncs(const struct run *run, struct pace *pace)
{
    for (size_t i = 1; i < pace->step->sites.count; i++) {
        const struct site *before = &pace->step->sites.items[i - 1];
        struct site_pace *paced = &pace->sites[i];
        paced->follows_sync = pace->step->stalls[i].follows_sync ||
                              (site_copies_to_host(run, before) && before->calls >= 0.5 &&
                               paced->wait_ns + paced->host_stall_ns > 0);
    }
}

/* The device can start nothing else in this time. */
static double occupied_ns(const struct site_pace *paced)
{
    return paced->unexplained_ns + paced->busy_ns;
}

struct site_pace pace_sum(const struct pace *pace)
{
    struct site_pace sum = {0};
    for (size_t i = 0; i < pace->step->sites.count; i++) {
        struct site_pace *paced = &pace->sites[i];
        sum.busy_ns += paced->busy_ns;
        sum.wait_ns += paced->wait_ns;
        sum.host_stall_ns += paced->host_stall_ns;
        sum.unexplained_ns += paced->unexplained_ns;
    }
    return sum;
}

/* Shortens the collectives, or else all tasks, until the step takes no more than `time_ns`. */
static void remove_overlap(struct pace *pace, double time_ns, bool from_collectives)
{
    const struct site *sites = pace->step->sites.items;
    struct site_pace sum = pace_sum(pace);
    double excess_ns = sum.wait_ns + sum.host_stall_ns + occupied_ns(&sum) - time_ns;
    double shortened_ns = 0;
    for (size_t i = 0; i < pace->step->sites.count; i++)
        if (!from_collectives || sites[i].kind == TASK_COLLECTIVE)
            shortened_ns += pace->sites[i].busy_ns;
    if (!(excess_ns > 0 && shortened_ns > 0))
        return;
    for (size_t i = 0; i < pace->step->sites.count; i++)
        if (!from_collectives || sites[i].kind == TASK_COLLECTIVE)
            pace->sites[i].busy_ns *= fmax(0, 1 - excess_ns / shortened_ns);
}

/* What is left of `part_ns` once it has shrunk to fit in `room_ns`, as a share. */
static double fitting_share(double part_ns, double room_ns)
{
    return part_ns > 0 ? fmin(1, fmax(0, room_ns / part_ns)) : 1;
}

/* Makes all but the launch overhead fit in `time_ns`, and gives the time of the stalls. */
static double make_room(struct pace *pace, double time_ns)
{
    struct site_pace sum = pace_sum(pace);
    double room_ns = time_ns - sum.busy_ns;
    double stall_share = fitting_share(sum.host_stall_ns, room_ns - LEAST_HOST_SCALE * sum.wait_ns);
    room_ns -= stall_share * sum.host_stall_ns;
    for (size_t i = 0; i < pace->step->sites.count; i++) {
        struct site_pace *paced = &pace->sites[i];
        paced->busy_ns *= fitting_share(sum.busy_ns, time_ns);
        paced->host_stall_ns *= stall_share;
        paced->unexplained_ns *= fitting_share(sum.unexplained_ns, room_ns);
    }
    return stall_share * sum.host_stall_ns;
}

/* The factor on the host's clock at which the step ends after `time_ns`. A late launch at t holds
 * the end back to factor * t plus the work from there on. */
static double host_scale_for(const struct pace *pace, double time_ns)
{
    double work_left_ns = 0, start_ns = 0, scale = MOST_HOST_SCALE;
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

/* The stream that holds most of the step's work, if any does (Boyer and Moore's majority vote). */
static int64_t main_stream(const struct mean_step *step)
{
    int64_t leader = UNKNOWN;
    double lead_ns = 0;
    ARRAY_EACH (site, &step->sites) {
        double time_ns = site->calls * fmax(site->duration_ns, 0);
        lead_ns += site->stream == leader ? time_ns : -time_ns;
        if (lead_ns < 0) {
            leader = site->stream;
            lead_ns = -lead_ns;
        }
    }
    return leader;
}

/* Replaces the traced waits with those of a host whose clock runs at `scale`, and at `ahead_scale`
 * while it is ahead of the device. A task on a side stream can start as soon as it is launched, so
 * it does not show how far ahead the host is. */
static void replay_host(struct pace *pace, double scale, double ahead_scale, double least_host_ns)
{
    struct queue_clock clock = {0};
    double traced_start_ns = 0;
    int64_t stream = main_stream(pace->step);
    for (size_t i = 0; i < pace->step->sites.count; i++) {
        struct site_pace *paced = &pace->sites[i];
        traced_start_ns += paced->wait_ns;
        double launch_ns = scale * traced_start_ns;
        if (paced->wait_ns == 0) {
            const struct site *site = &pace->step->sites.items[i];
            launch_ns =
                site->stream == stream ? ahead_scale * (traced_start_ns - site->queued_ns) : 0;
            launch_ns = fmin(fmax(launch_ns, clock.host_ns + least_host_ns), clock.device_ns);
        }
        traced_start_ns += occupied_ns(paced);
        paced->host_ns = fmax(0, launch_ns - clock.host_ns);
        paced->wait_ns = queue_clock_run(&clock, paced->host_ns, occupied_ns(paced));
    }
    pace->time_ns = clock.device_ns;
}

/* Puts the stalls into a timeline that was replayed without them. Both clocks move on by each. */
static void insert_stalls(struct pace *pace)
{
    struct queue_clock clock = {0};
    double launch_ns = 0; /* on the timeline with stalls */
    for (size_t i = 0; i < pace->step->sites.count; i++) {
        struct site_pace *paced = &pace->sites[i];
        launch_ns += paced->host_ns;
        double own_launch_ns = launch_ns;
        if (paced->host_stall_ns > 0 && !stall_waits_for_device(paced->stall_cause))
            own_launch_ns = clock.device_ns + paced->wait_ns + paced->host_stall_ns;
        launch_ns += paced->host_stall_ns;
        if (paced->follows_sync)
            queue_clock_sync(&clock);
        paced->host_ns = fmax(0, own_launch_ns - clock.host_ns);
        queue_clock_run(&clock, paced->host_ns, pace_held_ns(paced) + paced->busy_ns);
    }
    pace->time_ns = clock.device_ns;
}

/* Speeds the host up or slows it down until the step takes the kind's time, unless that is NAN.
 * Where the device hardly waits, that time says nothing of how fast the host is. */
static void fit_to_step_time(struct pace *pace, const struct step_kind *kind)
{
    double time_ns = kind->step_time_ns;
    double stalls_ns = isnan(time_ns) ? 0 : make_room(pace, time_ns);
    double scale = isnan(time_ns) ? 1 : host_scale_for(pace, time_ns - stalls_ns);
    double ahead_scale = scale;
    if (pace_sum(pace).wait_ns < LEAST_DOUBTFUL_WAIT * time_ns)
        ahead_scale = fmin(scale, isnan(kind->untraced_time_ns) ? 1 : USUAL_HOST_SCALE);
    replay_host(pace, scale, ahead_scale, kind->is_graph ? 0 : LEAST_HOST_NS);
    pace->sites[pace->step->sites.count - 1].unexplained_ns +=
        fmax(0, time_ns - stalls_ns - pace->time_ns);
    insert_stalls(pace);
}

/* A wait after a task counts too: the device would only idle longer if that task were faster. */
static void classify(const struct run *run, struct pace *pace)
{
    size_t count = pace->step->sites.count;
    bool is_traced = isnan(run->kinds.items[pace->step->kind_id].untraced_time_ns);
    double tolerated = is_traced ? TOLERATED_TRACED_WAIT : TOLERATED_WAIT;
    double wait_share = pace_sum(pace).wait_ns / pace->time_ns;
    pace->waits_may_be_tracing =
        is_traced && wait_share >= LEAST_DOUBTFUL_WAIT && wait_share <= MOST_DOUBTFUL_WAIT;
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &pace->step->sites.items[i];
        struct site_pace *paced = &pace->sites[i];
        double wait_ns = fmax(paced->wait_ns, i + 1 < count ? paced[1].wait_ns : 0);
        bool is_starved = wait_ns > tolerated * site->calls * site->duration_ns;
        paced->bound =
            is_starved && site->kind != TASK_COLLECTIVE ? BOUND_LAUNCH : roofline_bound(run, site);
        paced->cause = site_cause(run, site, paced->bound);
    }
}

struct pace pace_of_step(const struct run *run, const struct mean_step *step)
{
    struct pace pace = {step, allocate(step->sites.count, sizeof *pace.sites), .idle_share = NAN};
    if (step->sites.count == 0)
        return pace;
    /* The kind's times say nothing about another stage of a pipeline, which keeps its own. */
    struct step_kind kind = run->kinds.items[step->kind_id];
    if (step->is_other_stage)
        kind.time_ns = kind.traced_time_ns = kind.step_time_ns = NAN;
    set_typical_gaps(&pace, &kind);
    split_gaps(&pace, &kind);
    find_syncs(run, &pace);
    remove_overlap(&pace, kind.traced_time_ns, true);
    remove_overlap(&pace, kind.traced_time_ns, false);
    fit_to_step_time(&pace, &kind);
    classify(run, &pace);
    if (!isnan(step->sites.items[0].offset_ns)) /* without start times, no gap can be seen */
        pace.idle_share =
            step->busy_ns > pace.time_ns ? 0 : 1 - ratio_of(step->busy_ns, pace.time_ns);
    return pace;
}

void pace_free(struct pace *pace)
{
    free(pace->sites);
}

double pace_held_ns(const struct site_pace *paced)
{
    return paced->unexplained_ns +
           (stall_waits_for_device(paced->stall_cause) ? paced->host_stall_ns : 0);
}

void pace_time_by_bound(const struct pace *pace, double time_ns[BOUND_COUNT])
{
    for (enum bound bound = 0; bound < BOUND_COUNT; bound++)
        time_ns[bound] = 0;
    for (size_t i = 0; i < pace->step->sites.count; i++) {
        struct site_pace *paced = &pace->sites[i];
        time_ns[BOUND_LAUNCH] += paced->wait_ns;
        time_ns[BOUND_HOST] += paced->host_stall_ns;
        time_ns[BOUND_UNKNOWN] += paced->unexplained_ns;
        time_ns[paced->bound] += paced->busy_ns;
    }
}

enum cause pace_cause(const struct pace *pace, enum bound bound)
{
    double time_ns[CAUSE_COUNT] = {0};
    for (size_t i = 0; i < pace->step->sites.count; i++)
        if (pace->sites[i].bound == bound)
            time_ns[pace->sites[i].cause] += pace->sites[i].busy_ns;
    return main_cause(time_ns);
}

enum bound dominant_bound(const double time_ns[BOUND_COUNT])
{
    enum bound dominant = BOUND_UNKNOWN;
    for (enum bound bound = 0; bound < BOUND_COUNT; bound++)
        if (time_ns[bound] > time_ns[dominant])
            dominant = bound;
    return dominant;
}

enum bound step_bound(const struct pace *pace)
{
    double time_ns[BOUND_COUNT];
    pace_time_by_bound(pace, time_ns);
    enum bound bound = dominant_bound(time_ns);
    bool needs_bytes = bound == BOUND_MEMORY || bound == BOUND_COMPUTE;
    return needs_bytes && !can_tell_bounds(pace->step) ? BOUND_UNKNOWN : bound;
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
        if (step->kind_id != kind_id || step->is_other_stage || step->sites.count == 0)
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
