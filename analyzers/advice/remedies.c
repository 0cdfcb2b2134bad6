#include "analyzers/advice/remedies.h"

#include <string.h>

static bool trains(const struct step_model *model)
{
    return model->is_training;
}

static bool infers(const struct step_model *model)
{
    return !model->is_training;
}

static bool accumulates_gradients(const struct step_model *model)
{
    return model->kind->micro_steps > 1;
}

/* False where torch.compile's max-autotune mode makes no matmul kernels, or the step uses it. */
static bool can_autotune(const struct step_model *model)
{
    int64_t cores = model->run->device.cores;
    bool is_too_small = cores > 0 && cores < model->run->vendor->least_autotune_cores;
    return !is_too_small && !step_runs_kernel(model, "triton_tem_");
}

static bool is_compiled(const struct step_model *model)
{
    return model->run->vendor->uses_inductor &&
           (step_runs_kernel(model, "triton_poi_") || step_runs_kernel(model, "triton_red_") ||
            step_runs_kernel(model, "triton_per_") || step_runs_kernel(model, "triton_tem_"));
}

#define FOLD_BATCH_NORM "Fold BatchNorm into the weights (torch.nn.utils.fuse_conv_bn_eval)"
#define GROUP_TILES "In a kernel of your own, visit tiles in groups that share L2."
#define NPU_GRAPH "the model as a graph (torch.compile with backend=\"npu\", which is TorchAir)"
#define NPU_FUSED(use) "Call torch_npu." use ". For the other ops, compile " NPU_GRAPH "."
#define MAX_AUTOTUNE "torch.compile(model, mode=\"max-autotune\")"
#define REDUCE_OVERHEAD "use torch.compile(model, mode=\"reduce-overhead\")"

/* A rule's rows go from the particular to the general. A row with no vendor names nothing that
 * only one vendor has. memprof-advice(7) lists the ids. */
/* clang-format off */
static const struct remedy remedies[] = {
    {"attention", NULL, "fused_attention", .framework = FRAMEWORK_MINDSPORE, .text =
     "Call the FlashAttentionScore operator in place of the separate matmuls and softmax."},
    {"attention", NULL, "fused_attention", .vendor = "ascend", .when = trains, .text =
     "Call torch_npu.npu_fusion_attention, which has a backward."},
    {"attention", NULL, "fused_attention", .vendor = "ascend", .text =
     "Call torch_npu.npu_fused_infer_attention_score."},
    {"attention", "fallback", "attention_backend",
     "The program calls scaled_dot_product_attention, but no fused kernel takes its inputs. They "
     "need four dimensions, a contiguous last one (a mask too), and often 16 bits. Under "
     "torch.nn.attention.sdpa_kernel without the MATH backend, PyTorch gives the reason."},
    {"attention", NULL, "fused_attention",
     "Call torch.nn.functional.scaled_dot_product_attention; in Transformers, pass "
     "attn_implementation=\"sdpa\"."},

    {"fusion", NULL, "compile", .framework = FRAMEWORK_MINDSPORE, .text =
     "Turn on MindSpore's graph kernel fusion, or write the chain as one Ascend C operator."},
    {"fusion", "sgd", "fused_optimizer", .vendor = "ascend", .text =
     "Pass fused=True to torch.optim.SGD (torch_npu 2.14 has the kernel, and 2.9 does not), or "
     "compile the optimizer's step. NpuFusedSGD makes the same passes, and saves only launches."},
    {"fusion", "adam", "fused_optimizer", .vendor = "ascend", .text =
     "Use torch.optim.AdamW with fused=True, which updates each tensor in one kernel. The "
     "optimizers in torch_npu.optim make the same passes as now, and save only launches."},
    {"fusion", "sgd", "fused_optimizer", "Pass fused=True to torch.optim.SGD."},
    {"fusion", "adam", "fused_optimizer", "Pass fused=True to torch.optim.Adam or AdamW."},
    {"fusion", "optimizer", "compile_optimizer",
     "Compile the optimizer's step with torch.compile, or pass fused=True if it takes that."},
    {"fusion", "add_rms_norm", "fused_operator", .vendor = "ascend", .when = trains, .text =
     NPU_FUSED("npu_add_rms_norm for those pairs; it has no backward, so wrap it in a "
               "torch.autograd.Function")},
    {"fusion", "add_rms_norm", "fused_operator", .vendor = "ascend", .text =
     NPU_FUSED("npu_add_rms_norm for those pairs")},
    {"fusion", "add_layer_norm", "fused_operator", .vendor = "ascend", .text =
     NPU_FUSED("npu_add_layer_norm for those pairs")},
    {"fusion", "rms_norm", "fused_operator", .vendor = "ascend", .text =
     NPU_FUSED("npu_rms_norm where those pairs begin an RMSNorm")},
    {"fusion", "swiglu", "fused_operator", .vendor = "ascend", .text =
     NPU_FUSED("npu_swiglu for those pairs, on the joined gate and up projections")},
    {"fusion", "rotary", "fused_operator", .vendor = "ascend", .text =
     NPU_FUSED("npu_rotary_mul where those pairs are part of a rotary embedding")},
    {"fusion", NULL, "fix_graph_breaks", .when = is_compiled, .text =
     "Other parts of this step are compiled, but these ops are not. Bring them into the compiled "
     "function, or find the graph break with TORCH_LOGS=graph_breaks."},
    {"fusion", NULL, "compile", .vendor = "ascend", .text =
     "Compile " NPU_GRAPH ", or write the chain as one Ascend C operator."},
    {"fusion", "outside_modules", "compile",
     "model = torch.compile(model). That does not reach ops outside any module, such as these, so "
     "compile the function that calls them too."},
    {"fusion", NULL, "compile", "model = torch.compile(model), or write the chain as one kernel."},

    {"epilogue", NULL, "compile", .framework = FRAMEWORK_MINDSPORE, .text =
     "Run the network in graph mode, whose compiler can fold these ops into the one before."},
    {"epilogue", "batch_norm", "fused_epilogue", .vendor = "nvidia", .text = FOLD_BATCH_NORM
     ", and let cuDNN apply the bias and what follows: torch.cudnn_convolution_relu and _add_relu."},
    {"epilogue", "batch_norm", "fused_epilogue", .vendor = "amd", .text = FOLD_BATCH_NORM
     ", and let MIOpen apply the bias and what follows: torch.miopen_convolution_relu and _add_relu."},
    {"epilogue", "batch_norm", "fold_batch_norm", .vendor = "ascend", .text = FOLD_BATCH_NORM
     ", or compile the model as a graph."},
    {"epilogue", "batch_norm", "fold_batch_norm", FOLD_BATCH_NORM "."},
    {"epilogue", "folded", "fold_batch_norm", FOLD_BATCH_NORM "."},
    {"epilogue", "bias", "fused_epilogue", .vendor = "ascend", .text =
     "Pass the bias to the matmul itself, with torch.addmm or torch.nn.Linear."},
    {"epilogue", NULL, "compile", .vendor = "ascend", .text =
     "Compile " NPU_GRAPH ", whose compiler can fold these ops into the one before."},
    {"epilogue", "convolution", "custom_kernel", .when = trains, .text =
     "PyTorch's fused convolutions have no backward, so this takes a torch.autograd.Function of "
     "your own around one."},
    {"epilogue", "convolution", "fused_epilogue", .vendor = "nvidia", .text =
     "Use a convolution with the epilogue built in: torch.cudnn_convolution_relu for a bias and "
     "ReLU, or cuDNN's graph API or TensorRT for others."},
    {"epilogue", "convolution", "fused_epilogue", .vendor = "amd", .text =
     "Use a convolution with the epilogue built in: torch.miopen_convolution_relu for a bias and "
     "ReLU, or MIGraphX for others."},
    {"epilogue", "convolution", "fused_epilogue",
     "Use a convolution of the vendor's library that has the epilogue built in."},
    {"epilogue", NULL, "max_autotune", .vendor = "nvidia", .when = can_autotune, .text =
     MAX_AUTOTUNE " generates matmuls with epilogues; cuBLASLt and CUTLASS have them too."},
    {"epilogue", NULL, "max_autotune", .vendor = "amd", .when = can_autotune, .text =
     MAX_AUTOTUNE " generates matmuls with epilogues; hipBLASLt has them too."},
    {"epilogue", NULL, "max_autotune", .when = can_autotune, .text =
     MAX_AUTOTUNE " generates matmuls with epilogues."},
    {"epilogue", NULL, "fused_epilogue", .vendor = "nvidia", .text =
     "Use a matmul with the epilogue built in, from cuBLASLt or CUTLASS, or write one in Triton."},
    {"epilogue", NULL, "fused_epilogue", .vendor = "amd", .text =
     "Use a matmul with the epilogue built in, from hipBLASLt, or write one in Triton."},
    {"epilogue", NULL, "custom_kernel", "Write the matmul and its epilogue as one Triton kernel."},

    {"logits", "every_position", "fused_loss",
     "Fuse the projection with the loss (a fused linear cross-entropy), so that the logits exist "
     "one tile at a time."},
    {"logits", NULL, "last_token_logits",
     "If only the next token is wanted, project only the last position; in Transformers, pass "
     "logits_to_keep=1."},

    {"alignment", NULL, "pad_sizes",
     "Round that size up in the model; for a vocabulary in Transformers, call "
     "model.resize_token_embeddings(pad_to_multiple_of=64)."},

    {"tiling", "widened_weights", "avoid_workspace",
     "The tile size is not the cause. Call the operator in a form that takes the narrow weights as "
     "they are; for int8 inputs and int4 weights, try passing a grouped matmul its precomputed "
     "bias. Or store the weights in the inputs' type."},
    {"tiling", "workspace", "avoid_workspace",
     "The tile size is not the cause. Give both inputs the type and format that the cube takes, so "
     "that the vector cores have nothing to convert, and scale the result in a smaller pass."},
    {"tiling", "partial_sums", "avoid_workspace",
     "The kernel probably splits K among cores. Join calls so that M or N is larger, or in a kernel "
     "of your own split K into fewer parts."},
    {"tiling", "own_kernel", "retile",
     "Have each block compute a larger part of the result, such as 128 x 128 (BLOCK_M and BLOCK_N "
     "in Triton), from strips of the inputs in shared memory. Or call the library's matmul."},
    {"tiling", "no_reuse", "retile",
     "Load a tile of each input into shared memory once for the whole block, and have each thread "
     "keep several results in registers. For a matmul, call the library's."},
    {"tiling", "plain_weights", "blocked_weights", .vendor = "ascend", .when = infers, .text =
     "Convert the weights to FRACTAL_NZ once, with torch_npu.npu_format_cast(weight, 29), so that "
     "another kernel is chosen. In Ascend C, raise baseM and baseN to fill L0C."},
    {"tiling", NULL, "retile", .vendor = "ascend", .text =
     "In Ascend C, raise baseM and baseN to fill L0C. A built-in operator picks its tiles by "
     "shape, so pad M and N to multiples of 256, or join calls."},
    {"tiling", NULL, "max_autotune", .vendor = "amd", .when = can_autotune, .text =
     "Let TunableOp (PYTORCH_TUNABLEOP_ENABLED=1) or " MAX_AUTOTUNE " choose another kernel. "
     GROUP_TILES},
    {"tiling", NULL, "max_autotune", .when = can_autotune, .text =
     "Let " MAX_AUTOTUNE " choose another kernel. " GROUP_TILES},
    {"tiling", NULL, "retile",
     "Store one of the matrices transposed, which makes the library choose another kernel. "
     GROUP_TILES},

    {"overlap", NULL, "double_buffering",
     "Use double buffering: in Ascend C, give each queue two buffers in InitBuffer and halve the "
     "tile. A built-in operator cannot be changed, so try another that does the same."},

    {"scalar", NULL, "vectorise",
     "In Ascend C, replace loops of GetValue and SetValue with vector instructions on whole tiles, "
     "and move address arithmetic out of inner loops. If the operator is built in, use another."},

    {"formats", NULL, "keep_formats", .framework = FRAMEWORK_MINDSPORE, .text =
     "Find the ops between two conversions, which take only plain formats, and replace or move "
     "them."},
    {"formats", "blocked_between_ops", "keep_formats",
     "Tensors stay blocked between some ops already. Find the ops beside each conversion that need "
     "a plain format, such as views and transposes, and avoid them; or compile " NPU_GRAPH "."},
    {"formats", NULL, "compile", .when = trains, .text =
     "Each op converts its inputs and converts its result back. Compile " NPU_GRAPH ", so that "
     "tensors can stay blocked from one op to the next."},
    {"formats", NULL, "blocked_weights",
     "Convert the weights once with torch_npu.npu_format_cast; on an A3, first set "
     "torch_npu.npu.config.allow_internal_format = True. For activations, compile " NPU_GRAPH "."},

    {"layout", "cast", "avoid_casts",
     "Keep these tensors in the type that their reader takes, or convert them once, outside the "
     "step."},
    {"layout", "concat", "avoid_copies",
     "Allocate the whole tensor once, and have each part written into its slice (out=)."},
    {"layout", NULL, "avoid_copies",
     "Have the producer write the layout that the reader needs, and drop any .contiguous() or "
     ".clone() that is not needed."},
    {"needless_copies", "own_kernel", "drop_copies",
     "Drop those calls of .contiguous(), and pass the kernel the stride of the rows."},
    {"needless_copies", NULL, "drop_copies", "Drop those calls of .contiguous() or .clone()."},
    {"channels_last", NULL, "channels_last", .vendor = "amd", .text =
     "model = model.to(memory_format=torch.channels_last), with PYTORCH_MIOPEN_SUGGEST_NHWC=1."},
    {"channels_last", NULL, "channels_last",
     "model = model.to(memory_format=torch.channels_last)"},
    {"default_format", NULL, "default_format",
     "Drop .to(memory_format=torch.channels_last), from the model and from its inputs."},

    {"weight_gather", NULL, "grouped_experts",
     "Sort the tokens by expert and use a grouped matmul (torch._grouped_mm), which reads the "
     "weights where they are. In Transformers that is experts_implementation=\"grouped_mm\". If "
     "generate() switches away from it, as in 5.17, also set model._optimize_model_for_decode = "
     "contextlib.nullcontext."},
    {"kv_gather", "beams", "kv_shared_beams",
     "An input's beams share their prompt, so in the cache's reorder_cache() move only the "
     "generated tokens, in place. Paged attention reorders only a table of pages."},
    {"kv_gather", NULL, "kv_in_place",
     "Call an attention kernel that takes the table of pages, as flash_attn_with_kvcache does."},

    {"embedding_gradients", "stateless", "sparse_gradients",
     "Pass sparse=True to those nn.Embedding or nn.EmbeddingBag modules. SGD takes sparse "
     "gradients, unless it is fused or has weight decay."},
    {"embedding_gradients", NULL, "sparse_gradients",
     "Pass sparse=True to those nn.Embedding or nn.EmbeddingBag modules. Adam and AdamW take no "
     "sparse gradients, so the tables need another optimizer: SGD, Adagrad or SparseAdam. Check "
     "that training still converges."},

    {"uploads", NULL, "pin_memory",
     "Give the DataLoader pin_memory=True and at least one worker, or call .pin_memory() once on "
     "data that is used again. Then upload with .to(device, non_blocking=True)."},
    {"data_loading", NULL, "faster_loading",
     "Give the DataLoader more workers (num_workers), or less to do for each batch: decode and "
     "resize the data beforehand, or augment it on the device."},
    {"autograd", NULL, "no_grad", "Call the model under torch.no_grad() or torch.inference_mode()."},

    {"shapes", "attention", "static_shapes",
     "Call torch.backends.cuda.enable_cudnn_sdp(False), since the other attention kernels need no "
     "plan. Or pad inputs to a few lengths (pad_to_multiple_of), and use a static KV cache."},
    {"shapes", "convolution", "static_shapes",
     "Pad or resize inputs to a few sizes. If torch.backends.cudnn.benchmark is on, turn it off."},
    {"shapes", NULL, "static_shapes",
     "Pad inputs to a few sizes, or pass dynamic=True to torch.compile. TORCH_LOGS=recompiles "
     "shows what changed."},

    {"tf32", "convolution", "tf32",
     "Set torch.backends.cudnn.allow_tf32 and torch.backends.cuda.matmul.allow_tf32 to True, and "
     "check the accuracy."},
    {"tf32", NULL, "tf32",
     "Call torch.set_float32_matmul_precision(\"high\"), and check the accuracy."},
    {"autocast", "bfloat16", "bf16_autocast",
     "Call the model under torch.autocast(\"cuda\", torch.bfloat16), and check the accuracy."},
    {"autocast", NULL, "fp16_autocast",
     "Call the model under torch.autocast with torch.float16, in training with a GradScaler, and "
     "check the accuracy."},

    {"access", NULL, "contiguous", .vendor = "ascend", .text =
     "Make the innermost dimension contiguous and a multiple of 512 bytes, so that each transfer "
     "is whole, and keep a tile in UB for all passes over it."},
    {"access", "strided", "contiguous",
     "Store the elements that it reads next to each other: as an array for each field, or as a "
     "compact copy that is made once. Sort any indices that it follows."},
    {"access", "own_kernel", "coalesce",
     "Have neighbouring threads touch neighbouring addresses. Where the input and the result differ "
     "in order, or threads share data, pass a tile through shared memory."},
    {"access", "uncoalesced", "contiguous",
     "Store the tensor in the order in which it is read, or pass the transposed view straight to an "
     "op that takes any order, such as a matmul. torch.compile transposes in tiles."},
    {"access", NULL, "contiguous",
     "Store the tensor with the dimension that the op walks innermost, so that neighbouring "
     "threads touch neighbouring bytes."},

    {"parallelism", "own_kernel", "more_blocks",
     "Launch at least as many blocks as there are SMs, with less work in each. Split a long "
     "reduction among blocks, and combine their results in a second pass."},
    {"parallelism", NULL, "split_rows",
     "The op has a block for each row or channel, and this shape has few. Pass more of them in one "
     "call, or reshape long rows into many short ones and combine the partial results."},

    {"kv_copy", NULL, "kv_in_place", .vendor = "ascend", .text =
     "Allocate the cache once and update it in place (torch_npu.scatter_update_), or use paged "
     "attention."},
    {"kv_copy", NULL, "kv_in_place",
     "Allocate the cache once, write into it and attend to its filled part; or serve with paged "
     "attention. Transformers' static cache adds a mask, with which grouped heads can move more "
     "than before."},
    {"kv_repeat", NULL, "kv_grouped_heads", .vendor = "ascend", .text =
     "Pass the cache as it is, with num_key_value_heads in "
     "torch_npu.npu_fused_infer_attention_score."},
    {"kv_repeat", NULL, "kv_grouped_heads",
     "Transformers' sdpa repeats it whenever there is a mask. Pass a static cache's filled part, "
     "which needs no mask, with enable_gqa=True; for a padded batch, use FlashAttention, which "
     "takes each sequence's length."},
    {"kv_precision", NULL, "kv_8_bit", .vendor = "ascend", .text =
     "Keep the cache in int8, pass the attention operator its antiquant scales, and check the "
     "accuracy."},
    {"kv_precision", NULL, "kv_8_bit",
     "Use an attention kernel that reads a quantised cache (in vLLM, kv_cache_dtype=\"fp8\"), and "
     "check the accuracy."},

    {"weight_precision", "4_bits", "weights_4_bit", .vendor = "ascend", .text =
     "Quantise the weights to 4 bits with msModelSlim, and check the accuracy."},
    {"weight_precision", "4_bits", "weights_4_bit",
     "Load a checkpoint with 4-bit weights, such as AWQ or GPTQ, and check the accuracy."},
    {"weight_precision", NULL, "weights_8_bit", .vendor = "ascend", .text =
     "Quantise the weights with msModelSlim (W8A16), and check the accuracy."},
    {"weight_precision", NULL, "weights_8_bit",
     "Quantise the weights with torchao.quantization.quantize_, or load a checkpoint with 8-bit "
     "weights, and check the accuracy."},

    {"batch", "smaller", "batch", .when = infers, .text =
     "Run the samples in batches of that size, whose tensors stay in the cache."},
    {"batch", NULL, "batch", .when = accumulates_gradients, .text =
     "Change the micro-batch, and adjust gradient accumulation to keep the effective batch."},
    {"batch", NULL, "batch", .when = trains, .text =
     "Change the batch size. That changes how training converges, so check the learning rate and "
     "the accuracy."},
    {"batch", NULL, "batch",
     "Put that many samples or requests in each step, if its latency allows."},

    {"rank_wait", NULL, "find_slow_rank", .when = trains, .text =
     "Profile all ranks and import them together: the rank that spends least time in collectives "
     "is the slow one. Look at its data loading and host work. A faster link would not help, but "
     "fewer reductions would: accumulate gradients over more batches, under no_sync()."},
    {"rank_wait", NULL, "find_slow_rank",
     "Profile all ranks and import them together: the rank that spends least time in collectives "
     "is the slow one. Look at its host work and its share of the load. A faster link would not "
     "help."},
    {"pipeline", NULL, "more_micro_batches", .when = trains, .text =
     "Split each step into more micro-batches, or use an interleaved schedule, and give the stages "
     "equal work."},
    {"pipeline", NULL, "more_micro_batches",
     "Keep more batches in flight at once, and give the stages equal work."},
    {"gradient_sync", "overlapped", "fewer_reductions", .when = accumulates_gradients, .text =
     "Reduce only after the last micro-batch (no_sync() in PyTorch), accumulate over more of them, "
     "or send 32-bit gradients in 16 bits."},
    {"gradient_sync", "overlapped", "fewer_reductions",
     "Accumulate gradients over several batches and reduce only after the last (no_sync() in "
     "PyTorch), or send 32-bit gradients in 16 bits."},
    {"gradient_sync", NULL, "overlap_reductions", .framework = FRAMEWORK_MINDSPORE, .text =
     "Split the all-reduce into several, with all_reduce_fusion_config."},
    {"gradient_sync", NULL, "overlap_reductions",
     "Reduce each bucket of gradients as soon as it is ready, as DistributedDataParallel does. In "
     "Megatron, pass --overlap-grad-reduce, and --overlap-param-gather for a distributed optimizer."},
    {"activation_sync", NULL, "overlap_matmuls", .vendor = "ascend", .when = infers, .text =
     "Call torch_npu.npu_mm_all_reduce_base or npu_mm_reduce_scatter_base, which run both at once, "
     "or split the model over fewer ranks."},
    {"activation_sync", NULL, "overlap_matmuls",
     "Turn on the framework's overlap for tensor parallelism, or split the model over fewer ranks."},

    {"launches", NULL, "cuda_graphs", .framework = FRAMEWORK_MINDSPORE, .text =
     "Run the network in graph mode."},
    {"launches", NULL, "cuda_graphs", .vendor = "ascend", .text =
     "Capture the step once with torch.npu.NPUGraph, and replay it."},
    {"launches", "growing_cache", "cuda_graphs",
     "Give the KV cache a fixed size, then " REDUCE_OVERHEAD ". In Transformers, "
     "generate(..., cache_implementation=\"static\") does both."},
    {"launches", "changing_shapes", "cuda_graphs",
     "Pad the inputs to a few fixed sizes, then " REDUCE_OVERHEAD "."},
    {"launches", NULL, "cuda_graphs", .when = is_compiled, .text =
     "Add mode=\"reduce-overhead\" to the call of torch.compile."},
    {"launches", NULL, "cuda_graphs",
     "Capture the step once with torch.cuda.graph and replay it, or " REDUCE_OVERHEAD "."},

    /* The remaining rows go into the verdict. */
    {"host_copies", NULL, NULL,
     "Keep more of that data on the device, or copy it ahead of its use on a stream of its own."},

    {"stall", "host_work", NULL, "A profile of the host's code would show what it does there."},
    {"stall", "unknown", NULL, "A profile with the host's events would show why."},
    {"stall", "synchronise", NULL,
     "Synchronise less often, or find what that call waits for."},
    {"stall", "copy", NULL,
     "Copy less often, or from pinned memory with non_blocking=True."},
    {"stall", "data_loading", NULL,
     "Give the DataLoader more workers, or less to do for each batch."},
    {"stall", "profiler", NULL,
     "That is memprof's own cost; record more steps to see the program's pace."},
    {"stall", NULL, NULL, NULL},

    {"missing_shapes", NULL, NULL, .vendor = "ascend", .text =
     "A profile of the whole program at Level1 has them, except for kernels launched directly."},
    {"missing_shapes", NULL, NULL, .vendor = "nvidia", .text =
     "A PyTorch profile with record_shapes=True has them, as has one from nsys with "
     "--pytorch=autograd-shapes-nvtx."},
    {"missing_shapes", NULL, NULL, "A PyTorch profile with record_shapes=True has them."},

    {"missing_bytes", "cupti", NULL,
     "A recording has bytes where it can read the DRAM counters; `memprof doctor` says whether it "
     "can, and how to allow it."},
    {"missing_bytes", "ncu", NULL,
     "To get bytes, run ncu with --metrics "
     "dram__bytes_read.sum,dram__bytes_write.sum,gpu__time_duration.sum."},
    {"missing_bytes", "nsys", NULL,
     "To measure bytes, run nsys profile with --gpu-metrics-devices=all, or run the program under "
     "`memprof record`. For estimates from shapes, add --pytorch=autograd-shapes-nvtx."},
    {"missing_bytes", "rocprof", NULL,
     "To get bytes, run rocprofv3 with --pmc FETCH_SIZE and again with --pmc WRITE_SIZE, and "
     "import all runs together."},
    {"missing_bytes", NULL, NULL, .vendor = "ascend", .text =
     "To get bytes, profile at Level1, which records shapes. Chips from the 910B on also count "
     "bytes, with aic_metrics=AiCMetrics.MemoryAccess (msprof: --aic-metrics=MemoryAccess)."},
    {"missing_bytes", "graph", NULL,
     "Kernels replayed from a graph have no shapes. To get bytes, profile a run without graphs (in "
     "vLLM, enforce_eager=True) with record_shapes=True."},
    {"missing_bytes", "shapes", NULL, "To get bytes, profile with record_shapes=True."},
    {"missing_bytes", "op", NULL,
     "These tasks have no op. To get bytes, profile with ProfilerActivity.CPU among the "
     "activities, and with record_shapes=True."},
    {"missing_bytes", NULL, NULL, .vendor = "nvidia", .text =
     "Their ops' shapes do not tell how much they touch. To measure it, run the program under "
     "`memprof record`."},
    {"missing_bytes", NULL, NULL, .vendor = "amd", .text =
     "Their ops' shapes do not tell how much they touch. To measure it, import rocprofv3's "
     "FETCH_SIZE and WRITE_SIZE with the trace; see memprof-rocprof(7)."},
    {"missing_bytes", NULL, NULL,
     "Their ops' shapes do not tell how much they touch; only hardware counters would."},
};
/* clang-format on */

bool remedy_has_variant(const char *rule, const char *variant)
{
    for (const struct remedy *row = remedies; row < remedies + COUNT_OF(remedies); row++)
        if (strcmp(row->rule, rule) == 0 && row->variant && strcmp(row->variant, variant) == 0)
            return true;
    return false;
}

const struct remedy *remedy_find(const struct step_model *model, const char *rule,
                                 const char *variant)
{
    for (const struct remedy *row = remedies; row < remedies + COUNT_OF(remedies); row++)
        if (strcmp(row->rule, rule) == 0 &&
            (!row->variant || (variant && strcmp(row->variant, variant) == 0)) &&
            vendor_fits(model->run->vendor, row->vendor) &&
            (!row->framework || row->framework == model->framework) &&
            (!row->when || row->when(model)))
            return row;
    abort();
}
