/* The key table. Dispatch, the help screen and the hints at the bottom all read it. */
#pragma once

#include <stddef.h>

enum action {
    ACTION_NONE,
    ACTION_NEXT_VIEW,
    ACTION_PREVIOUS_VIEW,
    ACTION_GO_TO_VIEW,
    ACTION_OPEN,
    ACTION_BACK,
    ACTION_CLOSE,
    ACTION_QUIT,
    ACTION_UP,
    ACTION_DOWN,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_FIRST,
    ACTION_LAST,
    ACTION_EXPAND,
    ACTION_COLLAPSE,
    ACTION_SEARCH,
    ACTION_NEXT_MATCH,
    ACTION_PREVIOUS_MATCH,
    ACTION_FILTER,
    ACTION_SORT_LEFT,
    ACTION_SORT_RIGHT,
    ACTION_REVERSE,
    ACTION_TREE,
    ACTION_GROUP,
    ACTION_REPEATS,
    ACTION_PHASE,
    ACTION_EDIT,
    ACTION_STEP_KIND,
    ACTION_RANK,
    ACTION_SESSIONS,
    ACTION_COMPARE,
    ACTION_NOTES,
    ACTION_ON_CHIP,
    ACTION_COLLECTIVES,
    ACTION_MEMORY,
    ACTION_SQL,
    ACTION_HELP,
    ACTION_REDRAW,
    /* Only the mouse gives these. */
    ACTION_SELECT,
    ACTION_FOLD_ROW,
    ACTION_SORT_BY,
};

/* An action, with the view, row or column that it is about. */
struct request {
    enum action action;
    int index;
};

enum { MAX_BOUND_KEYS = 7 };

struct binding {
    const char *section; /* a heading, on the first row under it */
    enum action action;
    int keys[MAX_BOUND_KEYS]; /* the place of the pressed one is the request's index */
    const char *help;
};

extern const struct binding bindings[];
extern const size_t binding_count;

struct request request_for_key(int key);

/* The label of the action's first key, or NULL. */
const char *action_key_label(enum action action);
