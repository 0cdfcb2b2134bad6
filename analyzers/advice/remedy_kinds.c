#include "analyzers/advice/remedy_kinds.h"

#include "schema/util/memory.h"

#include <string.h>

/* The gain is that of removing all such ops, and few programs allow that. */
#define UPPER_BOUND .discount = 0.5, .takes_leftovers = true
#define OWN_KERNEL .discount = 0.75

static const struct remedy_kind kinds[] = {
    {"compile", "Compile the model, to fuse its small ops", .is_general = true,
     .depends_on_compiler = true},
    /* It compiles for minutes, and the matmuls that it generates often lose to the library's. */
    {"max_autotune", "Compile with max-autotune, which also tunes matmuls", .includes = "compile",
     .least_time_share = 0.1, .depends_on_compiler = true},
    {"fix_graph_breaks", "Compile the ops that still run one by one", .is_general = true,
     .depends_on_compiler = true},
    {"compile_optimizer", "Compile the optimizer's step", .depends_on_compiler = true},
    {"fused_optimizer", "Use the fused optimizer"},
    {"fused_attention", "Use fused attention"},
    {"fused_operator", "Call the library's fused operators"},
    {"fused_epilogue", "Let matmuls and convolutions apply the ops that follow them"},
    {"fused_loss", "Fuse the last projection with the loss"},
    {"fold_batch_norm", "Fold BatchNorm into the convolutions"},
    {"last_token_logits", "Compute logits for the last token only"},
    {"channels_last", "Use the channels_last memory format"},
    {"avoid_casts", "Avoid conversions between types", UPPER_BOUND},
    {"avoid_copies", "Avoid copies that only move data", UPPER_BOUND},
    {"avoid_workspace", "Avoid the matmuls' workspace"},
    {"blocked_weights", "Store the weights in a blocked format"},
    {"contiguous", "Give kernels contiguous data"},
    {"split_rows", "Give ops with a few long rows more of them"},
    {"pad_sizes", "Pad the sizes of misaligned matmuls"},
    {"kv_grouped_heads", "Stop repeating the KV cache for each query head"},

    {"custom_kernel", "Write kernels that apply the ops after a matmul or convolution", OWN_KERNEL},
    {"retile", "Retile the matmuls that read their inputs many times", OWN_KERNEL},
    {"coalesce", "Coalesce the kernels' accesses", OWN_KERNEL},
    {"more_blocks", "Launch the kernels with more blocks", OWN_KERNEL},
    {"double_buffering", "Overlap loads with compute", OWN_KERNEL},
    {"vectorise", "Vectorise the scalar-bound kernels", OWN_KERNEL},

    {"sparse_gradients", .side_effect = CHANGES_RESULTS, .is_standard_practice = true},
    {"fp16_autocast", .side_effect = CHANGES_RESULTS},
    {"tf32", .side_effect = CHANGES_RESULTS, .is_standard_practice = true},
    {"bf16_autocast", .side_effect = CHANGES_RESULTS},
    {"kv_8_bit", .side_effect = CHANGES_RESULTS},
    {"weights_8_bit", .side_effect = CHANGES_RESULTS},
    {"weights_4_bit", .side_effect = CHANGES_RESULTS},

    {"batch", .side_effect = CHANGES_JOB},
    {"fewer_reductions", .side_effect = CHANGES_JOB},
};

const struct remedy_kind *remedy_kind(const char *id)
{
    static const struct remedy_kind plain;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i].id, id) == 0)
            return &kinds[i];
    return &plain;
}
