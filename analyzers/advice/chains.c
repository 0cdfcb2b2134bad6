#include "analyzers/advice/chains.h"

#include "analyzers/advice/rule.h"

/* A compiler does not hold a chain open across more ops than this. */
enum { MAX_GAP_OPS = 32 };

/* Disjoint sets of ops. A chain's root is its last op, which is when the fused kernel runs. */
struct chains {
    const struct step_model *model;
    const struct compiler *compiler;
    struct plan *plan;
    int *parent;
    bool *is_closed; /* by root: an op outside needs a result, so the chain has had to run */
};

const struct compiler *likely_compiler(const struct step_model *model)
{
    static const struct compiler plain = {.split_elements = INFINITY, .works_in_place = true};
    static const struct compiler inductor = {.split_elements = 1024,
                                             .works_in_place = true,
                                             .normalises_in_place = true,
                                             .widens_activations = true};
    return model->run->vendor->uses_inductor ? &inductor : &plain;
}

static int root_of(struct chains *chains, int op)
{
    while (chains->parent[op] != op)
        op = chains->parent[op] = chains->parent[chains->parent[op]];
    return op;
}

static bool can_join(const struct chains *chains, int op)
{
    enum op_class op_class = op_class_at(chains->model, op);
    bool is_window = op_class == OP_POOLING || op_class == OP_GATHER || op_class == OP_SCATTER;
    return (is_fusable(chains->model, op) || (is_window && chains->compiler->fuses_windows)) &&
           !chains->model->ops[op].is_changed;
}

/* One with few results is split among blocks, in another order than its producer's. A reduction
 * along rows, as in a norm, is not. */
static bool is_split_reduction(const struct chains *chains, int op)
{
    const struct flow *flow = &chains->model->flow;
    const struct flow_access *input = largest_access(flow, op, false);
    const struct flow_access *result = largest_access(flow, op, true);
    if (op_class_at(chains->model, op) != OP_REDUCTION || !input || !result)
        return false;
    const struct shape *shape = &input->view->shape;
    double reduced = access_elements(input) / access_elements(result);
    return shape->rank > 0 && reduced != (double)shape->dims[shape->rank - 1] &&
           reduced >= chains->compiler->split_elements;
}

/* A custom transform, such as a Hadamard rotation, can quantise its own result. An op that
 * goes over its input twice needs it in memory. */
static bool can_extend(const struct chains *chains, int root, int op)
{
    const struct flow_op *ops = chains->model->flow.ops.items;
    bool is_transform = ops[root].op_class == OP_UNKNOWN && ops[op].op_class == OP_QUANTIZE;
    return can_join(chains, op) && (can_join(chains, root) || is_transform) &&
           ops[op].read_passes <= 1 && !is_split_reduction(chains, op) &&
           op - root <= MAX_GAP_OPS && ops[root].phase == ops[op].phase;
}

static void follow_inputs(struct chains *chains, int op)
{
    const struct flow *flow = &chains->plan->flow;
    OP_EACH_ACCESS (access, flow, op) {
        int producer = flow->tensors.items[access->tensor].producer;
        if (access->is_write || access->bytes == 0 || producer == NO_OP || producer >= op)
            continue;
        int root = root_of(chains, producer);
        if (root == op)
            continue;
        if (!chains->is_closed[root] && can_extend(chains, root, op))
            chains->parent[root] = op;
        else
            chains->is_closed[root] = true;
    }
}

static void find_chains(struct chains *chains, bool with_lone_ops)
{
    struct op_plan *ops = chains->plan->ops;
    for (int op = 0; op < chains->model->op_count; op++) {
        chains->parent[op] = op;
        follow_inputs(chains, op);
    }
    for (int op = 0; op < chains->model->op_count; op++) {
        int root = root_of(chains, op);
        if (root != op || (with_lone_ops && can_join(chains, op))) {
            ops[root].place = ops[op].place = ops[op].kernel = root;
            ops[root].is_generated = ops[op].is_generated = true;
        }
    }
}

/* The one input that is as large as the result of a pointwise forward op; or NULL. */
static const struct flow_access *sole_source(const struct chains *chains, int op)
{
    const struct flow *flow = &chains->model->flow;
    if (op == NO_OP || flow->ops.items[op].phase == PHASE_BACKWARD || !can_join(chains, op) ||
        !is_pointwise(chains->model, op))
        return NULL;
    const struct flow_access *source = largest_access(flow, op, false);
    OP_EACH_ACCESS (access, flow, op)
        if (source && access != source && !access->is_write && 2 * access->bytes >= source->bytes)
            return NULL;
    return source;
}

/* Backward's small ops read the tensor from which a saved one was made, in its place. */
static void recompute_saved_tensors(const struct chains *chains)
{
    struct flow *flow = &chains->plan->flow;
    for (int op = 0; op < chains->model->op_count; op++) {
        if (flow->ops.items[op].phase != PHASE_BACKWARD || !can_join(chains, op))
            continue;
        OP_EACH_ACCESS (access, flow, op) {
            for (int step = 0; step < MAX_GAP_OPS && !access->is_write; step++) {
                const struct flow_access *source =
                    sole_source(chains, flow->tensors.items[access->tensor].producer);
                if (!source || source->bytes > access->bytes)
                    break;
                *access = *source;
            }
        }
    }
}

/* Inductor computes these activations in float32, from an input that they use twice. It stores a
 * value that is used twice if that takes over four reads to make, as BatchNorm's does. So the
 * kernel's result is the activation's float32 input, and each reader applies the activation. */
static bool widens(const struct chains *chains, int op)
{
    static const char *const activations[] = {"silu", "hardswish", "gelu", "mish"};
    const struct step_model *model = chains->model;
    const struct flow_access *input = largest_access(&model->flow, op, false);
    int producer = input ? model->flow.tensors.items[input->tensor].producer : NO_OP;
    if (!chains->compiler->widens_activations || producer == NO_OP ||
        dtype_bits(input->view->dtype) != 16 ||
        chains->plan->ops[producer].place != chains->plan->ops[op].place ||
        op_class_at(model, producer) != OP_NORM || !op_is_named(model, producer, "batch"))
        return false;
    for (size_t i = 0; i < COUNT_OF(activations); i++)
        if (op_is_named(model, op, activations[i]))
            return true;
    return false;
}

/* A library's kernel needs the activation itself, in 16 bits. */
static void widen_results(const struct chains *chains)
{
    struct flow *flow = &chains->plan->flow;
    bool *is_wide = allocate(flow->tensors.count, sizeof(bool));
    for (int op = 0; op < chains->model->op_count; op++) {
        bool is_widening = chains->plan->ops[op].place != NO_OP && widens(chains, op);
        OP_EACH_ACCESS (access, flow, op) {
            if (access->is_write)
                is_wide[access->tensor] = is_widening || access->is_widened;
            else if (!is_fusable(chains->model, op))
                is_wide[access->tensor] = false;
        }
    }
    ARRAY_EACH (access, &flow->accesses) {
        if (is_wide[access->tensor] && !access->is_widened) {
            access->bytes *= 2;
            access->is_widened = true;
        }
    }
    free(is_wide);
}

struct tensor_use {
    int chain;         /* the last to have had it on chip, plus 1 */
    double held_bytes; /* how much of it */
    bool leaves_chain; /* read outside the chain that wrote it: by a matmul, or by backward */
    bool is_read;
};

/* A chain reads each outside tensor once, and writes only what someone else needs. */
static void drop_inner_accesses(const struct step_model *model, struct plan *plan)
{
    struct flow *flow = &plan->flow;
    struct tensor_use *uses = allocate(flow->tensors.count, sizeof(*uses));
    for (int op = 0; op < model->op_count; op++) {
        int chain = plan->ops[op].place;
        OP_EACH_ACCESS (access, flow, op) {
            if (access->is_write || access->bytes == 0)
                continue;
            struct tensor_use *use = &uses[access->tensor];
            int producer = flow->tensors.items[access->tensor].producer;
            bool is_inner =
                chain != NO_OP && producer != NO_OP && plan->ops[producer].place == chain;
            use->is_read = true;
            use->leaves_chain |= !is_inner;
            if (chain == NO_OP)
                continue;
            double held_bytes = use->chain == chain + 1 ? use->held_bytes : 0;
            use->chain = chain + 1;
            use->held_bytes = fmax(held_bytes, access->bytes);
            access->bytes = is_inner ? 0 : use->held_bytes - held_bytes;
        }
    }
    ARRAY_EACH (access, &flow->accesses) {
        const struct tensor_use *use = &uses[access->tensor];
        const struct flow_tensor *tensor = &flow->tensors.items[access->tensor];
        if (access->is_write && use->is_read && !use->leaves_chain && !tensor->outlives_step)
            access->bytes = 0;
    }
    free(uses);
}

static bool allows_in_place(const struct chains *chains, int op)
{
    enum op_class op_class = op_class_at(chains->model, op);
    if (op_class == OP_NORM || op_class == OP_SOFTMAX || op_class == OP_REDUCTION)
        return is_pointwise(chains->model, op) || chains->compiler->normalises_in_place;
    return is_pointwise(chains->model, op) && !widens(chains, op);
}

/* A chain streams all its tensors side by side, when its last op would have run. */
static void run_chains_at_once(const struct chains *chains)
{
    const struct step_model *model = chains->model;
    struct plan *plan = chains->plan;
    bool *keeps_inputs = allocate(model->op_count, sizeof(bool));
    for (int op = 0; op < model->op_count; op++)
        if (plan->ops[op].place != NO_OP)
            keeps_inputs[plan->ops[op].place] |=
                !chains->compiler->works_in_place || !allows_in_place(chains, op);
    for (int op = 0; op < model->op_count; op++) {
        int root = plan->ops[op].place;
        if (root == NO_OP || plan->flow.ops.items[op].read_passes > 1)
            continue;
        OP_EACH_ACCESS (access, &plan->flow, op) {
            access->deferred_ops = root - op;
            access->may_be_overwritten = !access->is_write && !keeps_inputs[root];
        }
    }
    free(keeps_inputs);
}

void plan_chains(const struct step_model *model, const struct compiler *compiler,
                 enum chain_scope scope, struct plan *plan)
{
    struct chains chains = {.model = model,
                            .compiler = compiler,
                            .plan = plan,
                            .parent = allocate(model->op_count, sizeof(int)),
                            .is_closed = allocate(model->op_count, sizeof(bool))};
    if (compiler->recomputes)
        recompute_saved_tensors(&chains);
    find_chains(&chains, scope == KERNELS_OF_MODEL);
    widen_results(&chains);
    drop_inner_accesses(model, plan);
    run_chains_at_once(&chains);
    for (int op = 0; op < model->op_count; op++)
        if ((model->flow.ops.items[op].phase == PHASE_OPTIMIZER) != (scope == CHAINS_OF_OPTIMIZER))
            plan->ops[op].place = NO_OP;
    free(chains.parent);
    free(chains.is_closed);
}
