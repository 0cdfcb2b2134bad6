/* How many tokens a step handles, padding included. */
#include "analyzers/steps/groups.h"

#include <string.h>

/* A launch grid stands in for the tokens if grid over tokens varies this much less than they do. */
static const double PROPORTIONAL = 0.1;

/* How many ids a task looks up in an embedding table, or NAN. A profiler's trace names the op
 * that aten::embedding calls, whose last tensor has a row for each id. A module such as
 * BertEmbeddings gathers for other reasons. */
static double count_ids(const struct run *run, const struct timed_task *task,
                        const struct signature *op)
{
    if (strcmp(op->name, "aten::embedding") == 0 && op->operand_count > 1)
        return known_to_real(shape_elements(&op->operands[1].shape));
    const char *class_name = run->layers.items[task->layer_id].class_name;
    if (!class_name || !strstr(class_name, "Embedding") || strstr(class_name, "Embeddings") ||
        (strcmp(op->name, "aten::index_select") != 0 && strcmp(op->name, "aten::gather") != 0))
        return NAN;
    double ids = NAN;
    for (const struct operand *ids_operand = op->operands + 1;
         ids_operand < op->operands + op->operand_count; ids_operand++)
        if (!ids_operand->value && ids_operand->shape.rank > 0)
            ids = (double)ids_operand->shape.dims[0];
    return ids;
}

static double positions_of(const struct shape *states)
{
    return states ? (double)states->dims[0] * (double)states->dims[1] : NAN;
}

/* What the ops of one call of the model show. */
struct model_call {
    const struct shape *table; /* of its first embedding lookup */
    double ids;
    const struct shape *states; /* the commonest shape with three axes */
    double lead;
    bool has_attention, has_backward;
};

/* A marked step may hold several micro-steps, or a whole generation. */
static bool begins_next_call(const struct model_call *call, const struct timed_task *task,
                             const struct signature *op, bool is_lookup)
{
    if (call->table)
        return is_lookup && call->states && shape_equal(call->table, &op->operands[0].shape);
    return call->has_backward && task->phase == PHASE_FORWARD;
}

static void note_op(struct model_call *call, const struct signature *op, double ids)
{
    const struct shape *shape = &op->operands[0].shape;
    if (ids > 0 && !call->table) {
        call->table = shape;
        call->ids = ids;
    }
    call->has_attention = call->has_attention || (call->ids > 0 && strstr(op->name, "attention"));
    if (shape->rank != 3 || shape_elements(shape) <= 0)
        return;
    if (call->lead == 0) /* Boyer and Moore's majority vote */
        call->states = shape;
    call->lead += positions_of(call->states) == positions_of(shape) ? 1 : -1;
}

/* Hidden states are [batch, length, features], and most ops with three axes take them first. An
 * embedding lookup of as many ids shows that they are tokens. Servers pack their sequences, and
 * there the tensors with three axes are attention's [tokens, heads, features]. */
static void add_call(struct step *step, const struct model_call *call)
{
    const struct shape *states = call->states;
    bool is_padded = call->ids == positions_of(states);
    bool is_packed =
        !is_padded && call->has_attention && (!states || call->ids == (double)states->dims[0]);
    step->has_token_ids |= is_padded || is_packed;
    step->tokens = sum_known(step->tokens, is_packed ? call->ids : positions_of(states));
    if (states && !is_packed)
        step->length =
            is_known(step->length) ? add_known(step->length, states->dims[1]) : states->dims[1];
}

void count_tokens(const struct history *history, struct step *step)
{
    const struct run *run = history->run;
    struct model_call call = {0};
    for (uint32_t i = step->first; i < model_span(step).end; i++) {
        const struct timed_task *task = &history->tasks[i];
        const struct signature *op =
            &run->signatures.items[run->ops.items[task->op_id].signature_id];
        if (op->operand_count == 0)
            continue;
        double ids = count_ids(run, task, op);
        if (begins_next_call(&call, task, op, ids > 0)) {
            add_call(step, &call);
            call = (struct model_call){0};
        }
        note_op(&call, op, ids);
        call.has_backward |= task->phase == PHASE_BACKWARD;
    }
    add_call(step, &call);
}

static double grid_size(const struct history *history, uint32_t index)
{
    const int64_t *grid = history->run->kernels.items[history->tasks[index].kernel_id].config.grid;
    return (double)grid[0] * fmax(grid[1], 1) * fmax(grid[2], 1);
}

/* A recording has the shapes of a few steps only. The others get their tokens from the site whose
 * grid was most nearly proportional to the tokens in those few. */
static void infer_from_grids(const struct history *history, const struct group *group,
                             const struct step_set *set, uint32_t first_site_id,
                             const struct scatter *tokens)
{
    size_t site_count = set->site_count - first_site_id;
    struct scatter *ratios = allocate(site_count, sizeof *ratios), *best = NULL;
    ARRAY_EACH (step, &group->steps) {
        for (uint32_t i = (*step)->first; i < step_span(*step).end; i++) {
            uint32_t site_id = set->placements[history->tasks[i].row].site_id;
            if (site_id)
                scatter_add(&ratios[site_id - first_site_id],
                            grid_size(history, i) / (*step)->tokens);
        }
    }
    double least_spread = PROPORTIONAL * scatter_spread(tokens);
    for (struct scatter *ratio = ratios; ratio < ratios + site_count; ratio++) {
        if (ratio->count == tokens->count && ratio->mean > 0 &&
            scatter_spread(ratio) < least_spread) {
            best = ratio;
            least_spread = scatter_spread(ratio);
        }
    }
    ARRAY_EACH (step, &group->steps)
        for (uint32_t i = (*step)->first; best && i < step_span(*step).end; i++)
            if (isnan((*step)->tokens) &&
                set->placements[history->tasks[i].row].site_id == first_site_id + (best - ratios))
                (*step)->tokens = round(grid_size(history, i) / best->mean);
    free(ratios);
}

void complete_tokens(const struct history *history, const struct group *group,
                     const struct step_set *set, uint32_t first_site_id)
{
    struct scatter tokens = {0};
    bool has_token_ids = false;
    ARRAY_EACH (step, &group->steps) {
        scatter_add(&tokens, (*step)->tokens);
        has_token_ids |= (*step)->has_token_ids;
    }
    /* Without ids, the two axes are tokens only if they are what varies from step to step. */
    bool tokens_vary = scatter_spread(&tokens) > 0;
    bool are_tokens = has_token_ids || (group->varies_in_size && tokens_vary);
    ARRAY_EACH (step, &group->steps) {
        if (!are_tokens)
            (*step)->tokens = NAN;
        else if (!group->varies_in_size && !tokens_vary && tokens.count > 0)
            (*step)->tokens = tokens.mean;
    }
    if (are_tokens && tokens_vary && tokens.count < group->steps.count)
        infer_from_grids(history, group, set, first_site_id, &tokens);
}
