#include "analyzers/advice/actions.h"

#include "analyzers/advice/remedies.h"

#include <string.h>

struct action *find_action(const struct action_list *actions, const char *remedy_id)
{
    ARRAY_EACH (action, &actions->list)
        if (remedy_id && strcmp(action->remedy_id, remedy_id) == 0)
            return action;
    return NULL;
}

void action_list_free(struct action_list *actions)
{
    ARRAY_EACH (action, &actions->list)
        items_free(&action->places);
    free(actions->list.items);
}

bool is_own_place(const struct action *action, const struct item *place)
{
    return strcmp(place->remedy->id, action->remedy_id) == 0;
}

/* The share of the step's time that its own places save. Bytes only break ties. */
static double merit_of(const struct step_model *model, const struct items *items,
                       const struct action *action)
{
    const struct items *places =
        action->kind->is_general && !action->needs_others ? items : &action->places;
    double merit = 0;
    ARRAY_EACH (place, &places->list) {
        if (!is_own_place(action, place))
            continue;
        if (place->rule == &launches_rule && step_bound(&model->pace) == BOUND_LAUNCH)
            return INFINITY;
        merit += or_zero((place->saved_ns + place->saved_stall_ns) / model->pace.time_ns) +
                 1e-3 * or_zero(place->saved_bytes / model->step_bytes);
    }
    return (1 - action->kind->discount) * merit;
}

bool is_worth_its_cost(const struct step_model *model, const struct items *items,
                       const char *remedy_id)
{
    double least_share = remedy_kind(remedy_id)->least_time_share, saved_ns = 0;
    ARRAY_EACH (item, &items->list)
        saved_ns += strcmp(item->remedy->id, remedy_id) == 0 ? item->saved_ns : 0;
    return least_share == 0 || !(saved_ns < least_share * model->pace.time_ns);
}

enum side_effect action_tier(const struct action *action)
{
    return action->kind->is_standard_practice ? CHANGES_NOTHING : action->kind->side_effect;
}

static int by_rank(const void *a, const void *b)
{
    const struct action *first = a, *second = b;
    int order = COMPARE(action_tier(first), action_tier(second));
    order = order ? order : COMPARE(second->merit, first->merit);
    return order ? order : strcmp(first->remedy_id, second->remedy_id);
}

void rank_actions(const struct step_model *model, const struct items *items,
                  struct action_list *actions)
{
    ARRAY_EACH (action, &actions->list)
        action->merit = merit_of(model, items, action);
    ARRAY_EACH (action, &actions->list) {
        const struct action *part = find_action(actions, action->kind->includes);
        if (part)
            action->merit = fmin(action->merit, nextafter(part->merit, -INFINITY));
    }
    ARRAY_SORT(&actions->list, by_rank);
}

void store_actions(const struct step_model *model, struct action_list *actions, int64_t *last_id)
{
    static const char *const side_effects[] = {
        [CHANGES_RESULTS] = "results", [CHANGES_JOB] = "job"};
    int64_t priority = 0;
    ARRAY_EACH (action, &actions->list) {
        int64_t first_id = *last_id + 1;
        store_items(model, &action->places, action->remedy_id, last_id);
        const struct item *lead = action->places.list.items;
        while (!is_own_place(action, lead))
            lead++;
        double scale =
            action->range.low_bytes < action->range.high_bytes ? bytes_scale(model) : NAN;
        ROW_INSERT(
            model->run->rows, "derived_action", SET(step_kind, model->kind->name),
            SET(remedy, action->remedy_id), SET(priority, ++priority),
            SET(summary, action->kind->title ? action->kind->title : lead->summary),
            SET(changes, side_effects[action->kind->side_effect]),
            SET(includes, action->kind->includes), SET(is_alone, !action->needs_others),
            SET(lead_id, first_id + (lead - action->places.list.items)),
            SET(framework, model->framework == FRAMEWORK_MINDSPORE ? "mindspore" : "pytorch"),
            SET_ROUNDED(saved_bytes_low, scale * action->range.low_bytes),
            SET_ROUNDED(saved_bytes_high, scale * action->range.high_bytes),
            SET(risk, action->range.risk), SET_ID(batch, lead->other_batch));
    }
}
