/* Ops of Inductor, vLLM and other extensions of PyTorch. A row without a namespace fits any.
 * rule.h explains the columns. */
#include "analyzers/ops/call.h"

const struct op_rule extension_rules[] = {
    {"triton_*", OP_FUSED},
    {"record_param_comms", OP_COLLECTIVE},
    {"nccl:*", OP_COLLECTIVE},
    {"c10d::*", OP_COLLECTIVE},
    {"_c10d_functional::*", OP_COLLECTIVE},
    {"all_reduce", OP_COLLECTIVE},
    {"all_gather", OP_COLLECTIVE},

    /* vLLM */
    {"rms_norm", OP_NORM, "o.w"},
    {"rms_norm_static_fp8_quant", OP_NORM, "o.w"},
    {"fused_add_rms_norm", OP_NORM, "uuw"},
    {"fused_add_rms_norm_static_fp8_quant", OP_NORM, "o.uw"},
    {"silu_and_mul*", OP_ELEMENTWISE, "o."},
    {"mul_and_silu", OP_ELEMENTWISE, "o."},
    {"gelu_and_mul", OP_ELEMENTWISE, "o."},
    {"gelu_tanh_and_mul", OP_ELEMENTWISE, "o."},
    {"gelu_new", OP_ELEMENTWISE, "o."},
    {"gelu_fast", OP_ELEMENTWISE, "o."},
    {"gelu_quick", OP_ELEMENTWISE, "o."},
    {"rotary_embedding", OP_ELEMENTWISE, ".uu.t", NULL, infer_copy},
    {"static_scaled_fp8_quant", OP_QUANTIZE, "o."},
    {"static_scaled_int8_quant", OP_QUANTIZE, "o."},
    {"dynamic_scaled_fp8_quant", OP_QUANTIZE, "o.o"},
    {"dynamic_per_token_scaled_fp8_quant", OP_QUANTIZE, "o.o"},
    {"dynamic_scaled_int8_quant", OP_QUANTIZE, "o.o"},
    {"reshape_and_cache", OP_SCATTER, "..pp"},
    {"reshape_and_cache_flash", OP_SCATTER, "..pp"},
    {"concat_and_cache_mla", OP_SCATTER, "..p"},
    {"paged_attention_v1", OP_ATTENTION, "o.kk..b", NULL, infer_paged_attention},
    {"paged_attention_v2", OP_ATTENTION, "o---.kk..b", NULL, infer_paged_attention},
    {"_vllm_fa2_C::varlen_fwd", OP_ATTENTION, ".kko", "0", infer_paged_attention},
    {"_vllm_fa3_C::fwd", OP_ATTENTION, ".kk...o", "0", infer_paged_attention},
    {"cutlass_scaled_mm", OP_MATMUL, "oiw.ww", NULL, infer_packed_matmul},
    {"gptq_marlin_gemm", OP_MATMUL, "iow", NULL, infer_packed_matmul},
    {"gptq_gemm", OP_MATMUL, "iwww", NULL, infer_packed_matmul},
    {"awq_gemm", OP_MATMUL, "iwww", NULL, infer_packed_matmul},
    {"inplace_fused_experts", OP_MATMUL, "iee", "0", infer_experts},
    {"outplace_fused_experts", OP_MATMUL, "iee", "0", infer_experts},
    {"moe_sum", OP_REDUCTION, ".o"},
    {"topk_softmax", OP_SOFTMAX, "ooo."},

    /* FlashAttention */
    {"flash_attn::_flash_attn_forward", OP_ATTENTION, "q....C", "0"},
    {"flash_attn::_flash_attn_backward", OP_ATTENTION, ".q....ooo..C"},
    {"flash_attn::_flash_attn_varlen_forward", OP_ATTENTION, "q", "0"},
    {"flash_attn::_flash_attn_varlen_backward", OP_ATTENTION, ".q....ooo"},
    {0},
};
