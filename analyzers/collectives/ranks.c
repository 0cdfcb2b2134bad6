/* Tells a collective's transfer from its wait. The ranks of a group finish a call together, so the
 * one on which it is shortest arrived last. That needs no clock that hosts share. */
#include "analyzers/collectives/calls.h"
#include "schema/util/series.h"

#include <string.h>

/* Ranks do not finish at quite the same moment, so a smaller lead names no rank. */
static const double LEAST_LEAD_NS = 20e3, LEAST_LEAD_SHARE = 0.1;

/* Mean sizes differ a little where sizes vary and ranks have different steady steps. */
static const double MOST_SIZE_RATIO = 1.25;

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

/* The ranks of a group make its calls in one order. */
static int compare_series(const struct collective_site *a, const struct collective_site *b)
{
    const struct site_collective *x = a->site->collective, *y = b->site->collective;
    int order = COMPARE(a->step->kind_id, b->step->kind_id);
    order = order ? order : strcmp(or_empty(x->operation->name), or_empty(y->operation->name));
    order = order ? order : strcmp(or_empty(x->group_ranks), or_empty(y->group_ranks));
    if (!order && !x->group_ranks)
        order = COMPARE(a->step->is_other_stage, b->step->is_other_stage);
    return order ? order : COMPARE(x->group_size, y->group_size);
}

static int compare_sites(const void *left, const void *right)
{
    const struct collective_site *a = left, *b = right;
    int order = compare_series(a, b);
    return order ? order : COMPARE(a->site->id, b->site->id); /* by rank, then position */
}

/* One call on each of `count` ranks. */
struct peers {
    const struct collective_site *first;
    size_t count, stride;
};

static const struct collective_site *peer(struct peers peers, size_t index)
{
    return peers.first + index * peers.stride;
}

/* Of n ranks one is last in each call, whichever it is. So the shortest n-th of all durations are
 * transfers alone, and this is their median. */
static double typical_transfer_ns(struct peers peers)
{
    ARRAY(double) all_ns = {0};
    bool varies = false;
    double least_mean_ns = NAN;
    for (size_t i = 0; i < peers.count; i++) {
        ARRAY_EACH (duration_ns, &peer(peers, i)->durations_ns)
            *ARRAY_PUSH(&all_ns) = *duration_ns;
        varies |= peer(peers, i)->site->collective->varies_in_size;
        least_mean_ns = fmin(least_mean_ns, peer(peers, i)->site->duration_ns);
    }
    ARRAY_SORT(&all_ns, compare_reals);
    /* The shortest of several sizes would be the smallest message. */
    double transfer_ns = varies || !all_ns.count
                             ? least_mean_ns
                             : all_ns.items[(all_ns.count - 1) / (2 * peers.count)];
    free(all_ns.items);
    return transfer_ns;
}

/* A rank is named if the others wait clearly longer than it does, on average. */
static int64_t late_rank(struct peers peers, double transfer_ns)
{
    const struct collective_site *last = peers.first;
    double sum_ns = 0;
    for (size_t i = 0; i < peers.count; i++) {
        sum_ns += peer(peers, i)->site->duration_ns;
        if (peer(peers, i)->site->duration_ns < last->site->duration_ns)
            last = peer(peers, i);
    }
    double own_ns = last->site->duration_ns, others_ns = (sum_ns - own_ns) / (peers.count - 1);
    double least_ns = fmax(fmax(LEAST_LEAD_NS, LEAST_LEAD_SHARE * own_ns), own_ns - transfer_ns);
    return others_ns - own_ns >= least_ns ? last->step->rank : UNKNOWN;
}

static void judge(struct peers peers)
{
    double transfer_ns = typical_transfer_ns(peers);
    int64_t late = peers.count > 1 ? late_rank(peers, transfer_ns) : UNKNOWN;
    for (size_t i = 0; i < peers.count; i++) {
        const struct site *site = peer(peers, i)->site;
        site->collective->transfer_ns = transfer_ns;
        site->collective->compared_ranks = peers.count;
        site->collective->late_rank = late;
        if (peers.count > 1 && !isnan(site->duration_ns))
            site->collective->wait_ns = fmax(0, site->duration_ns - transfer_ns);
    }
}

/* How many calls each rank has in a series; 0 unless they can be paired off with certainty. */
static size_t calls_per_rank(const struct collective_site *series, size_t count)
{
    const struct site_collective *first = series->site->collective;
    size_t calls = 1;
    while (calls < count && series[calls].step == series->step)
        calls++;
    if (!first->operation->needs_all || count % calls ||
        (first->group_size > 0 && count / calls > (uint64_t)first->group_size) ||
        (!first->group_ranks && series->step->is_other_stage))
        return 0;
    for (size_t i = calls; i < count; i++) {
        double ratio = series[i].site->copy_bytes / series[i % calls].site->copy_bytes;
        if ((series[i].step != series[i - 1].step) != (i % calls == 0) ||
            (!first->operation->is_uneven && fmax(ratio, 1 / ratio) > MOST_SIZE_RATIO))
            return 0;
    }
    return calls;
}

void compare_ranks(collective_sites *sites)
{
    ARRAY_SORT(sites, compare_sites);
    for (size_t first = 0, end = 0; first < sites->count; first = end) {
        const struct collective_site *series = &sites->items[first];
        end++;
        while (end < sites->count && compare_series(series, &sites->items[end]) == 0)
            end++;
        size_t count = end - first, calls = calls_per_rank(series, count);
        size_t stride = calls ? calls : count;
        for (size_t i = 0; i < stride; i++)
            judge((struct peers){series + i, count / stride, stride});
    }
}
