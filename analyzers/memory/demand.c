#include "analyzers/memory/demand.h"

/* Blocks that are split, and so cannot be given back, leave this much of what grows unused. */
static const double FRAGMENTATION = 0.08;

struct demand_point {
    double fixed_bytes;
    double growing_bytes;
};

void demand_add(struct memory_demand *demand, const struct contents *contents)
{
    const struct memory_window *window = contents->window;
    const struct memory_level *last = &contents->levels.items[contents->levels.count - 1];
    double pool_bytes = or_zero(known_to_real(window->graph_pool_bytes));
    ARRAY_EACH (level, &contents->levels)
        if (level == last || level[1].total_bytes < level->total_bytes)
            *ARRAY_PUSH(&demand->points) = (struct demand_point){
                level->total_bytes - level->growing_bytes, level->growing_bytes};
    if (pool_bytes > 0)
        *ARRAY_PUSH(&demand->points) = (struct demand_point){
            last->total_bytes - last->growing_bytes, last->growing_bytes + pool_bytes};
    demand->has_failed |= is_known(window->failed_bytes);
}

/* The largest ratio at which no moment needs more than `bytes`. */
static double ratio_for(const struct memory_demand *demand, double bytes)
{
    double ratio = INFINITY;
    ARRAY_EACH (point, &demand->points)
        if (point->growing_bytes > 0)
            ratio = fmin(ratio, (bytes - point->fixed_bytes) / point->growing_bytes);
    return ratio;
}

void demand_raise_to(struct memory_demand *demand, double peak_bytes)
{
    double ratio = ratio_for(demand, peak_bytes);
    ARRAY_EACH (point, &demand->points)
        point->growing_bytes *= isfinite(ratio) ? fmax(1, ratio) : 1;
}

double demand_bytes(const struct memory_demand *demand, double ratio)
{
    double bytes = 0;
    ARRAY_EACH (point, &demand->points)
        bytes = fmax(bytes, point->fixed_bytes + ratio * point->growing_bytes);
    return bytes;
}

int64_t demand_largest_batch(const struct memory_demand *demand, int64_t samples)
{
    if (samples < 1 || !(demand->capacity_bytes > 0) || demand->has_failed)
        return UNKNOWN;
    double ratio = ratio_for(demand, demand->capacity_bytes) / (1 + FRAGMENTATION);
    if (!isfinite(ratio))
        return UNKNOWN;
    double batch = ratio * (double)samples, unit = pow(10, fmax(0, floor(log10(batch)) - 2));
    return known_from_real(fmax((double)samples, unit * floor(batch / unit)));
}

void demand_free(struct memory_demand *demand)
{
    if (demand)
        free(demand->points.items);
    free(demand);
}
