#include "analyzers/results/trials.h"

typedef struct trial_summary row;

#define RUN_FIELDS                                                                                 \
    GET(row, session_id), GET(row, batch), GET(row, runs), GET(row, step_time_ns),                 \
        GET(row, spread_ns), GET(row, bytes), GET(row, basis), GET(row, level),                    \
        GET(row, peak_memory_bytes), GET(row, wall_ns), GET(row, notes), GET(row, outputs),        \
        GET(row, output_difference), GET(row, output_note)

static struct query select_baseline(sqlite3 *db, int64_t baseline_id)
{
    static const struct field fields[] = {RUN_FIELDS, GET(row, step), {0}};
    return query_select(db, fields, "FROM baselines WHERE session_id = ?", "i", baseline_id);
}

static struct query select_trials(sqlite3 *db, int64_t baseline_id)
{
    static const struct field fields[] = {RUN_FIELDS,
                                          GET(row, id),
                                          GET(row, baseline_id),
                                          GET(row, remedy),
                                          GET(row, layers),
                                          GET(row, status),
                                          GET(row, reason),
                                          GET(row, last_output),
                                          GET(row, recommended),
                                          GET(row, speedup),
                                          GET(row, speedup_low),
                                          GET(row, speedup_high),
                                          GET(row, noise_percent),
                                          GET(row, saved_ns),
                                          GET(row, predicted_saved_ns),
                                          GET(row, saved_bytes),
                                          GET(row, predicted_saved_bytes),
                                          GET(row, predicted_saved_bytes_low),
                                          GET(row, predicted_saved_bytes_high),
                                          GET(row, startup_ns),
                                          GET(row, output_tolerance),
                                          {0}};
    return query_select(db, fields, "FROM trials WHERE baseline_id = ? ORDER BY id", "i",
                        baseline_id);
}

static struct query select_lines(sqlite3 *db, int64_t baseline_id, int64_t trial_id)
{
    typedef struct line_summary line;
    static const struct field fields[] = {
        GET(line, remedy), GET(line, file), GET(line, before_line), GET(line, text), {0}};
    return query_select(db, fields,
                        "FROM trial_lines WHERE baseline_id = ? AND trial_id = ?"
                        " ORDER BY file, before_line, position",
                        "ii", baseline_id, trial_id);
}

bool trials_load(sqlite3 *db, int64_t baseline_id, struct trials *trials, struct error *error)
{
    static const struct field fields[] = {
        GET(struct trials, name), GET(struct trials, command), GET(struct trials, device), {0}};
    *trials = (struct trials){0};
    struct intern_table *texts = &trials->texts;
    bool ok = query_row(query_select(db, fields, "FROM sessions WHERE id = ?", "i", baseline_id),
                        trials, texts, error) &&
              query_row(select_baseline(db, baseline_id), &trials->baseline, texts, error) &&
              QUERY_ROWS(select_trials(db, baseline_id), &trials->list, texts, error);
    ARRAY_EACH (trial, &trials->list) {
        ok = ok && QUERY_ROWS(select_lines(db, baseline_id, known_from_real(trial->id)),
                              &trial->lines, texts, error);
        if (trial->recommended)
            trials->recommended = trial;
    }
    return ok;
}

void trials_free(struct trials *trials)
{
    ARRAY_EACH (trial, &trials->list)
        free(trial->lines.items);
    free(trials->list.items);
    intern_free(&trials->texts);
}
