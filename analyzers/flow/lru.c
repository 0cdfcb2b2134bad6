#include "analyzers/flow/lru.h"

#include <utlist.h>

struct extent {
    struct span span;
    double dirty_share;
    struct extent *prev, *next;
};

static struct extent *add_extent(struct lru *lru, struct span span, double dirty_share)
{
    struct extent *extent = allocate(1, sizeof(*extent));
    *extent = (struct extent){span, dirty_share};
    span_add(&lru->by_address, &extent->span);
    return extent;
}

/* Takes `part` out of the extent, and gives the dirty bytes in it. */
static double cut(struct lru *lru, struct extent *extent, struct span part)
{
    struct span whole = extent->span;
    double dirty_bytes = (part.end - part.start) * extent->dirty_share;
    lru->held_bytes -= part.end - part.start;
    if (part.start > whole.start) {
        extent->span.end = part.start;
        if (part.end < whole.end) {
            struct extent *rest =
                add_extent(lru, (struct span){part.end, whole.end}, extent->dirty_share);
            DL_APPEND_ELEM(lru->by_age, extent, rest);
        }
    } else if (part.end < whole.end) {
        extent->span.start = part.end;
    } else {
        DL_DELETE(lru->by_age, extent);
        span_remove(&lru->by_address, &extent->span);
    }
    return dirty_bytes;
}

/* Gives the bytes written back. */
static double evict(struct lru *lru)
{
    double dirty_bytes = 0;
    while (lru->by_age && lru->held_bytes > lru->capacity_bytes) {
        struct span oldest = lru->by_age->span;
        double end = oldest.start + (lru->held_bytes - lru->capacity_bytes);
        if (end > oldest.start && end < oldest.end)
            oldest.end = end;
        dirty_bytes += cut(lru, lru->by_age, oldest);
    }
    return dirty_bytes;
}

struct op_traffic lru_touch(struct lru *lru, struct span range, bool is_write)
{
    double bytes = range.end - range.start, hit_bytes = 0, dirty_bytes = 0;
    if (!(bytes > 0) || !isfinite(bytes))
        return (struct op_traffic){0};
    for (struct extent *hit; (hit = span_find(&lru->by_address, range));) {
        struct span common = {fmax(range.start, hit->span.start), fmin(range.end, hit->span.end)};
        hit_bytes += common.end - common.start;
        dirty_bytes += cut(lru, hit, common);
    }
    struct extent *newest = add_extent(lru, range, is_write ? 1 : dirty_bytes / bytes);
    DL_APPEND(lru->by_age, newest);
    lru->held_bytes += bytes;
    return (struct op_traffic){is_write ? 0 : bytes - hit_bytes, evict(lru)};
}

void lru_free(struct lru *lru)
{
    span_set_free(&lru->by_address);
}
