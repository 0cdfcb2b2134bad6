/* Two sessions side by side. Figures are per step and NAN where unknown; a change is after less
 * before, so a saving is negative. */
#pragma once

#include "analyzers/results/ranking.h"

/* What rows are compared and ordered by. */
enum diff_measure {
    MEASURE_BYTES,
    MEASURE_TENSOR_BYTES, /* the levels differ, or one session's traffic is unknown */
    MEASURE_TIME,         /* its tensor bytes are unknown too */
};

struct diff_row {
    const char *name;
    const char *status;   /* "new", "vanished", "merged", "noise", or NULL for a plain change */
    double merged_layers; /* those below this one that only one session has, counted in with it */
    double before_bytes, after_bytes, change_bytes, change_percent;
    double before_tensor_bytes, after_tensor_bytes, tensor_change_percent;
    double before_ns, after_ns, change_ns, time_change_percent;
    double noise_bytes; /* a change of bytes up to this is usual from step to step */
};

enum diff_figure {
    DIFF_BYTES,
    DIFF_TENSOR_BYTES,
    DIFF_TIME,
    DIFF_ENERGY,
    DIFF_BYTES_PER_SAMPLE,
    DIFF_TIME_PER_SAMPLE,
    DIFF_ENERGY_PER_SAMPLE,
    DIFF_BYTES_PER_TOKEN,
    DIFF_TIME_PER_TOKEN,
    DIFF_BYTES_AT_EQUAL_TOKENS, /* a later step with the tokens of an earlier one */
    DIFF_TIME_AT_EQUAL_TOKENS,
    DIFF_FIGURE_COUNT
};

struct diff_total {
    double before, after, change_percent;
    bool within_noise;
};

/* The earlier session's advice of one kind, and what happened in the layers that it named. If some
 * of its items were applied, it stands for those alone. */
struct diff_prediction {
    const char *kind;
    const char *summary;  /* of the first item */
    const char *remedies; /* their ids, with commas between them */
    double items, priority;
    double predicted_bytes, predicted_percent, predicted_ns; /* changes, like the rest */
    double predicted_bytes_low, predicted_bytes_high; /* for the whole step; NAN without a range */
    bool applied;                                     /* otherwise the actual change is unknown */
    bool shows_in_kernels; /* it is to compile, and only the later step has a compiler's kernels */
    bool has_gained;       /* in tasks, bytes or time */
    bool is_side_effect;   /* it is no longer given, but other layers changed far more */
    double actual_bytes, actual_percent, actual_ns;
    const char *overlaps; /* an earlier kind under which some of its layers count, or NULL */
};

/* A sort of work, such as layout copies, whose time in a step changed much. */
struct diff_shift {
    const char *work;
    double before_ns, after_ns, change_ns;
};

struct diff_request {
    int64_t before_id, after_id;
    const char *step_kind; /* NULL for the main kinds */
    bool grouping_given;   /* otherwise the finest in which most of the two steps match */
    enum grouping grouping;
};

struct diff {
    struct summary before, after;
    enum grouping grouping;
    enum diff_measure measure;
    bool by_token;  /* steps vary in size, so limits and advice compare at equal tokens */
    bool is_traced; /* step times are, since a session has no untraced one */
    struct diff_total totals[DIFF_FIGURE_COUNT];
    ARRAY(struct diff_row) rows;     /* largest change first; they sum to the step */
    ARRAY(struct diff_shift) shifts; /* largest rise first */
    ARRAY(struct diff_prediction) predictions;
    bool predicts_by_layer; /* otherwise the first that was applied is set against the whole step */
    double curve_bytes; /* where the batch changed: the earlier batch curve at the later batch */
    text_list warnings;
    struct intern_table texts;
};

/* Free the diff whether or not this succeeds. */
bool diff_load(sqlite3 *db, const struct diff_request *request, struct diff *diff,
               struct error *error);
void diff_free(struct diff *diff);

/* Whether both batch sizes are known, and differ. */
bool diff_batch_changed(const struct diff *diff);

/* The same for the tokens of a step. */
bool diff_tokens_changed(const struct diff *diff);

/* The share of a kind's task time that has no bytes. Collectives are left out, since their time
 * is mostly a wait for other ranks. */
double diff_unknown_percent(const struct kind_summary *kind);

static inline bool diff_is_traffic(enum diff_figure figure)
{
    return figure == DIFF_BYTES || figure == DIFF_BYTES_PER_SAMPLE ||
           figure == DIFF_BYTES_PER_TOKEN || figure == DIFF_BYTES_AT_EQUAL_TOKENS;
}
