/* Things to do. An action is one remedy with all the places that it would change. */
#pragma once

#include "analyzers/advice/items.h"
#include "analyzers/advice/remedy_kinds.h"

/* The least and the most that a step may save. */
struct gain_range {
    double low_bytes, high_bytes; /* equal where there is no range */
    const char *risk;             /* a sentence on what would make it so low; or NULL */
};

struct action {
    const char *remedy_id;
    const struct remedy_kind *kind;
    struct items places; /* with the gains of this action done alone */
    bool needs_others;   /* alone it gains nothing, so the gains are on top of the other actions' */
    struct gain_range range;
    double merit; /* for ranking */
};

struct action_list {
    ARRAY(struct action) list;
};

/* NULL where none has that remedy. */
struct action *find_action(const struct action_list *actions, const char *remedy_id);

/* False for a place of the remedy that the action includes. */
bool is_own_place(const struct action *action, const struct item *place);

/* False where the items of a costly remedy gain too little to make an action. */
bool is_worth_its_cost(const struct step_model *model, const struct items *items,
                       const char *remedy_id);

/* The group in which it ranks. */
enum side_effect action_tier(const struct action *action);

/* Puts first what to do first. `items` has the gains of all remedies applied together. */
void rank_actions(const struct step_model *model, const struct items *items,
                  struct action_list *actions);

/* Stores the actions with their places. Ids of places go on from `*last_id`. */
void store_actions(const struct step_model *model, struct action_list *actions, int64_t *last_id);
void action_list_free(struct action_list *actions);
