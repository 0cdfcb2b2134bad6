/* Reads each call's duration, and how much of it no kernel covered. */
#include "analyzers/collectives/calls.h"

/* Times count from the session's start. */
struct busy_time {
    int64_t rank;
    double start_ns, end_ns;
    struct collective_site *owner; /* of a collective that counts in its site's means */
};

typedef ARRAY(struct busy_time) busy_times;

ORDER_BY(compare_starts, struct busy_time, RISING(rank), RISING(start_ns));

static void load_times(const struct run *run, const struct step_set *set,
                       struct collective_site *const *by_site_id, busy_times *kernels,
                       busy_times *collectives)
{
    typedef struct {
        struct busy_time time;
        double duration_ns;
        int kind;
    } row;
    static const struct field fields[] = {GET_AS(row, time.rank, "rank"),
                                          GET_AS(row, time.start_ns, "start_ns - ?2"),
                                          GET(row, duration_ns),
                                          GET(row, kind),
                                          {0}};
    struct query query =
        query_select(run->db, fields, "FROM task WHERE session_id = ?1 ORDER BY id", "ii",
                     run->session_id, run->origin_ns);
    for (size_t i = 0; i < set->task_count && query_next(&query); i++) {
        row task = {0};
        query_read(&query, &task, NULL);
        const struct placement *placement = &set->placements[i];
        struct collective_site *owner = by_site_id[placement->site_id];
        if (owner && task.duration_ns >= 0 &&
            step_is_averaged(run, &set->steps.items[placement->step_index])) {
            *ARRAY_PUSH(&owner->durations_ns) = task.duration_ns;
            task.time.owner = owner;
        }
        task.time.end_ns = task.time.start_ns + task.duration_ns;
        busy_times *list = task.kind == TASK_KERNEL       ? kernels
                           : task.kind == TASK_COLLECTIVE ? collectives
                                                          : NULL;
        if (list && task.time.end_ns >= task.time.start_ns)
            *ARRAY_PUSH(list) = task.time;
    }
    rows_end_query(run->rows, &query);
}

/* A walk through the time of one rank after another. */
struct sweep {
    const busy_times *kernels;
    size_t next_kernel;
    int64_t rank;
    double covered_to_ns; /* by a kernel, or by a collective that has been counted */
};

/* Calls come by rank and start. Where collectives overlap, the time is the first one's. */
static double take_exposed_ns(struct sweep *sweep, const struct busy_time *call)
{
    if (call->rank != sweep->rank)
        sweep->covered_to_ns = -INFINITY;
    sweep->rank = call->rank;
    double exposed_ns = 0, at_ns = fmax(call->start_ns, sweep->covered_to_ns);
    for (; sweep->next_kernel < sweep->kernels->count; sweep->next_kernel++) {
        const struct busy_time *kernel = &sweep->kernels->items[sweep->next_kernel];
        if (kernel->rank < call->rank)
            continue;
        if (kernel->rank > call->rank || kernel->start_ns >= call->end_ns)
            break;
        exposed_ns += fmax(0, kernel->start_ns - at_ns);
        at_ns = fmax(at_ns, kernel->end_ns);
    }
    sweep->covered_to_ns = fmax(at_ns, call->end_ns);
    return exposed_ns + fmax(0, call->end_ns - at_ns);
}

void measure_calls(const struct run *run, const struct step_set *set,
                   struct collective_site *const *by_site_id)
{
    busy_times kernels = {0}, collectives = {0};
    load_times(run, set, by_site_id, &kernels, &collectives);
    ARRAY_SORT(&kernels, compare_starts);
    ARRAY_SORT(&collectives, compare_starts);
    struct sweep sweep = {&kernels, .covered_to_ns = -INFINITY};
    ARRAY_EACH (call, &collectives) {
        double exposed_ns = take_exposed_ns(&sweep, call);
        if (!call->owner)
            continue;
        double *mean_ns = &call->owner->site->collective->exposed_ns;
        *mean_ns = sum_known(*mean_ns, exposed_ns / call->owner->durations_ns.count);
    }
    free(kernels.items);
    free(collectives.items);
}
