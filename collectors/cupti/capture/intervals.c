#include "collectors/cupti/capture/intervals.h"

static int compare_moments(struct host_moment a, struct host_moment b)
{
    return a.thread != b.thread ? COMPARE(a.thread, b.thread) : COMPARE(a.time_ns, b.time_ns);
}

static int compare_intervals(const void *left, const void *right)
{
    const struct interval *a = left, *b = right;
    int order = compare_moments(a->start, b->start);
    return order ? order : COMPARE(b->end_ns, a->end_ns);
}

/* Looks outwards from the interval at `place`, which starts no later than `at`. */
static uint32_t place_covering(const struct intervals *intervals, uint32_t place,
                               struct host_moment at)
{
    const struct interval *all = intervals->all.items;
    while (place &&
           (all[place - 1].start.thread != at.thread || all[place - 1].end_ns < at.time_ns))
        place = all[place - 1].outer;
    return place;
}

void intervals_sort(struct intervals *intervals)
{
    ARRAY_SORT(&intervals->all, compare_intervals);
    for (uint32_t i = 0; i < intervals->all.count; i++)
        intervals->all.items[i].outer = place_covering(intervals, i, intervals->all.items[i].start);
}

const struct interval *intervals_innermost(const struct intervals *intervals, struct host_moment at)
{
    size_t low = 0, high = intervals->all.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_moments(intervals->all.items[middle].start, at) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    uint32_t place = place_covering(intervals, low, at);
    return place ? &intervals->all.items[place - 1] : NULL;
}
