/* Chains of small ops that hand their results on through memory, as a fusing compiler sees them. */
#include "analyzers/advice/chains.h"
#include "analyzers/advice/optimizer.h"
#include "analyzers/advice/rule.h"

#include <string.h>

static void plan_fusion(const struct step_model *model, struct plan *plan)
{
    plan_chains(model, likely_compiler(model), CHAINS_OF_MODEL, plan);
}

static void plan_optimizer_chains(const struct step_model *model, struct plan *plan)
{
    if (model->is_training && !optimizer_is_fused(model))
        plan_chains(model, likely_compiler(model), CHAINS_OF_OPTIMIZER, plan);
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

/* False in a step that has no layers at all. */
static bool is_outside_modules(const struct step_model *model, const struct change *change)
{
    ARRAY_EACH (op, &change->ops)
        if (op_site(model, *op)->layer_id)
            return false;
    ARRAY_EACH (site, &model->pace.step->sites)
        if (site_is_in_model(site))
            return true;
    return false;
}

static const char *measure_fusion(const struct step_model *model, const struct change *change,
                                  struct figures *out)
{
    FIGURES(out, SET(passed_percent, 100 * change->removed_bytes / change->tensor_bytes),
            SET(is_assorted, 2 * change->other_places > change->places));
    if (op_site(model, change->example)->phase == PHASE_OPTIMIZER)
        return optimizer_variant(model, change);
    const char *pair = find_known_pair(model, change, out);
    return !pair && is_outside_modules(model, change) ? "outside_modules" : pair;
}

const struct rule fusion_rule = {
    .id = "fusion", .kind = "fusion", .plan = plan_fusion, .measure = measure_fusion};

const struct rule optimizer_chains_rule = {
    .id = "fusion", .kind = "fusion", .plan = plan_optimizer_chains, .measure = measure_fusion};
