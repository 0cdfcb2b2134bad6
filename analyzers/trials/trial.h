/* One `memprof try`: a baseline, and the changes that were set against it. Unknown is NAN, UNKNOWN
 * or NULL. The experiment's table owns all text. */
#pragma once

#include "schema/query.h"

enum trial_status {
    TRIAL_NOT_TRIED,
    TRIAL_MANUAL, /* advised, but memprof cannot make the change */
    TRIAL_NOT_APPLICABLE,
    TRIAL_FASTER,
    TRIAL_NO_CHANGE,
    TRIAL_SLOWER,
    TRIAL_CHANGES_RESULTS, /* this and those after it are failures */
    TRIAL_CRASHED,
    TRIAL_HUNG,
    TRIAL_OUT_OF_MEMORY,
    TRIAL_RECOMPILES,
    TRIAL_TOO_FEW_STEPS,
    TRIAL_OUT_OF_TIME,
    TRIAL_INTERRUPTED,
    TRIAL_STATUS_COUNT
};

/* From the best to the worst. */
enum output_match {
    OUTPUTS_NOT_SEEN,
    OUTPUTS_SAME,
    OUTPUTS_SIMILAR,
    OUTPUTS_UNKNOWN,
    OUTPUTS_DIFFER,
    OUTPUT_MATCH_COUNT
};

/* As the view `trials` and the Python module spell them. */
extern const char *const trial_status_names[TRIAL_STATUS_COUNT];
extern const char *const output_match_names[OUTPUT_MATCH_COUNT];

struct output_check {
    enum output_match match;
    double difference, tolerance; /* as shares of the largest output */
    const char *text;
};

/* The untraced step time of one process. */
struct run_time {
    double step_ns;
    double spread_ns; /* how far off that may be within the process, 19 times in 20, or NAN */
};

/* To be inserted before a line of the unedited file. */
struct added_line {
    const char *remedy, *file, *text;
    int64_t before_line;
};

/* Runs stray far more often to the slow side, so each side has a spread of its own. */
enum pace { FAST, SLOW, PACE_COUNT };

struct trial {
    const char *remedy; /* an id, or several with '+' between them */
    const char *layers; /* patterns or paths, one on each line; NULL for the whole model */
    int64_t batch;      /* the value of {batch} */
    double predicted_saved_bytes, predicted_saved_ns;
    double predicted_saved_bytes_low, predicted_saved_bytes_high;
    bool is_combination;
    bool is_planned; /* and has not run yet */

    /* What its runs showed. */
    int64_t session_id;
    enum trial_status status;
    const char *reason, *last_output, *notes;
    ARRAY(struct run_time) times;
    struct output_check outputs;
    ARRAY(struct added_line) lines;
    double warm_up_ns, peak_memory_bytes;
    double wall_ns;    /* of its first run, with storing and analysis */
    double busy_share; /* of a step, in which the device works */
    double bytes, saved_bytes;
    const char *basis;

    /* From trials_judge(). Spreads and noise are natural logarithms of ratios. */
    double step_ns;
    double spreads[PACE_COUNT]; /* a run lies within these of `step_ns`, 19 times in 20 */
    double speedup;             /* for each sample, where the batch differs from the baseline's */
    double noise;               /* how far towards 1 the true speed-up may lie */
    bool is_recommended;
};

struct experiment {
    struct trial baseline;
    const char *step; /* what one step is, in words */
    ARRAY(struct trial) trials;
    struct intern_table texts;
};

/* With every figure unknown. */
struct trial trial_new(const char *remedy);

/* Adds a planned trial, whose address holds until the next is added. */
struct trial *experiment_add(struct experiment *experiment, const char *remedy);

size_t experiment_count_planned(const struct experiment *experiment);

void experiment_free(struct experiment *experiment);

/* Keeps `text` for as long as the experiment, and frees it. */
const char *experiment_keep(struct experiment *experiment, char *text);

/* Frees `note`. */
void trial_add_note(struct experiment *experiment, struct trial *trial, char *note);

/* Sets the trial's bytes and busy share from its session, and what it saves of the baseline's. */
bool trial_read_session(sqlite3 *db, struct experiment *experiment, struct trial *trial,
                        struct error *error);

/* Replaces the rows that belong to the baseline's session, in a transaction of its own. */
bool experiment_store(sqlite3 *db, const struct experiment *experiment, struct error *error);
