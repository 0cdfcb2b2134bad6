/* Some ops' inputs suggest a batch size. It is accepted if the rest of the step agrees, and the
 * step runs the model once. */
#include "analyzers/flow/batch.h"

/* An input with no more channels than this is an image, and no layer's result. */
enum { MOST_IMAGE_CHANNELS = 4 };

/* Trying no more lengths of a model than this keeps the work linear. */
enum { MOST_TRIES = 16 };

/* The share of the activations' bytes that must lead with one dimension, for that to be the batch.
 * The higher applies where most of the step's time is in tasks without shapes. */
static const double MAJORITY = 0.5, NEARLY_ALL = 0.95;

/* In place of a batch size: an input has two axes that could be it. */
enum { AMBIGUOUS = -2 };

/* Ids are [batch, length], or [length, batch] in a sequence-first model. Attention's queries and
 * scores lead with the batch in both. Without those, a matmul over all the tokens shows that the
 * ids are sequences, and more rows than columns may then be either. */
static int64_t batch_of_ids(const struct flow *flow, int64_t rows, int64_t columns)
{
    bool is_ambiguous = false;
    ARRAY_EACH (op, &flow->ops) {
        if (!flow_op_is_forward(op) || op->access_count == 0)
            continue;
        const struct shape *input = &flow->accesses.items[op->first_access].view->shape;
        if (input->rank == 4 &&
            (op->op_class == OP_ATTENTION || input->dims[2] == input->dims[3])) {
            if (input->dims[0] == columns && (input->dims[1] == rows || input->dims[2] == rows))
                return columns;
            if (input->dims[0] == rows)
                return rows;
        }
        is_ambiguous |= op->op_class == OP_MATMUL && op->matmul.m == (double)rows * columns;
    }
    return is_ambiguous && rows > columns && columns > 1 ? AMBIGUOUS : rows;
}

/* Images lead with the batch, and so do the queries of attention. */
static int64_t batch_of_input(const struct flow *flow, const struct flow_op *op)
{
    if (op->phase == PHASE_BACKWARD || op->access_count < 2)
        return UNKNOWN;
    const struct flow_access *first = &flow->accesses.items[op->first_access];
    const struct shape *input = &first[0].view->shape, *second = &first[1].view->shape;
    enum role role = flow->tensors.items[first->tensor].role;
    if (op->op_class == OP_CONVOLUTION && input->rank >= 3 && role == ROLE_ACTIVATION)
        return input->dims[0];
    if (op->op_class == OP_GATHER && role == ROLE_WEIGHT && input->rank == 2 && second->rank == 2 &&
        !first[1].is_write && second->dims[1] != input->dims[1])
        return batch_of_ids(flow, second->dims[0], second->dims[1]);
    return op->op_class == OP_ATTENTION && input->rank == 4 ? input->dims[0] : UNKNOWN;
}

/* Positions and token types are often looked up once for all samples, and before the tokens. */
static int64_t batch_of_later_ids(const struct flow *flow, const struct flow_op *lookup)
{
    for (const struct flow_op *op = lookup + 1;
         op < flow->ops.items + flow->ops.count && !(op->matmul.m > 0); op++) {
        int64_t batch = op->op_class == OP_GATHER ? batch_of_input(flow, op) : UNKNOWN;
        if (batch > 1 || batch == AMBIGUOUS)
            return batch;
    }
    return 1;
}

/* Boyer and Moore's majority vote, weighted by bytes. */
struct vote {
    int64_t leader;
    double lead_bytes;
};

/* Backward has no say: its tensors may be transposed, or sparse and listed at their full size. */
static bool votes(const struct flow *flow, const struct flow_op *op,
                  const struct flow_access *access, int least_rank)
{
    return flow_op_is_forward(op) && access->view->shape.rank >= least_rank &&
           flow_tensor_has_batch(&flow->tensors.items[access->tensor], 1);
}

static void cast_vote(struct vote *vote, int64_t dim, double bytes)
{
    vote->lead_bytes += dim == vote->leader ? bytes : -bytes;
    if (vote->lead_bytes < 0)
        *vote = (struct vote){dim, -vote->lead_bytes};
}

/* The first dimension of over `least_share` of the bytes of activations with enough axes. */
static int64_t commonest_first_dim(const struct flow *flow, int least_rank, double least_share)
{
    struct vote vote = {UNKNOWN, 0};
    ARRAY_EACH (op, &flow->ops) {
        FLOW_EACH_ACCESS (access, flow, op)
            if (votes(flow, op, access, least_rank))
                cast_vote(&vote, access->view->shape.dims[0], access->bytes);
    }
    double leader_bytes = 0, all_bytes = 0;
    ARRAY_EACH (op, &flow->ops) {
        FLOW_EACH_ACCESS (access, flow, op) {
            if (!votes(flow, op, access, least_rank))
                continue;
            all_bytes += access->bytes;
            leader_bytes += access->view->shape.dims[0] == vote.leader ? access->bytes : 0;
        }
    }
    return leader_bytes > least_share * all_bytes ? vote.leader : UNKNOWN;
}

/* A server's matrices have a row for each token of whichever requests it runs in that step. */
static bool rows_change(const struct flow *flow)
{
    double all_ns = 0, changing_ns = 0;
    ARRAY_EACH (op, &flow->ops) {
        if (op->op_class != OP_MATMUL || !flow_op_is_forward(op))
            continue;
        all_ns += op->duration_ns;
        changing_ns += op->changes_shape ? op->duration_ns : 0;
    }
    return changing_ns > all_ns / 2;
}

static int64_t suggest_batch(const struct flow *flow)
{
    bool has_sequences = false, has_weights = false, has_deep_tensors = false;
    double all_ns = 0, shaped_ns = 0;
    ARRAY_EACH (op, &flow->ops) {
        int64_t batch = batch_of_input(flow, op);
        if (batch == 1 && op->op_class == OP_GATHER)
            return batch_of_later_ids(flow, op);
        if (batch > 0 || batch == AMBIGUOUS)
            return batch;
        has_sequences |= op->cost->op_class == OP_ATTENTION;
        FLOW_EACH_ACCESS (access, flow, op) {
            const struct flow_tensor *tensor = &flow->tensors.items[access->tensor];
            has_deep_tensors |= flow_op_is_forward(op) && tensor->role == ROLE_ACTIVATION &&
                                tensor->shape->rank > 2;
        }
        if (op->op_class == OP_COLLECTIVE)
            continue;
        all_ns += op->duration_ns;
        shaped_ns += flow->ops.items[op->carrier].access_count ? op->duration_ns : 0;
    }
    ARRAY_EACH (tensor, &flow->tensors) {
        has_weights |= tensor->role == ROLE_WEIGHT;
        has_sequences |= tensor->is_pool && tensor->role == ROLE_KV_CACHE;
    }
    /* Attention over three axes may have the tokens first, or packed with the batch. */
    if (has_sequences || !has_weights || (!has_deep_tensors && rows_change(flow)))
        return UNKNOWN;
    if (shaped_ns < all_ns / 2)
        return commonest_first_dim(flow, 2, NEARLY_ALL);
    return commonest_first_dim(flow, has_deep_tensors ? 3 : 2, MAJORITY);
}

/* Whether some op takes the suggested batch apart, into clips and their frames or the like. */
static bool is_unfolded_somewhere(const struct flow *flow, int64_t samples)
{
    ARRAY_EACH (op, &flow->ops) {
        FLOW_EACH_ACCESS (access, flow, op) {
            const struct flow_tensor *tensor = &flow->tensors.items[access->tensor];
            const struct shape *shape = &access->view->shape;
            if (flow_op_is_forward(op) && tensor->role == ROLE_ACTIVATION && shape->rank >= 3 &&
                shape->dims[0] > 1 && shape->dims[0] < samples && samples % shape->dims[0] == 0 &&
                shape->dims[1] == samples / shape->dims[0] && tensor->dtype >= DTYPE_FLOAT16)
                return true;
        }
    }
    return false;
}

/* Then the samples are sequences, even if the search groups them into beams. */
static bool leads_a_cache(const struct flow *flow, int64_t samples)
{
    ARRAY_EACH (tensor, &flow->tensors)
        if (tensor->role == ROLE_KV_CACHE && !tensor->is_pool && tensor->shape->rank == 4 &&
            tensor->shape->dims[0] == samples)
            return true;
    return false;
}

/* The weights of a forward matmul, convolution or embedding; NULL for any other op. */
static const struct shape *weights_of(const struct flow *flow, const struct flow_op *op)
{
    bool is_layer =
        op->op_class == OP_MATMUL || op->op_class == OP_CONVOLUTION || op->op_class == OP_GATHER;
    FLOW_EACH_ACCESS (access, flow, op)
        if (is_layer && flow_op_is_forward(op) && access->view->shape.rank >= 2 &&
            flow->tensors.items[access->tensor].role == ROLE_WEIGHT)
            return &access->view->shape;
    return NULL;
}

static bool is_same_layer(const struct flow *flow, const struct flow_op *a, const struct flow_op *b)
{
    const struct shape *first = weights_of(flow, a), *second = weights_of(flow, b);
    return first && second && a->layer_id == b->layer_id && a->op_class == b->op_class &&
           shape_equal(first, second);
}

/* Whether the longest layer runs in more than one call of an outermost module. */
static bool has_several_passes(const struct run *run, const struct flow *flow,
                               const struct flow_op *longest)
{
    uint32_t pass = op_call_pass(run, longest->op_id);
    /* The ops of a mean step may come from different steps, so the layer must recur as well. */
    ARRAY_EACH (op, &flow->ops)
        if (pass && op->layer_id && op_call_pass(run, op->op_id) != pass &&
            is_same_layer(flow, op, longest))
            return true;
    return false;
}

/* Whether `next` could take the result of `last`, as in a stack of equal blocks. */
static bool can_follow(const struct flow_op *last, const struct flow_op *next)
{
    if (next->op_class == OP_GATHER)
        return last->op_class == OP_GATHER;
    if (next->op_class == OP_MATMUL)
        return next->matmul.k == last->matmul.n;
    return last->op_class == OP_CONVOLUTION && last->matmul.n > MOST_IMAGE_CHANNELS &&
           next->matmul.k > 0 && fmod(next->matmul.k, last->matmul.n) == 0;
}

struct layer_calls {
    ARRAY(const struct flow_op *) ops; /* those with weights, in order */
};

/* How many of the calls lie in whole repeats of the first `period`. */
static size_t repeated_calls(const struct flow *flow, const struct layer_calls *calls,
                             size_t period)
{
    size_t end = period;
    while (end < calls->ops.count &&
           is_same_layer(flow, calls->ops.items[end], calls->ops.items[end - period]))
        end++;
    return end - end % period;
}

/* Without module calls, a model shows as a run of layers that repeats, though its first layer
 * cannot follow its last. The repeats must be a large part of the step; backward may be the rest.
 */
static bool starts_again(const struct flow *flow, const struct layer_calls *calls)
{
    const struct flow_op *const *ops = calls->ops.items;
    for (size_t period = 2, tries = 0; period <= calls->ops.count / 2 && tries < MOST_TRIES;
         period++) {
        if (!is_same_layer(flow, ops[period], ops[0]) || can_follow(ops[period - 1], ops[0]))
            continue;
        tries++;
        size_t repeated = repeated_calls(flow, calls, period);
        if (repeated > period && repeated >= calls->ops.count / 3)
            return true;
    }
    return false;
}

static bool runs_model_again(const struct run *run, const struct flow *flow)
{
    struct layer_calls calls = {0};
    const struct flow_op *longest = NULL;
    ARRAY_EACH (op, &flow->ops) {
        if (!weights_of(flow, op))
            continue;
        *ARRAY_PUSH(&calls.ops) = op;
        if (!longest || op->duration_ns > longest->duration_ns)
            longest = op;
    }
    bool again = longest && (has_several_passes(run, flow, longest) || starts_again(flow, &calls));
    free(calls.ops.items);
    return again;
}

struct found_batch flow_find_batch(const struct run *run, const struct flow *flow)
{
    int64_t samples = suggest_batch(flow);
    if (samples <= 0)
        return (struct found_batch){UNKNOWN, BATCH_NOT_SHOWN};
    if (runs_model_again(run, flow))
        return (struct found_batch){UNKNOWN, BATCH_SEVERAL_CALLS};
    if (flow_batched_share(flow, samples) < LEAST_BATCHED_SHARE ||
        (is_unfolded_somewhere(flow, samples) && !leads_a_cache(flow, samples)))
        return (struct found_batch){UNKNOWN, BATCH_FOLDED};
    return (struct found_batch){samples, BATCH_KNOWN};
}
