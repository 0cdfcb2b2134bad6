#include "analyzers/advice/advice.h"

#include "analyzers/advice/actions.h"
#include "analyzers/advice/apply.h"
#include "analyzers/advice/batch.h"
#include "analyzers/advice/compiler.h"
#include "analyzers/advice/heaviest.h"
#include "analyzers/advice/heavy_ops.h"
#include "analyzers/advice/remedies.h"
#include "analyzers/advice/verdict.h"
#include "analyzers/coverage.h"

#include <string.h>

/* Each rule sees the step as those above it would leave it. */
/* clang-format off */
static const struct rule *const rules[] = {
    &shapes_rule,
    &channels_last_rule,
    &default_format_rule,
    &autograd_rule,
    &attention_rule,
    &weight_gather_rule,
    &kv_gather_rule,
    &kv_repeat_rule,
    &kv_copy_rule,
    &formats_rule,
    &needless_copies_rule,
    &fusion_rule,
    &optimizer_chains_rule,
    &optimizer_rule,
    &embedding_gradients_rule,
    &alignment_rule,
    &logits_rule,
    &small_tiles_rule,
    &tiling_rule,
    &epilogue_rule,
    &uncoalesced_rule,
    &layout_rule,
    &scalar_rule,
    &overlap_rule,
    &rereading_rule,
    &overfetch_rule,
    &parallelism_rule,
    &strided_rule,
    &tf32_rule,
    &autocast_rule,
    &kv_precision_rule,
    &weight_precision_rule,
    &pipeline_rule,
    &rank_wait_rule,
    &gradient_sync_rule,
    &activation_sync_rule,
    &uploads_rule,
    &data_loading_rule,
    &launches_rule,
};
/* clang-format on */

/* Stalls and collectives are mostly waits for work that the session does not show, and that may
 * grow with the batch. A step that spends more than this share on them gets no batch advice. */
static const double MOST_UNSCALED_SHARE = 0.25;

static double unscaled_share(const struct step_model *model)
{
    const struct pace *pace = &model->pace;
    struct site_pace sum = pace_sum(pace);
    double time_ns = sum.host_stall_ns + sum.unexplained_ns;
    for (size_t i = 0; i < pace->step->sites.count; i++)
        if (pace->step->sites.items[i].kind == TASK_COLLECTIVE)
            time_ns += pace->sites[i].busy_ns;
    return time_ns / pace->time_ns;
}

/* A smaller batch keeps intermediates in L2, and fusion removes those same bytes. */
static void add_batch_item(const struct step_model *model, struct item *batch, struct items *items)
{
    if (batch->other_batch < model->kind->samples && items_have_rule(items, &fusion_rule))
        item_free(batch);
    else
        items_add(model, items, batch);
}

static bool has_item(const struct items *items, const struct rule *rule, const char *remedy_id)
{
    ARRAY_EACH (item, &items->list)
        if (remedy_id && (!rule || item->rule == rule) && strcmp(item->remedy->id, remedy_id) == 0)
            return true;
    return false;
}

/* Rules pass over the ops that are marked as changed. */
static void keep_to_items(struct step_model *model, const struct items *items,
                          const char *remedy_id)
{
    for (int op = 0; op < model->op_count; op++)
        model->ops[op].is_changed = true;
    ARRAY_EACH (item, &items->list)
        ARRAY_EACH (op, &item->ops)
            model->ops[*op].is_changed &= strcmp(item->remedy->id, remedy_id) != 0;
}

/* Runs the rules that led to the action again, on the step as it ran and for this remedy only. */
static void predict_alone(const struct step_model *original, const struct items *items,
                          struct action *action)
{
    struct step_model model = step_model_fork(original);
    model.is_rerun = true;
    if (action->kind->takes_leftovers)
        keep_to_items(&model, items, action->remedy_id);
    const char *remedy_ids[] = {action->kind->includes, action->remedy_id};
    for (size_t i = 0; i < COUNT_OF(remedy_ids); i++) {
        for (size_t j = 0; j < COUNT_OF(rules); j++)
            if (has_item(items, rules[j], remedy_ids[i]))
                apply_rule(&model, rules[j], remedy_ids[i], &action->places);
        if (remedy_ids[i] && strcmp(remedy_ids[i], "compile") == 0)
            add_other_compiled_kernels(&model, &action->places);
    }
    step_model_drop(&model);
}

/* One for each remedy of the items. An action that no rule finds alone takes over its items. */
static struct action_list gather_actions(const struct step_model *original, struct items *items)
{
    struct action_list actions = {0};
    ARRAY_EACH (item, &items->list) {
        const char *id = item->remedy->id;
        if (find_action(&actions, id) || !is_worth_its_cost(original, items, id))
            continue;
        struct action *action = ARRAY_PUSH(&actions.list);
        *action = (struct action){.remedy_id = id, .kind = remedy_kind(id)};
        predict_alone(original, items, action);
        if (has_item(&action->places, NULL, id))
            continue;
        action->needs_others = !item->other_batch;
        items_free(&action->places);
        action->places = (struct items){0};
        ARRAY_EACH (other, &items->list) {
            if (strcmp(other->remedy->id, id) == 0) {
                *ARRAY_PUSH(&action->places.list) = *other;
                *other = (struct item){.rule = other->rule, .remedy = other->remedy};
            }
        }
    }
    return actions;
}

/* Fusion and epilogues take all of this gain, so only an action has it. */
static void add_folding(const struct step_model *original, struct action_list *actions)
{
    struct action action = {.remedy_id = "fold_batch_norm", .kind = remedy_kind("fold_batch_norm")};
    if (find_action(actions, action.remedy_id))
        return;
    struct step_model model = step_model_fork(original);
    apply_rule(&model, &folding_rule, action.remedy_id, &action.places);
    if (action.places.list.count)
        *ARRAY_PUSH(&actions->list) = action;
    step_model_drop(&model);
}

static void advise_step(struct step_model *model, int64_t *last_id)
{
    struct step_model original = step_model_fork(model);
    struct items items = {0};
    struct curve curve = curve_predict(model);
    bool has_bytes = has_enough_bytes(model->pace.step);
    struct item batch;
    struct sentence remark = {0};
    if (has_bytes && step_is_known(model))
        say_heavy_ops(&remark, model);
    bool changes_batch = unscaled_share(model) <= MOST_UNSCALED_SHARE &&
                         advise_batch(model, &curve, &batch, &remark);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i]->needs_no_bytes || has_bytes)
            apply_rule(model, rules[i], NULL, &items);
    if (changes_batch)
        add_batch_item(model, &batch, &items);

    store_verdict(model, &items, remark.text);
    store_curve(model, &curve);
    store_items(model, &items, NULL, last_id);
    struct action_list actions = gather_actions(&original, &items);
    if (has_bytes)
        add_folding(&original, &actions);
    find_compiler_ranges(&original, &actions);
    rank_actions(model, &items, &actions);
    store_actions(model, &actions, last_id);
    store_heaviest_layers(&original, &actions);
    action_list_free(&actions);
    step_model_drop(&original);
    free(remark.text);
    free(curve.points.items);
    items_free(&items);
}

void give_advice(struct run *run)
{
    int64_t last_id = 0;
    for (uint32_t kind_id = 1; kind_id < run->kinds.count; kind_id++) {
        const struct mean_step *step = busiest_step(run, kind_id);
        if (!step)
            continue;
        struct step_model model;
        step_model_open(run, step, &model);
        advise_step(&model, &last_id);
        step_model_close(&model);
    }
}
