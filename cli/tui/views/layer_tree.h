/* A ranking's rows, regrouped: under their parents, with repeated blocks as one, or both. */
#pragma once

#include "cli/tui/views/ranking_rows.h"

#include "analyzers/results/subject.h"
#include "cli/tui/legend.h"

struct layer_node {
    struct ranking_row figures; /* its name has a '*' for each number that its repeats differ in */
    const char *label;          /* the part of the name after its parent's */
    int parent;                 /* an earlier node, or NO_ROW */
    int repeats;
    double bound_ns[BOUND_COUNT];
};

struct layer_tree {
    /* Settings. */
    bool is_nested; /* a node's figures include its children's, and its own work is a child too */
    bool folds_repeats;

    const struct ranking *ranking;
    ARRAY(struct layer_node) nodes;
    int *node_of_row; /* the node that holds each ranking row's own work */
    struct intern_table texts;
};

/* The tree borrows from the ranking. */
void layer_tree_build(struct layer_tree *tree, const struct ranking *ranking,
                      const struct summary *summary);

/* Keeps the settings. */
void layer_tree_clear(struct layer_tree *tree);

/* The layers that a node's figures are the sum of. */
void layer_tree_subject(const struct layer_tree *tree, int node, struct subject *subject);
