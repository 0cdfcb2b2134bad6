/* The advice for one kind of step, and its rows in the database. */
#pragma once

#include "analyzers/advice/curve.h"
#include "analyzers/advice/rule.h"

struct item {
    const char *kind;
    struct wording wording;
    char *check_command;
    uint32_t layer_id;
    ARRAY(int) ops; /* of the study, that it changes */
    int64_t places;
    double saved_bytes;
    double saved_ns;
    enum basis basis;
};

struct items {
    ARRAY(struct item) list;
};

void items_free(struct items *items);

/* Sorts the items by the time that they save. Ids go on from `*last_id`. */
bool store_items(const struct study *study, struct items *items, int64_t *last_id,
                 struct error *error);
bool store_curve(const struct study *study, const struct curve *curve, struct error *error);
