/* What a rule would do to a step, and what comes of doing it. */
#pragma once

#include "analyzers/advice/step_model.h"

struct op_plan {
    int place;           /* ops that change together name one of themselves; NO_OP for no change */
    int kernel;          /* as in op_state; NO_OP where the op is no longer run at all */
    double wasted_bytes; /* measured traffic that goes, though the tensors stay as they are */
    double busy_ns;      /* its new time; NAN lets that follow from its bytes */
    bool is_generated;   /* a compiler's kernel takes the place of its own */
};

struct plan {
    struct op_plan *ops;
    struct flow flow; /* the model's, with accesses as they would become */
};

/* The places that have the same ops, changed together. Figures are per step. */
struct change {
    ARRAY(int) ops;
    size_t lead_op_count;    /* these first ones are of the pattern that the change is named for */
    struct name_list labels; /* of that pattern */
    int64_t places;
    int64_t other_places; /* of those, the ones with other patterns */
    int first_place;
    int example;          /* the op that moves most bytes */
    double bytes;         /* of its ops, before */
    double tensor_bytes;  /* likewise */
    double busy_ns;       /* likewise */
    double removed_bytes; /* of tensor_bytes, and those wasted */
    double saved_bytes;
    double saved_ns;
    double saved_busy_ns; /* more than saved_ns where the device would only wait longer */
    double roomy_bytes;   /* the step model's, once this is applied */
    enum basis basis;
};

struct changes {
    ARRAY(struct change) list;
};

/* A plan that changes nothing yet. */
struct plan plan_begin(const struct step_model *model);
void plan_free(struct plan *plan);

/* Takes back every place that has an op with unknown bytes, so that no saving rests on them. */
void plan_drop_unknown_places(const struct step_model *model, struct plan *plan);

/* Sorts the planned places into at most `limit` changes, largest first. The last takes all that
 * are too many, or too small to stand alone. */
struct changes plan_changes(const struct step_model *model, const struct plan *plan, size_t limit);
void changes_free(struct changes *changes);
