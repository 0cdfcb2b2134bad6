/* A step's way through the memory hierarchy: bytes on each path, tensors against the memories on
 * the chip, and reuse in matmuls. memprof-hierarchy(7) describes the figures. */
#pragma once

#include "analyzers/results/paths.h"

struct path_row {
    const char *path, *carrier, *basis;
    double bytes, bytes_per_s, percent_of_peak;
    bool is_on_chip;
};

/* Tensors of one shape that pass between the same two ops. `layer` is that of the first. */
struct intermediate_row {
    const char *op, *next_op, *layer, *dtype, *shape;
    double count, bytes;
    double l2_ratio, l1_ratio, ub_ratio, l0c_ratio;
    double batch_in_l2, batch_in_l1, batch_in_ub, batch_in_l0c;
};

/* Calls of one op with the same sizes. `calls` and `time_ns` are per step, the rest per call. */
struct matmul_row {
    const char *op, *layer, *size, *tile; /* the last two as text: "4096x6144x1024", "181x181" */
    double calls, time_ns, matmul_batch, m, n, k, flops_per_byte, input_bytes;
    double tile_m, tile_n, left_reads, right_reads, tiled_read_bytes, batch_in_tile;
    double measured_read_bytes;
};

struct hierarchy {
    ARRAY(struct path_row) paths;
    ARRAY(struct pipe_row) pipes; /* those that were measured */
    double l2_hit_rate;
    double metrics_coverage;                      /* see path_metrics_coverage() */
    bool has_infinity_cache;                      /* and its size stands in for that of L2 */
    ARRAY(struct intermediate_row) intermediates; /* largest first */
    ARRAY(struct matmul_row) matmuls;             /* most time first */
    struct intern_table texts;
};

/* Paths and pipes take a read of every site, so they are optional. Free the hierarchy whether or
 * not this succeeds. */
bool hierarchy_load(const struct selection *selection, bool with_paths, struct hierarchy *hierarchy,
                    struct error *error);
void hierarchy_free(struct hierarchy *hierarchy);
