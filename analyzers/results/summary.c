#include "analyzers/results/summary.h"

#include "schema/facts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define OF_KIND " WHERE session_id = ?1 AND step_kind = ?2"

static bool load_session(sqlite3 *db, struct summary *summary, struct error *error)
{
    typedef struct summary row;
    static const struct field fields[] = {GET_AS(row, name, "s.name"),
                                          GET(row, source),
                                          GET(row, device),
                                          GET(row, vendor),
                                          GET(row, level),
                                          GET(row, command),
                                          GET(row, created_at),
                                          GET(row, complete),
                                          GET(row, coverage),
                                          GET(row, peak_bytes),
                                          GET(row, matrix_flops_per_s),
                                          GET(row, l2_bytes),
                                          GET(row, l1_bytes),
                                          GET(row, ub_bytes),
                                          GET(row, l0c_bytes),
                                          GET(row, l2_bandwidth_bytes_per_s),
                                          GET(row, l2_request_bandwidth_bytes_per_s),
                                          GET(row, pcie_bandwidth_bytes_per_s),
                                          GET_AS(row, device_assumed, "assumed"),
                                          GET_AS(row, peak_bytes_per_s, "bandwidth_bytes_per_s"),
                                          {0}};
    struct query query = query_select(
        db, fields, "FROM sessions s LEFT JOIN devices d ON d.session_id = s.id WHERE s.id = ?",
        "i", summary->id);
    if (!query_row(query, summary, &summary->texts, error))
        return false;
    return (summary->name && summary->source && summary->level) ||
           FAIL(error, "no session %" PRId64, summary->id);
}

struct query select_sessions(sqlite3 *db)
{
    typedef struct session_row row;
    static const struct field fields[] = {
        GET_AS(row, id, "s.id"),
        GET_AS(row, name, "s.name"),
        GET_AS(row, level, "s.level"),
        GET(row, source),
        GET(row, device),
        GET(row, basis),
        GET(row, created_at),
        GET(row, command),
        GET(row, time_basis),
        GET(row, steady_steps),
        GET_AS(row, state, "CASE WHEN complete THEN 'complete' ELSE 'incomplete' END"),
        GET_AS(row, bytes, "total_bytes"),
        GET_AS(row, time_ns, "k.time_ns"),
        GET(row, step_time_ns),
        GET_AS(row, no_bytes_percent, "100 * no_bytes_share"),
        GET_AS(row, has_few_bytes, "NOT has_enough_bytes"),
        {0}};
    return query_select(
        db, fields,
        "FROM sessions s LEFT JOIN step_kinds k ON k.session_id = s.id AND is_main"
        " LEFT JOIN step_bounds b ON b.session_id = s.id AND step_kind = k.name ORDER BY s.id",
        "");
}

static struct query select_counters(sqlite3 *db, int64_t session_id)
{
    typedef struct counter_summary row;
    static const struct field fields[] = {GET(row, name), GET(row, value), {0}};
    return query_select(db, fields, "FROM counters WHERE session_id = ?", "i", session_id);
}

struct query select_notes(sqlite3 *db, int64_t session_id)
{
    typedef struct note_summary row;
    static const struct field fields[] = {GET(row, severity), GET(row, text), {0}};
    return query_select(db, fields, "FROM notes WHERE session_id = ? ORDER BY id", "i", session_id);
}

static struct query select_kinds(sqlite3 *db, int64_t session_id)
{
    typedef struct kind_summary row;
    static const struct field fields[] = {
        GET_AS(row, name, "coalesce(k.name, '')"),
        GET(row, basis),
        GET(row, is_main),
        GET(row, steady_steps),
        GET(row, ranks),
        GET(row, mean_ranks),
        GET_AS(row, has_chip_counters, "unit_ranks"),
        GET(row, samples),
        GET(row, tasks),
        GET(row, tokens),
        GET(row, micro_steps),
        GET(row, varies_in_size),
        GET(row, read_bytes),
        GET(row, write_bytes),
        GET(row, tensor_bytes),
        GET(row, energy_joules),
        GET(row, step_time_ns),
        GET(row, time_basis),
        GET(row, period_ns),
        GET(row, traced_time_ns),
        GET(row, untraced_time_ns),
        GET(row, busy_ns),
        GET(row, run_share),
        GET(row, memory_percent),
        GET(row, compute_percent),
        GET(row, latency_percent),
        GET(row, launch_percent),
        GET(row, communication_percent),
        GET(row, host_percent),
        GET(row, scalar_percent),
        GET(row, idle_percent),
        GET(row, kernel_coverage),
        GET(row, bandwidth_percent),
        GET(row, matmul_flops),
        GET(row, mfu_percent),
        GET(row, flops_coverage),
        GET(row, floor_bytes),
        GET(row, floor_ns),
        GET(row, floor_coverage),
        GET(row, floor_bound),
        GET(row, bound),
        GET(row, cause),
        GET(row, verdict),
        GET(row, no_curve_reason),
        GET_AS(row, bytes, "total_bytes"),
        GET_AS(row, time_ns, "k.time_ns"),
        GET_AS(row, estimated_percent, "100 * estimated_share"),
        GET_AS(row, extrapolated_percent, "100 * extrapolated_share"),
        GET_AS(row, no_layer_percent, "100 * no_layer_share"),
        GET_AS(row, unknown_op_percent, "100 * unknown_op_share"),
        GET_AS(row, no_bytes_percent, "100 * no_bytes_share"),
        GET_AS(row, coverage, "1 - no_bytes_share"),
        GET_AS(row, has_enough_bytes,
               "coalesce(has_enough_bytes, no_bytes_share <= 0.5, total_bytes NOT NULL)"),
        GET_AS(row, bytes_spread_percent, "100 * bytes_spread"),
        {0}};
    return query_select(
        db, fields,
        "FROM step_kinds k"
        " LEFT JOIN step_bounds b ON b.session_id = k.session_id AND b.step_kind = k.name"
        " LEFT JOIN step_floors f ON f.session_id = k.session_id AND f.step_kind = k.name"
        " LEFT JOIN verdicts v ON v.session_id = k.session_id AND v.step_kind = k.name"
        " WHERE k.session_id = ? ORDER BY is_main DESC, steady_steps = 0, k.id",
        "i", session_id);
}

static bool choose_kind(struct summary *summary, const char *name, struct error *error)
{
    if (!summary->kinds.count)
        return FAIL(
            error, "session %" PRId64 " holds no device work%s", summary->id,
            text_is(summary->source, TIMED_ONLY_SOURCE)
                ? "; `memprof sql 'SELECT * FROM trials'` shows the times that were measured"
                : "");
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

static bool load_has_shapes(sqlite3 *db, struct summary *summary, struct error *error)
{
    int64_t found;
    bool ok = query_scalar(db, &found, error,
                           "SELECT 1 FROM operand WHERE session_id = ? AND shape NOT NULL LIMIT 1",
                           "i", summary->id);
    summary->has_shapes = is_known(found);
    return ok;
}

static struct query select_for_kind(sqlite3 *db, const struct summary *summary,
                                    const struct field *fields, const char *clauses)
{
    return query_select(db, fields, clauses, "it", summary->id, summary->kind->name);
}

static struct query select_ranks(sqlite3 *db, const struct summary *summary)
{
    typedef struct rank_summary row;
    static const struct field fields[] = {GET(row, rank),    GET_AS(row, bytes, "total_bytes"),
                                          GET(row, time_ns), GET(row, collective_ns),
                                          GET(row, in_mean), {0}};
    return select_for_kind(db, summary, fields, "FROM ranks" OF_KIND " ORDER BY rank");
}

static struct query select_stalls(sqlite3 *db, const struct summary *summary)
{
    typedef struct stall_summary row;
    static const struct field fields[] = {GET_AS(row, cause, "stalls.cause"),
                                          GET(row, call),
                                          GET(row, op),
                                          GET(row, next_op),
                                          GET(row, layer),
                                          GET(row, summary),
                                          GET(row, count),
                                          GET(row, steps),
                                          GET(row, all_steps),
                                          GET(row, total_ns),
                                          GET(row, longest_ns),
                                          GET(row, percent),
                                          {0}};
    return select_for_kind(
        db, summary, fields,
        "FROM stalls JOIN step_bounds USING (session_id, step_kind, rank)" OF_KIND
        " AND percent >= 3 ORDER BY total_ns DESC LIMIT 5");
}

static const struct field region_fields[] = {GET(struct region_summary, first_layer),
                                             GET(struct region_summary, last_layer),
                                             GET(struct region_summary, ops),
                                             GET(struct region_summary, bound),
                                             GET(struct region_summary, cause),
                                             GET(struct region_summary, basis),
                                             GET(struct region_summary, level),
                                             GET(struct region_summary, repeats),
                                             GET(struct region_summary, tasks),
                                             GET(struct region_summary, bytes),
                                             GET(struct region_summary, offset_ns),
                                             GET(struct region_summary, time_ns),
                                             GET(struct region_summary, busy_ns),
                                             GET(struct region_summary, percent_of_peak),
                                             {0}};

struct query select_regions(sqlite3 *db, const struct summary *summary)
{
    return select_for_kind(db, summary, region_fields,
                           "FROM regions" OF_KIND " ORDER BY time_ns DESC, id");
}

static struct query select_memory_regions(sqlite3 *db, const struct summary *summary)
{
    return select_for_kind(db, summary, region_fields,
                           "FROM regions" OF_KIND
                           " AND bound = 'memory' ORDER BY busy_ns DESC LIMIT 20");
}

static struct query select_advice(sqlite3 *db, const struct summary *summary)
{
    typedef struct advice_summary row;
    static const struct field fields[] = {GET(row, kind),
                                          GET(row, layer),
                                          GET(row, summary),
                                          GET(row, evidence),
                                          GET(row, remedy),
                                          GET(row, check_command),
                                          GET(row, saved_bytes),
                                          GET(row, saved_percent),
                                          GET(row, saved_ns),
                                          GET(row, priority),
                                          GET(row, places),
                                          GET(row, basis),
                                          GET(row, input_basis),
                                          GET(row, rule),
                                          GET(row, remedy_id),
                                          GET(row, level),
                                          {0}};
    return select_for_kind(db, summary, fields, "FROM advice" OF_KIND " ORDER BY priority");
}

static struct query select_curve(sqlite3 *db, const struct summary *summary)
{
    typedef struct batch_point row;
    static const struct field fields[] = {GET(row, note),          GET(row, basis),
                                          GET(row, level),         GET(row, batch),
                                          GET(row, bytes),         GET(row, bytes_per_sample),
                                          GET(row, time_ns),       GET(row, samples_per_s),
                                          GET(row, memory_bytes),  GET(row, launch_bound),
                                          GET(row, fits),          GET(row, is_current),
                                          GET(row, largest_batch), {0}};
    return select_for_kind(db, summary, fields,
                           "FROM batch_curve" OF_KIND " AND batch > 0 ORDER BY batch");
}

/* The mean counts only as far as recurring stalls explain it, since a step's period may also hold
 * one pause for other work. Waits for memprof's own bursts do not recur in a longer run. */
static bool load_mean_time(sqlite3 *db, struct summary *summary, struct error *error)
{
    double stall_ns = 0;
    ARRAY_EACH (stall, &summary->stalls)
        if (stall->steps > 1 && strcmp(stall->cause, "profiler") != 0)
            stall_ns += stall->total_ns / stall->all_steps;
    int64_t mean_ns = UNKNOWN;
    bool ok = stall_ns == 0 ||
              query_scalar(db, &mean_ns, error,
                           "SELECT round(avg(coalesce(period_ns, time_ns))) FROM steps"
                           " WHERE session_id = ?1 AND kind = ?2 AND steady"
                           " AND rank IN (SELECT rank FROM ranks" OF_KIND " AND in_mean)",
                           "it", summary->id, summary->kind->name);
    summary->mean_time_ns =
        is_known(mean_ns) ? fmin(mean_ns, summary->kind->traced_time_ns + stall_ns) : NAN;
    return ok;
}

bool summary_load(sqlite3 *db, int64_t session_id, const char *step_kind, struct summary *summary,
                  struct error *error)
{
    *summary = (struct summary){.id = session_id};
    struct intern_table *texts = &summary->texts;
    return load_session(db, summary, error) &&
           QUERY_ROWS(select_counters(db, session_id), &summary->counters, texts, error) &&
           QUERY_ROWS(select_notes(db, session_id), &summary->notes, texts, error) &&
           QUERY_ROWS(select_kinds(db, session_id), &summary->kinds, texts, error) &&
           choose_kind(summary, step_kind, error) && load_has_layers(db, summary, error) &&
           load_has_shapes(db, summary, error) &&
           QUERY_ROWS(select_ranks(db, summary), &summary->ranks, texts, error) &&
           (isnan(summary->kind->memory_percent) ||
            QUERY_ROWS(select_memory_regions(db, summary), &summary->regions, texts, error)) &&
           QUERY_ROWS(select_stalls(db, summary), &summary->stalls, texts, error) &&
           load_mean_time(db, summary, error) &&
           actions_load(db, session_id, summary->kind->name, &summary->actions, error) &&
           QUERY_ROWS(select_advice(db, summary), &summary->advice, texts, error) &&
           QUERY_ROWS(select_curve(db, summary), &summary->curve, texts, error);
}

void summary_free(struct summary *summary)
{
    free(summary->counters.items);
    free(summary->notes.items);
    free(summary->kinds.items);
    free(summary->ranks.items);
    free(summary->regions.items);
    free(summary->stalls.items);
    actions_free(&summary->actions);
    free(summary->advice.items);
    free(summary->curve.items);
    intern_free(&summary->texts);
    *summary = (struct summary){0};
}

bool kind_is_partial(const struct kind_summary *kind)
{
    return kind->no_bytes_percent >= PARTIAL_PERCENT;
}

bool kind_lacks_collectives(const struct kind_summary *kind)
{
    return 100 * (kind->kernel_coverage - kind->coverage) >= PARTIAL_PERCENT;
}

bool kind_lacks_kernels(const struct kind_summary *kind)
{
    return kind_is_partial(kind) && !(100 * (1 - kind->kernel_coverage) < PARTIAL_PERCENT);
}

bool kind_is_traced(const struct kind_summary *kind)
{
    return kind->time_basis && strcmp(kind->time_basis, "traced") == 0;
}

size_t summary_main_rank(const struct summary *summary)
{
    const struct rank_summary *ranks = summary->ranks.items;
    size_t best = 0;
    for (size_t i = 1; i < summary->ranks.count; i++)
        if (ranks[i].in_mean &&
            (!ranks[best].in_mean || (isnan(ranks[best].bytes) && !isnan(ranks[i].bytes))))
            best = i;
    return best;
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

double summary_curve_bytes(const struct summary *summary, double batch)
{
    const struct batch_point *low = NULL;
    ARRAY_EACH (high, &summary->curve) {
        if (high->batch == batch)
            return high->bytes;
        if (low && low->batch < batch && batch < high->batch)
            return low->bytes +
                   (high->bytes - low->bytes) * (batch - low->batch) / (high->batch - low->batch);
        low = high;
    }
    return NAN;
}
