/* The tensors that a rank's ops show. The allocator knows a block only by its size, its time and
 * its address, and finds its shape and role here. */
#pragma once

#include "analyzers/flow/flow.h"
#include "schema/memory_window.h"

struct known_tensor {
    const char *layer; /* that made it, or first read it; or NULL */
    const char *op;
    const char *dtype;
    const char *shape;
    int64_t bytes;
    int64_t address;
    enum phase phase;
    enum role role;
    bool is_pool;   /* its size has nothing to do with the batch */
    bool is_bucket; /* backward sends it to the other ranks */
    size_t order;   /* in the step */
    size_t matches;
};

typedef ARRAY(struct known_tensor) known_tensor_list;

/* Empty when zeroed. */
struct catalog {
    known_tensor_list results;   /* of ops, by layer and size */
    known_tensor_list by_size;   /* the same, by size and order */
    known_tensor_list residents; /* there before the step, of the step that has most; by address */
    bool has_backward;
    int optimizer_states; /* for each weight, as far as the ops tell; 0 with no optimizer */
    struct intern_table key_sizes; /* the bytes of the keys that attention reads */
    struct intern_table texts;
};

void catalog_add(struct catalog *catalog, const struct run *run, const struct flow *flow);

/* Call it before matching the blocks of each window. */
void catalog_rewind(struct catalog *catalog);

/* Tensors that suit equally well are given in turn. NULL if there is none. */
const struct known_tensor *catalog_match(struct catalog *catalog, const struct memory_block *block);

/* For a step in which layers were not followed: the n-th block of a size is the n-th such tensor.
 */
const struct known_tensor *catalog_match_in_order(struct catalog *catalog,
                                                  const struct memory_block *block);

void catalog_free(struct catalog *catalog);
