#include "analyzers/advice/apply.h"

#include "analyzers/advice/predict.h"
#include "analyzers/advice/remedies.h"

#include <string.h>

/* Each item costs replays of the whole step, so a very long step gets one for each rule. */
enum { MAX_ITEMS_PER_RULE = 4, LONG_STEP_OPS = 1 << 14 };

/* Shares of a step's bytes or time. */
static const double SMALL_GAIN = 0.01;
static const double LARGE_GAIN = 0.03;

/* The share of a step that a slow kernel must waste to be named while the device waits anyway. */
static const double HIDDEN_GAIN = 0.03;

static bool is_worth_saying(const struct step_model *model, const struct item *item)
{
    double bytes_share = item->saved_bytes / model->step_bytes;
    double time_share = item->saved_ns / model->pace.time_ns;
    double saved_busy_ns = 0;
    ARRAY_EACH (gain, &item->op_gains)
        saved_busy_ns += gain->busy_ns;
    if (item->rule->is_always_said ||
        (item->rule->finds_slow_kernels && saved_busy_ns >= HIDDEN_GAIN * model->pace.time_ns))
        return true;
    if (item->saved_bytes < item->rule->least_bytes_share * model->step_bytes ||
        (item->rule->least_time_share > 0 &&
         item->saved_ns < item->rule->least_time_share * step_time_ns(model)))
        return false;
    if (item->rule->saves_only_time)
        return time_share >= SMALL_GAIN;
    return bytes_share >= LARGE_GAIN || (bytes_share >= SMALL_GAIN && time_share >= SMALL_GAIN);
}

/* Takes over the item, and says whether it was kept. */
static bool offer(const struct step_model *model, struct item *item, const char *remedy_id,
                  struct items *items)
{
    const char *own_id = remedy_find(model, item->rule->id, item->variant)->id;
    if (!is_worth_saying(model, item) || (remedy_id && strcmp(own_id, remedy_id) != 0)) {
        item_free(item);
        return false;
    }
    items_add(model, items, item);
    return true;
}

static void add_common_figures(const struct change *change, struct figures *out)
{
    FIGURES(out, SET(ops, change->labels.text), SET(places, change->places),
            SET(op_count, change->ops.count), SET(bytes, change->bytes),
            SET(tensor_bytes, change->tensor_bytes), SET(removed_bytes, change->removed_bytes),
            SET(busy_ns, change->busy_ns));
    double rereading = fmax(1, change->bytes / change->tensor_bytes);
    double own_bytes = fmin(change->bytes, rereading * change->removed_bytes);
    if (change->saved_bytes > (1 + LARGE_GAIN) * own_bytes)
        FIGURES(out, SET(cached_bytes, change->saved_bytes - own_bytes));
    if (change->saved_ns < change->saved_busy_ns / 2)
        FIGURES(out, SET(saved_busy_ns, change->saved_busy_ns));
}

static struct item item_of(const struct step_model *model, const struct rule *rule,
                           const struct change *change)
{
    struct item item = {.rule = rule,
                        .site = op_site(model, change->example),
                        .places = change->places,
                        .saved_bytes = change->saved_bytes,
                        .saved_ns = change->saved_ns,
                        .basis = change->basis};
    add_common_figures(change, &item.figures);
    if (rule->measure)
        item.variant = rule->measure(model, change, &item.figures);
    return item;
}

static void apply_plan(struct step_model *model, const struct rule *rule, const char *remedy_id,
                       struct items *items)
{
    struct plan plan = plan_begin(model);
    rule->plan(model, &plan);
    if (!rule->needs_no_bytes)
        plan_drop_unknown_places(model, &plan);
    bool is_one_item = rule->is_one_item || model->op_count > LONG_STEP_OPS;
    struct changes changes = plan_changes(model, &plan, is_one_item ? 1 : MAX_ITEMS_PER_RULE);
    ARRAY_EACH (change, &changes.list) {
        if (!rule->saves_only_time && !rule->saves_only_in_cache &&
            change->removed_bytes < SMALL_GAIN / 2 * model->step_bytes)
            continue; /* not worth a replay */
        struct op_state *predicted = change_predict(model, &plan, change);
        struct item item = item_of(model, rule, change);
        ARRAY_EACH (op, &change->ops)
            item_add_op(&item, model, predicted, *op);
        if (offer(model, &item, remedy_id, items))
            change_apply(model, &plan, change, predicted);
        free(predicted);
    }
    changes_free(&changes);
    plan_free(&plan);
}

static void complete_edit(const struct step_model *model, struct op_state *after, struct item *item)
{
    struct step_model changed = *model;
    changed.ops = after;
    double saved_busy_ns = 0;
    struct name_list labels = {0};
    for (int op = 0; op < model->op_count; op++) {
        const struct op_state *before = &model->ops[op];
        if (after[op].bytes == before->bytes && after[op].busy_ns == before->busy_ns &&
            after[op].host_ns == before->host_ns)
            continue;
        struct op_gain gain = item_add_op(item, model, after, op);
        saved_busy_ns += gain.busy_ns;
        if (gain.busy_ns > 0)
            name_list_add(&labels, op_label(model, op));
    }
    FIGURES(&item->figures, SET(ops, labels.count ? labels.text : NULL));
    item->places = item->places ? item->places : (int64_t)item->ops.count;
    item->saved_bytes = fmax(0, step_bytes(model) - step_bytes(&changed));
    if (item->saved_ns == 0)
        item->saved_ns = time_saved_ns(model, &changed, saved_busy_ns);
    if (saved_busy_ns > 0 && item->saved_ns < saved_busy_ns / 2)
        FIGURES(&item->figures, SET(saved_busy_ns, saved_busy_ns));
}

static void place_at_heaviest_op(const struct step_model *model, struct item *item)
{
    int example = item->ops.count ? item->ops.items[0] : NO_OP;
    ARRAY_EACH (op, &item->ops)
        example = model->ops[*op].bytes > model->ops[example].bytes ? *op : example;
    if (example != NO_OP && !item->site)
        item->site = op_site(model, example);
}

static void apply_edit(struct step_model *model, const struct rule *rule, const char *remedy_id,
                       struct items *items)
{
    struct op_state *after = allocate(model->op_count, sizeof(*after));
    memcpy(after, model->ops, model->op_count * sizeof(*after));
    struct item item = item_begin(model, rule);
    item.places = 0;
    if (rule->edit(model, after, &item)) {
        complete_edit(model, after, &item);
        place_at_heaviest_op(model, &item);
        if (offer(model, &item, remedy_id, items))
            memcpy(model->ops, after, model->op_count * sizeof(*model->ops));
    } else {
        item_free(&item);
    }
    free(after);
}

void apply_rule(struct step_model *model, const struct rule *rule, const char *remedy_id,
                struct items *items)
{
    if (rule->plan) {
        apply_plan(model, rule, remedy_id, items);
        return;
    }
    if (rule->edit) {
        apply_edit(model, rule, remedy_id, items);
        return;
    }
    struct item item = item_begin(model, rule);
    if (!rule->find(model, &item)) {
        item_free(&item);
        return;
    }
    place_at_heaviest_op(model, &item);
    offer(model, &item, remedy_id, items);
}
