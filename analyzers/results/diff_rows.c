/* The two steps row by row. */
#include "analyzers/results/diff_parts.h"

bool diff_match_rows(sqlite3 *db, const struct diff_request *request, struct diff *diff,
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
    return is_noise(row->before_bytes, row->before_bytes + row->change_bytes, row->noise_bytes)
               ? "noise"
               : NULL;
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

void diff_make_rows(struct diff *diff, const struct matching *matching)
{
    for (uint32_t id = 1; id < matching->matches.count; id++) {
        const struct match *match = &matching->matches.items[id];
        if (match->merged_into || !(match->sides[BEFORE].calls + match->sides[AFTER].calls > 0))
            continue;
        struct diff_row row = make_row(diff, match);
        row.name = intern_keep(&diff->texts, intern_key(&matching->names, id));
        *ARRAY_PUSH(&diff->rows) = row;
    }
    if (diff->rows.count)
        qsort_r(diff->rows.items, diff->rows.count, sizeof *diff->rows.items, compare_changes,
                &diff->measure);
}
