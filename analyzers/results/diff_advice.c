#include "analyzers/results/diff_parts.h"

/* An item of advice was applied if the later session is no longer given it, and its layers have
 * fewer tasks or made at least this share of the predicted saving. Compiling may do neither. */
static const double LEAST_ACHIEVED = 0.1;

/* An item also goes as a side effect of a larger change. That is assumed where the layers that no
 * vanished item named changed by this share of the step, and by this many times what its own did.
 * Once as much is enough if the step became slower, or one action is to explain the change. */
static const double LARGE_CHANGE = 0.2, DWARFING_RATIO = 10;

/* Two ways to see both sessions' advice as `items` and their layers, `named`. Items with one `what`
 * ask for the same thing. Actions have the gains of each done alone, and findings of all together.
 */
#define OF_BOTH " session_id IN (?1, ?3)"
static const char as_actions[] =
    "items AS (SELECT session_id, step_kind, remedy AS id, remedy AS what, remedy, summary,"
    "  saved_bytes_low AS low, saved_bytes_high AS high,"
    "  saved_bytes, saved_percent, saved_ns, kind, rule, priority FROM actions JOIN"
    "  (SELECT session_id, step_kind, remedy, kind, rule, min(id) FROM action_places"
    "   WHERE NOT is_included GROUP BY 1, 2, 3)"
    "  USING (session_id, step_kind, remedy) WHERE" OF_BOTH "),"
    " named AS (SELECT session_id, step_kind, remedy AS id, layer FROM action_layers WHERE" OF_BOTH
    ")";
static const char as_findings[] =
    "items AS (SELECT session_id, step_kind, id, remedy_id AS remedy, summary, saved_bytes,"
    "  NULL AS low, NULL AS high, saved_percent, saved_ns, kind, rule, priority,"
    "  CASE WHEN rule GLOB '*_precision' THEN summary ELSE rule END AS what"
    "  FROM advice WHERE" OF_BOTH "),"
    " named AS (SELECT session_id, step_kind, id, layer FROM items"
    "  JOIN advice_layers USING (session_id) WHERE advice_id = id)";

/* `earlier` has the items of one session (?1, ?2), and whether each still stands in the later one
 * (?3, ?4): in a quarter of its layers or, where layers do not tell (?5), with half its gain. Waits
 * for launches can end in many ways, so that advice stands until the step has graphs. */
static const char earlier_items[] =
    "later AS (SELECT * FROM items WHERE session_id = ?3 AND step_kind = ?4),"
    " later_layers AS (SELECT what, layer FROM later JOIN named USING (session_id, step_kind, id)),"
    " earlier AS (SELECT a.*, coalesce("
    "  (SELECT NOT has_graphs FROM step_kinds WHERE a.rule = 'launches' AND session_id = ?3"
    "   AND name = ?4),"
    "  (SELECT avg((a.what, layer) IN later_layers) > 0.25 FROM named"
    "   WHERE ?5 AND session_id = ?1 AND step_kind = ?2 AND id = a.id),"
    "  (SELECT CASE WHEN a.saved_bytes > 0 THEN 2 * total(saved_bytes) > a.saved_bytes"
    "   ELSE 2 * total(saved_ns) > a.saved_ns END FROM later WHERE what = a.what), 0) AS stands"
    "  FROM items a WHERE session_id = ?1 AND step_kind = ?2 AND kind <> 'batch')";

/* The kinds of step that run Inductor's kernels. */
static const char compiled_kinds[] =
    "compiled AS (SELECT session_id, step_kind FROM sites WHERE" OF_BOTH
    " AND name GLOB 'triton_???_*')";

struct scorer {
    sqlite3 *db;
    struct diff *diff;
    const struct matching *matching;
    const char *items_sql; /* as_actions or as_findings */
    const char **claims;   /* for each match, the kind that counted it, so that none counts twice */
    ARRAY(uint32_t) claimed; /* by the current prediction */
    double change_calls;
    double unscaled_bytes, unscaled_ns; /* the changes as they are, whatever the tokens */
};

static struct query select_items(const struct scorer *scorer, const struct field *fields,
                                 const char *select)
{
    const struct diff *diff = scorer->diff;
    char *clauses = text_format("FROM (WITH %s, %s, %s %s)", scorer->items_sql, earlier_items,
                                compiled_kinds, select);
    struct query query =
        query_select(scorer->db, fields, clauses, "ititn", diff->before.id, diff->before.kind->name,
                     diff->after.id, diff->after.kind->name, diff->predicts_by_layer);
    free(clauses);
    return query;
}

/* Where the steps differ in tokens, what the later one would take for the earlier one's. */
static double scaled_after(const struct diff *diff, double figure)
{
    return diff->by_token ? figure * diff->before.kind->tokens / diff->after.kind->tokens : figure;
}

static void claim_row(struct scorer *scorer, uint32_t id, struct diff_prediction *prediction)
{
    const struct side_figures *sides = scorer->matching->matches.items[id].sides;
    scorer->claims[id] = prediction->kind;
    *ARRAY_PUSH(&scorer->claimed) = id;
    scorer->change_calls += sides[AFTER].calls - sides[BEFORE].calls;
    scorer->unscaled_bytes =
        sum_known(scorer->unscaled_bytes, sides[AFTER].bytes - sides[BEFORE].bytes);
    scorer->unscaled_ns =
        sum_known(scorer->unscaled_ns, sides[AFTER].time_ns - sides[BEFORE].time_ns);
    prediction->actual_bytes =
        sum_known(prediction->actual_bytes,
                  scaled_after(scorer->diff, sides[AFTER].bytes) - sides[BEFORE].bytes);
    prediction->actual_ns =
        sum_known(prediction->actual_ns,
                  scaled_after(scorer->diff, sides[AFTER].time_ns) - sides[BEFORE].time_ns);
}

/* Sums the rows that hold the advice's layers, and those above them that took work over. */
static bool find_change_in_layers(struct scorer *scorer, struct diff_prediction *prediction,
                                  struct error *error)
{
    typedef struct {
        const char *kind, *layer;
    } row;
    static const struct field fields[] = {GET(row, kind), GET(row, layer), {0}};
    struct query layers = select_items(scorer, fields,
                                       "SELECT kind, layer FROM earlier JOIN named USING "
                                       "(session_id, step_kind, id) WHERE NOT stands");
    for (row read; query_read_next(&layers, &read, &scorer->diff->texts);) {
        if (read.kind != prediction->kind)
            continue;
        uint32_t id = matching_find(scorer->matching, read.layer);
        if (!prediction->overlaps && scorer->claims[id] != prediction->kind)
            prediction->overlaps = scorer->claims[id];
        for (; id && !scorer->claims[id]; id = matching_grown_ancestor(scorer->matching, id))
            claim_row(scorer, id, prediction);
    }
    return query_end(&layers, error);
}

static void take_change_of_step(struct scorer *scorer, struct diff_prediction *prediction)
{
    const struct diff *diff = scorer->diff;
    for (const struct diff_prediction *other = diff->predictions.items; other < prediction;
         other++) {
        if (other->applied && other->has_gained && !diff->predicts_by_layer) {
            prediction->overlaps = other->kind;
            return;
        }
    }
    const struct diff_total *bytes =
        &diff->totals[diff->by_token ? DIFF_BYTES_AT_EQUAL_TOKENS : DIFF_BYTES];
    const struct diff_total *time =
        &diff->totals[diff->by_token ? DIFF_TIME_AT_EQUAL_TOKENS : DIFF_TIME];
    prediction->actual_bytes = scorer->unscaled_bytes = bytes->after - bytes->before;
    prediction->actual_ns = scorer->unscaled_ns = time->after - time->before;
    scorer->change_calls = diff->after.kind->tasks - diff->before.kind->tasks;
}

static void leave_unscored(struct diff_prediction *item)
{
    item->applied = false;
    item->actual_bytes = item->actual_ns = item->actual_percent = NAN;
    item->overlaps = NULL;
}

static bool score(struct scorer *scorer, struct diff_prediction *item, struct error *error)
{
    scorer->claimed.count = 0;
    scorer->change_calls = 0;
    scorer->unscaled_bytes = scorer->unscaled_ns = NAN;
    if (scorer->diff->predicts_by_layer && !find_change_in_layers(scorer, item, error))
        return false;
    if (scorer->claimed.count == 0 && !item->overlaps)
        take_change_of_step(scorer, item);
    /* Advice that saves no bytes, such as that on launches, is judged by its time. Which layers
     * grow with the tokens is unknown, so a saving must show both scaled and unscaled. */
    double achieved = item->predicted_bytes < 0
                          ? fmax(item->actual_bytes, scorer->unscaled_bytes) / item->predicted_bytes
                          : fmax(item->actual_ns, scorer->unscaled_ns) / item->predicted_ns;
    item->has_gained = scorer->change_calls <= -1 || !(achieved < LEAST_ACHIEVED);
    item->applied = item->has_gained || item->shows_in_kernels;
    if (!item->applied) {
        leave_unscored(item);
        ARRAY_EACH (id, &scorer->claimed)
            scorer->claims[*id] = NULL;
    }
    item->actual_percent = 100 * ratio_of(item->actual_bytes, scorer->diff->before.kind->bytes);
    return true;
}

static void set_side_effects_aside(const struct scorer *scorer)
{
    double step_ns = 0, later_step_ns = 0, elsewhere_ns = 0;
    for (size_t id = 1; id < scorer->matching->matches.count; id++) {
        const struct match *match = &scorer->matching->matches.items[id];
        if (match->merged_into)
            continue;
        double before_ns = fmax(match->sides[BEFORE].time_ns, 0);
        double after_ns = fmax(match->sides[AFTER].time_ns, 0);
        step_ns += before_ns;
        later_step_ns += scaled_after(scorer->diff, after_ns);
        if (!scorer->claims[id])
            elsewhere_ns += fabs(scaled_after(scorer->diff, after_ns) - before_ns);
    }
    /* Where large advice was applied too, as by a compiler, it explains the other changes. */
    double own_ns = NAN;
    ARRAY_EACH (item, &scorer->diff->predictions)
        own_ns = sum_known(own_ns, fabs(item->actual_ns));
    double ratio = scorer->items_sql == as_actions || later_step_ns > step_ns ? 1 : DWARFING_RATIO;
    if (!(elsewhere_ns > LARGE_CHANGE * step_ns && elsewhere_ns > ratio * own_ns))
        return;
    ARRAY_EACH (item, &scorer->diff->predictions) {
        item->is_side_effect = item->applied;
        leave_unscored(item);
    }
}

ORDER_BY(by_priority, struct diff_prediction, RISING(priority));

static bool load_scores(struct scorer scorer, struct error *error)
{
    struct diff *diff = scorer.diff;
    typedef struct diff_prediction row;
    static const struct field fields[] = {GET(row, kind),
                                          GET(row, summary),
                                          GET(row, remedies),
                                          GET(row, items),
                                          GET(row, predicted_bytes),
                                          GET(row, predicted_bytes_low),
                                          GET(row, predicted_bytes_high),
                                          GET(row, predicted_percent),
                                          GET(row, predicted_ns),
                                          GET(row, applied),
                                          GET(row, shows_in_kernels),
                                          GET(row, priority),
                                          {0}};
    /* One row for each kind: its items that are gone, or all of them if none is. */
    struct query query = select_items(
        &scorer, fields,
        "SELECT kind, summary, group_concat(DISTINCT remedy) AS remedies, count(*) AS items,"
        " -sum(1.0 * saved_bytes) AS predicted_bytes, -sum(saved_percent) AS predicted_percent,"
        " CASE count(*) WHEN 1 THEN -high END AS predicted_bytes_low,"
        " CASE count(*) WHEN 1 THEN -low END AS predicted_bytes_high,"
        " -sum(1.0 * saved_ns) AS predicted_ns, NOT stands AS applied, min(priority) AS priority,"
        " max(remedy = 'compile') AND (?3, ?4) IN compiled AND (?1, ?2) NOT IN compiled"
        " AS shows_in_kernels"
        " FROM (SELECT *, min(stands) OVER (PARTITION BY kind) AS all_stand FROM earlier)"
        " WHERE stands = all_stand GROUP BY kind");
    diff->predictions.count = 0;
    bool ok = QUERY_ROWS(query, &diff->predictions, &diff->texts, error);
    ARRAY_SORT(&diff->predictions, by_priority);
    scorer.claims = allocate(scorer.matching->matches.count, sizeof *scorer.claims);
    ARRAY_EACH (item, &diff->predictions) {
        item->actual_bytes = item->actual_ns = item->actual_percent = NAN;
        item->is_side_effect = false;
        item->overlaps = NULL;
        ok = ok && (!item->applied || score(&scorer, item, error));
    }
    if (ok && diff->predicts_by_layer)
        set_side_effects_aside(&scorer);
    free(scorer.claimed.items);
    free(scorer.claims);
    return ok;
}

bool diff_load_predictions(sqlite3 *db, struct diff *diff, const struct matching *matching,
                           struct error *error)
{
    if (diff->measure != MEASURE_BYTES || diff->before.id == diff->after.id)
        return true;
    /* A change of batch answers the batch curve, and no other advice. */
    if (diff_batch_changed(diff)) {
        diff->curve_bytes = summary_curve_bytes(&diff->before, diff->after.kind->samples);
        return true;
    }
    diff->predicts_by_layer =
        diff->grouping == BY_LAYER && matching_overlap(matching) >= ENOUGH_OVERLAP;
    if (!load_scores((struct scorer){db, diff, matching, as_actions}, error))
        return false;
    double applied = 0;
    ARRAY_EACH (item, &diff->predictions) {
        if (diff->predicts_by_layer && item->overlaps && isnan(item->actual_ns))
            leave_unscored(item); /* an earlier action has all its layers, and made it needless */
        applied += item->applied ? item->items : 0;
    }
    return applied == 1 || load_scores((struct scorer){db, diff, matching, as_findings}, error);
}
