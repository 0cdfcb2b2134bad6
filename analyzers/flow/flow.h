/* The data flow of a mean step: its op calls in order, and the tensors that pass between them.
 * Identity is exact where a recording has addresses, and inferred from sizes and order elsewhere.
 *
 * To predict a change, take a flow_copy(), edit it, and compare its cache_replay() with that of
 * an unedited copy. Set an access's bytes to 0 to remove it; the replay works out lifetimes and
 * places in memory anew. */
#pragma once

#include "analyzers/ops/cost.h"

enum {
    NO_OP = -1,
    FLOW_MAX_SITES = 1 << 16 /* a longer step is taken in parts, to bound memory */
};

#define NO_TENSOR UINT32_MAX

/* A value, written once. An op that works in place makes a new tensor in the same storage. */
struct flow_tensor {
    uint32_t storage; /* the first tensor that lay in this memory; most often itself */
    int producer;     /* NO_OP for what was there before the step: weights, caches, inputs */
    int last_use;     /* the last op that reads it, or NO_OP */
    int readers;
    enum role role; /* ROLE_NONE for a weight's gradient, and where nothing tells */
    enum dtype dtype;
    const struct shape *shape; /* as first seen; never NULL */
    double bytes;
    int64_t address;    /* 0 where unknown */
    bool is_pool;       /* ops touch rows of it, and its size has nothing to do with the batch */
    bool outlives_step; /* a result or a cache, so no fusion can remove it */
};

struct flow_access {
    uint32_t tensor;
    bool is_write;
    double bytes;                 /* touched; 0 where that is unknown */
    double offset_bytes;          /* into the tensor */
    const struct op_tensor *view; /* the shape as this op sees it; never NULL */
    enum tensor_part part;
    int deferred_ops;        /* it happens this many ops later, where its fused kernel runs */
    bool may_be_overwritten; /* a result of its kernel can take this input's memory */
    bool is_widened;         /* a compiler keeps the tensor in 32 bits, which `bytes` allows for */
};

/* Neighbouring sites of one call. Every site is in one op, so an op may have no accesses. */
struct flow_op {
    const struct op_cost *cost; /* never NULL */
    enum op_class op_class;     /* OP_UNKNOWN where its cost is in doubt */
    enum phase phase;
    uint32_t op_id;
    uint32_t layer_id;
    int carrier;       /* itself, or the earlier part of its call that has the accesses and FLOPs */
    size_t first_site; /* index into the mean step's sites */
    size_t site_count;
    size_t first_access; /* reads, then writes */
    size_t access_count;
    double duration_ns; /* of its sites */
    double flops;       /* NAN if unknown */
    struct matmul_size matmul;
    double workspace_bytes;
    int read_passes;    /* a norm that runs as several kernels reads its inputs in each */
    bool changes_shape; /* from step to step */
    bool stages_reads;  /* the library first transposes the inputs into a workspace */
    bool stages_writes; /* and the results out of it */
    bool adds_bias;     /* to the convolution before it, of whose call it is a part */
};

struct flow {
    ARRAY(struct flow_op) ops;
    ARRAY(struct flow_access) accesses;
    ARRAY(struct flow_tensor) tensors;
    size_t end_site; /* where the next part starts; the step's count of sites after the last */
    bool repeats;    /* it is a whole step, and starts with the cache as it leaves it */
};

#define FLOW_EACH_ACCESS(access, flow, op)                                                         \
    for (struct flow_access * (access) = (flow)->accesses.items + (op)->first_access;              \
         (access) < (flow)->accesses.items + (op)->first_access + (op)->access_count; (access)++)

/* The flow of at most FLOW_MAX_SITES sites from `first_site` on. Needs run->costs, and points
 * into it. */
void flow_build(const struct run *run, const struct mean_step *step, size_t first_site,
                struct flow *flow);

/* A copy to edit. It has no addresses, since an edit would move them. */
struct flow flow_copy(const struct flow *flow);
void flow_free(struct flow *flow);

/* Also true where the phase is unknown. */
static inline bool flow_op_is_forward(const struct flow_op *op)
{
    return op->phase != PHASE_BACKWARD && op->phase != PHASE_OPTIMIZER;
}

/* Whether its result is its input in another type or layout. */
bool flow_op_converts(const struct flow_op *op);

/* Multiplies the size of each tensor and of its accesses by factors[tensor]. */
void flow_scale_tensors(struct flow *flow, const double *factors);

/* Turns a flow of `samples` samples into one of `new_samples`: activations, KV caches, the parts of
 * tables and experts that they pick, and the FLOPs and matmul sizes of their ops. Shapes and
 * durations stay as they were. */
void flow_scale_batch(struct flow *flow, int64_t samples, int64_t new_samples);
