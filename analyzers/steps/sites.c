/* Builds the mean step of a group. One of its steps is the reference, with a site for each task.
 * Tasks that the reference lacks are pooled: those with the same kernel, shapes, layer and phase
 * share a site. So are all tasks of a group that has no reference. */
#include "analyzers/steps/align.h"
#include "analyzers/steps/groups.h"

enum {
    MOST_ORDERED_SITES = 250000, /* in a session; pooling bounds memory where nothing repeats */
    MOST_POOLS = 30000,          /* in a group, beyond which pools are made coarser */
    MOST_DONORS = 8,
    LONGEST_DONOR = 8, /* times the reference */
};

struct site_draft {
    uint32_t index;
    uint32_t follows; /* the position in the reference that it stands at or after */
    struct mean offset_ns;
    struct mean idle_before_ns;
};

struct builder {
    const struct history *history;
    struct step_set *set;
    struct mean_step *mean_step;
    struct span reference;
    bool varies_in_size; /* kernels and shapes then change, and tasks are known by their place */
    enum likeness pool_likeness;
    ARRAY(struct site_draft) drafts; /* one for each site */
    struct intern_table pools;
};

static void add_site(struct builder *builder, uint32_t task_index, uint32_t follows)
{
    const struct timed_task *task = &builder->history->tasks[task_index];
    const struct variant *variant = variant_at(builder->history, task_index);
    *ARRAY_PUSH(&builder->drafts) =
        (struct site_draft){.index = builder->mean_step->sites.count, .follows = follows};
    *ARRAY_PUSH(&builder->mean_step->sites) = (struct site){.id = builder->set->site_count++,
                                                            .kernel_id = task->kernel_id,
                                                            .op_id = task->op_id,
                                                            .layer_id = task->layer_id,
                                                            .kind = variant->kind,
                                                            .phase = task->phase,
                                                            .stream = UNKNOWN,
                                                            .mixes_sizes = builder->varies_in_size,
                                                            .tensor_bytes = NAN,
                                                            .weight_bytes = NAN,
                                                            .flops = NAN};
}

/* The position of the task's pool. Only steps that are averaged can open one. */
static uint32_t find_pool(struct builder *builder, uint32_t task_index, uint32_t follows,
                          bool may_add)
{
    const struct timed_task *task = &builder->history->tasks[task_index];
    bool by_place = builder->varies_in_size && span_length(builder->reference) > 0;
    uint32_t key[] = {token_at(builder->history, task_index, builder->pool_likeness),
                      by_place ? follows : task->layer_id, task->phase};
    uint32_t id = intern_find(&builder->pools, key, sizeof key);
    if (!id && may_add) {
        id = intern(&builder->pools, key, sizeof key, NULL);
        add_site(builder, task_index, follows);
        builder->mean_step->sites.items[builder->drafts.count - 1].mixes_sizes =
            builder->pool_likeness < SAME_OPERANDS;
    }
    return id ? span_length(builder->reference) + id - 1 : NO_MATCH;
}

static void adopt_labels(const struct run *run, struct site *site, const struct timed_task *task)
{
    if (task->layer_id > site->layer_id &&
        common_layer(run, task->layer_id, site->layer_id) == site->layer_id)
        site->layer_id = task->layer_id;
    if (task->phase > site->phase)
        site->phase = task->phase;
}

static uint32_t *align_with_sites(const struct builder *builder, const struct step *step)
{
    uint32_t *matches = allocate(step->count, sizeof *matches);
    align_step(builder->history, builder->reference, builder->mean_step->sites.items,
               step_span(step), builder->varies_in_size ? SAME_ROLE : SAME_NAME, matches);
    return matches;
}

/* In some steps an op launches a further kernel, such as the reduction of a split matmul. Its pool
 * takes the op of the neighbouring site, so that the op's tensors count once. */
static uint32_t op_for_pool(const struct builder *builder, const struct step *step,
                            const uint32_t *matches, uint32_t index)
{
    const struct timed_task *tasks = &builder->history->tasks[step->first];
    for (uint32_t other = index ? index - 1 : 0; other <= index + 1 && other < step->count; other++)
        if (matches[other] != NO_MATCH && tasks[other].op_id == tasks[index].op_id)
            return builder->mean_step->sites.items[matches[other]].op_id;
    return tasks[index].op_id;
}

static void place_tasks(struct builder *builder, const struct step *step, bool is_averaged,
                        bool gives_ops)
{
    uint32_t *matches = align_with_sites(builder, step), follows = 0;
    double busy_until_ns = 0;
    for (uint32_t i = 0; i < step->count; i++) {
        const struct timed_task *task = &builder->history->tasks[step->first + i];
        double offset_ns = task->has_start ? (double)(task->start_ns - step->start_ns) : NAN;
        double idle_ns = offset_ns < busy_until_ns ? 0 : offset_ns - busy_until_ns;
        busy_until_ns = fmax(busy_until_ns, offset_ns + fmax(task->duration_ns, 0));

        uint32_t position = matches[i];
        if (position == NO_MATCH)
            position = find_pool(builder, step->first + i, follows, is_averaged);
        else
            follows = position;
        if (position >= builder->drafts.count)
            continue;
        struct site *site = &builder->mean_step->sites.items[position];
        builder->set->placements[task->row].site_id = site->id;
        adopt_labels(builder->history->run, site, task);
        if (task->op_id && matches[i] == NO_MATCH && builder->varies_in_size)
            site->op_id = op_for_pool(builder, step, matches, i);
        else if (task->op_id && (gives_ops || !site->op_id))
            site->op_id = task->op_id;
        if (is_averaged) {
            site->calls++;
            mean_add(&builder->drafts.items[position].offset_ns, offset_ns);
            mean_add(&builder->drafts.items[position].idle_before_ns, idle_ns);
        }
    }
    free(matches);
}

/* The share of the reference that the step has too. */
static double share_in(const struct builder *builder, const struct step *step,
                       enum likeness likeness)
{
    return (double)count_shared(builder->history, builder->reference, step_span(step), likeness) /
           span_length(builder->reference);
}

/* Takes labels from a step of another group: one with other shapes gives layers and phases, and
 * one with the same launches, such as a warm-up step, gives ops as well. */
static void borrow_labels(struct builder *builder, const struct step *const *donors)
{
    const struct history *history = builder->history;
    const struct step *donor = NULL;
    double best = 0;
    for (size_t i = 0; i < MOST_DONORS && donors[i]; i++) {
        if (donors[i]->count > LONGEST_DONOR * (double)span_length(builder->reference) ||
            share_in(builder, donors[i], SAME_NAME) < 0.6)
            continue;
        double share = share_in(builder, donors[i], SAME_LAUNCH);
        if (!donor || share > best || (share == best && donors[i]->count < donor->count)) {
            donor = donors[i];
            best = share;
        }
    }
    if (!donor)
        return;
    uint32_t *matches = align_with_sites(builder, donor);
    for (uint32_t i = 0; i < donor->count; i++) {
        if (matches[i] == NO_MATCH)
            continue;
        const struct timed_task *task = &history->tasks[donor->first + i];
        struct site *site = &builder->mean_step->sites.items[matches[i]];
        adopt_labels(builder->history->run, site, task);
        if (!site->op_id && best >= 0.9)
            site->op_id = task->op_id;
    }
    free(matches);
}

ORDER_BY(compare_drafts, struct site_draft, RISING(follows), RISING(index));

static void finish_sites(struct builder *builder, size_t averaged_steps)
{
    struct mean_step *mean_step = builder->mean_step;
    struct site *ordered = allocate(builder->drafts.count, sizeof *ordered), *site = ordered;
    ARRAY_SORT(&builder->drafts, compare_drafts);
    ARRAY_EACH (draft, &builder->drafts) {
        *site = mean_step->sites.items[draft->index];
        site->calls /= averaged_steps;
        site->offset_ns = mean_value(&draft->offset_ns);
        site->idle_before_ns = mean_value(&draft->idle_before_ns);
        site++;
    }
    free(mean_step->sites.items);
    mean_step->sites.items = ordered;
    mean_step->sites.capacity = mean_step->sites.count;
}

/* The step that scores highest. Among equals it is the nearest to the middle, whose shapes are
 * about the mean where they grow from step to step. */
static const struct step *best_step(const struct group *group, double (*score)(const struct step *))
{
    const struct step *best = group->steps.items[0];
    for (size_t i = 1; i < group->steps.count; i++) {
        const struct step *step = group->steps.items[i];
        if (score(step) > score(best) ||
            (score(step) == score(best) && 2 * i <= group->steps.count))
            best = step;
    }
    return best;
}

static double fitness_as_reference(const struct step *step)
{
    return step->steady ? step->count : 0;
}

static double fitness_for_ops(const struct step *step)
{
    return (double)step->op_task_count / step->count +
           (step->steady && step->op_task_count ? 0.1 : 0);
}

/* Among the steps that are as steady and as fully labelled as `example`, the one nearest to the
 * mean size. One with the optimizer comes first, since it has every site. */
static const struct step *most_typical_step(const struct group *group, const struct step *example)
{
    struct mean work_ns[2] = {0};
    ARRAY_EACH (step, &group->steps)
        mean_add(&work_ns[(*step)->has_optimizer], (*step)->steady ? (*step)->work_ns : NAN);
    const struct step *best = example;
    ARRAY_EACH (item, &group->steps) {
        const struct step *step = *item;
        if (step->steady != example->steady ||
            fitness_for_ops(step) < 0.9 * fitness_for_ops(example))
            continue;
        double mean_ns = mean_value(&work_ns[step->has_optimizer]);
        if (step->has_optimizer != best->has_optimizer
                ? step->has_optimizer
                : fabs(step->work_ns - mean_ns) < fabs(best->work_ns - mean_ns))
            best = step;
    }
    return best;
}

/* The closest likeness that leaves a bounded number of pools. */
static enum likeness choose_pool_likeness(const struct builder *builder, const struct group *group)
{
    enum likeness likeness = builder->varies_in_size ? SAME_ROLE : SAME_OPERANDS;
    for (; likeness > SAME_ROLE; likeness--) {
        size_t pools = 0;
        mark_tokens(builder->history, builder->reference, likeness, 1);
        ARRAY_EACH (step, &group->steps)
            pools += mark_tokens(builder->history, step_span(*step), likeness, 1);
        ARRAY_EACH (step, &group->steps)
            mark_tokens(builder->history, step_span(*step), likeness, 0);
        if (pools <= MOST_POOLS)
            break;
    }
    return likeness;
}

static void build_mean_step(struct builder *builder, const struct group *group,
                            const struct step *const *donors)
{
    const struct step *reference = best_step(group, fitness_as_reference);
    const struct step *with_ops = best_step(group, fitness_for_ops);
    if (group->varies_in_size) {
        with_ops = most_typical_step(group, with_ops);
        reference = with_ops->steady ? with_ops : most_typical_step(group, reference);
    }
    if (reference->steady && builder->set->site_count + reference->count <= MOST_ORDERED_SITES)
        builder->reference = step_span(reference);
    for (uint32_t i = 0; i < span_length(builder->reference); i++)
        add_site(builder, reference->first + i, i);
    builder->pool_likeness = choose_pool_likeness(builder, group);
    builder->mean_step->merges_names =
        builder->pool_likeness == SAME_ROLE && !builder->varies_in_size;

    size_t averaged_steps = 0;
    ARRAY_EACH (step, &group->steps) {
        if ((*step)->steady == reference->steady) {
            place_tasks(builder, *step, true, *step == with_ops);
            averaged_steps++;
        }
    }
    ARRAY_EACH (step, &group->steps)
        if ((*step)->steady != reference->steady)
            place_tasks(builder, *step, false, *step == with_ops);
    if (2 * with_ops->op_task_count < with_ops->count)
        borrow_labels(builder, donors);
    finish_sites(builder, averaged_steps);
}

/* The latest steps that name most of their ops. */
static void find_donors(const struct rank_steps *steps, const struct step **donors)
{
    size_t count = 0;
    for (size_t i = steps->count; i-- > 0 && count < MOST_DONORS;)
        if (2 * steps->items[i].op_task_count > steps->items[i].count)
            donors[count++] = &steps->items[i];
}

void build_mean_steps(struct run *run, const struct rank_steps *steps, struct step_set *set)
{
    const struct step *donors[MOST_DONORS] = {0};
    find_donors(steps, donors);
    ARRAY_EACH (group, &steps->groups) {
        if (group->steps.count == 0)
            continue;
        struct builder builder = {.history = steps->history,
                                  .set = set,
                                  .varies_in_size = group->varies_in_size,
                                  .mean_step = ARRAY_PUSH(&run->mean_steps)};
        builder.mean_step->rank = steps->items[0].rank;
        uint32_t first_site_id = set->site_count;
        build_mean_step(&builder, group, donors);
        complete_tokens(steps->history, group, set, first_site_id);
        free(builder.drafts.items);
        intern_free(&builder.pools);
    }
}
