#include "collectors/kineto/collectives.h"

#include "collectors/kineto/arguments.h"

static const char *text_arg(const struct trace_event *event, const char *key)
{
    const char *text = node_text(node_member(event->args, key));
    return *text ? text : NULL;
}

bool collective_of_event(const struct trace_event *event, struct collective *collective)
{
    int64_t in = node_integer(node_member(event->args, "In msg nelems"));
    int64_t out = node_integer(node_member(event->args, "Out msg nelems"));
    struct operand message = {.dtype =
                                  dtype_from_torch(node_text(node_member(event->args, "dtype"))),
                              .shape = {1, {in > out ? in : out}}};
    const char *ranks = text_arg(event, "Process Group Ranks");
    /* PyTorch lists no ranks for a group whose ranks are not evenly spaced. */
    *collective = (struct collective){text_arg(event, "Collective name"), operand_bytes(&message),
                                      node_integer(node_member(event->args, "Group size")),
                                      ranks && strcmp(ranks, "[]") != 0 ? ranks : NULL};
    return collective->operation || is_known(collective->size_bytes);
}

/* The op of an all-reduce has a list of tensors, for which a trace gives no type. This has one. */
static bool all_reduce_of_range(const struct trace_event *event, struct collective *collective)
{
    const struct node *type = node_next(node_member(event->args, "Input type"), NULL);
    const struct node *dims = node_next(node_member(event->args, "Input Dims"), NULL);
    struct operand message = {.dtype = dtype_from_torch(node_text(type))};
    for (const struct node *dim = NULL; (dim = node_next(dims, dim));) {
        if (message.shape.rank == SHAPE_MAX_RANK)
            return false;
        message.shape.dims[message.shape.rank++] = node_integer(dim);
    }
    *collective = (struct collective){"all_reduce", operand_bytes(&message), UNKNOWN};
    return dims && is_known(collective->size_bytes);
}

void collective_add_span(struct timeline *timeline, const struct trace_event *event)
{
    struct collective collective;
    if (strcmp(event->name, "record_param_comms") == 0
            ? collective_of_event(event, &collective)
            : strcmp(event->name, "nccl:all_reduce") == 0 &&
                  all_reduce_of_range(event, &collective))
        timeline_add_collective(
            timeline, &(struct host_span){event->thread, event->start_ns, event->duration_ns},
            collective);
}
