/* Costs each of a run's signatures once, however many calls it has. */
#include "analyzers/ops/cost.h"

#include "schema/util/intern.h"

struct op_costs {
    ARRAY(struct op_cost) by_signature;
};

/* The type of the latest tensor of each size. A trace gives none for the tensors of a list, and
 * signatures are numbered much in the order in which they first ran. */
struct dtype_memory {
    struct intern_table sizes;
    ARRAY(enum dtype) by_size;
    enum dtype latest;
};

static void remember_dtypes(struct dtype_memory *memory, const struct op_cost *cost)
{
    ARRAY_EACH (tensor, &cost->tensors) {
        if (tensor->shape.rank == 0)
            continue;
        int64_t elements = shape_elements(&tensor->shape);
        uint32_t id = intern(&memory->sizes, &elements, sizeof elements, NULL);
        if (id > memory->by_size.count)
            ARRAY_PUSH(&memory->by_size);
        memory->by_size.items[id - 1] = tensor->dtype;
        if (tensor->dtype >= DTYPE_FLOAT16)
            memory->latest = tensor->dtype;
    }
}

static enum dtype likely_dtype(const struct dtype_memory *memory, const struct signature *signature)
{
    enum dtype dtype = memory->latest;
    int64_t most_elements = 0;
    for (size_t i = 0; i < signature->operand_count; i++) {
        const struct operand *operand = &signature->operands[i];
        int64_t elements = shape_elements(&operand->shape);
        if (operand->value || operand->dtype || elements <= most_elements)
            continue;
        uint32_t id = intern_find(&memory->sizes, &elements, sizeof elements);
        if (id && id <= memory->by_size.count) {
            dtype = memory->by_size.items[id - 1];
            most_elements = elements;
        }
    }
    return dtype;
}

static bool states_roles(const struct run *run)
{
    ARRAY_EACH (signature, &run->signatures)
        for (size_t i = 0; i < signature->operand_count; i++)
            if (signature->operands[i].role == ROLE_WEIGHT)
                return true;
    return false;
}

/* The id of a kernel that each signature launched, or 0. The caller frees them. */
static uint32_t *find_kernels(const struct run *run)
{
    uint32_t *kernels = allocate(run->signatures.count, sizeof(*kernels));
    ARRAY_EACH (step, &run->mean_steps)
        ARRAY_EACH (site, &step->sites)
            if (site->op_id)
                kernels[run->ops.items[site->op_id].signature_id] = site->kernel_id;
    return kernels;
}

struct op_costs *op_costs_create(const struct run *run)
{
    struct op_costs *costs = allocate(1, sizeof(*costs));
    struct dtype_memory memory = {.latest = DTYPE_FLOAT32};
    struct op_hints hints = {.roles_are_stated = states_roles(run)};
    uint32_t *kernels = find_kernels(run);
    for (size_t id = 0; id < run->signatures.count; id++) {
        const struct signature *signature = &run->signatures.items[id];
        const char *kernel = run->kernels.items[kernels[id]].full_name;
        if (run->level == LEVEL_GM)
            hints.ascend_kernel = kernel ? kernel : "";
        hints.dtype = likely_dtype(&memory, signature);
        struct op_cost *cost = ARRAY_PUSH(&costs->by_signature);
        *cost = op_cost_of(signature, &hints);
        remember_dtypes(&memory, cost);
    }
    free(kernels);
    intern_free(&memory.sizes);
    free(memory.by_size.items);
    return costs;
}

void op_costs_free(struct op_costs *costs)
{
    if (!costs)
        return;
    ARRAY_EACH (cost, &costs->by_signature)
        op_cost_free(cost);
    free(costs->by_signature.items);
    free(costs);
}

struct op_cost *op_cost_of_signature(const struct run *run, uint32_t signature_id)
{
    return &run->costs->by_signature.items[signature_id];
}

struct op_cost *op_cost_of_call(const struct run *run, uint32_t op_id)
{
    return op_cost_of_signature(run, run->ops.items[op_id].signature_id);
}
