#include "analyzers/steps/groups.h"

#include <string.h>

static bool trains(const struct mean_step *mean_step)
{
    ARRAY_EACH (site, &mean_step->sites)
        if (site->phase == PHASE_BACKWARD || site->phase == PHASE_OPTIMIZER)
            return true;
    return false;
}

static bool is_replayed(const struct group *group)
{
    const struct step *step = group->steps.items[0];
    return 2 * step->graph_task_count > step->count;
}

static bool handles_tokens(const struct run *run, const struct mean_step *mean_step)
{
    ARRAY_EACH (site, &mean_step->sites) {
        const char *class_name = run->layers.items[site->layer_id].class_name;
        const char *op = run->signatures.items[run->ops.items[site->op_id].signature_id].name;
        if ((class_name && strstr(class_name, "Embedding")) || strcasestr(op, "embedding") ||
            strcasestr(run->kernels.items[site->kernel_id].full_name, "argmax"))
            return true;
    }
    return false;
}

/* The group that takes over for a while after every step of `group`, on the same model; or 0. */
static uint32_t successor_of(const struct rank_steps *steps, const struct group *group)
{
    const struct step *end = steps->items + steps->count;
    uint32_t successor = 0;
    size_t followed = 0;
    ARRAY_EACH (member, &group->steps) {
        const struct step *step = *member, *next = step + 1;
        while (next < end && next->kind_id < FIRST_STEADY_GROUP)
            next++;
        if (next == end || next->kind_id == step->kind_id || next->root_id != step->root_id ||
            (successor && next->kind_id != successor))
            continue;
        successor = next->kind_id;
        followed++;
    }
    bool takes_over = steps->groups.items[successor].steps.count >= 2 * group->steps.count;
    return takes_over && 2 * followed > group->steps.count ? successor : 0;
}

/* Sets names[group]. A prefill shows by what follows it: many steps that each make a token. */
static void choose_names(const struct run *run, const struct rank_steps *steps,
                         const struct mean_step *mean_step, const char **names)
{
    const struct group *groups = steps->groups.items;
    bool *generates = allocate(steps->groups.count, sizeof *generates);
    for (size_t i = 0; i < steps->groups.count; i++) {
        if (groups[i].steps.count == 0)
            continue;
        bool is_training = trains(mean_step);
        names[i] = is_replayed(&groups[i]) ? "graph" : is_training ? "train" : "forward";
        bool grows =
            !groups[i].varies_in_size && 2 * groups[i].reshaped_steps >= groups[i].steps.count;
        generates[i] = !is_training && (grows || handles_tokens(run, mean_step));
        mean_step++;
    }
    for (size_t i = FIRST_STEADY_GROUP; i < steps->groups.count; i++) {
        if (!names[i] || strcmp(names[i], "forward") != 0)
            continue;
        uint32_t successor = successor_of(steps, &groups[i]);
        if (successor && generates[successor]) {
            names[i] = "prefill";
            names[successor] = "decode";
        }
    }
    names[GROUP_LOADING] = "loading";
    names[GROUP_WARM_UP] = "warm-up";
    names[GROUP_OTHER] = OTHER_KIND;
    free(generates);
}

static uint32_t find_or_add_kind(struct run *run, const char *name, uint32_t ordinal)
{
    bool added;
    char *full_name = ordinal > 1 ? text_format("%s %u", name, ordinal) : text_copy(name);
    uint32_t id = intern_text(&run->kind_names, full_name, &added);
    if (added)
        *ARRAY_PUSH(&run->kinds) = (struct step_kind){.name = intern_key(&run->kind_names, id),
                                                      .samples = UNKNOWN,
                                                      .micro_steps = 1,
                                                      .tokens = NAN};
    free(full_name);
    return id;
}

void name_kinds(struct run *run, struct rank_steps *steps, struct mean_step *mean_steps)
{
    const char **names = allocate(steps->groups.count, sizeof *names);
    choose_names(run, steps, mean_steps, names);

    struct intern_table plain_names = {0};
    uint32_t *uses = allocate(steps->groups.count + 1, sizeof *uses);
    for (size_t i = 0; i < steps->groups.count; i++) {
        const struct group *group = &steps->groups.items[i];
        if (group->steps.count == 0)
            continue;
        uint32_t ordinal = ++uses[intern_text(&plain_names, names[i], NULL)];
        uint32_t id = find_or_add_kind(run, names[i], ordinal);
        int64_t steady_steps = 0;
        ARRAY_EACH (step, &group->steps) {
            (*step)->kind_id = id;
            steady_steps += (*step)->steady;
        }
        struct step_kind *kind = &run->kinds.items[id];
        kind->is_graph |= i >= FIRST_STEADY_GROUP && is_replayed(group);
        kind->has_graphs |= i >= FIRST_STEADY_GROUP && group->steps.items[0]->graph_task_count > 0;
        kind->varies_in_size |= group->varies_in_size;
        if (group->micro_steps > kind->micro_steps)
            kind->micro_steps = group->micro_steps;
        if (steady_steps > kind->steady_steps)
            kind->steady_steps = steady_steps;
        (mean_steps++)->kind_id = id;
    }
    intern_free(&plain_names);
    free(uses);
    free(names);
}
