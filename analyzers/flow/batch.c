/* Finds a flow's batch size, and changes it. */
#include "analyzers/flow/flow.h"

static bool holds_samples(enum role role)
{
    return role == ROLE_ACTIVATION || role == ROLE_KV_CACHE;
}

/* The batch leads, alone or merged with tokens or heads; or it follows the tokens. */
static bool has_batch_axis(const struct shape *shape, int64_t samples)
{
    for (int axis = 0; axis < shape->rank && axis < 2; axis++)
        if (shape->dims[axis] % samples == 0)
            return axis == 0 || shape->dims[0] > 1;
    return false;
}

static void scale_op(const struct flow *flow, struct flow_op *op, const double *factors)
{
    double factor = 1;
    FLOW_EACH_ACCESS (access, flow, op)
        factor = factors[access->tensor] == 1 ? factor : factors[access->tensor];
    op->flops *= factor;
    if (op->cost->is_weight_gradient && op->op_class == OP_MATMUL)
        op->matmul.k *= factor;
    else if (op->matmul.batch > 1 && op->op_class == OP_MATMUL)
        op->matmul.batch *= factor;
    else
        op->matmul.m *= factor;

    /* More samples pick more rows of a table. */
    FLOW_EACH_ACCESS (access, flow, op)
        if (op->op_class == OP_GATHER && factors[access->tensor] == 1)
            access->bytes = fmin(access->bytes * factor, flow->tensors.items[access->tensor].bytes);
}

void flow_scale_batch(struct flow *flow, int64_t samples, int64_t new_samples)
{
    double *factors = allocate(flow->tensors.count, sizeof(*factors));
    for (size_t id = 0; id < flow->tensors.count; id++) {
        const struct flow_tensor *tensor = &flow->tensors.items[id];
        bool grows = holds_samples(tensor->role) && has_batch_axis(tensor->shape, samples);
        factors[id] = grows ? (double)new_samples / (double)samples : 1;
    }
    flow_scale_tensors(flow, factors);
    ARRAY_EACH (op, &flow->ops)
        scale_op(flow, op, factors);
    free(factors);
}

/* Images and matrices of token ids lead with the batch, and so do the queries of attention. */
static int64_t batch_of_input(const struct flow *flow, const struct flow_op *op)
{
    if (op->phase == PHASE_BACKWARD || op->access_count < 2)
        return UNKNOWN;
    const struct flow_access *first = &flow->accesses.items[op->first_access];
    const struct shape *input = &first[0].view->shape, *second = &first[1].view->shape;
    enum role role = flow->tensors.items[first->tensor].role;
    if (op->op_class == OP_CONVOLUTION && input->rank >= 3 && role == ROLE_ACTIVATION)
        return input->dims[0];
    if (op->op_class == OP_GATHER && role == ROLE_WEIGHT && second->rank == 2 &&
        second->dims[1] != input->dims[input->rank - 1])
        return second->dims[0];
    return op->op_class == OP_ATTENTION && input->rank == 4 ? input->dims[0] : UNKNOWN;
}

/* The first dimension of most of the bytes of activations that have this many axes or more. */
static int64_t commonest_first_dim(const struct flow *flow, int least_rank)
{
    int64_t leader = UNKNOWN;
    double lead_bytes = 0, leader_bytes = 0, all_bytes = 0;
    for (int is_check = 0; is_check <= 1; is_check++) {
        ARRAY_EACH (access, &flow->accesses) {
            const struct shape *shape = &access->view->shape;
            if (shape->rank < least_rank ||
                !holds_samples(flow->tensors.items[access->tensor].role))
                continue;
            if (is_check) {
                all_bytes += access->bytes;
                leader_bytes += shape->dims[0] == leader ? access->bytes : 0;
            } else if ((lead_bytes += (shape->dims[0] == leader ? 1 : -1) * access->bytes) < 0) {
                leader = shape->dims[0]; /* Boyer and Moore's majority vote */
                lead_bytes = -lead_bytes;
            }
        }
    }
    return leader_bytes > all_bytes / 2 ? leader : UNKNOWN;
}

int64_t flow_find_batch(const struct flow *flow)
{
    bool has_attention = false, has_weights = false, has_deep_tensors = false;
    ARRAY_EACH (op, &flow->ops) {
        int64_t batch = batch_of_input(flow, op);
        if (batch > 0)
            return batch;
        has_attention |= op->op_class == OP_ATTENTION;
    }
    /* Attention over three axes may have the tokens first, or packed with the batch. */
    if (has_attention)
        return UNKNOWN;
    ARRAY_EACH (tensor, &flow->tensors) {
        has_weights |= tensor->role == ROLE_WEIGHT;
        has_deep_tensors |= tensor->role == ROLE_ACTIVATION && tensor->shape->rank > 2;
    }
    int64_t batch = has_weights ? commonest_first_dim(flow, has_deep_tensors ? 3 : 2) : UNKNOWN;
    return batch > 0 ? batch : UNKNOWN;
}
