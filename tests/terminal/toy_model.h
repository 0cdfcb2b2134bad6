/* A measured training run whose figures are easy to add up. One step, in MB read + written:
 *
 *     net.embed                        forward   10 +  5
 *     net.blocks.N.mlp     N = 0..2    forward  (N + 1) * (40 + 20), times `mlp_scale`
 *     net.blocks.N.norm                forward    8 +  8
 *     net.blocks.N itself              forward    4 +  2
 *     net.head                         backward  30 + 100
 */
#pragma once

#include "tests/support/builder.h"
#include "tests/support/tmux.h"

static inline void build_toy_step(struct builder *b, double mlp_scale)
{
    b->task.pass++;
    b->task.phase = PHASE_FORWARD;
    builder_task(b, "gather", "net.embed:Embedding", 10e6, 5e6);
    for (int i = 0; i < 3; i++) {
        double scale = (i + 1) * mlp_scale;
        builder_op(b, "aten::mm",
                   "float16[512,1024] float16[1024,4096]:weight -> float16[512,4096]");
        builder_task(b, "gemm_128x128", format("net.blocks.%d.mlp:Linear", i), scale * 40e6,
                     scale * 20e6);
        builder_task(b, "rms", format("net.blocks.%d.norm:Norm", i), 8e6, 8e6);
        builder_task(b, "residual", format("net.blocks.%d:Block", i), 4e6, 2e6);
    }
    b->task.phase = PHASE_BACKWARD;
    builder_task(b, "head_grad", "net.head:Head", 30e6, 100e6);
}

static inline void build_toy_model(const char *name, double mlp_scale)
{
    struct builder *b = builder_begin(name);
    for (int step = 0; step < 4; step++) {
        b->task.step_mark = step;
        build_toy_step(b, mlp_scale);
    }
    builder_end(b);
}
