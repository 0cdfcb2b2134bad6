#include "analyzers/advice/wording.h"

#define IN_PLACES " in {places:place}"
#define CHAINS                                                                                     \
    "Fuse [{?is_assorted}{places} chains of various small ops, such as {ops}|{ops}" IN_PLACES "]", \
        "{op_count} ops move {bytes}. Of the {tensor_bytes} of tensors that they touch, "          \
        "{passed_percent} only passes from one to the next or is read again."                      \
        "[ They include {pairs:pair} of {first_op} and {second_op}.]"
#define EXPOSED                                                                                    \
    "No computation overlaps {busy_ns} of {collectives}, {exposed_percent} of the step. "          \
    "[The longest call moves {message_bytes} at a bus bandwidth of {bus_bytes_per_s}. ]"
#define NARROWING(noun)                                                                            \
    "Store " noun " in {new_bits} bits instead of {bits}",                                         \
        "Reading " noun " takes {read_bytes}, {read_percent} of the step's traffic."               \
        "[ 4 bits would save {four_bit_saved_bytes}.]"
#define BEYOND_TYPICAL "[ That is {mean_ns} a step on average, on top of the typical step's time.]"
#define NEW_SHAPES(work)                                                                           \
    "In {stalled_steps} of {steps} steps the device waits {stall_ns} while the host is busy "      \
    "before {op}. Probably " work " for each new shape." BEYOND_TYPICAL
#define BATCHES                                                                                    \
    "Each sample takes {sample_ns} and causes {sample_bytes} of {level} traffic. At batch "        \
    "{new_batch} that would be {new_sample_ns} and {new_sample_bytes}, and a step would take "     \
    "{new_step_ns}.[ That is {far} times the batch that ran, so those times are rough.] Traffic "  \
    "per sample is least at batch {least_traffic_batch}"                                           \
    "[{?least_is_launch_bound}, which would be launch-bound]. "                                    \
    "[Throughput {trend} batch {knee_batch}.|The times include launch overhead that may be the "   \
    "profiler's own.][{?lacks_memory} The device's memory is unknown.]"
/* Clauses for the figures of fetches.h. */
#define FETCHED                                                                                    \
    "[ Its inputs are fetched {l2_fetch_ratio} times from L2 and {dram_fetch_ratio} times from "   \
    "DRAM.]"
#define PATHS "[ One call moves, by path: {paths}.]"
#define REQUESTS_WITHOUT_SHAPES                                                                    \
    "One call asks L2 for {request_bytes} and moves {call_bytes} of DRAM traffic, so it fetches "  \
    "each byte from L2 at least {least_l2_fetch_ratio} times."
#define TIMES_ITS_TENSORS " {ops} in {places:place}: it moves {excess_ratio} times its tensor bytes"
#define MATMUL_WRITES                                                                              \
    "[ It writes {call_write_bytes} for a result of {result_bytes}.]" FETCHED PATHS
#define VECTOR_TRAFFIC                                                                             \
    "The vector cores move {vector_bytes} of a call's {call_bytes}, and the cube cores only "      \
    "{cube_bytes}.[ They write as much as all the {weight_bits}-bit weights take when widened to " \
    "{widened_bits} bits.]" MATMUL_WRITES
#define MOVES_TOO_MUCH                                                                             \
    "It moves {bytes} for {tensor_bytes} of tensors, {excess_ratio} times as much"

/* The first row that fits is taken, and a NULL variant fits all. figures.h explains the patterns.
 */
/* clang-format off */
static const struct wording {
    const struct rule *rule;
    const char *variant;
    const char *summary;  /* what to do, in a line */
    const char *evidence; /* the figures that call for it */
} wordings[] = {
    {&attention_rule, NULL, "Keep attention scores on chip with a fused kernel" IN_PLACES,
     "{matrices} score matrices of {rows} x {columns} are written out and read back by {ops}: "
     "{removed_bytes} in all."},
    {&kv_repeat_rule, NULL, "Stop repeating the KV cache for each query head," IN_PLACES,
     "{op} writes the cache out {repeats} times over in every step, and attention then reads all "
     "of that."},
    {&kv_copy_rule, NULL, "Stop copying the KV cache in every step," IN_PLACES,
     "{ops} reads and rewrites the whole cache, {removed_bytes} of tensors, where only the new "
     "token need be written."},
    {&formats_rule, NULL, "Avoid the format conversions of TransData" IN_PLACES,
     "These tasks only change a tensor's format, yet move {bytes} in {time_ns}."
     "[ They convert between {formats}.] The gain is that of removing them all."},
    {&fusion_rule, "other_kernels", "Let the compiler replace {places:other kernel}",
     "Its kernels can overwrite their inputs, and it may store a result in 32 bits."
     "[ It pads misaligned matmuls, with copies that move {padding_bytes}.]"
     "[ It keeps images in channels_last, without transposes that move {transposed_bytes}.]"},
    {&fusion_rule, NULL, CHAINS},
    {&optimizer_chains_rule, NULL, CHAINS},
    {&optimizer_rule, NULL, "Fuse the optimizer's {ops} into one kernel",
     "These ops make {passes} passes over lists of {list_bytes}, where one kernel would make "
     "{needed_passes}."},
    {&alignment_rule, NULL, "Pad the size {size} of {ops} to a multiple of {multiple}" IN_PLACES,
     "Its rows of {size} elements are no multiple of 16 bytes, which rules out wide loads and the "
     "fast kernels. It reaches {peak_percent} of the peak FLOP/s."},
    {&logits_rule, NULL, "Avoid writing out the full {rows} x {columns} logits",
     "The last matmul's result is {widening} times as large as its input, and leads to "
     "{removed_bytes} of tensors in {ops}."
     "[ Without the padding this alone saves {unpadded_saved_ns}.]"},
    {&epilogue_rule, NULL, "Fold {epilogues} into {matmuls}" IN_PLACES,
     "Results of {result_bytes} are written, only to be read back by elementwise work."
     "[{?follows_fusion} This gain comes on top of that from fusion.]"},
    {&folding_rule, NULL, "Fold BatchNorm into convolutions" IN_PLACES,
     "These ops move {bytes}. PyTorch adds a convolution's bias in a kernel of its own, so one pass "
     "over each result stays."},
    {&layout_rule, NULL, "Avoid the data movement of {ops}" IN_PLACES,
     "These ops compute nothing, yet move {bytes}. The gain is that of removing them all."},
    {&scalar_rule, NULL, "Vectorise the scalar-bound {ops}" IN_PLACES,
     "In {op} the scalar pipe works for {scalar_percent.1} of the time, the vector and cube pipes "
     "for {arithmetic_percent.1}, and loads and stores for {transfer_percent.1}. The gain is an "
     "upper bound: it leaves only the time of the other pipes, or of moving the bytes."},
    {&overlap_rule, NULL, "Overlap loads with compute in {ops}," IN_PLACES,
     "In {op}, loads take {load_percent} of the time, compute {arithmetic_percent} and stores "
     "{store_percent}. They add up to the whole, so they run in turn."},
    {&needless_copies_rule, NULL, "Drop {places:needless call} of contiguous() or clone()",
     "These copies[, at {lines},] move {bytes}, and the largest is of {shape}. "
     "[{?has_own_kernel}A kernel that the program launches itself comes next, and could read the "
     "rows where they are.|The ops that read them take the originals as they are.]"},
    {&channels_last_rule, NULL, "Keep images in channels_last from op to op",
     "Convolutions transpose their tensors in each call, which moves {copy_bytes} in {copy_ns}."},
    {&default_format_rule, NULL, "Go back to the default memory format",
     "Images are copied out of the format that the convolutions have[, for {readers},] and back "
     "again: {copy_bytes} in {copy_ns}. The gain allows for the convolutions' own transposes."},
    {&weight_gather_rule, NULL, "Stop copying the experts' weights for each token," IN_PLACES,
     "{op} copies {picks} matrices out of a stack of {experts}, {copied_bytes} in all, only for a "
     "matmul to read them again."},
    {&kv_gather_rule, "beams", "Stop copying the whole KV cache to reorder beams",
     "{ops}[{?is_outside}, outside any module,] rewrites {places:tensor} of the cache in every "
     "step, and moves {bytes}."},
    {&kv_gather_rule, NULL, "Stop gathering the KV cache for attention," IN_PLACES,
     "{ops} copies the cache's pages in every step, and moves {bytes}."},
    {&embedding_gradients_rule, NULL, "Use sparse gradients for {tables:embedding table}",
     "A step looks up at most {used_bytes} of their {table_bytes}, but zeroes gradients for all "
     "of it.[ The optimizer then moves {optimizer_bytes} for these tables, which is part of the "
     "gain.] The gain is for SGD on the tables."},
    {&uploads_rule, NULL, "Upload from pinned memory",
     "Uploads of {upload_bytes} take {upload_ns}, at {second_bytes}/s, where pinned memory would "
     "give about {pinned_second_bytes}/s. [{?is_stated}They come from pageable memory.|The "
     "profile does not say so, but that rate suggests pageable memory.]"},
    {&data_loading_rule, NULL, "Load data faster, so that the device need not wait for it",
     "The device waits {stall_ns} for the DataLoader before {stalled_percent} of the steps."
     BEYOND_TYPICAL " The gain is that of hiding all of that wait."},
    {&autograd_rule, NULL, "Turn gradients off",
     "Autograd tracks {op_count:op}, but backward never runs. Its graph keeps about {kept_bytes} "
     "of activations in memory."},
    {&shapes_rule, "compiler", "Stop recompiling for new shapes",
     NEW_SHAPES("torch.compile compiles again")},
    {&shapes_rule, NULL, "Stop cuDNN from planning for each new shape",
     NEW_SHAPES("cuDNN builds a plan")},
    {&tf32_rule, NULL, "Let 32-bit matmuls use TF32",
     "They run outside the tensor cores for {busy_ns}, {busy_percent} of the step. In TF32 the "
     "peak is {peak_ratio} times as high."},
    {&autocast_rule, NULL, "Compute in {type} with autocast",
     "Matmuls, convolutions and attention on float32 tensors take {busy_ns}, {busy_percent} of the "
     "step."},
    {&kv_precision_rule, NULL, NARROWING("the KV cache")},
    {&weight_precision_rule, NULL, NARROWING("the weights")},

    {&pipeline_rule, NULL, "Shorten the pipeline's waits in sends and receives", EXPOSED
     "Between pipeline stages, that is mostly a wait for the other stage to compute. The gain is "
     "for twice as many micro-batches."},
    {&rank_wait_rule, "compared", "Find the slow rank that {ops} waits for" IN_PLACES, EXPOSED
     "A call that takes {slow_ns} here takes {transfer_ns} on the rank that arrives last"
     "[, which is rank {late_rank}]."},
    {&rank_wait_rule, NULL, "Find the slow rank that {ops} waits for" IN_PLACES, EXPOSED
     "A message of {slow_bytes} takes {slow_ns} while one of {fast_bytes} takes {fast_ns}, so most "
     "of that time is a wait for another rank, and no transfer."},
    {&gradient_sync_rule, "overlapped", "Send gradients less often, or in fewer bits", EXPOSED
     "Reductions start during backward already. The gain is that of sending half as much."},
    {&gradient_sync_rule, NULL, "Overlap the reduction of gradients with backward", EXPOSED
     "They start only after backward has ended. The gain is that of hiding all that backward can "
     "cover."},
    {&activation_sync_rule, NULL, "Overlap {ops} with the matmul before it" IN_PLACES, EXPOSED
     "Each sums the result of a matmul, as in tensor parallelism. The gain is that of running "
     "beside the second half of that matmul."},

    {&batch_rule, "faster", "Raise the batch from {batch} to {new_batch}, for [{?far}perhaps ]"
     "[{?is_upper_bound}up to ][{?is_fine}{speedup.1}|{speedup}] times the throughput", BATCHES},
    {&batch_rule, NULL, "Change the batch from {batch} to {new_batch}, to move "
     "{traffic_gain_percent} less for each sample", BATCHES},
    {&small_tiles_rule, "small_tiles", "Use larger tiles for {ops}" IN_PLACES,
     "For M={m}, N={n}, K={k} one call asks L2 for {request_bytes}, which implies output tiles of "
     "about {tile} x {tile}, where {good_tile} x {good_tile} is usual. The left input is fetched "
     "{left_fetches} times from L2 and the right {right_fetches} times[, and both "
     "{dram_fetch_ratio} times from DRAM].[ The tensor cores are {tensor_active_percent} busy.]"},
    {&small_tiles_rule, "own_kernel", "Use larger tiles for {ops}" IN_PLACES,
     REQUESTS_WITHOUT_SHAPES " The tensor cores are {tensor_active_percent} busy, which implies "
     "output tiles of at most {tile} x {tile}, where {good_tile} x {good_tile} is usual." FETCHED},
    {&small_tiles_rule, NULL, "Reuse data on chip in {ops}" IN_PLACES,
     REQUESTS_WITHOUT_SHAPES " Its tiles are too small, or it has none. The gain assumes that its time halves." FETCHED},
    {&tiling_rule, "workspace", "Avoid the workspace of" TIMES_ITS_TENSORS, VECTOR_TRAFFIC},
    {&tiling_rule, "widened_weights", "Avoid the workspace of" TIMES_ITS_TENSORS, VECTOR_TRAFFIC},
    {&tiling_rule, "partial_sums", "Avoid the workspace of" TIMES_ITS_TENSORS,
     "Most of the excess passes through a workspace, as partial sums do." MATMUL_WRITES},
    {&tiling_rule, NULL, "Retile" TIMES_ITS_TENSORS,
     "For M={m}, N={n}, K={k} the reads imply an output tile of about {tile} x {tile}, while "
     "{buffer} holds {best_m} x {best_n}." MATMUL_WRITES},

    {&rereading_rule, "strided", "Fix the strided access of {ops}" IN_PLACES,
     MOVES_TOO_MUCH ": its elements lie apart, so only {used_percent} of the fetched bytes are used."
     FETCHED PATHS},
    {&rereading_rule, "writes_again", "Fix the access pattern of {ops}" IN_PLACES,
     MOVES_TOO_MUCH ": it writes them again, or uses only part of each transfer." FETCHED PATHS},
    {&rereading_rule, NULL, "Fix the access pattern of {ops}" IN_PLACES,
     MOVES_TOO_MUCH ": it reads them again, or uses only part of each transfer." FETCHED PATHS},
    {&overfetch_rule, NULL, "Fix the strided or scattered reads of {ops}" IN_PLACES,
     "One call reads {call_read_bytes} from DRAM but asks L2 for only {request_bytes}, so at most "
     "{used_percent} of the fetched bytes are used. The gain is larger if it uses only part of each "
     "32-byte request."},
    {&uncoalesced_rule, "uncoalesced", "Fix the uncoalesced access of {ops}" IN_PLACES,
     "One call asks L2 for {request_bytes} for {call_tensor_bytes} of tensors, so only "
     "{used_percent} of the fetched bytes are used." FETCHED
     " It reaches {bandwidth_percent} of the peak DRAM bandwidth."},
    {&uncoalesced_rule, NULL, "Fix the uncoalesced or repeated accesses of {ops}" IN_PLACES,
     REQUESTS_WITHOUT_SHAPES " Either it uses at most {used_percent} of each request, or it reads "
     "the same data again. It reaches {bandwidth_percent} of the peak DRAM bandwidth."},
    {&strided_rule, NULL, "Give {ops} contiguous data" IN_PLACES,
     "It works on strided tensors at {streaming_percent} of the peak bandwidth." FETCHED},
    {&parallelism_rule, NULL, "Give {ops} more blocks" IN_PLACES,
     "One call runs {blocks:block} on {cores} multiprocessors for {call_ns}[, and the SMs are "
     "{sm_active_percent} busy].[ It reaches {bandwidth_percent} of the peak DRAM bandwidth.] The "
     "gain supposes that its work can be divided among them all."},

    {&launches_rule, NULL, "Use [{graphs}|graph mode], to replay {launches} launches as one",
     "The device waits {wait_ns} for launches, {wait_percent} of the step."
     "[ Of that, {outside_ns} is for code outside the model, and stays.]"
     "[{?is_traced} Tracing slows the host, so the real gain is smaller.]"
     "[{?cache_grows} In the way: the KV cache grows with every token, and a graph needs fixed "
     "shapes.]"
     "[{?shapes_change} In the way: shapes change from step to step, and each needs a graph.]"
     "[{?host_syncs} A graph must end where the host reads a result, and each step has "
     "{host_syncs:such read}][, the first in the layer {sync_layer}][{?host_syncs}.]"},
};
/* clang-format on */

/* What would otherwise make any rule's gain look wrong. */
static const char afterword[] =
    "[ Of the gain, {cached_bytes} comes from tensors that then stay in the cache.]"
    "[ The device would work {saved_busy_ns} less, which shows once it no longer waits for the "
    "host.]";

void word_item(struct item *item)
{
    const struct wording *row = wordings;
    while (row->rule != item->rule || (row->variant && !text_is(item->variant, row->variant)))
        if (++row == wordings + COUNT_OF(wordings))
            abort();
    char *pattern = text_format("%s%s", row->evidence, afterword);
    item->summary = figures_format(&item->figures, row->summary);
    item->evidence = figures_format(&item->figures, pattern);
    free(pattern);
}
