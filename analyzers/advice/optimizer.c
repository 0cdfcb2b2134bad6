/* An optimizer that goes over lists of tensors once for each arithmetic op. Where the profile does
 * not show which lists are the same, the fusion rule cannot link those ops, so passes are counted.
 */
#include "analyzers/advice/optimizer.h"

#include "analyzers/advice/rule.h"

#include <string.h>

/* One kernel reads the gradients, and reads and writes the weights and each of their moments. */
static const double SGD_PASSES = 5, ADAM_PASSES = 7;

static bool is_labelled(const struct step_model *model, int op, const char *word)
{
    return strcasestr(op_label(model, op), word);
}

const char *optimizer_variant(const struct step_model *model, const struct change *change)
{
    bool only_adds_and_scales = true, divides = false, averages = false;
    ARRAY_EACH (op, &change->ops) {
        if (op_class_at(model, *op) == OP_OPTIMIZER && !is_labelled(model, *op, "foreach"))
            return NULL;
        divides |= is_labelled(model, *op, "addcdiv");
        averages |= is_labelled(model, *op, "lerp");
        only_adds_and_scales &= !is_labelled(model, *op, "addc") &&
                                (is_labelled(model, *op, "add") || is_labelled(model, *op, "mul"));
    }
    return only_adds_and_scales ? "sgd" : divides && averages ? "adam" : "optimizer";
}

bool is_fused_update(const struct step_model *model, int op)
{
    return op_class_at(model, op) == OP_OPTIMIZER && is_labelled(model, op, "_fused_");
}

bool optimizer_is_fused(const struct step_model *model)
{
    for (int op = 0; op < model->op_count; op++)
        if (is_fused_update(model, op))
            return true;
    return false;
}

/* Clipping and unscaling gradients also go over lists, but are no part of the update. */
static bool is_update_pass(const struct step_model *model, int op)
{
    static const char *const words[] = {"add", "mul", "lerp", "sqrt", "div"};
    enum phase phase = model->flow.ops.items[op].phase;
    if (model->ops[op].is_changed || !is_labelled(model, op, "foreach") ||
        (phase != PHASE_OPTIMIZER && phase != PHASE_NONE))
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (is_labelled(model, op, words[i]))
            return true;
    return false;
}

struct passes {
    double list_bytes; /* of all weights */
    double made, needed;
};

/* Adam writes each weight once with addcdiv, and SGD scales each momentum once with mul. */
static struct passes count_passes(const struct step_model *model)
{
    double touched = 0, divided = 0, scaled = 0;
    for (int op = 0; op < model->op_count; op++) {
        if (!is_update_pass(model, op))
            continue;
        touched += touched_bytes(&model->flow, op);
        double written = touched_traffic(&model->flow, &model->flow.ops.items[op]).write_bytes;
        divided += is_labelled(model, op, "addcdiv") ? written : 0;
        scaled += is_labelled(model, op, "mul") ? written : 0;
    }
    double list_bytes = divided > 0 ? divided : scaled;
    return (struct passes){list_bytes, touched / list_bytes,
                           divided > 0 ? ADAM_PASSES : SGD_PASSES};
}

static void plan_optimizer(const struct step_model *model, struct plan *plan)
{
    struct passes passes = count_passes(model);
    if (!(passes.list_bytes > 0 && passes.made >= passes.needed + 1))
        return;
    int first = NO_OP;
    for (int op = 0; op < model->op_count; op++) {
        if (!is_update_pass(model, op))
            continue;
        first = first == NO_OP ? op : first;
        plan->ops[op].place = plan->ops[op].kernel = first;
        OP_EACH_ACCESS (access, &plan->flow, op)
            access->bytes *= passes.needed / passes.made;
    }
}

static const char *measure_optimizer(const struct step_model *model, const struct change *change,
                                     struct figures *out)
{
    struct passes passes = count_passes(model);
    FIGURES(out, SET(passes, passes.made), SET(list_bytes, passes.list_bytes),
            SET(needed_passes, passes.needed));
    return optimizer_variant(model, change);
}

const struct rule optimizer_rule = {.id = "fusion",
                                    .kind = "fusion",
                                    .is_one_item = true,
                                    .plan = plan_optimizer,
                                    .measure = measure_optimizer};
