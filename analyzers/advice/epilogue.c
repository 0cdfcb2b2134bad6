/* Elementwise work that a convolution or matmul could do to its result before writing it. */
#include "analyzers/advice/rule.h"

#include <string.h>

enum { MANY_KERNELS = -2 };

/* Of the ops that one launch runs, once fused. */
struct fused_kernel {
    bool has_other_work; /* something that needs more than one element at a time */
    int first_op;
    int last_input_producer;
    struct flow_access *result; /* its largest write, in the plan */
};

static bool adds_a_bias(const struct step_model *model, int op)
{
    OP_EACH_ACCESS (access, &model->flow, op)
        if (!access->is_write && access->view->shape.rank == 1 && access_elements(access) > 1)
            return model->flow.ops.items[op].cost->is_addition;
    return false;
}

/* Where cube and vector cores are apart, as on the Ascend 910B, they hand data over through GM.
 * Only what the cube does on its own way out then saves traffic. */
static bool needs_vector_core(const struct step_model *model, int op)
{
    const char *core = model->run->kernels.items[op_site(model, op)->kernel_id].core_type;
    return core && (strcmp(core, "AI_VECTOR_CORE") == 0 || strcmp(core, "MIX_AIV") == 0) &&
           op_class_at(model, op) == OP_ELEMENTWISE && strcmp(op_type(model, op), "Relu") != 0 &&
           !adds_a_bias(model, op);
}

/* Also gives each tensor the kernel that reads it, NO_OP or MANY_KERNELS. */
static void survey(const struct step_model *model, struct plan *plan, struct fused_kernel *kernels,
                   int *readers)
{
    struct flow *flow = &plan->flow;
    for (size_t tensor = 0; tensor < flow->tensors.count; tensor++)
        readers[tensor] = NO_OP;
    for (int op = model->op_count - 1; op >= 0; op--) {
        int id = model->ops[op].kernel;
        if (id == NO_OP)
            continue;
        struct fused_kernel *kernel = &kernels[id];
        kernel->first_op = op;
        kernel->has_other_work |= !is_pointwise(model, op) || needs_vector_core(model, op);
        OP_EACH_ACCESS (access, flow, op) {
            if (access->bytes == 0)
                continue;
            if (access->is_write) {
                if (!kernel->result || access->bytes > kernel->result->bytes)
                    kernel->result = access;
                continue;
            }
            int *reader = &readers[access->tensor];
            *reader = *reader == NO_OP || *reader == id ? id : MANY_KERNELS;
            int producer = flow->tensors.items[access->tensor].producer;
            if (producer > kernel->last_input_producer)
                kernel->last_input_producer = producer;
        }
    }
}

/* The matmul or convolution writes the kernel's result in place of its own. */
static void fold(const struct step_model *model, struct plan *plan, int matmul,
                 struct flow_access *output, int kernel_id, const struct fused_kernel *kernel)
{
    plan->ops[matmul].place = matmul;
    plan->ops[matmul].busy_ns = model->ops[matmul].busy_ns;
    for (int op = kernel->first_op; op <= kernel_id; op++) {
        if (model->ops[op].kernel != kernel_id)
            continue;
        plan->ops[op].place = plan->ops[op].kernel = matmul;
        OP_EACH_ACCESS (access, &plan->flow, op)
            if (access->tensor == output->tensor)
                access->bytes = 0;
    }
    *output = *kernel->result;
    output->deferred_ops = 0;
    kernel->result->bytes = 0;
}

static void plan_epilogue(const struct step_model *model, struct plan *plan)
{
    struct flow *flow = &plan->flow;
    struct fused_kernel *kernels = allocate(model->op_count, sizeof(*kernels));
    int *readers = allocate(flow->tensors.count, sizeof(*readers));
    survey(model, plan, kernels, readers);
    for (int op = 0; op < model->op_count; op++) {
        if (!is_matmul_like(model, op) || op_class_at(model, op) == OP_ATTENTION ||
            model->ops[op].is_changed)
            continue;
        struct flow_access *output = largest_access(flow, op, true);
        if (!output || flow->tensors.items[output->tensor].outlives_step)
            continue;
        int reader = readers[output->tensor];
        if (reader <= op)
            continue;
        const struct fused_kernel *kernel = &kernels[reader];
        if (!kernel->has_other_work && kernel->result && kernel->last_input_producer == op &&
            plan->ops[reader].place == NO_OP &&
            access_elements(kernel->result) <= access_elements(output))
            fold(model, plan, op, output, reader, kernel);
    }
    free(kernels);
    free(readers);
}

static bool has_norm(const struct step_model *model, const struct change *change)
{
    ARRAY_EACH (op, &change->ops)
        if (op_class_at(model, *op) == OP_NORM)
            return true;
    return false;
}

static const char *variant_of(const struct step_model *model, const struct change *change)
{
    if (op_class_at(model, change->first_place) != OP_CONVOLUTION)
        return change->lead_op_count > 1 && adds_a_bias(model, change->ops.items[1]) ? "bias"
                                                                                     : "matmul";
    return !model->is_training && has_norm(model, change) ? "batch_norm" : "convolution";
}

static const char *measure_epilogue(const struct step_model *model, const struct change *change,
                                    struct figures *out)
{
    bool follows_fusion = false;
    ARRAY_EACH (op, &change->ops)
        follows_fusion |= model->ops[*op].is_changed;
    struct name_list matmuls = {0}, epilogues = {0};
    for (const int *op = change->ops.items; op < change->ops.items + change->lead_op_count; op++)
        name_list_add(is_matmul_like(model, *op) ? &matmuls : &epilogues, op_label(model, *op));
    FIGURES(out, SET(epilogues, epilogues.text), SET(matmuls, matmuls.text),
            SET(result_bytes, change->removed_bytes / 2), SET(follows_fusion, follows_fusion));
    return variant_of(model, change);
}

const struct rule epilogue_rule = {
    .id = "epilogue", .kind = "epilogue", .plan = plan_epilogue, .measure = measure_epilogue};

/* The op whose result is the op's main input, or NO_OP. */
static int main_producer(const struct step_model *model, int op)
{
    const struct flow_access *input = largest_access(&model->flow, op, false);
    const struct flow_tensor *tensor = input ? &model->flow.tensors.items[input->tensor] : NULL;
    return tensor && tensor->readers == 1 ? tensor->producer : NO_OP;
}

/* A folded convolution has a bias, which PyTorch on a GPU adds in a kernel of its own. That pass
 * takes BatchNorm's place, and only works in place, unless the convolution had one already. */
static void plan_folding(const struct step_model *model, struct plan *plan)
{
    for (int op = 0; op < model->op_count && model->run->level == LEVEL_DRAM; op++) {
        if (op_class_at(model, op) != OP_NORM || !is_pointwise(model, op))
            continue;
        int producer = main_producer(model, op);
        if (producer == NO_OP)
            continue;
        bool has_bias = model->flow.ops.items[producer].adds_bias;
        if (!has_bias && op_class_at(model, producer) != OP_CONVOLUTION)
            continue;
        plan->ops[op].place = op;
        plan->ops[op].is_generated = true;
        struct flow_access *input = largest_access(&plan->flow, op, false);
        input->may_be_overwritten = true;
        if (has_bias) {
            plan_removal(plan, producer);
            plan->ops[producer].place = op;
            input->tensor = largest_access(&model->flow, producer, false)->tensor;
        }
    }
}

static const char *measure_folding(const struct step_model *model, const struct change *change,
                                   struct figures *out)
{
    (void)model, (void)change, (void)out;
    return "folded";
}

const struct rule folding_rule = {.id = "epilogue",
                                  .kind = "epilogue",
                                  .is_one_item = true,
                                  .saves_only_in_cache = true,
                                  .plan = plan_folding,
                                  .measure = measure_folding};
