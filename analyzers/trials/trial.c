#include "analyzers/trials/trial.h"

#include "analyzers/results/diff.h"
#include "schema/util/sentence.h"

#include <string.h>

/* Bytes are not compared where the sessions differ by more than this in how much of a step is
 * unknown, or in how much is estimated: the method's error would pass for a saving. */
enum { MOST_GAP_PERCENT = 5 };

const char *const trial_status_names[TRIAL_STATUS_COUNT] = {
    [TRIAL_NOT_TRIED] = "not_tried",
    [TRIAL_MANUAL] = "manual",
    [TRIAL_NOT_APPLICABLE] = "not_applicable",
    [TRIAL_FASTER] = "faster",
    [TRIAL_NO_CHANGE] = "no_change",
    [TRIAL_SLOWER] = "slower",
    [TRIAL_CHANGES_RESULTS] = "changes_results",
    [TRIAL_CRASHED] = "crashed",
    [TRIAL_HUNG] = "hung",
    [TRIAL_OUT_OF_MEMORY] = "out_of_memory",
    [TRIAL_RECOMPILES] = "recompiles",
    [TRIAL_TOO_FEW_STEPS] = "too_few_steps",
    [TRIAL_OUT_OF_TIME] = "out_of_time",
    [TRIAL_INTERRUPTED] = "interrupted",
};

const char *const output_match_names[OUTPUT_MATCH_COUNT] = {
    [OUTPUTS_SAME] = "same",
    [OUTPUTS_SIMILAR] = "similar",
    [OUTPUTS_UNKNOWN] = "unknown",
    [OUTPUTS_DIFFER] = "differs",
};

struct trial trial_new(const char *remedy)
{
    return (struct trial){
        .remedy = remedy,
        .batch = UNKNOWN,
        .predicted_saved_bytes = NAN,
        .predicted_saved_bytes_low = NAN,
        .predicted_saved_bytes_high = NAN,
        .predicted_saved_ns = NAN,
        .session_id = UNKNOWN,
        .outputs = {OUTPUTS_NOT_SEEN, NAN, NAN},
        .warm_up_ns = NAN,
        .peak_memory_bytes = NAN,
        .wall_ns = NAN,
        .busy_share = NAN,
        .bytes = NAN,
        .saved_bytes = NAN,
        .step_ns = NAN,
        .spreads = {NAN, NAN},
        .speedup = NAN,
        .noise = NAN,
    };
}

struct trial *experiment_add(struct experiment *experiment, const char *remedy)
{
    struct trial *trial = ARRAY_PUSH(&experiment->trials);
    *trial = trial_new(intern_keep(&experiment->texts, remedy));
    trial->batch = experiment->baseline.batch;
    trial->is_planned = true;
    return trial;
}

static void trial_free(struct trial *trial)
{
    free(trial->times.items);
    free(trial->lines.items);
}

size_t experiment_count_planned(const struct experiment *experiment)
{
    size_t count = 0;
    ARRAY_EACH (trial, &experiment->trials)
        count += trial->is_planned;
    return count;
}

void experiment_free(struct experiment *experiment)
{
    trial_free(&experiment->baseline);
    ARRAY_EACH (trial, &experiment->trials)
        trial_free(trial);
    free(experiment->trials.items);
    intern_free(&experiment->texts);
}

const char *experiment_keep(struct experiment *experiment, char *text)
{
    const char *kept = intern_keep(&experiment->texts, text);
    free(text);
    return kept;
}

void trial_add_note(struct experiment *experiment, struct trial *trial, char *note)
{
    struct sentence notes = {text_copy(trial->notes)};
    sentence_list(&notes, " ", "%s", note);
    trial->notes = experiment_keep(experiment, notes.text);
    free(note);
}

static bool load_estimated_percent(sqlite3 *db, const struct summary *summary, int64_t *percent,
                                   struct error *error)
{
    return query_scalar(
        db, percent, error,
        "SELECT coalesce(100 * total((basis = 'estimated') * total_bytes)"
        " / total(total_bytes), 0) FROM sites WHERE session_id = ? AND step_kind = ?",
        "it", summary->id, summary->kind->name);
}

static bool has_comparable_bytes(const struct diff *diff)
{
    const struct kind_summary *before = diff->before.kind, *after = diff->after.kind;
    return diff->measure == MEASURE_BYTES && before->basis && after->basis &&
           before->steady_steps > 0 && after->steady_steps > 0 &&
           fabs(diff_unknown_percent(before) - diff_unknown_percent(after)) <= MOST_GAP_PERCENT;
}

static void take_bytes(struct experiment *experiment, struct trial *trial, const struct diff *diff)
{
    int64_t batch = experiment->baseline.batch;
    bool is_at_equal_tokens = diff->by_token && trial->batch == batch;
    struct diff_total total =
        diff->totals[is_at_equal_tokens ? DIFF_BYTES_AT_EQUAL_TOKENS : DIFF_BYTES];
    double share_of_step = trial->batch == batch ? 1 : (double)batch / (double)trial->batch;
    trial->bytes = total.after;
    trial->saved_bytes = total.before - total.after * share_of_step;
    /* The names of the bases sort from the weakest. */
    const char *before = diff->before.kind->basis, *after = diff->after.kind->basis;
    trial->basis = intern_keep(&experiment->texts, strcmp(before, after) < 0 ? before : after);
}

bool trial_read_session(sqlite3 *db, struct experiment *experiment, struct trial *trial,
                        struct error *error)
{
    struct diff diff;
    struct diff_request request = {experiment->baseline.session_id, trial->session_id,
                                   .grouping_given = true, .grouping = BY_CLASS};
    int64_t estimated_before, estimated_after;
    bool ok = diff_load(db, &request, &diff, error) &&
              load_estimated_percent(db, &diff.before, &estimated_before, error) &&
              load_estimated_percent(db, &diff.after, &estimated_after, error);
    if (ok)
        trial->busy_share = ratio_of(diff.after.kind->busy_ns, diff.after.kind->step_time_ns);
    if (ok && trial == &experiment->baseline && diff.after.kind->micro_steps > 1)
        trial_add_note(
            experiment, trial,
            text_format("Bytes and predictions are for one of a step's %.0f micro-steps.",
                        diff.after.kind->micro_steps));
    if (ok && has_comparable_bytes(&diff) &&
        llabs(estimated_after - estimated_before) <= MOST_GAP_PERCENT)
        take_bytes(experiment, trial, &diff);
    diff_free(&diff);
    return ok;
}
