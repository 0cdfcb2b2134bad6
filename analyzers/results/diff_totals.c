/* The two steps' totals, and whether each change is within the noise. */
#include "analyzers/results/diff_parts.h"

static double variance(double mean, double spread_percent)
{
    return pow(mean * spread_percent / 100, 2);
}

/* One side's figure for a step, with its standard deviation as a percentage of it. */
struct sampled {
    double value, spread_percent;
};

/* Divides each side by its number of steps, samples or tokens. */
static struct diff_total compare(const struct sampled sides[SIDE_COUNT], double before_count,
                                 double after_count)
{
    double before = ratio_of(sides[BEFORE].value, before_count);
    double after = ratio_of(sides[AFTER].value, after_count);
    double limit = noise_limit(variance(before, sides[BEFORE].spread_percent),
                               variance(after, sides[AFTER].spread_percent));
    return (struct diff_total){before, after, change_percent(before, after),
                               is_noise(before, after, limit)};
}

/* The standard deviation that the quartiles of `figure` imply, as a percentage of its middle half.
 * One stalled step would make the true one swallow any change. For steps that vary in size, it is
 * that of their mean. */
static bool load_spread(sqlite3 *db, const struct summary *summary, const char *figure,
                        double *percent, struct error *error)
{
    char *sql = text_format(
        "SELECT 100 * (max(x) - min(x)) / 1.349 / avg(x) FROM"
        " (SELECT x, ntile(4) OVER (ORDER BY x) AS quarter FROM"
        "  (SELECT 1.0 * %s AS x FROM steps WHERE session_id = ? AND kind = ? AND steady)"
        "  WHERE x NOT NULL) WHERE quarter IN (2, 3) GROUP BY NULL HAVING count(*) > 1",
        figure);
    struct query query = query_begin(db, sql, "it", summary->id, summary->kind->name);
    free(sql);
    *percent = query_next(&query) ? query_real(&query, 0) : NAN;
    *percent /= summary->kind->varies_in_size ? sqrt(summary->kind->steady_steps) : 1;
    return query_end(&query, error);
}

/* What one more token adds to `figure`, by least squares over the steady steps. Where those do not
 * tell, all of `value` is taken to grow with the tokens. */
static bool load_slope(sqlite3 *db, const struct summary *summary, const char *figure, double value,
                       double *slope, struct error *error)
{
    enum { MOST_TIMES_PROPORTIONAL = 2 }; /* as for attention, which grows with the square */
    char *sql =
        text_format("SELECT (avg(x * y) - avg(x) * avg(y)) / (avg(x * x) - avg(x) * avg(x)) FROM"
                    " (SELECT 1.0 * tokens AS x, 1.0 * %s AS y FROM steps WHERE session_id = ? AND "
                    "kind = ? AND steady)"
                    " WHERE x + y NOT NULL GROUP BY NULL HAVING count(DISTINCT x) > 2",
                    figure);
    struct query query = query_begin(db, sql, "it", summary->id, summary->kind->name);
    free(sql);
    double proportional = value / summary->kind->tokens;
    *slope = query_next(&query)
                 ? fmin(fmax(query_real(&query, 0), 0), MOST_TIMES_PROPORTIONAL * proportional)
                 : proportional;
    return query_end(&query, error);
}

/* Reading the weights and running the optimizer do not grow with the tokens, so a figure per token
 * would favour the session with the longer inputs. */
static bool compare_at_equal_tokens(sqlite3 *db, const struct diff *diff, const char *figure,
                                    struct diff_total per_step, struct diff_total *total,
                                    struct error *error)
{
    *total = (struct diff_total){NAN, NAN, NAN};
    struct sampled sides[SIDE_COUNT] = {{per_step.before}, {per_step.after}};
    for (enum side side = BEFORE; diff->by_token && side < SIDE_COUNT; side++) {
        const struct summary *summary = side == BEFORE ? &diff->before : &diff->after;
        double slope, tokens = diff->before.kind->tokens;
        if (!load_slope(db, summary, figure, sides[side].value, &slope, error))
            return false;
        if (!isfinite(slope))
            return true;
        sides[side].value += slope * (tokens - summary->kind->tokens);
        char *adjusted = text_format("(%s + %.17g * (%.17g - tokens))", figure, slope, tokens);
        bool ok = load_spread(db, summary, adjusted, &sides[side].spread_percent, error);
        free(adjusted);
        if (!ok)
            return false;
    }
    if (diff->by_token)
        *total = compare(sides, 1, 1);
    return true;
}

bool diff_load_totals(sqlite3 *db, struct diff *diff, struct error *error)
{
    struct sampled bytes[SIDE_COUNT], time[SIDE_COUNT], energy[SIDE_COUNT], tensors[SIDE_COUNT];
    struct sampled token_bytes[SIDE_COUNT], token_time[SIDE_COUNT];
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        const struct summary *summary = side == BEFORE ? &diff->before : &diff->after;
        const struct kind_summary *kind = summary->kind;
        double steps = kind->varies_in_size ? kind->steady_steps : 1;
        bytes[side] = (struct sampled){kind->bytes, kind->bytes_spread_percent / sqrt(steps)};
        time[side].value = diff->is_traced ? kind->traced_time_ns : kind->step_time_ns;
        energy[side] = (struct sampled){kind->energy_joules, NAN};
        tensors[side] = (struct sampled){kind->tensor_bytes, NAN};
        token_bytes[side] = bytes[side];
        token_time[side].value = time[side].value;
        if (!load_spread(db, summary, "time_ns", &time[side].spread_percent, error) ||
            !load_spread(db, summary, "time_ns / tokens", &token_time[side].spread_percent,
                         error) ||
            (kind->varies_in_size && !load_spread(db, summary, "total_bytes / tokens",
                                                  &token_bytes[side].spread_percent, error)))
            return false;
    }
    const struct kind_summary *before = diff->before.kind, *after = diff->after.kind;
    struct diff_total *totals = diff->totals;
    totals[DIFF_BYTES] = compare(bytes, 1, 1);
    totals[DIFF_TENSOR_BYTES] = compare(tensors, 1, 1);
    if (diff->measure == MEASURE_TIME)
        totals[DIFF_TENSOR_BYTES].change_percent = NAN;
    totals[DIFF_TIME] = compare(time, 1, 1);
    totals[DIFF_ENERGY] = compare(energy, 1, 1);
    totals[DIFF_BYTES_PER_SAMPLE] = compare(bytes, before->samples, after->samples);
    totals[DIFF_TIME_PER_SAMPLE] = compare(time, before->samples, after->samples);
    totals[DIFF_ENERGY_PER_SAMPLE] = compare(energy, before->samples, after->samples);
    totals[DIFF_BYTES_PER_TOKEN] = compare(token_bytes, before->tokens, after->tokens);
    totals[DIFF_TIME_PER_TOKEN] = compare(token_time, before->tokens, after->tokens);
    if (!compare_at_equal_tokens(db, diff, "total_bytes", totals[DIFF_BYTES],
                                 &totals[DIFF_BYTES_AT_EQUAL_TOKENS], error) ||
        !compare_at_equal_tokens(db, diff, "time_ns", totals[DIFF_TIME],
                                 &totals[DIFF_TIME_AT_EQUAL_TOKENS], error))
        return false;
    for (enum diff_figure figure = 0; figure < DIFF_FIGURE_COUNT; figure++)
        if (diff->measure != MEASURE_BYTES && diff_is_traffic(figure))
            totals[figure] = (struct diff_total){totals[figure].before, totals[figure].after, NAN};
    return true;
}
