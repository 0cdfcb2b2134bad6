/* How long a kind of step takes with tracing off, and the energy that it uses. */
#include "analyzers/steps/steps.h"

#include "schema/util/intern.h"

/* The counter changes about ten times a second, and each change is noticed a little late. */
enum { LEAST_ENERGY_READINGS = 4 };

/* The median of fewer could be that of a prefill or a stall, or of unusually short inputs. */
enum { LEAST_UNTRACED_CALLS = 3, LEAST_UNTRACED_CALLS_OF_VARYING_SIZE = 30 };

/* The calls of one outermost layer on one rank. */
struct root_use {
    int64_t rank;
    uint32_t root_id;
    double calls;
    uint32_t leader_id; /* the kind that makes most of them, if any does */
    double lead;
    double leader_steps;
};

static struct root_use *find_use(struct intern_table *keys, struct root_use *uses,
                                 const struct step *step)
{
    int64_t key[] = {step->rank, step->root_id};
    struct root_use *use = &uses[intern(keys, key, sizeof key, NULL) - 1];
    use->rank = step->rank;
    use->root_id = step->root_id;
    return use;
}

/* The program may call a part of the layer directly, as a LightningModule does its network. The
 * layer's own period comes last, and so is preferred. */
static double load_period_ns(const struct run *run, const struct root_use *use, int least_calls)
{
    struct query query = query_begin(run->db,
                                     "SELECT layer_id, period_ns FROM untraced_period"
                                     " WHERE session_id = ? AND rank = ? AND calls >= ?"
                                     " ORDER BY layer_id = ?, calls, layer_id DESC",
                                     "iinr", run->session_id, use->rank, least_calls, use->root_id);
    double period_ns = NAN;
    while (query_next(&query)) {
        uint64_t layer_id = query_integer(&query, 0);
        if (layer_id < run->layers.count && outermost_layer(run, layer_id) == use->root_id)
            period_ns = query_real(&query, 1);
    }
    rows_end_query(run->rows, &query);
    return period_ns;
}

/* The median time between a layer's calls is a kind's step time only if the kind calls the layer
 * once in each step, and makes three quarters of all its calls. */
void find_untraced_times(struct run *run, const struct step_set *set)
{
    struct intern_table keys = {0};
    struct root_use *uses = allocate(set->steps.count, sizeof *uses);
    ARRAY_EACH (step, &set->steps) {
        if (!step->steady)
            continue;
        struct root_use *use = find_use(&keys, uses, step); /* Boyer and Moore's majority vote */
        use->calls += step->root_calls;
        if (use->lead == 0)
            use->leader_id = step->kind_id;
        use->lead += use->leader_id == step->kind_id ? 1 : -1;
    }
    ARRAY_EACH (step, &set->steps) {
        struct root_use *use = step->steady ? find_use(&keys, uses, step) : NULL;
        if (use && use->leader_id == step->kind_id && step->root_calls == 1)
            use->leader_steps++;
    }

    struct mean *periods = allocate(run->kinds.count, sizeof *periods);
    for (const struct root_use *use = uses; use < uses + intern_count(&keys); use++) {
        if (!use->root_id || use->leader_steps < 0.75 * use->calls)
            continue;
        int least_calls = run->kinds.items[use->leader_id].varies_in_size
                              ? LEAST_UNTRACED_CALLS_OF_VARYING_SIZE
                              : LEAST_UNTRACED_CALLS;
        mean_add(&periods[use->leader_id], load_period_ns(run, use, least_calls));
    }
    for (size_t id = 1; id < run->kinds.count; id++)
        run->kinds.items[id].untraced_time_ns = mean_value(&periods[id]);
    free(periods);
    free(uses);
    intern_free(&keys);
}

/* The mean power of the devices in a span of time; NAN unless each has enough readings in it. */
static double mean_watts(const struct run *run, uint64_t devices, int64_t start_ns, double time_ns)
{
    double watts = devices ? 0 : NAN;
    for (int device = 0; device < 64 && !isnan(watts); device++) {
        if (!(devices >> device & 1))
            continue;
        struct query query = query_begin(
            run->db,
            "SELECT CASE WHEN count(*) >= ?5 THEN (max(millijoules) - min(millijoules)) * 1e6"
            " / (max(time_ns) - min(time_ns)) END FROM energy_reading"
            " WHERE session_id = ?1 AND device = ?2 AND time_ns BETWEEN ?3 AND ?3 + ?4",
            "iniin", run->session_id, device, start_ns, known_from_real(time_ns),
            LEAST_ENERGY_READINGS);
        watts += rows_take_real(run->rows, query);
    }
    return watts;
}

void measure_energy(const struct run *run, const struct step_set *set, double *joules)
{
    double readings = rows_take_real(
        run->rows, query_begin(run->db, "SELECT count(*) FROM energy_reading WHERE session_id = ?",
                               "i", run->session_id));
    struct mean *energies = allocate(run->kinds.count, sizeof *energies);
    const struct step *steps = set->steps.items;
    for (size_t first = 0, end; readings > 0 && first < set->steps.count; first = end) {
        /* A run of steady steps, each of which is directly followed by another step. */
        double time_ns = 0;
        for (end = first;
             end < set->steps.count && steps[end].steady &&
             steps[end].kind_id == steps[first].kind_id && !isnan(steps[end].period_ns);
             end++)
            time_ns += steps[end].period_ns;
        if (end - first < 2) {
            end = first + 1;
            continue;
        }
        double watts = mean_watts(run, steps[first].devices, steps[first].start_ns, time_ns);
        if (!isnan(watts)) {
            energies[steps[first].kind_id].sum += watts * time_ns * 1e-9;
            energies[steps[first].kind_id].count += end - first;
        }
    }
    for (size_t id = 0; id < run->kinds.count; id++)
        joules[id] = mean_value(&energies[id]);
    free(energies);
}
