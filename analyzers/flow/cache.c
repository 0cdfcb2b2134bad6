#include "analyzers/flow/cache.h"

#include "analyzers/flow/lru.h"
#include "analyzers/flow/placement.h"

/* Fitted to an H100, whose two halves of L2 each keep a copy of what the other's cores read. */
static const double EFFECTIVE_SHARE = 0.6;

/* An op's tensors stream side by side, in rounds of about this share of the cache. */
static const double ROUND_SHARE = 0.3;

/* This many times the cache's size, in the last ops of a step, settles what the next one finds. */
static const double WARM_UP_FILLS = 64;

double cache_effective_bytes(const struct device *device)
{
    return EFFECTIVE_SHARE * (double)device->l2_bytes;
}

double most_bytes_in(const struct device *device, double duration_ns)
{
    double bytes_per_s = device->bandwidth_bytes_per_s;
    size_t count;
    const struct device *chips = device_table(&count);
    for (size_t i = 0; i < count && !(device->bandwidth_bytes_per_s > 0); i++)
        bytes_per_s = fmax(bytes_per_s, chips[i].bandwidth_bytes_per_s);
    return duration_ns > 0 ? bytes_per_s * duration_ns / 1e9 : INFINITY;
}

struct traffic touched_traffic(const struct flow *flow, const struct flow_op *op)
{
    struct traffic touched = {0};
    FLOW_EACH_ACCESS(access, flow, op)
    *(access->is_write ? &touched.write_bytes : &touched.read_bytes) += access->bytes;
    return touched;
}

static double bytes_of(struct traffic traffic)
{
    return traffic.read_bytes + traffic.write_bytes;
}

/* Only the start of a long op can hit, and only its end stays, so its middle is one round. */
static struct traffic replay_op(struct lru *lru, const struct flow *flow, const struct flow_op *op,
                                const double *addresses)
{
    struct traffic traffic = {0};
    double cache_share = lru->capacity_bytes / bytes_of(touched_traffic(flow, op));
    for (double from = 0, to; from < 1 && cache_share > 0; from = to) {
        bool is_middle = from >= cache_share && from < 1 - cache_share;
        to = is_middle ? 1 - cache_share : fmin(1, from + ROUND_SHARE * cache_share);
        to = to > from ? to : 1;
        FLOW_EACH_ACCESS(access, flow, op)
        {
            double start = addresses[access->tensor] + access->offset_bytes;
            struct span range = {floor(start + from * access->bytes),
                                 floor(start + to * access->bytes)};
            lru_touch(lru, range, access->is_write, &traffic);
        }
    }
    return traffic;
}

static void warm_up(struct lru *lru, const struct flow *flow, const double *addresses)
{
    size_t first = flow->ops.count;
    for (double bytes = 0; first > 0 && bytes < WARM_UP_FILLS * lru->capacity_bytes;)
        bytes += bytes_of(touched_traffic(flow, &flow->ops.items[--first]));
    for (size_t i = first; i < flow->ops.count; i++)
        replay_op(lru, flow, &flow->ops.items[i], addresses);
}

static void replay_flow(const struct flow *flow, const struct device *device, struct traffic *by_op)
{
    double *addresses = place_tensors(flow);
    struct lru lru = {.capacity_bytes = floor(cache_effective_bytes(device))};
    if (flow->repeats)
        warm_up(&lru, flow, addresses);
    for (size_t i = 0; i < flow->ops.count; i++)
        by_op[i] = replay_op(&lru, flow, &flow->ops.items[i], addresses);
    lru_free(&lru);
    free(addresses);
}

struct traffic cache_replay(const struct flow *flow, const struct device *device, enum level level,
                            struct traffic *by_op)
{
    struct traffic total = {0}, *traffic = allocate(flow->ops.count, sizeof(*traffic));
    bool has_cache = level == LEVEL_DRAM && device->l2_bytes > 0;
    if (has_cache)
        replay_flow(flow, device, traffic);
    for (size_t i = 0; i < flow->ops.count; i++) {
        if (!has_cache)
            traffic[i] = touched_traffic(flow, &flow->ops.items[i]);
        total.read_bytes += traffic[i].read_bytes;
        total.write_bytes += traffic[i].write_bytes;
        if (by_op)
            by_op[i] = traffic[i];
    }
    free(traffic);
    return total;
}
