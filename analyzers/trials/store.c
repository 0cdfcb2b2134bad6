#include "schema/store.h"
#include "analyzers/trials/judge.h"
#include "schema/session_rows.h"

static void store_trial(struct session_rows *rows, const struct experiment *experiment,
                        const struct trial *trial, int64_t id)
{
    const struct trial *baseline = &experiment->baseline;
    struct speedup_range range = trial_speedup_range(baseline, trial);
    ROW_INSERT(
        rows, "trial", SET(id, id), SET(trial_session_id, trial->session_id),
        SET(remedy, trial->remedy), SET(layers, trial->layers), SET(batch, trial->batch),
        SET(status, trial == baseline ? "baseline" : trial_status_names[trial->status]),
        SET(reason, trial->reason), SET(notes, trial->notes), SET(last_output, trial->last_output),
        SET(recommended, trial->is_recommended), SET(step, experiment->step),
        SET(runs, (int64_t)trial->times.count), SET_ROUNDED(step_time_ns, trial->step_ns),
        SET_ROUNDED(spread_ns, trial->step_ns * trial_spread(trial)), SET(speedup, trial->speedup),
        SET(speedup_low, range.low), SET(speedup_high, range.high),
        SET(noise_percent, 100 * expm1(trial->noise)),
        SET_ROUNDED(predicted_saved_ns, trial->predicted_saved_ns),
        SET_ROUNDED(predicted_saved_bytes, trial->predicted_saved_bytes),
        SET_ROUNDED(predicted_saved_bytes_low, trial->predicted_saved_bytes_low),
        SET_ROUNDED(predicted_saved_bytes_high, trial->predicted_saved_bytes_high),
        SET_ROUNDED(bytes, trial->bytes), SET_ROUNDED(saved_bytes, trial->saved_bytes),
        SET(basis, trial->basis), SET_ROUNDED(peak_memory_bytes, trial->peak_memory_bytes),
        SET_ROUNDED(warm_up_ns, trial->warm_up_ns), SET_ROUNDED(wall_ns, trial->wall_ns),
        SET(outputs, output_match_names[trial->outputs.match]),
        SET(output_difference, trial->outputs.difference),
        SET(output_tolerance, trial->outputs.tolerance), SET(output_note, trial->outputs.text));
    ARRAY_EACH (line, &trial->lines)
        ROW_INSERT(rows, "trial_line", SET(trial_id, id),
                   SET(position, (int64_t)(line - trial->lines.items) + 1),
                   SET(remedy, line->remedy), SET(file, line->file),
                   SET(before_line, line->before_line), SET(text, line->text));
}

/* The baseline's session may have been removed meanwhile, and must then get no rows. */
static bool replace_rows(sqlite3 *db, const struct experiment *experiment, struct error *error)
{
    int64_t baseline_id = experiment->baseline.session_id, exists;
    if (!query_scalar(db, &exists, error, "SELECT 1 FROM session WHERE id = ?", "i", baseline_id) ||
        !query_run(db, error, "DELETE FROM trial WHERE session_id = ?", "i", baseline_id) ||
        !query_run(db, error, "DELETE FROM trial_line WHERE session_id = ?", "i", baseline_id))
        return false;
    if (!is_known(exists))
        return FAIL(error, "the baseline's session has been removed");
    struct session_rows rows = {db, baseline_id};
    store_trial(&rows, experiment, &experiment->baseline, 0);
    for (size_t i = 0; i < experiment->trials.count; i++)
        store_trial(&rows, experiment, &experiment->trials.items[i], (int64_t)i + 1);
    return rows_finish(&rows, error);
}

bool experiment_store(sqlite3 *db, const struct experiment *experiment, struct error *error)
{
    return store_begin(db, error) && store_finish(db, replace_rows(db, experiment, error), error);
}
