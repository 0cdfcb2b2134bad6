/* Chains of small ops that hand their results on through memory, as a fusing compiler sees them. */
#include "analyzers/advice/optimizer.h"
#include "analyzers/advice/rule.h"

#include <string.h>

/* A compiler does not hold a chain open across more ops than this. */
enum { MAX_GAP_OPS = 32 };

/* Disjoint sets of ops. A chain's root is its last op, which is when the fused kernel runs. */
struct chains {
    int *parent;
    bool *is_closed; /* by root: an op outside needs a result, so the chain has had to run */
};

static int root_of(struct chains *chains, int op)
{
    while (chains->parent[op] != op)
        op = chains->parent[op] = chains->parent[chains->parent[op]];
    return op;
}

static bool can_join(const struct step_model *model, int op)
{
    return is_fusable(model, op) && !model->ops[op].is_changed;
}

/* A custom transform, such as a Hadamard rotation, can quantise its own result. An op that
 * goes over its input twice needs it in memory. */
static bool can_extend(const struct step_model *model, int root, int op)
{
    const struct flow_op *ops = model->flow.ops.items;
    bool is_transform = ops[root].op_class == OP_UNKNOWN && ops[op].op_class == OP_QUANTIZE;
    return can_join(model, op) && (can_join(model, root) || is_transform) &&
           ops[op].read_passes <= 1 && op - root <= MAX_GAP_OPS && ops[root].phase == ops[op].phase;
}

static void follow_inputs(const struct step_model *model, struct chains *chains, int op)
{
    const struct flow *flow = &model->flow;
    OP_EACH_ACCESS (access, flow, op) {
        int producer = flow->tensors.items[access->tensor].producer;
        if (access->is_write || access->bytes == 0 || producer == NO_OP || producer >= op)
            continue;
        int root = root_of(chains, producer);
        if (root == op)
            continue;
        if (!chains->is_closed[root] && can_extend(model, root, op))
            chains->parent[root] = op;
        else
            chains->is_closed[root] = true;
    }
}

static void find_chains(const struct step_model *model, struct plan *plan)
{
    struct chains chains = {.parent = allocate(model->op_count, sizeof(int)),
                            .is_closed = allocate(model->op_count, sizeof(bool))};
    for (int op = 0; op < model->op_count; op++) {
        chains.parent[op] = op;
        follow_inputs(model, &chains, op);
    }
    for (int op = 0; op < model->op_count; op++) {
        int root = root_of(&chains, op);
        if (root != op)
            plan->ops[root].place = plan->ops[op].place = plan->ops[op].kernel = root;
    }
    free(chains.parent);
    free(chains.is_closed);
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
        if (access->is_write && use->is_read && !use->leaves_chain &&
            !flow->tensors.items[access->tensor].outlives_step)
            access->bytes = 0;
    }
    free(uses);
}

/* A chain streams all its tensors side by side, when its last op would have run. One that is
 * pointwise throughout can work in place. */
static void run_chains_at_once(const struct step_model *model, struct plan *plan)
{
    bool *mixes_elements = allocate(model->op_count, sizeof(bool));
    for (int op = 0; op < model->op_count; op++)
        if (plan->ops[op].place != NO_OP)
            mixes_elements[plan->ops[op].place] |= !is_pointwise(model, op);
    for (int op = 0; op < model->op_count; op++) {
        int root = plan->ops[op].place;
        if (root == NO_OP || plan->flow.ops.items[op].read_passes > 1)
            continue;
        OP_EACH_ACCESS (access, &plan->flow, op) {
            access->deferred_ops = root - op;
            access->may_be_overwritten = !access->is_write && !mixes_elements[root];
        }
    }
    free(mixes_elements);
}

/* Compiling the model leaves the optimizer as it is, so their chains are never one change. */
static void plan_chains(const struct step_model *model, bool of_optimizer, struct plan *plan)
{
    find_chains(model, plan);
    drop_inner_accesses(model, plan);
    run_chains_at_once(model, plan);
    for (int op = 0; op < model->op_count; op++)
        if ((model->flow.ops.items[op].phase == PHASE_OPTIMIZER) != of_optimizer)
            plan->ops[op].place = NO_OP;
}

static void plan_fusion(const struct step_model *model, struct plan *plan)
{
    plan_chains(model, false, plan);
}

static void plan_optimizer_chains(const struct step_model *model, struct plan *plan)
{
    if (model->is_training)
        plan_chains(model, true, plan);
}

/* Ops that a library has a fused operator for. An op of the first type feeds one of the second;
 * both are prefixes of the device's own names. remedies.c names the operator. */
static const struct op_pair {
    const char *first, *second, *variant;
} known_pairs[] = {
    {"Add", "RmsNorm", "add_rms_norm"}, {"Add", "LayerNorm", "add_layer_norm"},
    {"Pow", "ReduceMean", "rms_norm"},  {"Square", "ReduceMean", "rms_norm"},
    {"Swish", "Mul", "swiglu"},         {"Neg", "Concat", "rotary"},
};

static bool has_type(const struct step_model *model, int op, const char *prefix)
{
    const char *type = op_type(model, op);
    return strncmp(type, prefix, strlen(prefix)) == 0 && !strstr(type, "Grad") &&
           !strstr(type, "Backprop");
}

/* The second op must take a whole result of the first as its main input. */
static int count_pairs(const struct step_model *model, const struct change *change,
                       const struct op_pair *pair)
{
    int count = 0;
    ARRAY_EACH (op, &change->ops) {
        const struct flow_access *input = largest_access(&model->flow, *op, false);
        int producer = input ? model->flow.tensors.items[input->tensor].producer : NO_OP;
        count += producer != NO_OP && has_type(model, *op, pair->second) &&
                 has_type(model, producer, pair->first);
    }
    return count;
}

/* The variant of the known pair that the change has most of, or NULL. */
static const char *find_known_pair(const struct step_model *model, const struct change *change,
                                   struct figures *out)
{
    const struct op_pair *best = NULL;
    int most = 0;
    for (size_t i = 0; i < COUNT_OF(known_pairs); i++) {
        int count = count_pairs(model, change, &known_pairs[i]);
        best = count > most ? &known_pairs[i] : best;
        most = count > most ? count : most;
    }
    if (best)
        FIGURES(out, SET(pairs, most), SET(first_op, best->first), SET(second_op, best->second));
    return best ? best->variant : NULL;
}

static const char *measure_fusion(const struct step_model *model, const struct change *change,
                                  struct figures *out)
{
    FIGURES(out, SET(passed_percent, 100 * change->removed_bytes / change->tensor_bytes),
            SET(is_assorted, 2 * change->other_places > change->places));
    return op_site(model, change->example)->phase == PHASE_OPTIMIZER
               ? optimizer_variant(model, change)
               : find_known_pair(model, change, out);
}

const struct rule fusion_rule = {
    .id = "fusion", .kind = "fusion", .plan = plan_fusion, .measure = measure_fusion};

const struct rule optimizer_chains_rule = {
    .id = "fusion", .kind = "fusion", .plan = plan_optimizer_chains, .measure = measure_fusion};
