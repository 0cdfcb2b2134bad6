#include "analyzers/flow/spans.h"

#include "schema/util/memory.h"

#include <search.h>

static int by_place(const void *a, const void *b)
{
    const struct span *first = a, *second = b;
    return (first->start >= second->end) - (first->end <= second->start);
}

void *span_find(const struct span_set *set, struct span range)
{
    void **node = range.end > range.start ? tfind(&range, &set->root, by_place) : NULL;
    return node ? *node : NULL;
}

void span_add(struct span_set *set, struct span *item)
{
    if (!tsearch(item, &set->root, by_place))
        memory_exhausted();
}

void span_remove(struct span_set *set, struct span *item)
{
    tdelete(item, &set->root, by_place);
    free(item);
}

void span_set_free(struct span_set *set)
{
    tdestroy(set->root, free);
    set->root = NULL;
}
