#include "analyzers/summary.h"

#include "schema/facts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool load_session(sqlite3 *db, struct summary *summary, struct error *error)
{
    struct query query =
        query_begin(db,
                    "SELECT s.name, source, device, level, command, created_at, complete, assumed,"
                    " bandwidth_bytes_per_s"
                    " FROM sessions s LEFT JOIN devices d ON d.session_id = s.id WHERE s.id = ?",
                    "i", summary->id);
    if (query_next(&query))
        rows_scan(&query, &summary->texts, "ttttttbbd", &summary->name, &summary->source,
                  &summary->device, &summary->level, &summary->command, &summary->created_at,
                  &summary->complete, &summary->device_assumed, &summary->peak_bytes_per_s);
    if (!query_end(&query, error))
        return false;
    return (summary->name && summary->source && summary->level) ||
           FAIL(error, "no session %" PRId64, summary->id);
}

static bool load_counters(sqlite3 *db, struct summary *summary, struct error *error)
{
    struct query query =
        query_begin(db, "SELECT name, value FROM counters WHERE session_id = ?", "i", summary->id);
    while (query_next(&query)) {
        struct counter_summary *counter = ARRAY_PUSH(&summary->counters);
        rows_scan(&query, &summary->texts, "td", &counter->name, &counter->value);
    }
    return query_end(&query, error);
}

static bool load_notes(sqlite3 *db, struct summary *summary, struct error *error)
{
    struct query query = query_begin(
        db, "SELECT severity, text FROM notes WHERE session_id = ? ORDER BY id", "i", summary->id);
    while (query_next(&query)) {
        struct note_summary *note = ARRAY_PUSH(&summary->notes);
        rows_scan(&query, &summary->texts, "tt", &note->severity, &note->text);
    }
    return query_end(&query, error);
}

static bool load_kinds(sqlite3 *db, struct summary *summary, struct error *error)
{
    struct query query = query_begin(
        db,
        "SELECT coalesce(k.name, ''), basis, is_main, steady_steps, ranks, samples, tasks,"
        " read_bytes, write_bytes, tensor_bytes, energy_joules,"
        " k.time_ns, period_ns, untraced_time_ns, busy_ns,"
        " CASE WHEN untraced_time_ns IS NULL AND b.time_ns < 0.95 * k.time_ns THEN b.time_ns END,"
        " 100 * no_layer_share, 100 * unknown_op_share, 100 * no_bytes_share,"
        " 100 * bytes_spread,"
        " memory_percent, compute_percent, latency_percent, launch_percent, communication_percent,"
        " verdict"
        " FROM step_kinds k"
        " LEFT JOIN step_bounds b ON b.session_id = k.session_id AND b.step_kind = k.name"
        " LEFT JOIN verdicts v ON v.session_id = k.session_id AND v.step_kind = k.name"
        " WHERE k.session_id = ? ORDER BY is_main DESC, steady_steps = 0, k.id",
        "i", summary->id);
    while (query_next(&query)) {
        struct kind_summary *kind = ARRAY_PUSH(&summary->kinds);
        rows_scan(&query, &summary->texts, "ttbddddddddddddddddddddddt", &kind->name, &kind->basis,
                  &kind->is_main, &kind->steady_steps, &kind->ranks, &kind->samples, &kind->tasks,
                  &kind->read_bytes, &kind->write_bytes, &kind->tensor_bytes, &kind->energy_joules,
                  &kind->time_ns, &kind->period_ns, &kind->untraced_time_ns, &kind->busy_ns,
                  &kind->assumed_time_ns, &kind->no_layer_percent, &kind->unknown_op_percent,
                  &kind->no_bytes_percent, &kind->bytes_spread_percent, &kind->memory_percent,
                  &kind->compute_percent, &kind->latency_percent, &kind->launch_percent,
                  &kind->communication_percent, &kind->verdict);
        kind->bytes = sum_known(kind->read_bytes, kind->write_bytes);
    }
    return query_end(&query, error);
}

static bool choose_kind(struct summary *summary, const char *name, struct error *error)
{
    if (!summary->kinds.count)
        return FAIL(error, "session %" PRId64 " holds no device work", summary->id);
    summary->kind = name ? summary_find_kind(summary, name) : summary->kinds.items;
    if (summary->kind)
        return true;

    error_set(error, "session %" PRId64 " has no '%s' steps; its kinds are", summary->id, name);
    ARRAY_EACH (kind, &summary->kinds) {
        size_t used = strlen(error->message);
        snprintf(error->message + used, sizeof error->message - used, "%s '%s'",
                 kind == summary->kinds.items ? "" : ",", kind->name);
    }
    return false;
}

static bool load_has_layers(sqlite3 *db, struct summary *summary, struct error *error)
{
    int64_t found;
    bool ok = query_scalar(db, &found, error,
                           "SELECT 1 FROM layers_by_kind WHERE session_id = ? AND step_kind = ?"
                           " AND layer NOT IN (?, ?) LIMIT 1",
                           "ittt", summary->id, summary->kind->name, NO_LAYER, OPTIMIZER_LAYER);
    summary->has_layers = is_known(found);
    return ok;
}

static bool load_ranks(sqlite3 *db, struct summary *summary, struct error *error)
{
    struct query query =
        query_begin(db,
                    "SELECT rank, coalesce(read_bytes + write_bytes, read_bytes, write_bytes),"
                    " time_ns, collective_ns"
                    " FROM ranks WHERE session_id = ? AND step_kind = ? ORDER BY rank",
                    "it", summary->id, summary->kind->name);
    while (query_next(&query)) {
        struct rank_summary *rank = ARRAY_PUSH(&summary->ranks);
        rows_scan(&query, &summary->texts, "dddd", &rank->rank, &rank->bytes, &rank->time_ns,
                  &rank->collective_ns);
    }
    return query_end(&query, error);
}

static bool load_regions(sqlite3 *db, struct summary *summary, struct error *error)
{
    struct query query = query_begin(
        db,
        "SELECT first_layer, last_layer, ops, bound, repeats, bytes, time_ns, percent_of_peak"
        " FROM regions WHERE session_id = ? AND step_kind = ? AND bound = 'memory'"
        " ORDER BY time_ns DESC LIMIT ?",
        "itn", summary->id, summary->kind->name, SUMMARY_MAX_REGIONS);
    while (query_next(&query)) {
        struct region_summary *region = ARRAY_PUSH(&summary->regions);
        rows_scan(&query, &summary->texts, "ttttdddd", &region->first_layer, &region->last_layer,
                  &region->ops, &region->bound, &region->repeats, &region->bytes, &region->time_ns,
                  &region->percent_of_peak);
    }
    return query_end(&query, error);
}

static bool load_advice(sqlite3 *db, struct summary *summary, struct error *error)
{
    struct query query =
        query_begin(db,
                    "SELECT kind, layer, summary, evidence, remedy, check_command,"
                    " saved_bytes, saved_percent, saved_ns"
                    " FROM advice WHERE session_id = ? AND step_kind = ? ORDER BY priority",
                    "it", summary->id, summary->kind->name);
    while (query_next(&query)) {
        struct advice_summary *item = ARRAY_PUSH(&summary->advice);
        rows_scan(&query, &summary->texts, "ttttttddd", &item->kind, &item->layer, &item->summary,
                  &item->evidence, &item->remedy, &item->check_command, &item->saved_bytes,
                  &item->saved_percent, &item->saved_ns);
    }
    return query_end(&query, error);
}

bool summary_load(sqlite3 *db, int64_t session_id, const char *step_kind, struct summary *summary,
                  struct error *error)
{
    *summary = (struct summary){.id = session_id};
    return load_session(db, summary, error) && load_counters(db, summary, error) &&
           load_notes(db, summary, error) && load_kinds(db, summary, error) &&
           choose_kind(summary, step_kind, error) && load_has_layers(db, summary, error) &&
           load_ranks(db, summary, error) && load_regions(db, summary, error) &&
           load_advice(db, summary, error);
}

void summary_free(struct summary *summary)
{
    free(summary->counters.items);
    free(summary->notes.items);
    free(summary->kinds.items);
    free(summary->ranks.items);
    free(summary->regions.items);
    free(summary->advice.items);
    intern_free(&summary->texts);
    *summary = (struct summary){0};
}

double summary_counter(const struct summary *summary, const char *name)
{
    ARRAY_EACH (counter, &summary->counters)
        if (counter->name && strcmp(counter->name, name) == 0)
            return counter->value;
    return NAN;
}

const struct kind_summary *summary_find_kind(const struct summary *summary, const char *name)
{
    ARRAY_EACH (kind, &summary->kinds)
        if (strcmp(kind->name, name) == 0)
            return kind;
    return NULL;
}

bool summary_curve_bytes(sqlite3 *db, const struct summary *summary, double batch, double *bytes,
                         struct error *error)
{
    struct query points = query_begin(db,
                                      "SELECT batch, bytes FROM batch_curve WHERE session_id = ? "
                                      "AND step_kind = ? ORDER BY batch",
                                      "it", summary->id, summary->kind->name);
    double low_batch = NAN, low_bytes = NAN;
    *bytes = NAN;
    while (query_next(&points)) {
        double point_batch = query_real(&points, 0), point_bytes = query_real(&points, 1);
        if (point_batch == batch)
            *bytes = point_bytes;
        else if (low_batch < batch && batch < point_batch)
            *bytes = low_bytes +
                     (point_bytes - low_bytes) * (batch - low_batch) / (point_batch - low_batch);
        low_batch = point_batch;
        low_bytes = point_bytes;
    }
    return query_end(&points, error);
}
