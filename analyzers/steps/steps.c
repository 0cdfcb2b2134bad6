#include "analyzers/steps/boundaries.h"
#include "analyzers/steps/groups.h"

uint32_t outermost_layer(const struct run *run, uint32_t layer_id)
{
    while (run->layers.items[layer_id].parent_id)
        layer_id = run->layers.items[layer_id].parent_id;
    return layer_id;
}

static void time_step(const struct history *history, struct step *step)
{
    double sum_ns = NAN, busy_ns = NAN, end_ns = 0;
    for (uint32_t i = step->first; i < step->first + step->count; i++) {
        const struct timed_task *task = &history->tasks[i];
        if (task->has_start && !is_known(step->start_ns))
            step->start_ns = task->start_ns;
        if (task->duration_ns < 0)
            continue;
        sum_ns = sum_known(sum_ns, task->duration_ns);
        if (variant_at(history, i)->kind == TASK_KERNEL)
            step->work_ns = sum_known(step->work_ns, task->duration_ns);
        if (task->has_start) {
            double from_ns = task->start_ns - step->start_ns, to_ns = from_ns + task->duration_ns;
            busy_ns = sum_known(busy_ns, fmax(to_ns - fmax(from_ns, end_ns), 0));
            end_ns = fmax(end_ns, to_ns);
        }
    }
    /* A source without start times ran its tasks one by one. */
    step->time_ns = isnan(busy_ns) ? sum_ns : end_ns;
    step->busy_ns = isnan(busy_ns) ? sum_ns : busy_ns;
}

static void describe_step(const struct history *history, struct step *step)
{
    uint32_t pass = 0;
    for (uint32_t i = step->first; i < step->first + step->count; i++) {
        const struct timed_task *task = &history->tasks[i];
        step->op_task_count += task->op_id != 0;
        step->graph_task_count += task->graph != 0;
        step->instrumented |= task->instrumented;
        step->unphased_count += task->phase == PHASE_NONE;
        if (task->phase == PHASE_BACKWARD)
            step->model_count = step->count;
        else if (task->phase == PHASE_OPTIMIZER && i > step->first &&
                 step->model_count == step->count)
            step->model_count = i - step->first;
        step->has_backward |= task->phase == PHASE_BACKWARD;
        step->has_optimizer |= task->phase == PHASE_OPTIMIZER;
        if (!step->graph)
            step->graph = task->graph;
        if (task->pass && task->pass != pass && task->layer_id && task->phase <= PHASE_FORWARD) {
            uint32_t root_id = outermost_layer(history->run, task->layer_id);
            if (!step->root_id)
                step->root_id = root_id;
            step->root_calls += root_id == step->root_id;
            pass = task->pass;
        }
    }
}

static void add_step(const struct history *history, struct span span, enum cut cut,
                     struct step_set *set)
{
    const struct timed_task *first = &history->tasks[span.first];
    const int64_t *mark = intern_key(&history->marks, first->mark);
    struct step *step = ARRAY_PUSH(&set->steps);
    *step = (struct step){.rank = history->lanes.items[first->lane].rank,
                          .mark = mark ? *mark : UNKNOWN,
                          .start_ns = UNKNOWN,
                          .period_ns = NAN,
                          .work_ns = NAN,
                          .tokens = NAN,
                          .length = UNKNOWN,
                          .traffic = traffic_unknown(),
                          .first = span.first,
                          .count = span_length(span),
                          .model_count = span_length(span),
                          .stretch = first->lane,
                          .is_between = cut == CUT_BETWEEN};
    time_step(history, step);
    describe_step(history, step);
    if (step->op_task_count && !step->is_between)
        count_tokens(history, step);
    for (const struct timed_task *task = first; task < first + step->count; task++)
        set->placements[task->row] = (struct placement){
            .step_index = set->steps.count - 1,
            .op_id = task->op_id,
            .duration_ns = task->duration_ns >= 0 ? (float)task->duration_ns : NAN};

    if (set->steps.count > 1 && !step->is_between && step[-1].stretch == step->stretch &&
        is_known(step[-1].start_ns) && is_known(step->start_ns))
        step[-1].period_ns = step->start_ns - step[-1].start_ns;
}

static struct span rank_at(const struct history *history, uint32_t first)
{
    const struct lane *lanes = history->lanes.items;
    struct span rank = {first, first};
    while (rank.end < history->task_count &&
           lanes[history->tasks[rank.end].lane].rank == lanes[history->tasks[first].lane].rank)
        rank.end++;
    return rank;
}

static void find_steps_of_ranks(struct run *run, struct history *history, struct step_set *set)
{
    uint8_t *cuts = allocate(history->task_count, sizeof *cuts);
    for (struct span rank = rank_at(history, 0); span_length(rank) > 0;
         rank = rank_at(history, rank.end)) {
        size_t first_step = set->steps.count, first_mean_step = run->mean_steps.count;
        cut_rank(history, rank, cuts);
        EACH_PIECE (piece, cuts, rank)
            add_step(history, piece, cuts[piece.first], set);

        struct rank_steps steps = {.history = history,
                                   .items = set->steps.items + first_step,
                                   .count = set->steps.count - first_step};
        group_steps(&steps);
        join_groups_by_structure(&steps);
        choose_steady_steps(&steps);
        build_mean_steps(run, &steps, set);
        name_kinds(run, &steps, run->mean_steps.items + first_mean_step);
        rank_steps_free(&steps);
    }
    free(cuts);
}

ORDER_BY(compare_mean_steps, struct mean_step, RISING(kind_id), RISING(rank));

/* Gives sites their final ids, which ascend by kind, rank and position. */
static void number_sites(struct run *run, struct step_set *set)
{
    ARRAY_SORT(&run->mean_steps, compare_mean_steps);
    uint32_t *new_ids = allocate(set->site_count, sizeof *new_ids), id = 0;
    set->sites = allocate(set->site_count, sizeof(struct site *));
    ARRAY_EACH (mean_step, &run->mean_steps) {
        ARRAY_EACH (site, &mean_step->sites) {
            new_ids[site->id] = ++id;
            site->id = id;
            set->sites[id] = site;
        }
    }
    for (size_t i = 0; i < set->task_count; i++)
        set->placements[i].site_id = new_ids[set->placements[i].site_id];
    free(new_ids);
}

bool find_steps(struct run *run, struct step_set *set)
{
    struct history history;
    history_load(&history, run);
    *set = (struct step_set){.placements = allocate(history.task_count, sizeof *set->placements),
                             .task_count = history.task_count,
                             .site_count = 1};
    if (!run->rows->failed) {
        find_steps_of_ranks(run, &history, set);
        number_sites(run, set);
    }
    history_free(&history);
    if (!run->rows->failed)
        measure_sites(run, set);
    if (run->rows->failed)
        return false;
    separate_stages(run);
    find_untraced_times(run, set);
    time_kinds(run, set);
    return true;
}

void step_set_free(struct step_set *set)
{
    ARRAY_EACH (list, &set->of_mean_step)
        free(list->items);
    ARRAY_EACH (list, &set->of_kind)
        free(list->items);
    free(set->of_mean_step.items);
    free(set->of_kind.items);
    free(set->steps.items);
    free(set->placements);
    free(set->sites);
}
