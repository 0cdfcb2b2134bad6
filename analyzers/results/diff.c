#include "analyzers/results/diff_parts.h"

/* Sizes within this share of each other count as the same. */
static const double SAME_SIZE = 0.01;

bool diff_batch_changed(const struct diff *diff)
{
    return islessgreater(diff->before.kind->samples, diff->after.kind->samples);
}

double diff_unknown_percent(const struct kind_summary *kind)
{
    return isnan(kind->kernel_coverage) ? fmax(kind->no_bytes_percent, 0)
                                        : 100 * (1 - kind->kernel_coverage);
}

bool diff_tokens_changed(const struct diff *diff)
{
    return fabs(diff->after.kind->tokens / diff->before.kind->tokens - 1) > SAME_SIZE;
}

/* The two main kinds are compared, even if one is eager and the other a graph. But if both sessions
 * have both kinds, such as prefill and decode, the earlier session's main kind is used for both. */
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

static bool has_traffic(const struct kind_summary *kind)
{
    return !isnan(kind->bytes) && kind->has_enough_bytes;
}

static enum diff_measure choose_measure(const struct diff *diff)
{
    const struct kind_summary *before = diff->before.kind, *after = diff->after.kind;
    if (!differ(diff->before.level, diff->after.level) && has_traffic(before) && has_traffic(after))
        return MEASURE_BYTES;
    bool have_tensors = !isunordered(before->tensor_bytes, after->tensor_bytes) &&
                        before->has_enough_bytes && after->has_enough_bytes;
    return have_tensors ? MEASURE_TENSOR_BYTES : MEASURE_TIME;
}

bool diff_load(sqlite3 *db, const struct diff_request *request, struct diff *diff,
               struct error *error)
{
    *diff = (struct diff){.curve_bytes = NAN};
    if (!load_summaries(db, request, diff, error))
        return false;
    diff->measure = choose_measure(diff);
    const struct kind_summary *before = diff->before.kind, *after = diff->after.kind;
    diff->by_token = (before->varies_in_size || after->varies_in_size) &&
                     !isunordered(before->tokens, after->tokens);
    /* Tracing slows a step, so a traced time is never set against an untraced one. */
    diff->is_traced = isunordered(before->untraced_time_ns, after->untraced_time_ns);
    diff_find_warnings(diff);

    struct matching matching = {0};
    bool ok =
        diff_load_totals(db, diff, error) && diff_match_rows(db, request, diff, &matching, error) &&
        diff_load_shifts(db, diff, error) && diff_load_predictions(db, diff, &matching, error);
    if (ok)
        diff_make_rows(diff, &matching);
    matching_free(&matching);
    return ok;
}

void diff_free(struct diff *diff)
{
    text_list_free(&diff->warnings);
    free(diff->predictions.items);
    free(diff->shifts.items);
    free(diff->rows.items);
    intern_free(&diff->texts);
    summary_free(&diff->after);
    summary_free(&diff->before);
    *diff = (struct diff){0};
}
