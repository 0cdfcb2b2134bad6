#include "analyzers/advice/compiler.h"

#include "analyzers/advice/apply.h"
#include "analyzers/advice/chains.h"
#include "analyzers/advice/predict.h"
#include "analyzers/advice/remedies.h"

#include <string.h>

/* What the replays leave out, as a share of the step's tensor bytes: the libraries choose other
 * kernels for other layouts, and tensors land elsewhere in L2. */
static const double MARGIN_SHARE = 0.04;

/* What a matmul moves beyond its tensors depends on its kernel, and may grow by this share. */
static const double REREAD_GROWTH = 0.5;

/* A matmul's FLOPs for each byte, as a share of the device's. */
static const double LEAST_PADDED_INTENSITY = 0.5;

/* Smaller differences, as a share of the step's bytes or time, get no place and no sentence. */
static const double NOTABLE_SHARE = 0.01;

static const struct compiler worst_compiler = {.split_elements = 2, .widens_activations = true};
static const struct compiler best_compiler = {.split_elements = INFINITY,
                                              .works_in_place = true,
                                              .normalises_in_place = true,
                                              .fuses_windows = true,
                                              .recomputes = true};

static bool is_inductor(const struct step_model *model)
{
    return model->run->vendor->uses_inductor && model->framework == FRAMEWORK_PYTORCH;
}

/* Makes all of the plan's changes and frees it. `item`, unless NULL, gets their ops and gains. */
static void carry_out(struct step_model *model, struct plan *plan, struct item *item)
{
    plan_drop_unknown_places(model, plan);
    struct changes changes = plan_changes(model, plan, 1);
    ARRAY_EACH (change, &changes.list) {
        struct op_state *after = change_predict(model, plan, change);
        if (item) {
            ARRAY_EACH (op, &change->ops)
                item_add_op(item, model, after, *op);
            item->places += change->places;
            item->saved_ns += change->saved_ns;
        }
        change_apply(model, plan, change, after);
        free(after);
    }
    changes_free(&changes);
    plan_free(plan);
}

static void generate_kernels(struct step_model *model, const struct compiler *compiler,
                             struct item *item)
{
    struct plan plan = plan_begin(model);
    plan_chains(model, compiler, KERNELS_OF_MODEL, &plan);
    carry_out(model, &plan, item);
}

/* Inductor times a misaligned matmul against one on padded copies, and keeps the faster. It does
 * not try where bandwidth sets the pace, as in decoding. */
static double pad_slow_matmuls(struct step_model *model, struct item *item)
{
    struct plan plan = plan_begin(model);
    alignment_rule.plan(model, &plan);
    double copied_bytes = 0;
    for (int op = 0; op < model->op_count; op++) {
        if (plan.ops[op].place == NO_OP)
            continue;
        double memory_ns = least_memory_ns(model->run, step_touched_bytes(model, &model->flow, op));
        if (model->ops[op].compute_ns < LEAST_PADDED_INTENSITY * memory_ns) {
            plan.ops[op].place = NO_OP;
            plan.ops[op].busy_ns = NAN;
            continue;
        }
        double bytes = 2 * misaligned_input_bytes(model, op);
        plan.ops[op].wasted_bytes = -bytes;
        plan.ops[op].busy_ns =
            fmin(model->ops[op].busy_ns, plan.ops[op].busy_ns + least_memory_ns(model->run, bytes));
        copied_bytes += bytes;
    }
    carry_out(model, &plan, item);
    return copied_bytes;
}

/* Inductor keeps images in channels_last: nearly always in inference, and sometimes in training. */
static double drop_transposes(struct step_model *model, struct item *item)
{
    struct plan plan = plan_begin(model);
    double dropped_bytes = 0;
    for (int op = 0; op < model->op_count; op++) {
        struct op_gain gain = image_transposes(model, op);
        const struct op_state *state = &model->ops[gain.op];
        struct op_plan *planned = &plan.ops[gain.op];
        if (gain.busy_ns == 0)
            continue;
        double bytes = fmin(gain.bytes, state->bytes - planned->wasted_bytes);
        planned->place = gain.op;
        planned->wasted_bytes += bytes;
        planned->busy_ns = fmax(0, fmin(state->busy_ns, planned->busy_ns) - gain.busy_ns);
        dropped_bytes += bytes;
    }
    carry_out(model, &plan, item);
    return dropped_bytes;
}

static double or_unknown(double bytes)
{
    return bytes > 0 ? bytes : NAN;
}

void add_other_compiled_kernels(struct step_model *model, struct items *places)
{
    if (!is_inductor(model) || places->list.count == 0)
        return;
    struct item item = item_begin(model, &fusion_rule);
    item.variant = "other_kernels";
    item.places = 0;
    item.is_remainder = true;
    double bytes = step_bytes(model);
    generate_kernels(model, likely_compiler(model), &item);
    double padding_bytes = pad_slow_matmuls(model, &item);
    double transposed_bytes = model->is_training ? 0 : drop_transposes(model, &item);
    item.saved_bytes = bytes - step_bytes(model);
    struct name_list kernels = {0};
    if (transposed_bytes > 0)
        name_list_add(&kernels, "transposes of images");
    if (padding_bytes > 0)
        name_list_add(&kernels, "misaligned matmuls");
    name_list_add(&kernels, "other small ops");
    FIGURES(&item.figures, SET(ops, kernels.text), SET(places, item.places),
            SET(padding_bytes, or_unknown(padding_bytes)),
            SET(transposed_bytes, or_unknown(transposed_bytes)));
    if (fabs(item.saved_bytes) >= NOTABLE_SHARE * model->step_bytes ||
        item.saved_ns >= NOTABLE_SHARE * model->pace.time_ns)
        items_add(model, places, &item);
    else
        item_free(&item);
}

/* Transformers gives each model an attention class of its own, such as BertSelfAttention. */
static bool is_called_by_transformers(const struct step_model *model, int op)
{
    const char *name = model->run->layers.items[op_site(model, op)->layer_id].class_name;
    const char *suffix = name ? strstr(name, "Attention") : NULL;
    return suffix && suffix != name && strcmp(name, "MultiheadAttention") != 0;
}

/* While it is compiled, Transformers cannot see that a mask is needless, so it builds one. Causal
 * attention then reads that, and keys and values that are repeated for each head. Other attention
 * gets a broadcast mask that no fused kernel takes, and writes its scores in float32. */
static double masked_attention_bytes(const struct step_model *model, int op)
{
    const struct flow_op *call = &model->flow.ops.items[op];
    const struct flow_access *inputs = &model->flow.accesses.items[call->first_access];
    if (call->op_class != OP_ATTENTION || call->phase == PHASE_BACKWARD || call->access_count < 4 ||
        !inputs[3].is_write || inputs[0].view->shape.rank != 4 || inputs[1].view->shape.rank != 4 ||
        !is_called_by_transformers(model, op))
        return 0;
    const int64_t *queries = inputs[0].view->shape.dims, *keys = inputs[1].view->shape.dims;
    double pairs = (double)queries[0] * (double)queries[2] * (double)keys[2];
    double scores = pairs * (double)queries[1], repeats = (double)queries[1] / (double)keys[1];
    bool is_causal = queries[2] == 1 || call->flops < 3 * scores * (double)queries[3];
    double bytes;
    if (is_causal) {
        double mask_bytes = pairs * dtype_bits(inputs[0].view->dtype) / 8;
        bytes = 2 * mask_bytes + (repeats > 1 ? 4 * repeats * inputs[1].bytes : 0);
    } else {
        /* The scores are written and read twice, and the four other tensors widened once. */
        bytes = sizeof(float) * (4 * scores + 2 * 4 * access_elements(&inputs[0]));
    }
    return or_zero(op_site(model, op)->calls * (model->is_training ? 3 : 1) * bytes);
}

static double reread_bytes(const struct step_model *model, int op)
{
    double tensor_bytes = step_touched_bytes(model, &model->flow, op);
    return op_class_at(model, op) == OP_MATMUL && tensor_bytes > 0
               ? fmax(0, model->ops[op].bytes - tensor_bytes)
               : 0;
}

static double saved_by_worst(const struct step_model *original, double *mask_bytes)
{
    struct step_model model = step_model_fork(original);
    generate_kernels(&model, &worst_compiler, NULL);
    double saved_bytes = step_bytes(original) - step_bytes(&model);
    step_model_drop(&model);
    for (int op = 0; op < original->op_count; op++) {
        *mask_bytes += masked_attention_bytes(original, op);
        saved_bytes -=
            2 * misaligned_input_bytes(original, op) + REREAD_GROWTH * reread_bytes(original, op);
    }
    return saved_bytes - *mask_bytes;
}

/* Inductor also has patterns for plain attention. */
static double saved_by_best(const struct step_model *original)
{
    struct step_model model = step_model_fork(original);
    struct items applied = {0};
    apply_rule(&model, &attention_rule, "fused_attention", &applied);
    generate_kernels(&model, &best_compiler, NULL);
    drop_transposes(&model, NULL);
    double saved_bytes = step_bytes(original) - step_bytes(&model);
    items_free(&applied);
    step_model_drop(&model);
    return saved_bytes;
}

static double predicted_bytes(const struct action *action, bool only_own)
{
    double bytes = 0;
    ARRAY_EACH (place, &action->places.list)
        bytes += !only_own || is_own_place(action, place) ? place->saved_bytes : 0;
    return bytes;
}

static double margin_bytes(const struct step_model *model)
{
    double tensor_bytes = 0;
    for (int op = 0; op < model->op_count; op++)
        tensor_bytes += step_touched_bytes(model, &model->flow, op);
    return MARGIN_SHARE * fmax(model->step_bytes, tensor_bytes);
}

static void find_range_of_inductor(const struct step_model *model, struct action *action)
{
    double likely = predicted_bytes(action, false), mask_bytes = 0;
    double worst = saved_by_worst(model, &mask_bytes), best = saved_by_best(model);
    double margin = margin_bytes(model);
    action->range.low_bytes = fmin(likely, fmin(worst, best)) - margin;
    action->range.high_bytes = fmin(model->step_bytes, fmax(likely, fmax(worst, best)) + margin);
    if (mask_bytes > 2 * margin)
        action->range.risk = "Compiled, Transformers may give attention a mask, which can add "
                             "traffic or cost it its fused kernel.";
}

void find_compiler_ranges(const struct step_model *model, struct action_list *actions)
{
    struct action *compile = find_action(actions, "compile");
    if (compile && (!is_inductor(model) || compile->needs_others))
        compile = NULL;
    if (compile)
        find_range_of_inductor(model, compile);

    /* A compiler may leave any of the other changes undone. */
    ARRAY_EACH (action, &actions->list) {
        if (action == compile || !action->kind->depends_on_compiler)
            continue;
        bool includes_compile = compile && find_action(actions, action->kind->includes) == compile;
        action->range =
            includes_compile && !action->needs_others ? compile->range : (struct gain_range){0};
        action->range.high_bytes =
            fmin(model->step_bytes, action->range.high_bytes + predicted_bytes(action, true));
    }
}
