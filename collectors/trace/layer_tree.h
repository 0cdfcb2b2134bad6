/* Layers that are known only as nested spans. They reach the session once a task needs them. */
#pragma once

#include "collectors/trace/span_name.h"
#include "schema/util/intern.h"
#include "schema/writer.h"

/* Empty when zeroed. Nodes count from 1, and 0 is none. */
struct layer_tree {
    struct intern_table keys;
    ARRAY(struct layer_node) nodes;
    struct intern_table labels;
    ARRAY(uint32_t) label_uses; /* how many nodes have each */
};

/* The node for a span of `kind` inside node `parent`. Past LAYER_MAX_DEPTH, it is `parent`. */
uint32_t layer_tree_child(struct layer_tree *tree, uint32_t parent, enum span_kind kind,
                          const char *label, size_t label_length);

/* The node's layer id, after storing it and its parents where that has not been done.
 * Paths depend on the whole tree, so add every node first. */
uint32_t layer_tree_store(struct layer_tree *tree, uint32_t node, struct writer *writer);

void layer_tree_free(struct layer_tree *tree);

enum { LAYER_MAX_DEPTH = 64, LAYER_MAX_LABEL_BYTES = 256 };
