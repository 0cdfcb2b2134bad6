/* What makes two sessions hard to compare. */
#include "analyzers/results/diff_parts.h"

#define WARN(diff, ...) (*ARRAY_PUSH(&(diff)->warnings) = text_format(__VA_ARGS__))

static void warn_of_gaps(struct diff *diff, const struct summary *summary, const char *which)
{
    if (!summary->complete)
        WARN(diff, "The %s session is incomplete.", which);
    if (isnan(summary->kind->bytes))
        WARN(diff, "The %s session's traffic is unknown, so it cannot be compared.", which);
    else if (kind_lacks_kernels(summary->kind))
        WARN(diff, "In the %s session, tasks that take %.0f%% of the time have unknown bytes.",
             which, diff_unknown_percent(summary->kind));
    if (summary->kind->run_share < 0.5)
        WARN(diff, "The '%s' steps take only %.0f%% of the %s run; --kind compares the others.",
             summary->kind->name, 100 * summary->kind->run_share, which);
}

static void warn_of_sizes(struct diff *diff)
{
    const struct kind_summary *before = diff->before.kind, *after = diff->after.kind;
    if (diff_batch_changed(diff) && !diff->by_token)
        WARN(diff, "The batch sizes differ (%.0f and %.0f): go by the figures per sample.",
             before->samples, after->samples);
    else if (diff_tokens_changed(diff))
        WARN(diff, "The steps differ in tokens (%.0f and %.0f): go by the figures %s.",
             before->tokens, after->tokens, diff->by_token ? "at equal tokens" : "per token");
    if (!diff->by_token && (before->varies_in_size || after->varies_in_size))
        WARN(diff, "The steps vary in size and their tokens are unknown, so part of a change may"
                   " come from the inputs.");
    if (islessgreater(before->micro_steps, after->micro_steps))
        WARN(diff, "The optimizer runs once in %.0f steps before, and once in %.0f after.",
             before->micro_steps, after->micro_steps);
}

void diff_find_warnings(struct diff *diff)
{
    const struct summary *before = &diff->before, *after = &diff->after;
    if (before->id == after->id) {
        WARN(diff, "Both sides are the same session, so nothing can differ. `memprof list` shows"
                   " the others.");
        return;
    }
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
    if (differ(before->kind->time_basis, after->kind->time_basis))
        WARN(diff, "Only one session has an untraced step time, so the traced times are compared.");
    warn_of_sizes(diff);
    if (islessgreater(before->kind->ranks, after->kind->ranks))
        WARN(diff, "The numbers of ranks differ (%.0f and %.0f); figures are for one rank.",
             before->kind->ranks, after->kind->ranks);
    if (differ(before->kind->name, after->kind->name))
        WARN(diff, "The kinds of step differ ('%s' and '%s').", before->kind->name,
             after->kind->name);
    warn_of_gaps(diff, before, "earlier");
    warn_of_gaps(diff, after, "later");
}
