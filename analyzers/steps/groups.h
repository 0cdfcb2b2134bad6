/* The steps of one rank, sorted into groups of like steps. Groups of the same name on different
 * ranks are one kind of step. */
#pragma once

#include "analyzers/steps/history.h"

/* The first groups of every rank hold what is no kind of work in its own right. */
enum { GROUP_LOADING, GROUP_WARM_UP, GROUP_OTHER, FIRST_STEADY_GROUP };

struct group {
    ARRAY(struct step *) steps; /* in order of time; may be empty */
    const struct step *latest_with_ops;
    uint32_t graph;
    size_t reshaped_steps; /* with the same tasks as the one before, but new shapes */
};

struct rank_steps {
    const struct history *history;
    struct step *items;
    size_t count;
    ARRAY(struct group) groups;
};

/* These run in this order. A step's `kind_id` is the index of its group until the last. */
void group_steps(struct rank_steps *steps);
void choose_steady_steps(struct rank_steps *steps);

/* Appends a mean step to the run for each group that has steps, and places the tasks at its
 * sites. A site's id is for now a number that is unique in the run. */
void build_mean_steps(struct run *run, const struct rank_steps *steps, struct step_set *set);

/* `mean_steps` are those that were just built. `kind_names` is shared by all ranks. */
void name_kinds(struct run *run, struct rank_steps *steps, struct mean_step *mean_steps,
                struct intern_table *kind_names);

void rank_steps_free(struct rank_steps *steps);

/* Lists each step in the group that its `kind_id` names. */
void list_group_members(struct rank_steps *steps);

/* The closest comparison that both steps have the facts for. */
enum likeness closest_likeness(const struct step *a, const struct step *b);
