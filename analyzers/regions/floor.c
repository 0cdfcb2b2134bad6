#include "analyzers/regions/floor.h"

#include "analyzers/coverage.h"
#include "analyzers/regions/cause.h"

/* With the FLOPs of less of the matmuls' time, an MFU would only mislead. */
static const double LEAST_FLOPS_COVERAGE = 0.5;

/* NAN if unknown. */
static double own_bytes(const struct site *site)
{
    if (site->kind == TASK_KERNEL)
        return site->tensor_bytes;
    return (site->kind == TASK_MEMCPY ? 2 : 1) * site->copy_bytes;
}

static void add_matmul(struct floor *floor, const struct site *site, double peak_ns)
{
    floor->matmul_all_ns += site->calls * site->duration_ns;
    if (isnan(peak_ns))
        return;
    floor->matmul_flops += site->calls * site->flops;
    floor->matmul_least_ns += site->calls * fmin(peak_ns, site->duration_ns);
    floor->matmul_known_ns += site->calls * site->duration_ns;
}

void floor_add(struct floor *floor, const struct run *run, const struct site *site)
{
    if (!(site->duration_ns > 0) || site->kind == TASK_COLLECTIVE || leaves_the_device(run, site))
        return;
    floor->all_ns += site->calls * site->duration_ns;
    double compute_ns = flops_at_peak_ns(run, site);
    bool is_matmul = site->kind == TASK_KERNEL && looks_like_a_matmul(run, site);
    if (is_matmul)
        add_matmul(floor, site, compute_ns);
    if (isnan(compute_ns))
        compute_ns = site_metric(site, METRIC_TENSOR_ACTIVE) * site->duration_ns;
    if (!is_matmul)
        compute_ns = or_zero(compute_ns);
    if (isnan(least_memory_ns(run, own_bytes(site)) + compute_ns))
        return;

    /* What hits the cache now need not come from DRAM, but still has to pass through L2. */
    double bytes = fmin(own_bytes(site), site_bytes(site));
    double memory_ns = fmax(least_memory_ns(run, bytes), least_l2_ns(run, own_bytes(site)));
    double least_ns = site->calls * fmin(fmax(memory_ns, compute_ns), site->duration_ns);
    floor->least_bytes += site->calls * bytes;
    floor->least_ns += least_ns;
    floor->compute_ns += compute_ns > memory_ns ? least_ns : 0;
    floor->covered_bytes += site->calls * fmax(site_bytes(site), bytes);
    floor->covered_ns += site->calls * site->duration_ns;
}

struct floor floor_of_step(const struct run *run, const struct mean_step *step)
{
    struct floor floor = {0};
    ARRAY_EACH (site, &step->sites)
        floor_add(&floor, run, site);
    return floor;
}

enum bound floor_bound(const struct floor *floor)
{
    if (floor->covered_ns == 0)
        return BOUND_UNKNOWN;
    return floor->compute_ns > floor->least_ns / 2 ? BOUND_COMPUTE : BOUND_MEMORY;
}

void store_floor(const struct run *run, const struct mean_step *step, double time_ns)
{
    const struct step_kind *kind = &run->kinds.items[step->kind_id];
    struct floor floor = floor_of_step(run, step);
    double flops_coverage = ratio_of(floor.matmul_known_ns, floor.matmul_all_ns);
    bool is_covered = floor.covered_ns > 0, has_flops = flops_coverage >= LEAST_FLOPS_COVERAGE;
    double memory_ns = has_enough_bytes(step) ? least_memory_ns(run, kind->bytes) : NAN;
    ROW_INSERT(run->rows, "derived_step_floor", SET(step_kind, kind->name), SET(rank, step->rank),
               SET_ROUNDED(time_ns, time_ns > 0 ? time_ns : NAN),
               SET(bandwidth_percent, 100 * ratio_of(memory_ns, time_ns)),
               SET(matmul_flops, has_flops ? floor.matmul_flops : NAN),
               SET(mfu_percent, has_flops ? 100 * ratio_of(floor.matmul_least_ns, time_ns) : NAN),
               SET(flops_coverage, flops_coverage),
               SET_ROUNDED(floor_bytes, is_covered ? floor.least_bytes : NAN),
               SET_ROUNDED(floor_ns, is_covered ? fmin(floor.least_ns, time_ns) : NAN),
               SET(floor_bound, bound_name(floor_bound(&floor))),
               SET(floor_coverage, ratio_of(floor.covered_ns, floor.all_ns)));
}
