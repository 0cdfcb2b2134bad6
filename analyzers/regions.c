#include "analyzers/regions.h"

#include "analyzers/coverage.h"
#include "analyzers/regions/cause.h"
#include "analyzers/regions/floor.h"
#include "analyzers/regions/merge.h"

struct layer_times {
    double own_ns[BOUND_COUNT];
    double cause_ns[BOUND_COUNT][CAUSE_COUNT]; /* of its own tasks */
    double subtree_ns[BOUND_COUNT];
    bool has_tasks;
};

static double percent_of(double part, double whole)
{
    return 100 * ratio_of(part, whole);
}

static double percent_of_peak(const struct region_totals *totals)
{
    bool is_mostly_known = totals->duration_ns > totals->all_duration_ns / 2;
    return is_mostly_known ? percent_of(totals->least_ns, totals->duration_ns) : NAN;
}

/* The first layer that the span's sites name, looking forwards or backwards. A stall has the
 * layer of the task after it. */
static uint32_t end_layer(const struct pace *pace, const struct region_span *span, bool from_back)
{
    const struct site *sites = &pace->step->sites.items[span->first_site];
    if (span->bound == BOUND_HOST)
        return sites->layer_id;
    for (size_t i = 0; i < span->site_count; i++) {
        uint32_t layer_id = sites[from_back ? span->site_count - 1 - i : i].layer_id;
        if (layer_id)
            return layer_id;
    }
    return 0;
}

/* Fills `region_ids`, which has an item for each site. Ids go on from `*last_id`. */
static void store_regions(const struct run *run, const struct pace *pace, uint32_t *region_ids,
                          int64_t *last_id)
{
    struct step_regions found = merge_regions(run, pace);
    ARRAY_EACH (span, &found.spans) {
        int64_t id = *last_id + 1 + (int64_t)span->region;
        ROW_INSERT(run->rows, "derived_region_span", SET(region_id, id), SET(repeat, span->repeat),
                   SET_ROUNDED(offset_ns, span->offset_ns),
                   SET_ROUNDED(time_ns, span->totals.time_ns),
                   SET_ROUNDED(bytes, span->totals.bytes));
        for (size_t i = 0; i < span->site_count; i++)
            region_ids[span->first_site + i] = id;
    }
    ARRAY_EACH (region, &found.regions) {
        const struct region_span *span = &found.spans.items[region->first_span];
        const struct region_totals *totals = &region->totals;
        ++*last_id;
        ROW_INSERT(
            run->rows, "derived_region", SET(id, *last_id),
            SET(step_kind, run->kinds.items[pace->step->kind_id].name), SET(rank, pace->step->rank),
            SET_ID(first_layer_id, end_layer(pace, span, false)),
            SET_ID(last_layer_id, end_layer(pace, span, true)), SET(ops, region->ops.text),
            SET(bound, bound_name(span->bound)),
            SET(cause, cause_name(main_cause(totals->cause_ns))), SET(repeats, region->repeats),
            SET(tasks, span->site_count), SET_ROUNDED(offset_ns, span->offset_ns),
            SET_ROUNDED(bytes, totals->bytes), SET_ROUNDED(time_ns, totals->time_ns),
            SET_ROUNDED(busy_ns, totals->busy_ns), SET(percent_of_peak, percent_of_peak(totals)),
            SET(basis, basis_name(totals->basis)));
    }
    step_regions_free(&found);
}

static void store_step(const struct run *run, const struct pace *pace)
{
    double time_ns[BOUND_COUNT];
    pace_time_by_bound(pace, time_ns);
    double whole_ns = time_ns[BOUND_UNKNOWN] < pace->time_ns ? pace->time_ns : NAN;
    bool none_was_told = time_ns[BOUND_MEMORY] + time_ns[BOUND_COMPUTE] == 0 &&
                         !(time_ns[BOUND_UNKNOWN] <= whole_ns / 100);
    if (none_was_told || !can_tell_bounds(pace->step))
        time_ns[BOUND_MEMORY] = time_ns[BOUND_COMPUTE] = NAN;
    enum bound bound = step_bound(pace);
    ROW_INSERT(run->rows, "derived_step_bound",
               SET(step_kind, run->kinds.items[pace->step->kind_id].name),
               SET(rank, pace->step->rank), SET(bound, bound_name(bound)),
               SET(cause, cause_name(pace_cause(pace, bound))),
               SET_ROUNDED(time_ns, pace->time_ns > 0 ? pace->time_ns : NAN),
               SET(memory_percent, percent_of(time_ns[BOUND_MEMORY], whole_ns)),
               SET(compute_percent, percent_of(time_ns[BOUND_COMPUTE], whole_ns)),
               SET(latency_percent, percent_of(time_ns[BOUND_LATENCY], whole_ns)),
               SET(launch_percent, percent_of(time_ns[BOUND_LAUNCH], whole_ns)),
               SET(communication_percent, percent_of(time_ns[BOUND_COMMUNICATION], whole_ns)),
               SET(host_percent, percent_of(time_ns[BOUND_HOST], whole_ns)),
               SET(scalar_percent, percent_of(time_ns[BOUND_SCALAR], whole_ns)),
               SET(idle_percent, 100 * pace->idle_share),
               SET(kernel_coverage, kernel_coverage(pace->step)),
               SET(has_enough_bytes, has_enough_bytes(pace->step)));
}

static void store_site_bounds(const struct run *run, const struct pace *pace,
                              const uint32_t *region_ids, struct layer_times *layers)
{
    for (size_t i = 0; i < pace->step->sites.count; i++) {
        const struct site *site = &pace->step->sites.items[i];
        const struct site_pace *paced = &pace->sites[i];
        layers[site->layer_id].own_ns[paced->bound] += paced->busy_ns;
        layers[site->layer_id].cause_ns[paced->bound][paced->cause] += paced->busy_ns;
        layers[site->layer_id].has_tasks = true;
        if (paced->bound == BOUND_UNKNOWN)
            continue;
        double least_ns = least_ns_for_cause(run, site, paced->bound, paced->cause);
        ROW_INSERT(run->rows, "derived_site_bound", SET_ID(site_id, site->id),
                   SET(bound, bound_name(paced->bound)), SET(cause, cause_name(paced->cause)),
                   SET(wait_ns, paced->wait_ns / site->calls),
                   SET(percent_of_peak, percent_of(least_ns, site->duration_ns)),
                   SET_ID(region_id, region_ids[i]),
                   SET(peak_flops_per_s, site_peak_flops_per_s(run, site)));
    }
}

/* Children have higher ids than their parents, so they are done first. */
static void store_layer_bounds(const struct run *run, uint32_t kind_id, struct layer_times *layers)
{
    for (size_t id = run->layers.count; id-- > 0;) {
        struct layer_times *layer = &layers[id];
        if (!layer->has_tasks)
            continue;
        uint32_t parent_id = run->layers.items[id].parent_id;
        for (enum bound bound = 0; bound < BOUND_COUNT; bound++) {
            layer->subtree_ns[bound] += layer->own_ns[bound];
            if (parent_id)
                layers[parent_id].subtree_ns[bound] += layer->subtree_ns[bound];
        }
        if (parent_id)
            layers[parent_id].has_tasks = true;
        enum bound own = dominant_bound(layer->own_ns);
        ROW_INSERT(run->rows, "derived_layer_bound", SET(step_kind, run->kinds.items[kind_id].name),
                   SET(layer_id, id), SET(bound, bound_name(own)),
                   SET(cause, cause_name(main_cause(layer->cause_ns[own]))),
                   SET(subtree_bound, bound_name(dominant_bound(layer->subtree_ns))));
    }
}

static void store_kind(const struct run *run, const struct mean_step *busiest, int64_t *last_id)
{
    struct layer_times *layers = allocate(run->layers.count, sizeof(*layers));
    ARRAY_EACH (step, &run->mean_steps) {
        if (step->kind_id != busiest->kind_id)
            continue;
        struct pace pace = pace_of_step(run, step);
        uint32_t *region_ids = allocate(step->sites.count, sizeof(*region_ids));
        if (step == busiest) {
            store_regions(run, &pace, region_ids, last_id);
            store_step(run, &pace);
            store_floor(run, step, pace.time_ns);
        }
        store_site_bounds(run, &pace, region_ids, layers);
        free(region_ids);
        pace_free(&pace);
    }
    store_layer_bounds(run, busiest->kind_id, layers);
    free(layers);
}

void find_regions(struct run *run)
{
    store_coverage(run);
    int64_t last_id = 0;
    for (uint32_t kind_id = 1; kind_id < run->kinds.count; kind_id++) {
        const struct mean_step *busiest = busiest_step(run, kind_id);
        if (busiest)
            store_kind(run, busiest, &last_id);
    }
}
