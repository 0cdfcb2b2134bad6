/* Which steps stand for the run, and which are warm-up or were cut short. */
#include "analyzers/steps/groups.h"

enum {
    MOST_COMPARED_GROUPS = 64,
    WARM_UP_SHAPES = 4, /* this many eager kinds before any replay are a server getting ready */
};

static const double CONTAINED = 0.9;
static const double SAME_SIZE = 0.98;
static const double WARM_UP_SLOWDOWN = 2;

static struct group *group_of(const struct rank_steps *steps, const struct step *step)
{
    return &steps->groups.items[step->kind_id];
}

static size_t steady_count(const struct group *group)
{
    size_t count = 0;
    ARRAY_EACH (step, &group->steps)
        count += (*step)->steady;
    return count;
}

static bool contains(const struct rank_steps *steps, const struct step *whole,
                     const struct step *part)
{
    return whole->count >= part->count &&
           count_shared(steps->history, step_span(whole), step_span(part),
                        closest_likeness(whole, part)) >= CONTAINED * part->count;
}

/* A step at the edge of a stretch was cut short if it is a part of its neighbour. */
static void drop_cut_off_steps(struct rank_steps *steps)
{
    for (size_t i = 0; i < steps->count; i++) {
        struct step *step = &steps->items[i];
        const struct step *before = i > 0 && step[-1].stretch == step->stretch ? step - 1 : NULL;
        const struct step *after =
            i + 1 < steps->count && step[1].stretch == step->stretch ? step + 1 : NULL;
        if (before && after)
            continue;
        const struct step *neighbour = before ? before : after;
        if (!neighbour || neighbour->is_between)
            neighbour = NULL;
        for (size_t back = 1; !neighbour && back <= i && back <= MOST_COMPARED_GROUPS; back++)
            if (step[-back].steady)
                neighbour = step - back;
        if (!neighbour || step->count >= SAME_SIZE * neighbour->count)
            continue;
        /* The ordinary step that follows a longer one, as in gradient accumulation, is whole. */
        const struct group *group = group_of(steps, step);
        const struct step *peer = group->steps.items[group->steps.count / 2];
        bool is_ordinary = group->steps.count > 2 && peer != step && peer->count == step->count;
        bool follows_warm_up = steps->count - steps->items[0].is_between == 2 && before &&
                               step->count >= 0.5 * before->count && !is_known(step->mark) &&
                               before->time_ns > WARM_UP_SLOWDOWN * step->time_ns;
        if (!is_ordinary && !follows_warm_up && contains(steps, neighbour, step))
            step->steady = false;
    }
}

/* A first step also tunes kernels, makes optimizer state and waits for code to be loaded. */
static void drop_first_step(struct rank_steps *steps, const struct group *group)
{
    struct step *first = group->steps.items[0];
    if (group->steps.count == 1) {
        const struct step *next = first + 1;
        if (next < steps->items + steps->count && next->steady && next->graph == first->graph &&
            contains(steps, first, next))
            first->steady = false;
        return;
    }
    struct series times = {0};
    bool is_longest = true;
    for (size_t i = 1; i < group->steps.count; i++) {
        const struct step *step = group->steps.items[i];
        if (step->steady) {
            series_add(&times, step->time_ns);
            is_longest = is_longest && step->count < first->count;
        }
    }
    double usual_ns = series_take_median(&times);
    bool is_slow = first->time_ns > WARM_UP_SLOWDOWN * usual_ns;
    /* A profiler that marks steps is started after warm-up. */
    if (steady_count(group) > 1 && !is_known(first->mark) && (is_slow || is_longest))
        first->steady = false;
}

static bool is_replayed_later(const struct rank_steps *steps, const struct step *eager)
{
    size_t compared = 0;
    ARRAY_EACH (group, &steps->groups) {
        if (!group->graph || compared++ >= MOST_COMPARED_GROUPS)
            continue;
        const struct step *replay = group->steps.items[0];
        if (replay > eager &&
            similarity(steps->history, step_span(eager), step_span(replay), SAME_LAUNCH) >= 0.7)
            return true;
    }
    return false;
}

/* A graph's work is run eagerly a few times before it is captured. */
static void drop_rehearsals(struct rank_steps *steps)
{
    const struct step *first_replay = NULL;
    size_t eager_groups = 0;
    ARRAY_EACH (group, &steps->groups) {
        if (group->graph && !first_replay)
            first_replay = group->steps.items[0];
        eager_groups += !first_replay && group - steps->groups.items >= FIRST_STEADY_GROUP;
    }
    if (!first_replay)
        return;

    const struct step *last_rehearsal = NULL;
    ARRAY_EACH (group, &steps->groups) {
        if (group->graph || group - steps->groups.items < FIRST_STEADY_GROUP)
            continue;
        const struct step *last = group->steps.items[group->steps.count - 1];
        if (!is_replayed_later(steps, last))
            continue;
        ARRAY_EACH (step, &group->steps)
            (*step)->steady = false;
        if (last < first_replay && (!last_rehearsal || last > last_rehearsal))
            last_rehearsal = last;
    }
    if (last_rehearsal && eager_groups >= WARM_UP_SHAPES)
        for (struct step *step = steps->items; step < last_rehearsal; step++)
            step->steady = false;
}

static void drop_instrumented_steps(const struct group *group)
{
    bool has_plain_step = false;
    ARRAY_EACH (step, &group->steps)
        has_plain_step |= (*step)->steady && !(*step)->instrumented;
    ARRAY_EACH (step, &group->steps)
        if (has_plain_step && (*step)->instrumented)
            (*step)->steady = false;
}

/* Moves the steps of groups that have no steady one to the groups for such steps. */
static void dissolve_unsteady_groups(struct rank_steps *steps)
{
    const struct step *first_steady = steps->items;
    while (!first_steady->steady)
        first_steady++;
    for (size_t i = FIRST_STEADY_GROUP; i < steps->groups.count; i++) {
        const struct group *group = &steps->groups.items[i];
        if (steady_count(group) == 0)
            ARRAY_EACH (step, &group->steps)
                (*step)->kind_id =
                    *step < first_steady || group->steps.count > 1 ? GROUP_WARM_UP : GROUP_OTHER;
    }
    list_group_members(steps);
}

void choose_steady_steps(struct rank_steps *steps)
{
    ARRAY_EACH (step, steps)
        step->steady = !step->is_between;
    drop_cut_off_steps(steps);
    for (size_t i = FIRST_STEADY_GROUP; i < steps->groups.count; i++)
        drop_first_step(steps, &steps->groups.items[i]);
    drop_rehearsals(steps);
    ARRAY_EACH (group, &steps->groups)
        drop_instrumented_steps(group);

    struct step *longest = NULL;
    bool any_steady = false;
    ARRAY_EACH (step, steps) {
        any_steady |= step->steady;
        if (!step->is_between && (!longest || step->count > longest->count))
            longest = step;
    }
    if (!any_steady && longest)
        longest->steady = true;
    dissolve_unsteady_groups(steps);
}
