/* The things to do about one kind of step, read from the view `actions` and those below it. Gains
 * are per step, for the action done alone. Unknown is NAN or NULL. */
#pragma once

#include "schema/query.h"

struct figure_summary {
    const char *name, *text; /* text is NULL for a number */
    double value;
};

/* The places of an action that have the same ops. */
struct place_summary {
    int64_t id;
    const char *rule, *kind, *summary, *evidence, *how, *layer, *source;
    double is_included; /* 1 if it is a place of the remedy that the action includes */
    double places, saved_bytes, saved_percent, saved_ns;
    ARRAY(struct figure_summary) figures;
};

struct action_summary {
    const char *remedy; /* the stable id */
    const char *framework;
    const char *summary, *how, *layer, *source, *check_command, *basis, *input_basis, *level;
    const char *changes;     /* "results" or "job"; NULL if it changes neither */
    const char *includes;    /* a remedy that comes with it, and whose gain is part of its own */
    const char *try_command; /* left for a command to fill in */
    const char *risk;        /* what would make the gain as low as saved_bytes_low */
    double is_alone;         /* 0 if the gain comes only on top of the other actions' */
    double priority;
    double saved_bytes, saved_bytes_low, saved_bytes_high, saved_percent, saved_ns;
    double batch;                       /* the advised size, for the remedy "batch" */
    ARRAY(struct place_summary) places; /* largest gain first */
    ARRAY(const char *) layers;         /* all that have a task which it would change */
};

/* One of the heaviest layers, or of the heaviest ops where `layer` is NULL. */
struct heavy_layer {
    const char *layer, *op, *source, *remedy, *sentence, *basis, *level;
    double position, bytes, time_ns, floor_ns;
};

struct actions {
    ARRAY(struct action_summary) list; /* what to do first comes first */
    ARRAY(struct heavy_layer) heaviest;
    struct intern_table texts;
};

/* Free the actions whether or not this succeeds. */
bool actions_load(sqlite3 *db, int64_t session_id, const char *step_kind, struct actions *actions,
                  struct error *error);
void actions_free(struct actions *actions);
