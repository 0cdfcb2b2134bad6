/* Which small ops a compiler runs as one kernel, and what that kernel still reads and writes. */
#pragma once

#include "analyzers/advice/plan.h"

/* The choices in which compilers, and one compiler's releases, differ. */
struct compiler {
    double split_elements;    /* a reduction across rows, of this many to each result, runs alone */
    bool works_in_place;      /* a kernel writes its result over an input that it has done with */
    bool normalises_in_place; /* even where it reduces rows */
    bool widens_activations;  /* see widens() */
    bool fuses_windows;       /* pooling, lookups and scatters join chains too */
    bool recomputes;          /* backward works elementwise results out again, so none is saved */
};

/* Inductor where the vendor uses that, and otherwise one that only fuses. */
const struct compiler *likely_compiler(const struct step_model *model);

/* Compiling the model leaves the optimizer as it is, so their chains are never one change. */
enum chain_scope {
    CHAINS_OF_MODEL,
    CHAINS_OF_OPTIMIZER,
    KERNELS_OF_MODEL /* its chains, and the small ops that have none but get a new kernel */
};

void plan_chains(const struct step_model *model, const struct compiler *compiler,
                 enum chain_scope scope, struct plan *plan);
