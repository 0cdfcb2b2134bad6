/* Which winners go together. */
#include "analyzers/trials/judge.h"
#include "cli/try/plan.h"
#include "schema/util/sentence.h"

/* Copies, which stay put when the experiment grows. */
typedef ARRAY(struct trial) part_list;

ORDER_BY(compare_speedups, struct trial, FALLING(speedup));

static bool compiles(const struct run_log *baseline, const struct trial *trial)
{
    return text_is(run_log_offer(baseline, trial->remedy).group, "compile");
}

/* A model is compiled in one way only, though that may be for several blocks. */
static bool fits(const struct run_log *baseline, const part_list *parts, const struct trial *trial)
{
    ARRAY_EACH (part, parts)
        if (compiles(baseline, part) && compiles(baseline, trial) &&
            !(part->layers && trial->layers))
            return false;
    return true;
}

/* Fastest first. */
static part_list choose_parts(const struct run_log *baseline, const struct experiment *experiment)
{
    part_list winners = {0}, parts = {0};
    ARRAY_EACH (trial, &experiment->trials)
        if (trial_is_winner(experiment, trial) && !trial->is_combination)
            *ARRAY_PUSH(&winners) = *trial;
    ARRAY_SORT(&winners, compare_speedups);
    ARRAY_EACH (winner, &winners)
        if (fits(baseline, &parts, winner))
            *ARRAY_PUSH(&parts) = *winner;
    free(winners.items);
    return parts;
}

static void add_combination(struct experiment *experiment, const part_list *parts)
{
    struct sentence remedies = {0}, layers = {0};
    ARRAY_EACH (part, parts) {
        if (!part->layers || !layers.text)
            sentence_list(&remedies, "+", "%s", part->remedy);
        if (part->layers)
            sentence_list(&layers, "\n", "%s", part->layers);
    }
    struct trial *trial = experiment_add(experiment, remedies.text);
    trial->layers = experiment_keep(experiment, layers.text);
    trial->is_combination = true;
    free(remedies.text);
}

bool plan_combination(const struct run_log *baseline, size_t left_out,
                      struct experiment *experiment)
{
    part_list parts = choose_parts(baseline, experiment);
    parts.count = parts.count > left_out ? parts.count - left_out : 0;
    if (parts.count >= 2)
        add_combination(experiment, &parts);
    free(parts.items);
    return parts.count >= 2;
}
