/* The advice for one kind of step, and its rows in the database. */
#pragma once

#include "analyzers/advice/rule.h"

struct curve;

struct items {
    ARRAY(struct item) list;
};

/* An item for the whole step, with no gain or figures yet. */
struct item item_begin(const struct step_model *model, const struct rule *rule);

/* Takes over the item, and gives it its remedy and its words. */
void items_add(const struct step_model *model, struct items *items, struct item *item);

/* Adds an op that the item changes, and gives what it gains by the states in `after`. */
struct op_gain item_add_op(struct item *item, const struct step_model *model,
                           const struct op_state *after, int op);

bool items_have_rule(const struct items *items, const struct rule *rule);

void item_free(struct item *item);
void items_free(struct items *items);

/* Reports show the mean over ranks, so a saving on a rank that moves more is scaled down to it. */
double bytes_scale(const struct step_model *model);

/* Sorts the items by the time that they save. Ids go on from `*last_id`. They are the places of the
 * action with that remedy id, or rows of the view `advice` if it is NULL. */
void store_items(const struct step_model *model, struct items *items, const char *action,
                 int64_t *last_id);
void store_curve(const struct step_model *model, const struct curve *curve);
