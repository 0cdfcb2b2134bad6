/* Copying and editing flows. */
#include "analyzers/flow/flow.h"

#include <string.h>

static void *copy_items(const void *items, size_t count, size_t item_bytes)
{
    return count ? memcpy(allocate(count, item_bytes), items, count * item_bytes) : NULL;
}

#define OWN_ITEMS(array)                                                                           \
    ((array).capacity = (array).count,                                                             \
     (array).items = copy_items((array).items, (array).count, sizeof(*(array).items)))

struct flow flow_copy(const struct flow *flow)
{
    struct flow copy = *flow;
    OWN_ITEMS(copy.ops);
    OWN_ITEMS(copy.accesses);
    OWN_ITEMS(copy.tensors);
    ARRAY_EACH (tensor, &copy.tensors)
        tensor->address = 0;
    return copy;
}

void flow_free(struct flow *flow)
{
    free(flow->ops.items);
    free(flow->accesses.items);
    free(flow->tensors.items);
    *flow = (struct flow){0};
}

bool flow_op_converts(const struct flow_op *op)
{
    return op->op_class == OP_CAST || op->op_class == OP_COPY || op->op_class == OP_QUANTIZE;
}

void flow_scale_tensors(struct flow *flow, const double *factors)
{
    for (size_t id = 0; id < flow->tensors.count; id++)
        flow->tensors.items[id].bytes *= factors[id];
    ARRAY_EACH (access, &flow->accesses) {
        access->bytes *= factors[access->tensor];
        access->offset_bytes *= factors[access->tensor];
    }
}
