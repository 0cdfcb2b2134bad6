#include "analyzers/results/sweep.h"

#include "schema/util/match.h"

#include <stdio.h>

int64_t sweep_batch(const char *parameter, const char *value)
{
    char *end;
    int64_t batch = strtoll(value, &end, 10);
    bool is_batch =
        MATCH_ANY(parameter, nocase_is, "batch", "batch_size", "batch-size", "batchsize", "bs");
    return is_batch && !*end && batch > 0 && batch <= INT32_MAX ? batch : UNKNOWN;
}

static struct sweep_row row_without_figures(struct sweep *sweep, const struct sweep_run *run)
{
    char status[32] = "nothing recorded";
    if (run->exit_status)
        snprintf(status, sizeof status, "failed (exit %d)", run->exit_status);
    return (struct sweep_row){
        .value = run->value,
        .status = intern_keep(&sweep->texts, status),
        .session_id = known_to_real(run->session_id),
        .samples = known_to_real(sweep_batch(sweep->parameter, run->value)),
        .bytes = NAN,
        .period_ns = NAN,
        .energy_joules = NAN,
        .bytes_per_sample = NAN,
        .samples_per_s = NAN,
        .joules_per_sample = NAN,
        .predicted_bytes_per_sample = NAN,
    };
}

static void fill_figures(struct sweep *sweep, const struct summary *summary, struct sweep_row *row)
{
    const struct kind_summary *kind = summary->kind;
    row->status = "ok";
    row->basis = intern_keep(&sweep->texts, kind->basis);
    row->level = intern_keep(&sweep->texts, summary->level);
    row->samples = isnan(row->samples) ? kind->samples : row->samples;
    row->bytes = kind->has_enough_bytes ? kind->bytes : NAN;
    row->period_ns = kind->step_time_ns;
    row->time_basis = intern_keep(&sweep->texts, kind->time_basis);
    row->energy_joules = kind->energy_joules;
    row->bytes_per_sample = ratio_of(row->bytes, row->samples);
    row->samples_per_s = 1e9 * ratio_of(row->samples, row->period_ns);
    row->joules_per_sample = ratio_of(row->energy_joules, row->samples);
    sweep->measured_rows++;
}

/* A session's curve says nothing about any parameter but the batch. */
static void predict(const struct summary *summary, const char *value, struct sweep *sweep)
{
    ARRAY_EACH (row, &sweep->rows) {
        double batch = known_to_real(sweep_batch(sweep->parameter, row->value));
        row->predicted_bytes_per_sample = summary_curve_bytes(summary, batch) / batch;
        if (!isnan(row->predicted_bytes_per_sample))
            sweep->predicted_from = value;
    }
}

bool sweep_load(sqlite3 *db, const char *parameter, const struct sweep_run *runs, size_t run_count,
                struct sweep *sweep, struct error *error)
{
    *sweep = (struct sweep){.parameter = parameter};
    for (size_t i = 0; i < run_count; i++)
        *ARRAY_PUSH(&sweep->rows) = row_without_figures(sweep, &runs[i]);

    bool ok = true;
    for (size_t i = 0; ok && i < run_count; i++) {
        if (runs[i].exit_status || !is_known(runs[i].session_id))
            continue;
        struct summary summary;
        ok = summary_load(db, runs[i].session_id, NULL, &summary, error);
        if (ok)
            fill_figures(sweep, &summary, &sweep->rows.items[i]);
        if (ok && !sweep->predicted_from)
            predict(&summary, runs[i].value, sweep);
        summary_free(&summary);
    }
    return ok;
}

void sweep_free(struct sweep *sweep)
{
    free(sweep->rows.items);
    intern_free(&sweep->texts);
    *sweep = (struct sweep){0};
}
