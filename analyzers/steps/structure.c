/* Joins groups whose steps have the same structure, where their differences are the run's normal
 * variation: batches padded to different lengths, or an optimizer that only some steps run.
 * Shapes that a program settles on, as in a loop over batch sizes or in decoding, stay apart. */
#include "analyzers/steps/groups.h"

enum {
    RECENT_FAMILIES = 16, /* that a group is compared with */
    MANY_SHAPES = 4,      /* fewer could be prefill and decode, or a few chosen batch sizes */
    MANY_STRAYS = 3,      /* more than the short last batches of a data set */
    LONG_RUN = 3,         /* steps of one group in a row */
    LONGEST_DRAFT = 16,   /* tokens that speculative decoding checks in one step */
};

static const double SAME_STRUCTURE = 0.8;
static const double SAME_SHAPES = 0.95;
static const double LEAST_BACKWARD_SHARE = 0.2;

/* Where shapes do not show it, a prefill is known by taking this much longer than any decode. */
static const double PREFILL_SLOWDOWN = 1.25;

struct member {
    uint32_t family; /* 0 for a group that joins no other */
    uint32_t joins;  /* the group that takes its steps; at first itself */
    size_t runs;     /* of consecutive steps */
    double work_ns;  /* of a mean step */
    int64_t length;  /* of its sequences, or UNKNOWN */
    int64_t samples;
};

/* Groups of one structure. The counts leave out groups that decode. */
struct family {
    const struct step *example;
    bool trains;
    size_t all_steps;
    double least_work_ns, most_decode_ns;

    uint32_t first_group;
    const struct step *latest;
    size_t steps, groups, stray_groups, shape_changes;
    bool lengths_differ;
};

struct joiner {
    struct rank_steps *steps;
    struct member *members; /* by group */
    ARRAY(struct family) families;
};

static double shared_shapes(const struct history *history, const struct step *a,
                            const struct step *b)
{
    return similarity(history, model_span(a), model_span(b), closest_likeness(a, b));
}

static bool trains(const struct step *step)
{
    return step->has_backward || step->has_optimizer;
}

/* A recording marks backward work only in the few steps that it instruments. */
static bool may_train(const struct history *history, const struct step *step)
{
    return trains(step) || (history->has_whole_program && !step->instrumented &&
                            step->unphased_count >= LEAST_BACKWARD_SHARE * step->count);
}

static bool have_same_structure(const struct history *history, const struct step *a,
                                const struct step *b)
{
    return !(a->root_id && b->root_id && a->root_id != b->root_id) &&
           (trains(a) == trains(b) || (may_train(history, a) && may_train(history, b))) &&
           similarity(history, model_span(a), model_span(b), SAME_ROLE) >= SAME_STRUCTURE;
}

static uint32_t find_or_add_family(struct joiner *joiner, const struct step *step)
{
    size_t count = joiner->families.count;
    for (size_t back = 1; back < count && back <= RECENT_FAMILIES; back++)
        if (have_same_structure(joiner->steps->history,
                                joiner->families.items[count - back].example, step))
            return count - back;
    *ARRAY_PUSH(&joiner->families) = (struct family){.example = step, .least_work_ns = INFINITY};
    return count;
}

static void describe_member(struct joiner *joiner, uint32_t index)
{
    const struct group *group = &joiner->steps->groups.items[index];
    struct member *member = &joiner->members[index];
    struct mean work_ns = {0};
    member->length = member->samples = UNKNOWN;
    ARRAY_EACH (item, &group->steps) {
        const struct step *step = *item;
        member->runs += item == group->steps.items || item[-1] + 1 != step;
        mean_add(&work_ns, step->work_ns);
        if (is_known(step->length)) {
            member->length = step->length;
            member->samples = known_from_real(step->tokens / (double)step->length);
        }
    }
    member->work_ns = mean_value(&work_ns);
    member->family = find_or_add_family(joiner, group->steps.items[group->steps.count - 1]);
    struct family *family = &joiner->families.items[member->family];
    ARRAY_EACH (step, &group->steps)
        family->trains |= trains(*step);
    family->all_steps += group->steps.count;
    family->least_work_ns = fmin(family->least_work_ns, member->work_ns);
}

static bool may_decode(const struct joiner *joiner, uint32_t index)
{
    const struct member *member = &joiner->members[index];
    const struct family *family = &joiner->families.items[member->family];
    size_t steps = joiner->steps->groups.items[index].steps.count;
    bool is_lightest_and_common =
        member->work_ns == family->least_work_ns && steps > 1 && 5 * steps >= 2 * family->all_steps;
    return !family->trains &&
           (member->length == 1 || (member->length <= LONGEST_DRAFT &&
                                    (steps >= LONG_RUN * member->runs || is_lightest_and_common)));
}

static void set_decoding_apart(struct joiner *joiner)
{
    size_t count = joiner->steps->groups.count;
    for (uint32_t i = FIRST_STEADY_GROUP; i < count; i++) {
        struct member *member = &joiner->members[i];
        struct family *family = &joiner->families.items[member->family];
        if (member->family && may_decode(joiner, i)) {
            family->most_decode_ns = fmax(family->most_decode_ns, member->work_ns);
            member->family = 0;
        }
    }
    for (struct member *member = joiner->members; member < joiner->members + count; member++)
        if (!is_known(member->length) &&
            member->work_ns <
                PREFILL_SLOWDOWN * joiner->families.items[member->family].most_decode_ns)
            member->family = 0;
}

/* An optimizer with many kernels makes its steps unlike the micro-steps before them. */
static void join_optimizer_steps(struct joiner *joiner)
{
    const struct rank_steps *steps = joiner->steps;
    for (const struct step *step = steps->items + 1; step < steps->items + steps->count; step++) {
        struct member *own = &joiner->members[step->kind_id];
        const struct member *before = &joiner->members[step[-1].kind_id];
        bool are_related =
            step->graph ? step->graph == step[-1].graph && before->joins >= FIRST_STEADY_GROUP
                        : own->family && own->family == before->family;
        if (step->has_optimizer && !step[-1].has_optimizer && are_related &&
            before->joins < own->joins &&
            count_shared(steps->history, model_span(step - 1), model_span(step),
                         closest_likeness(step - 1, step)) >= SAME_SHAPES * step[-1].model_count)
            own->joins = before->joins;
    }
}

static void count_variation(struct joiner *joiner)
{
    const struct rank_steps *steps = joiner->steps;
    for (uint32_t i = FIRST_STEADY_GROUP; i < steps->groups.count; i++) {
        const struct member *member = &joiner->members[i];
        struct family *family = &joiner->families.items[member->family];
        if (member->joins != i)
            continue;
        if (family->groups++ == 0)
            family->first_group = i;
        const struct member *first = &joiner->members[family->first_group];
        family->stray_groups += steps->groups.items[i].steps.count < 2 * member->runs;
        family->lengths_differ |= is_known(member->length) && member->samples == first->samples &&
                                  member->length != first->length;
    }
    ARRAY_EACH (step, steps) {
        struct family *family = &joiner->families.items[joiner->members[step->kind_id].family];
        if (family == joiner->families.items || family->groups < 2)
            continue;
        family->shape_changes +=
            family->latest && shared_shapes(steps->history, family->latest, step) < SAME_SHAPES;
        family->latest = step;
        family->steps++;
    }
}

static bool varies(const struct family *family)
{
    bool is_one_job = family->trains || family->lengths_differ;
    if (family->groups < (is_one_job ? 2 : MANY_SHAPES))
        return false;
    return 2 * family->shape_changes >= family->steps || family->stray_groups >= MANY_STRAYS;
}

/* Renumbers the groups without those that joined another, which always comes before them. */
static void apply_joins(struct joiner *joiner)
{
    struct rank_steps *steps = joiner->steps;
    uint32_t *new_index = allocate(steps->groups.count, sizeof *new_index), kept = 0;
    for (uint32_t i = 0; i < steps->groups.count; i++) {
        const struct member *member = &joiner->members[i];
        const struct family *family = &joiner->families.items[member->family];
        uint32_t joins = member->family && varies(family) ? family->first_group : member->joins;
        new_index[i] = joins == i ? kept++ : new_index[joins];
        if (joins == i)
            steps->groups.items[new_index[i]] = steps->groups.items[i];
        else
            free(steps->groups.items[i].steps.items);
    }
    ARRAY_EACH (step, steps) {
        step->shape_id = joiner->members[step->kind_id].joins;
        step->kind_id = new_index[step->kind_id];
        steps->groups.items[step->kind_id].varies_in_size |=
            step->shape_id != steps->groups.items[step->kind_id].steps.items[0]->shape_id;
    }
    steps->groups.count = kept;
    list_group_members(steps);
    free(new_index);
}

/* Each graph is a kind of its own. Eager steps before the first replay are often warm-up runs of
 * many shapes, which are told apart later, one shape at a time. */
static bool may_join(const struct group *group, const struct step *first_replay)
{
    return !group->graph &&
           (!first_replay || group->steps.items[group->steps.count - 1] > first_replay);
}

void join_groups_by_structure(struct rank_steps *steps)
{
    struct joiner joiner = {.steps = steps,
                            .members = allocate(steps->groups.count, sizeof *joiner.members)};
    ARRAY_PUSH(&joiner.families)->example = steps->items; /* the stand-in for none */
    const struct step *first_replay = NULL;
    ARRAY_EACH (group, &steps->groups)
        if (group->graph && !first_replay)
            first_replay = group->steps.items[0];
    for (uint32_t i = 0; i < steps->groups.count; i++) {
        joiner.members[i].joins = i;
        if (i >= FIRST_STEADY_GROUP && may_join(&steps->groups.items[i], first_replay))
            describe_member(&joiner, i);
    }
    set_decoding_apart(&joiner);
    join_optimizer_steps(&joiner);
    count_variation(&joiner);
    apply_joins(&joiner);
    free(joiner.families.items);
    free(joiner.members);
}
