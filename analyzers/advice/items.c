#include "analyzers/advice/items.h"

#include "analyzers/advice/curve.h"
#include "analyzers/advice/remedies.h"
#include "analyzers/advice/wording.h"
#include "analyzers/sources.h"

#include <string.h>

struct item item_begin(const struct step_model *model, const struct rule *rule)
{
    return (struct item){.rule = rule, .places = 1, .basis = model->basis};
}

void items_add(const struct step_model *model, struct items *items, struct item *item)
{
    item->remedy = remedy_find(model, item->rule->id, item->variant);
    word_item(item);
    *ARRAY_PUSH(&items->list) = *item;
}

struct op_gain item_add_op(struct item *item, const struct step_model *model,
                           const struct op_state *after, int op)
{
    *ARRAY_PUSH(&item->ops) = op;
    return *ARRAY_PUSH(&item->op_gains) =
               (struct op_gain){op, model->ops[op].bytes - after[op].bytes,
                                model->ops[op].busy_ns - after[op].busy_ns};
}

bool items_have_rule(const struct items *items, const struct rule *rule)
{
    ARRAY_EACH (item, &items->list)
        if (item->rule == rule)
            return true;
    return false;
}

void item_free(struct item *item)
{
    free(item->summary);
    free(item->evidence);
    free(item->ops.items);
    free(item->op_gains.items);
    figures_free(&item->figures);
}

void items_free(struct items *items)
{
    ARRAY_EACH (item, &items->list)
        item_free(item);
    free(items->list.items);
}

static int by_gain(const void *a, const void *b)
{
    const struct item *first = a, *second = b;
    int order = COMPARE(first->is_remainder, second->is_remainder);
    order =
        order ? order : COMPARE(round(or_zero(second->saved_ns)), round(or_zero(first->saved_ns)));
    order = order ? order : COMPARE(second->saved_bytes, first->saved_bytes);
    return order ? order : strcmp(first->summary, second->summary);
}

double bytes_scale(const struct step_model *model)
{
    return model->kind->ranks > 1 ? fmin(1, round(model->kind->bytes) / model->step_bytes) : 1;
}

/* The session's own command is left out: this is text to paste, and a database can come from
 * anyone. The caller frees the result. */
static char *check_command(const struct step_model *model, const struct item *item)
{
    const struct run *run = model->run;
    if (item->other_batch && (run->vendor->can_record || !run->vendor->name))
        return text_format("memprof sweep batch=%lld,%lld -- COMMAND {batch}",
                           (long long)model->kind->samples, (long long)item->other_batch);
    return text_format("memprof %s && memprof diff %lld after",
                       run->is_recorded ? "record --name after -- COMMAND"
                                        : "import --name after NEW_PROFILE",
                       (long long)run->session_id);
}

static void store_item(const struct step_model *model, const struct item *item, int64_t id,
                       const char *action, int64_t priority)
{
    const struct run *run = model->run;
    char *check = check_command(model, item);
    ROW_INSERT(
        run->rows, "derived_advice", SET(id, id), SET(step_kind, model->kind->name),
        SET(action, action), SET(priority, priority), SET(rule, item->rule->id),
        SET(kind, item->rule->kind), SET_ID(layer_id, item->site ? item->site->layer_id : 0),
        SET(places, item->places), SET(source, item->site ? site_source(run, item->site) : NULL),
        SET(summary, item->summary), SET(evidence, item->evidence),
        SET(remedy_id, item->remedy->id), SET(remedy, item->remedy->text),
        SET(check_command, check), SET_ROUNDED(saved_bytes, bytes_scale(model) * item->saved_bytes),
        SET(saved_percent, 100 * item->saved_bytes / model->step_bytes),
        SET_ROUNDED(saved_ns, item->saved_ns), SET(basis, basis_name(item->basis)));
    free(check);
    ARRAY_EACH (figure, &item->figures.list)
        ROW_INSERT(run->rows, "derived_advice_figure", SET(advice_id, id), SET(name, figure->name),
                   SET(value, figure->value), SET(text, figure->text));
    ARRAY_EACH (op, &item->ops)
        ROW_WRITE(run->rows, "INSERT OR IGNORE INTO derived_advice_layer", "", SET(advice_id, id),
                  SET(layer_id, op_site(model, *op)->layer_id));
}

void store_items(const struct step_model *model, struct items *items, const char *action,
                 int64_t *last_id)
{
    ARRAY_SORT(&items->list, by_gain);
    for (size_t i = 0; i < items->list.count; i++)
        store_item(model, &items->list.items[i], ++*last_id, action, (int64_t)i + 1);
}

void store_curve(const struct step_model *model, const struct curve *curve)
{
    const struct run *run = model->run;
    if (curve->missing_reason)
        ROW_INSERT(run->rows, "derived_missing_curve", SET(step_kind, model->kind->name),
                   SET(reason, curve->missing_reason));
    ARRAY_EACH (point, &curve->points)
        ROW_INSERT(
            run->rows, "derived_batch_point", SET(step_kind, model->kind->name),
            SET(batch, point->batch), SET_ROUNDED(bytes, point->bytes),
            SET_ROUNDED(time_ns, point->time_ns),
            SET(launch_bound, isnan(point->time_ns) ? UNKNOWN : point->is_launch_bound),
            SET_ROUNDED(memory_bytes, point->memory_bytes),
            SET(fits, run->device.memory_bytes || is_known(curve->largest_batch)
                          ? !point->is_too_large
                          : UNKNOWN),
            SET(largest_batch, curve->largest_batch), SET(is_current, point == curve->current),
            SET(basis, basis_name(point == curve->current ? model->basis : BASIS_ESTIMATED)));
}
