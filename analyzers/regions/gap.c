#include "analyzers/regions/gap.h"

#include "analyzers/regions/site.h"
#include "schema/util/search.h"

/* A framework takes up to a few hundred microseconds from one launch to the next, even under a
 * profiler. A host that takes this long is doing something else. */
static const double LONGEST_LAUNCH_NS = 1e6;

/* Launching a large graph can take a millisecond or two under a tracer. A launch that takes this
 * long does more, such as loading its kernel. */
static const double SLOW_LAUNCH_NS = 5e6;

/* A blocking call returns about this soon after the device has finished, on either clock. */
static const double WAKE_UP_NS = 20e3;

/* Bounds the search among calls that overlap each other. */
enum { MOST_OVERLAPPING_CALLS = 64 };

/* Times count from the session's start, so that a double holds them exactly. */
struct placed_task {
    double start_ns, end_ns, launch_ns;
    uint32_t step_index, site_id;
    bool is_instrumented;
};

struct call {
    int64_t rank;
    double start_ns, end_ns;
    double latest_end_ns; /* of this and the rank's earlier calls */
    enum stall_cause cause;
    const char *name, *op;
};

struct timeline {
    const struct run *run;
    const struct step_set *set;
    ARRAY(struct placed_task) tasks;
    ARRAY(struct call) calls; /* by rank, then start */
    struct intern_table texts;
};

static double since_origin(const struct timeline *timeline, int64_t time_ns)
{
    int64_t since_ns;
    return is_known(time_ns) &&
                   !__builtin_sub_overflow(time_ns, timeline->run->origin_ns, &since_ns)
               ? (double)since_ns
               : NAN;
}

ORDER_BY(by_step_and_start, struct placed_task, RISING(step_index), RISING(start_ns),
         RISING(site_id));

static void load_tasks(struct timeline *timeline)
{
    typedef struct {
        int64_t start_ns, launch_ns;
        double duration_ns;
        bool instrumented;
    } row;
    static const struct field fields[] = {GET(row, start_ns),
                                          GET(row, launch_ns),
                                          GET(row, duration_ns),
                                          GET(row, instrumented),
                                          {0}};
    const struct run *run = timeline->run;
    const struct step_set *set = timeline->set;
    struct query tasks = query_select(run->db, fields, "FROM task WHERE session_id = ? ORDER BY id",
                                      "i", run->session_id);
    row task;
    for (size_t i = 0; i < set->task_count && query_read_next(&tasks, &task, NULL); i++) {
        const struct placement *place = &set->placements[i];
        double start_ns = since_origin(timeline, task.start_ns);
        if (step_is_averaged(run, &set->steps.items[place->step_index]) && !isnan(start_ns))
            *ARRAY_PUSH(&timeline->tasks) =
                (struct placed_task){.start_ns = start_ns,
                                     .end_ns = start_ns + fmax(task.duration_ns, 0),
                                     .launch_ns = since_origin(timeline, task.launch_ns),
                                     .step_index = place->step_index,
                                     .site_id = place->site_id,
                                     .is_instrumented = task.instrumented};
    }
    ARRAY_SORT(&timeline->tasks, by_step_and_start);
    rows_end_query(run->rows, &tasks);
}

static enum stall_cause cause_of_wait(enum wait_kind kind)
{
    return kind == WAIT_SYNCHRONISE    ? STALL_SYNCHRONISE
           : kind == WAIT_COPY         ? STALL_COPY
           : kind == WAIT_DATA_LOADING ? STALL_DATA_LOADING
           : kind == WAIT_PROFILER     ? STALL_PROFILER
                                       : STALL_CALL;
}

static void load_calls(struct timeline *timeline)
{
    typedef struct host_wait row;
    static const struct field fields[] = {GET(row, rank),
                                          GET(row, start_ns),
                                          GET(row, end_ns),
                                          GET(row, kind),
                                          GET(row, name),
                                          GET(row, op),
                                          {0}};
    struct query waits = query_select(timeline->run->db, fields,
                                      "FROM host_wait WHERE session_id = ? ORDER BY rank, start_ns",
                                      "i", timeline->run->session_id);
    for (row wait; query_read_next(&waits, &wait, &timeline->texts);) {
        struct call *call = ARRAY_PUSH(&timeline->calls);
        *call = (struct call){.rank = wait.rank,
                              .start_ns = since_origin(timeline, wait.start_ns),
                              .end_ns = since_origin(timeline, wait.end_ns),
                              .cause = cause_of_wait(wait.kind),
                              .name = wait.name,
                              .op = wait.op};
        bool follows = call > timeline->calls.items && call[-1].rank == call->rank;
        call->latest_end_ns = fmax(call->end_ns, follows ? call[-1].latest_end_ns : NAN);
    }
    rows_end_query(timeline->run->rows, &waits);
}

static double overlap_ns(const struct call *call, double start_ns, double end_ns)
{
    return fmin(call->end_ns, end_ns) - fmax(call->start_ns, start_ns);
}

static bool starts_before(const void *item, const void *key)
{
    const struct call *a = item, *b = key;
    return a->rank != b->rank ? a->rank < b->rank : a->start_ns < b->start_ns;
}

/* The call that covers most of a period, or failing that one which ended just before it. */
static const struct call *find_call(const struct timeline *timeline, int64_t rank, double start_ns,
                                    double end_ns)
{
    const struct call *calls = timeline->calls.items, *best = NULL;
    struct call key = {rank, end_ns};
    size_t low = ARRAY_COUNT_BEFORE(&timeline->calls, &key, starts_before);
    double most_ns = -WAKE_UP_NS;
    for (size_t i = low; i-- > 0 && low - i <= MOST_OVERLAPPING_CALLS;) {
        if (calls[i].rank != rank || calls[i].latest_end_ns < start_ns - WAKE_UP_NS)
            break;
        if (overlap_ns(&calls[i], start_ns, end_ns) > most_ns) {
            most_ns = overlap_ns(&calls[i], start_ns, end_ns);
            best = &calls[i];
        }
    }
    return best;
}

/* What the device and the host last did on a rank. */
struct progress {
    const struct placed_task *last; /* the task that ends latest */
    double launch_ns;               /* the latest */
};

static bool blame(struct gap *gap, enum stall_cause cause, const char *call, const char *op)
{
    gap->cause = cause;
    gap->call = call;
    gap->op = op;
    return true;
}

/* Sources without the host's calls still show a copy to the host, which nearly always blocks it. */
static bool blame_copy_to_host(const struct timeline *timeline, const struct site *site,
                               struct gap *gap)
{
    const struct run *run = timeline->run;
    if (!site || !site_copies_to_host(run, site))
        return false;
    const struct signature *signature = site_signature(run, site);
    return blame(gap, STALL_COPY, COPY_TO_HOST, signature ? signature->name : NULL);
}

/* False for launch overhead, and for a gap before a task that the device had been given already. */
static bool find_cause(const struct timeline *timeline, const struct progress *before,
                       const struct placed_task *task, struct gap *gap)
{
    double start_ns = before->last->end_ns;
    if (task->launch_ns <= before->launch_ns || task->launch_ns < start_ns - LONGEST_LAUNCH_NS)
        return task->is_instrumented && blame(gap, STALL_PROFILER, NULL, NULL);

    int64_t rank = timeline->set->steps.items[task->step_index].rank;
    const struct call *call = find_call(timeline, rank, start_ns, task->start_ns);
    if (call && overlap_ns(call, start_ns, task->start_ns) >= gap->time_ns / 2)
        return blame(gap, call->cause, call->name, call->op);
    if (task->is_instrumented)
        return blame(gap, STALL_PROFILER, NULL, NULL);
    if (isnan(task->launch_ns) && gap->time_ns >= LONGEST_LAUNCH_NS)
        return blame(gap, STALL_UNKNOWN, NULL, NULL);
    if (task->launch_ns >= start_ns &&
        task->start_ns - task->launch_ns >= fmax(SLOW_LAUNCH_NS, gap->time_ns / 2))
        return blame(gap, STALL_CALL, "a slow launch", NULL);
    if (task->launch_ns - start_ns >= LONGEST_LAUNCH_NS)
        return blame(gap, STALL_HOST_WORK, NULL, NULL);
    if (gap->time_ns >= LONGEST_LAUNCH_NS)
        return false;
    /* A blocking call empties the queue, so the device idles until the next launch. */
    if (call && stall_waits_for_device(call->cause))
        return blame(gap, call->cause, call->name, call->op);
    if (blame_copy_to_host(timeline, timeline->set->sites[before->last->site_id], gap))
        return true;
    return task->launch_ns - before->launch_ns >= LONGEST_LAUNCH_NS &&
           blame(gap, STALL_HOST_WORK, NULL, NULL);
}

static bool host_waited_until(const struct timeline *timeline, int64_t rank, double time_ns)
{
    const struct call *call = find_call(timeline, rank, time_ns - WAKE_UP_NS, time_ns);
    return call && stall_waits_for_device(call->cause);
}

/* Whether nothing lies between two steps, and both belong to the part of the run that repeats. */
static bool are_neighbours(const struct run *run, const struct step *first,
                           const struct step *second)
{
    return second == first + 1 && first->stretch == second->stretch &&
           run->kinds.items[first->kind_id].steady_steps &&
           run->kinds.items[second->kind_id].steady_steps;
}

static void walk(const struct timeline *timeline, void (*visit)(void *, const struct gap *),
                 void *context)
{
    struct progress before = {0};
    ARRAY_EACH (task, &timeline->tasks) {
        const struct step *steps = timeline->set->steps.items, *step = &steps[task->step_index];
        bool begins_step = before.last && task[-1].step_index != task->step_index;
        if (!before.last ||
            (begins_step && !are_neighbours(timeline->run, &steps[task[-1].step_index], step))) {
            before = (struct progress){task, task->launch_ns};
            continue;
        }
        const struct site *site = timeline->set->sites[task->site_id];
        double idle_ns = task->start_ns - before.last->end_ns;
        if (idle_ns >= SHORTEST_HOST_WAIT_NS && site) {
            const struct mean_step *mean_step = mean_step_of(timeline->run, step - begins_step);
            struct gap gap = {.step = mean_step,
                              .step_id = task->step_index + 1 - begins_step,
                              .position = begins_step ? 0 : site - mean_step->sites.items,
                              .next_site = site,
                              .time_ns = idle_ns};
            if (find_cause(timeline, &before, task, &gap)) {
                gap.follows_sync = host_waited_until(timeline, step->rank, before.last->end_ns);
                visit(context, &gap);
            }
        }
        if (task->end_ns > before.last->end_ns)
            before.last = task;
        before.launch_ns = fmax(before.launch_ns, task->launch_ns);
    }
}

void visit_stalls(const struct run *run, const struct step_set *set,
                  void (*visit)(void *context, const struct gap *gap), void *context)
{
    struct timeline timeline = {run, set};
    load_tasks(&timeline);
    load_calls(&timeline);
    walk(&timeline, visit, context);
    free(timeline.tasks.items);
    free(timeline.calls.items);
    intern_free(&timeline.texts);
}
