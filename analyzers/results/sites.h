/* Sums over the sites of a step, besides rankings. Figures are per step. */
#pragma once

#include "analyzers/results/subject.h"

/* A kernel of an op with one set of shapes and one source line, which its figures have. The row
 * is named after the kernel. */
struct kernel_row {
    struct ranking_row figures;
    const char *op, *shapes, *phase, *full_name, *launch;
};

struct kernel_rows {
    ARRAY(struct kernel_row) rows; /* op by op, and the slowest last */
    struct intern_table texts;
};

bool load_kernels(const struct selection *selection, const struct subject *subject,
                  struct kernel_rows *kernels, struct error *error);

/* The arithmetic of a ranking's row. With several types, the peak is the rate at which the device
 * would do all of it. */
struct flops_row {
    const char *name;
    double flops, peak_flops_per_s;
};

struct query select_flops(const struct selection *selection, enum grouping grouping);

/* The traffic of one kernel of one op in one layer. The row is named after the kernel. */
struct stack_row {
    struct ranking_row figures;
    const char *layer, *op;
};

struct query select_stacks(const struct selection *selection);
