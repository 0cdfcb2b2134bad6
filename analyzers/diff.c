#include "analyzers/diff.h"

#include "analyzers/diff_match.h"
#include "schema/facts.h"

#include <string.h>

/* A change is noise up to this many standard deviations of the difference between two steps. */
static const double NOISE_DEVIATIONS = 2;

/* A grouping will do when this share of the two steps' time lies in rows that both have. */
static const double ENOUGH_OVERLAP = 0.5;

static double change_percent(double before, double after)
{
    return 100 * ratio_of(after - before, before);
}

static double noise_limit(double before_variance, double after_variance)
{
    return NOISE_DEVIATIONS * sqrt(sum_known(before_variance, after_variance));
}

static double variance(double mean, double spread_percent)
{
    return pow(mean * spread_percent / 100, 2);
}

static bool differ(const char *a, const char *b)
{
    return a && b && strcmp(a, b) != 0;
}

bool diff_batch_changed(const struct diff *diff)
{
    return islessgreater(diff->before.kind->samples, diff->after.kind->samples);
}

/* Main kinds are compared, unless both sessions have both and only their order changed: prefill is
 * then set against prefill, while graph replays are still set against the eager steps before. */
static bool load_summaries(sqlite3 *db, const struct diff_request *request, struct diff *diff,
                           struct error *error)
{
    if (!summary_load(db, request->before_id, request->step_kind, &diff->before, error) ||
        !summary_load(db, request->after_id, request->step_kind, &diff->after, error))
        return false;
    const struct kind_summary *namesake = summary_find_kind(&diff->after, diff->before.kind->name);
    if (!namesake || namesake == diff->after.kind || !(namesake->steady_steps > 0) ||
        !summary_find_kind(&diff->before, diff->after.kind->name))
        return true;
    summary_free(&diff->after);
    return summary_load(db, request->after_id, diff->before.kind->name, &diff->after, error);
}

static enum diff_measure choose_measure(const struct diff *diff)
{
    const struct kind_summary *before = diff->before.kind, *after = diff->after.kind;
    if (!differ(diff->before.level, diff->after.level) && !isunordered(before->bytes, after->bytes))
        return MEASURE_BYTES;
    return isunordered(before->tensor_bytes, after->tensor_bytes) ? MEASURE_TIME
                                                                  : MEASURE_TENSOR_BYTES;
}

static struct diff_total compare(double before, double after, double before_spread_percent,
                                 double after_spread_percent)
{
    double limit =
        noise_limit(variance(before, before_spread_percent), variance(after, after_spread_percent));
    return (struct diff_total){before, after, change_percent(before, after),
                               fabs(after - before) <= limit};
}

/* A step's time is a median, and one stalled step would make the standard deviation swallow any
 * change. So this is the one that the quartiles imply, as a percentage of the median. */
static bool load_time_spread(sqlite3 *db, const struct summary *summary, double *percent,
                             struct error *error)
{
    struct query query =
        query_begin(db,
                    "SELECT (max(time_ns) - min(time_ns)) / 1.349 FROM"
                    " (SELECT time_ns, ntile(4) OVER (ORDER BY time_ns) AS quarter FROM steps"
                    "  WHERE session_id = ? AND kind = ? AND steady AND time_ns IS NOT NULL)"
                    " WHERE quarter IN (2, 3) HAVING count(*) > 1",
                    "it", summary->id, summary->kind->name);
    *percent =
        query_next(&query) ? 100 * ratio_of(query_real(&query, 0), summary->kind->time_ns) : NAN;
    return query_end(&query, error);
}

/* Each figure per step, divided by these numbers of samples. */
static void compare_steps(struct diff *diff, const double time_spreads[SIDE_COUNT],
                          double before_samples, double after_samples, struct diff_total *bytes,
                          struct diff_total *time, struct diff_total *energy)
{
    const struct kind_summary *before = diff->before.kind, *after = diff->after.kind;
    *bytes = compare(ratio_of(before->bytes, before_samples), ratio_of(after->bytes, after_samples),
                     before->bytes_spread_percent, after->bytes_spread_percent);
    if (diff->measure != MEASURE_BYTES)
        *bytes = (struct diff_total){bytes->before, bytes->after, NAN};

    /* Tracing slows a step, so a traced time is never set against an untraced one. */
    bool untraced = before->untraced_time_ns > 0 && after->untraced_time_ns > 0;
    *time = compare(ratio_of(untraced ? before->untraced_time_ns : before->time_ns, before_samples),
                    ratio_of(untraced ? after->untraced_time_ns : after->time_ns, after_samples),
                    time_spreads[BEFORE], time_spreads[AFTER]);
    *energy = compare(ratio_of(before->energy_joules, before_samples),
                      ratio_of(after->energy_joules, after_samples), NAN, NAN);
}

static bool compare_totals(sqlite3 *db, struct diff *diff, struct error *error)
{
    double time_spreads[SIDE_COUNT];
    if (!load_time_spread(db, &diff->before, &time_spreads[BEFORE], error) ||
        !load_time_spread(db, &diff->after, &time_spreads[AFTER], error))
        return false;
    const struct kind_summary *before = diff->before.kind, *after = diff->after.kind;
    struct diff_total *totals = diff->totals;
    totals[DIFF_TENSOR_BYTES] = compare(before->tensor_bytes, after->tensor_bytes, NAN, NAN);
    compare_steps(diff, time_spreads, 1, 1, &totals[DIFF_BYTES], &totals[DIFF_TIME],
                  &totals[DIFF_ENERGY]);
    compare_steps(diff, time_spreads, before->samples, after->samples,
                  &totals[DIFF_BYTES_PER_SAMPLE], &totals[DIFF_TIME_PER_SAMPLE],
                  &totals[DIFF_ENERGY_PER_SAMPLE]);
    return true;
}

static bool match_rows(sqlite3 *db, const struct diff_request *request, struct diff *diff,
                       struct matching *best, struct error *error)
{
    const struct summary *const summaries[] = {&diff->before, &diff->after};
    bool have_layers = diff->before.has_layers && diff->after.has_layers;
    diff->grouping = request->grouping_given ? request->grouping : have_layers ? BY_LAYER : BY_OP;
    bool ok = matching_load(db, summaries, diff->grouping, best, error);
    for (enum grouping next = diff->grouping + 1;
         ok && !request->grouping_given && next <= BY_KERNEL &&
         matching_overlap(best) < ENOUGH_OVERLAP;
         next++) {
        struct matching other;
        ok = matching_load(db, summaries, next, &other, error);
        if (ok && matching_overlap(&other) > matching_overlap(best)) {
            struct matching worse = *best;
            *best = other;
            other = worse;
            diff->grouping = next;
        }
        matching_free(&other);
    }
    return ok;
}

static const char *row_status(const struct match *match, const struct diff_row *row)
{
    if (match->merged_layers)
        return "merged";
    if (!(match->sides[BEFORE].calls > 0))
        return "new";
    if (!(match->sides[AFTER].calls > 0))
        return "vanished";
    return fabs(row->change_bytes) <= row->noise_bytes ? "noise" : NULL;
}

/* A side with no tasks has figures of 0, which are known. */
static struct diff_row make_row(const struct diff *diff, const struct match *match)
{
    const struct side_figures *before = &match->sides[BEFORE], *after = &match->sides[AFTER];
    struct diff_row row = {
        .merged_layers = match->merged_layers,
        .before_bytes = before->bytes,
        .after_bytes = after->bytes,
        .change_bytes = diff->measure == MEASURE_BYTES ? after->bytes - before->bytes : NAN,
        .before_tensor_bytes = before->tensor_bytes,
        .after_tensor_bytes = after->tensor_bytes,
        .tensor_change_percent = change_percent(before->tensor_bytes, after->tensor_bytes),
        .before_ns = before->time_ns,
        .after_ns = after->time_ns,
        .change_ns = after->time_ns - before->time_ns,
        .time_change_percent = change_percent(before->time_ns, after->time_ns),
        .noise_bytes = noise_limit(before->bytes_variance, after->bytes_variance),
    };
    row.change_percent = 100 * ratio_of(row.change_bytes, row.before_bytes);
    row.status = row_status(match, &row);
    return row;
}

static int compare_changes(const void *left, const void *right, void *measure)
{
    const struct diff_row *rows[] = {left, right};
    double sizes[2];
    for (int i = 0; i < 2; i++) {
        double changes[] = {
            [MEASURE_BYTES] = rows[i]->change_bytes,
            [MEASURE_TENSOR_BYTES] = rows[i]->after_tensor_bytes - rows[i]->before_tensor_bytes,
            [MEASURE_TIME] = rows[i]->change_ns,
        };
        sizes[i] = fmax(fabs(changes[*(enum diff_measure *)measure]), -1);
    }
    int order = COMPARE(sizes[1], sizes[0]);
    if (!order)
        order = COMPARE(fmax(fabs(rows[1]->change_ns), -1), fmax(fabs(rows[0]->change_ns), -1));
    return order ? order : strverscmp(rows[0]->name, rows[1]->name);
}

static void make_rows(struct diff *diff, const struct matching *matching)
{
    for (uint32_t id = 1; id < matching->matches.count; id++) {
        const struct match *match = &matching->matches.items[id];
        if (match->merged_into || !(match->sides[BEFORE].calls + match->sides[AFTER].calls > 0))
            continue;
        struct diff_row row = make_row(diff, match);
        row.name = rows_keep(&diff->texts, intern_key(&matching->names, id));
        *ARRAY_PUSH(&diff->rows) = row;
    }
    if (diff->rows.count)
        qsort_r(diff->rows.items, diff->rows.count, sizeof *diff->rows.items, compare_changes,
                &diff->measure);
}

/* `claims` holds, for each match, the kind that counted it, so that no change counts twice. */
static void claim_row(const struct diff *diff, const struct matching *matching, uint32_t id,
                      const char **claims, struct diff_prediction *prediction)
{
    claims[id] = prediction->kind;
    struct diff_row row = make_row(diff, &matching->matches.items[id]);
    prediction->actual_bytes = sum_known(prediction->actual_bytes, row.change_bytes);
    prediction->actual_ns = sum_known(prediction->actual_ns, row.change_ns);
}

/* Sums the rows that hold the advice's layers, and those above them that took work over. */
static bool find_change_in_layers(sqlite3 *db, const struct diff *diff,
                                  const struct matching *matching, const char **claims,
                                  struct diff_prediction *prediction, struct error *error)
{
    struct query layers =
        query_begin(db,
                    "SELECT l.layer FROM advice a"
                    " JOIN advice_layers l ON l.session_id = a.session_id AND l.advice_id = a.id"
                    " WHERE a.session_id = ? AND a.step_kind = ? AND a.kind = ?",
                    "itt", diff->before.id, diff->before.kind->name, prediction->kind);
    while (query_next(&layers)) {
        uint32_t id = matching_find(matching, query_text(&layers, 0));
        if (!prediction->overlaps && claims[id] != prediction->kind)
            prediction->overlaps = claims[id];
        for (; id && !claims[id]; id = matching_grown_ancestor(matching, id))
            claim_row(diff, matching, id, claims, prediction);
    }
    return query_end(&layers, error);
}

static void take_change_of_step(const struct diff *diff, struct diff_prediction *prediction)
{
    const struct diff_total *bytes = &diff->totals[DIFF_BYTES], *time = &diff->totals[DIFF_TIME];
    if (prediction == diff->predictions.items) {
        prediction->actual_bytes = bytes->after - bytes->before;
        prediction->actual_ns = time->after - time->before;
    } else {
        prediction->overlaps = diff->predictions.items[0].kind;
    }
}

/* A change of batch answers the batch curve, and no other advice. */
static bool load_predictions(sqlite3 *db, struct diff *diff, const struct matching *matching,
                             struct error *error)
{
    if (diff->measure != MEASURE_BYTES)
        return true;
    if (diff_batch_changed(diff))
        return summary_curve_bytes(db, &diff->before, diff->after.kind->samples, &diff->curve_bytes,
                                   error);
    struct query query = query_begin(
        db,
        "SELECT kind, summary, count(*), -sum(1.0 * saved_bytes), -sum(saved_percent),"
        " -sum(1.0 * saved_ns), min(priority) FROM advice"
        " WHERE session_id = ? AND step_kind = ? AND kind <> 'batch' GROUP BY kind ORDER BY 7",
        "it", diff->before.id, diff->before.kind->name);
    diff->predicts_by_layer =
        diff->grouping == BY_LAYER && matching_overlap(matching) >= ENOUGH_OVERLAP;
    const char **claims = allocate(matching->matches.count, sizeof *claims);
    bool ok = true;
    while (ok && query_next(&query)) {
        struct diff_prediction *item = ARRAY_PUSH(&diff->predictions);
        rows_scan(&query, &diff->texts, "ttdddd", &item->kind, &item->summary, &item->items,
                  &item->predicted_bytes, &item->predicted_percent, &item->predicted_ns);
        item->actual_bytes = item->actual_ns = NAN;
        if (diff->predicts_by_layer)
            ok = find_change_in_layers(db, diff, matching, claims, item, error);
        else
            take_change_of_step(diff, item);
        item->actual_percent = 100 * ratio_of(item->actual_bytes, diff->before.kind->bytes);
    }
    free(claims);
    return query_end(&query, error) && ok;
}

#define WARN(diff, ...) (*ARRAY_PUSH(&(diff)->warnings) = text_format(__VA_ARGS__))

static void warn_of_gaps(struct diff *diff, const struct summary *summary, const char *which)
{
    if (!summary->complete)
        WARN(diff, "The %s session is incomplete.", which);
    if (isnan(summary->kind->bytes))
        WARN(diff, "The %s session's traffic is unknown, so it cannot be compared.", which);
    else if (summary->kind->no_bytes_percent >= PARTIAL_PERCENT)
        WARN(diff, "In the %s session, tasks that take %.0f%% of the time have unknown bytes.",
             which, summary->kind->no_bytes_percent);
}

static void warn_of_differences(struct diff *diff)
{
    const struct summary *before = &diff->before, *after = &diff->after;
    if (differ(before->level, after->level))
        WARN(diff,
             "The levels differ (%s and %s): gm counts L2 hits and dram does not, so traffic "
             "is not compared.",
             before->level, after->level);
    else if (differ(before->kind->basis, after->kind->basis))
        WARN(diff,
             "The bases differ (%s and %s), so part of a change in bytes may be the method's.",
             before->kind->basis, after->kind->basis);
    if (differ(before->source, after->source))
        WARN(diff, "The sources differ (%s and %s), and each slows a step in its own way.",
             before->source, after->source);
    if (differ(before->device, after->device))
        WARN(diff, "The devices differ (%s and %s).", before->device, after->device);
    if (diff_batch_changed(diff))
        WARN(diff, "The batch sizes differ (%.0f and %.0f): go by the figures per sample.",
             before->kind->samples, after->kind->samples);
    if (islessgreater(before->kind->ranks, after->kind->ranks))
        WARN(diff, "The numbers of ranks differ (%.0f and %.0f); figures are for one rank.",
             before->kind->ranks, after->kind->ranks);
    if (differ(before->kind->name, after->kind->name))
        WARN(diff, "The kinds of step differ ('%s' and '%s').", before->kind->name,
             after->kind->name);
    warn_of_gaps(diff, before, "earlier");
    warn_of_gaps(diff, after, "later");
}

bool diff_load(sqlite3 *db, const struct diff_request *request, struct diff *diff,
               struct error *error)
{
    *diff = (struct diff){.curve_bytes = NAN};
    if (!load_summaries(db, request, diff, error))
        return false;
    diff->measure = choose_measure(diff);
    warn_of_differences(diff);

    struct matching matching = {0};
    bool ok = compare_totals(db, diff, error) && match_rows(db, request, diff, &matching, error) &&
              load_predictions(db, diff, &matching, error);
    if (ok)
        make_rows(diff, &matching);
    matching_free(&matching);
    return ok;
}

void diff_free(struct diff *diff)
{
    ARRAY_EACH (warning, &diff->warnings)
        free(*warning);
    free(diff->warnings.items);
    free(diff->predictions.items);
    free(diff->rows.items);
    intern_free(&diff->texts);
    summary_free(&diff->after);
    summary_free(&diff->before);
    *diff = (struct diff){0};
}
