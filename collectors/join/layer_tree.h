/* The layers of one process. Each is stored in the session only once a task needs it. */
#pragma once

#include "collectors/join/span_name.h"
#include "schema/util/intern.h"
#include "schema/writer.h"

/* Empty when zeroed. Nodes count from 1, and 0 is none. */
struct layer_tree {
    struct intern_table children; /* the node for a parent and a label */
    ARRAY(struct layer_node) nodes;
    struct intern_table labels;
    ARRAY(uint32_t) label_uses; /* how many nodes have each */
};

/* The node for a span of `kind` inside node `parent`. Past LAYER_MAX_DEPTH, it is `parent`. */
uint32_t layer_tree_child(struct layer_tree *tree, uint32_t parent, enum span_kind kind,
                          const char *label, size_t label_length);

/* A new node whose path the source states. `class_name` may be NULL. 0 if it is nested too deep. */
uint32_t layer_tree_add(struct layer_tree *tree, uint32_t parent, const char *path,
                        const char *class_name);

/* A node keeps its first source. The texts must last until the node is stored. */
void layer_tree_set_source(struct layer_tree *tree, uint32_t node, struct source source);

/* The node's layer id, after storing it and its parents where that has not been done.
 * Paths depend on the whole tree, so add every node first. */
uint32_t layer_tree_store(struct layer_tree *tree, uint32_t node, struct writer *writer);

/* The path that it has or would be stored under, which lasts as long as the tree. 0 gives NULL. */
const char *layer_tree_path(struct layer_tree *tree, uint32_t node);

/* 0 for a node that has not been stored. */
uint32_t layer_tree_stored_id(const struct layer_tree *tree, uint32_t node);

void layer_tree_free(struct layer_tree *tree);

enum { LAYER_MAX_DEPTH = 64, LAYER_MAX_STATED_DEPTH = 256, LAYER_MAX_LABEL_BYTES = 256 };
