#include "analyzers/regions/roofline.h"

#include "analyzers/ops/cost.h"
#include "analyzers/regions/cause.h"
#include "schema/util/match.h"

#include <string.h>

/* A task this short is all start-up, whatever its bytes and the device's peaks. */
static const double TINY_TASK_NS = 3e3;

/* Shares of a peak, or of a task's time that a pipe works. */
static const double BARELY_USED = 0.125;
static const double UNDERUSED = 0.25;
static const double WELL_USED = 0.5;
static const double SATURATED = 0.7;

/* The scalar pipe also issues the arithmetic pipes' instructions, so it is busy whenever they are.
 * It sets the pace only where it works this many times as long. */
static const double SCALAR_LEAD = 2;

static double time_at_rate_ns(double work, double per_s)
{
    return per_s > 0 ? 1e9 * work / per_s : NAN;
}

double least_memory_ns(const struct run *run, double bytes)
{
    return time_at_rate_ns(bytes, run->device.bandwidth_bytes_per_s);
}

/* The wider type of the op's two largest inputs. Biases and scales are often wider than the
 * arithmetic, and weights that are only stored in 8 bits are narrower. */
static enum dtype arithmetic_dtype(const struct signature *signature)
{
    struct {
        int64_t elements;
        enum dtype dtype;
    } largest[2] = {0};
    for (size_t i = 0; signature && i < signature->operand_count; i++) {
        const struct operand *operand = &signature->operands[i];
        if (operand->is_output || !is_known(operand_bytes(operand)))
            continue;
        int64_t elements = shape_elements(&operand->shape);
        int place = elements > largest[0].elements ? 0 : 1;
        if (place == 0)
            largest[1] = largest[0];
        if (elements > largest[1].elements || place == 0) {
            largest[place].elements = elements;
            largest[place].dtype = operand->dtype;
        }
    }
    int bits = dtype_bits(largest[0].dtype);
    if (bits > 8)
        return largest[0].dtype;
    return dtype_bits(largest[1].dtype) > 8 || !largest[1].elements ? DTYPE_FLOAT16
                                                                    : largest[0].dtype;
}

/* FP32 tensors go through the matrix units if the kernel's name or its speed says so. */
enum arithmetic site_arithmetic(const struct run *run, const struct site *site)
{
    enum dtype dtype = arithmetic_dtype(site_signature(run, site));
    if (dtype == DTYPE_FLOAT64)
        return ARITHMETIC_FP64;
    if (dtype == DTYPE_INT8 || dtype == DTYPE_UINT8 || dtype == DTYPE_INT4)
        return ARITHMETIC_INT8;
    if (dtype_bits(dtype) == 4 || dtype_bits(dtype) == 8)
        return dtype_bits(dtype) == 4 ? ARITHMETIC_FP4 : ARITHMETIC_FP8;
    if (dtype_bits(dtype) <= 16)
        return ARITHMETIC_16_BIT;
    double vector_ns = time_at_rate_ns(site->flops, run->device.vector_flops_per_s);
    const char *name = run->kernels.items[site->kernel_id].full_name;
    return vector_ns < site->duration_ns && !strstr(name, "tf32") ? ARITHMETIC_FP32
                                                                  : ARITHMETIC_TF32;
}

static double type_peak_flops_per_s(const struct run *run, const struct site *site)
{
    /* For a chip whose table row lacks the type: the usual multiple of the 16-bit peak. */
    static const double usual_ratios[ARITHMETIC_COUNT] = {
        [ARITHMETIC_TF32] = 0.5, [ARITHMETIC_FP8] = 2, [ARITHMETIC_INT8] = 2, [ARITHMETIC_FP4] = 4};
    if (isnan(site->flops))
        return NAN;
    enum arithmetic arithmetic = site_arithmetic(run, site);
    double peak = device_peak_flops_per_s(&run->device, arithmetic);
    return peak > 0 ? peak : usual_ratios[arithmetic] * run->device.matrix_flops_per_s;
}

double flops_at_peak_ns(const struct run *run, const struct site *site)
{
    return time_at_rate_ns(site->flops, type_peak_flops_per_s(run, site));
}

/* A faster task does fewer operations than its shapes imply, as Winograd convolutions do. */
double site_peak_flops_per_s(const struct run *run, const struct site *site)
{
    double peak = type_peak_flops_per_s(run, site);
    return peak > 0 && !(time_at_rate_ns(site->flops, peak) > site->duration_ns) ? peak : NAN;
}

double least_compute_ns(const struct run *run, const struct site *site)
{
    return time_at_rate_ns(site->flops, site_peak_flops_per_s(run, site));
}

double transfer_pipe_ns(const struct site *site)
{
    return fmax(site_metric(site, METRIC_MTE2_NS),
                fmax(site_metric(site, METRIC_MTE3_NS), site_metric(site, METRIC_FIXPIPE_NS)));
}

double arithmetic_pipe_ns(const struct site *site)
{
    return fmax(site_metric(site, METRIC_CUBE_NS), site_metric(site, METRIC_VECTOR_NS));
}

double least_ns_under(const struct run *run, const struct site *site, enum bound bound)
{
    if (bound == BOUND_SCALAR)
        return site_metric(site, METRIC_SCALAR_NS);
    if (bound != BOUND_COMPUTE)
        return least_memory_ns(run, site_bytes(site));
    if (arithmetic_pipe_ns(site) > 0)
        return arithmetic_pipe_ns(site);
    double tensor_cores = site_metric(site, METRIC_TENSOR_ACTIVE);
    return isnan(site->flops) && tensor_cores >= MATRIX_WORK ? tensor_cores * site->duration_ns
                                                             : least_compute_ns(run, site);
}

static bool is_too_small(const struct run *run, const struct site *site)
{
    return site->duration_ns < SHORT_TASK_NS || site_blocks(run, site) < run->device.cores / 2.0;
}

/* A load pipe counts as busy while it waits for buffer space, so saturated arithmetic wins. */
static enum bound bound_by_pipes(const struct run *run, const struct site *site)
{
    double transfer = or_zero(transfer_pipe_ns(site)) / site->duration_ns;
    double scalar = or_zero(site_metric(site, METRIC_SCALAR_NS)) / site->duration_ns;
    double arithmetic = fmax(arithmetic_pipe_ns(site) / site->duration_ns, scalar);
    if (scalar >= fmax(WELL_USED, transfer) &&
        scalar * site->duration_ns >= SCALAR_LEAD * or_zero(arithmetic_pipe_ns(site)))
        return site->duration_ns < SHORT_TASK_NS ? BOUND_LATENCY : BOUND_SCALAR;
    if (fmax(transfer, arithmetic) < WELL_USED && is_too_small(run, site))
        return BOUND_LATENCY;
    return arithmetic >= fmin(transfer, SATURATED) ? BOUND_COMPUTE : BOUND_MEMORY;
}

/* The words that vendors' libraries put in the names of matmul, convolution and attention kernels.
 * A bare "mma" or "conv" would match "gamma" and "convert". */
static bool is_named_like_a_matmul(const struct run *run, const struct site *site)
{
    const char *name = run->kernels.items[site->kernel_id].name;
    return MATCH_ANY(name, nocase_has, "gemm", "xmma", "wmma", "hmma", "gmma", "imma", "_mma",
                     "nvjet", "cutlass", "cijk", "matmul", "conv_", "convol", "conv1d", "conv2d",
                     "conv3d", "flash", "fmha", "fprop", "dgrad", "wgrad", "winograd");
}

bool looks_like_a_matmul(const struct run *run, const struct site *site)
{
    enum op_class op_class = op_cost_of_call(run, site->op_id)->op_class;
    if (op_class != OP_UNKNOWN && op_class != OP_FUSED)
        return op_class == OP_MATMUL || op_class == OP_CONVOLUTION || op_class == OP_ATTENTION;
    return site_metric(site, METRIC_TENSOR_ACTIVE) >= MATRIX_WORK ||
           is_named_like_a_matmul(run, site);
}

/* Without FLOPs, a matmul that leaves the bandwidth idle is compute-bound by elimination. */
static enum bound bound_by_rates(const struct run *run, const struct site *site)
{
    double memory = least_memory_ns(run, site_bytes(site)) / site->duration_ns;
    double compute = least_ns_under(run, site, BOUND_COMPUTE) / site->duration_ns;
    /* A task that streams its tensors out of L2 fills the device, with little external traffic. */
    double streaming = fmax(memory, least_memory_ns(run, site->tensor_bytes) / site->duration_ns);

    if (isnan(fmax(streaming, compute)))
        return site->duration_ns < TINY_TASK_NS ? BOUND_LATENCY : BOUND_UNKNOWN;
    if (!(fmax(streaming, compute) >= UNDERUSED) && is_too_small(run, site))
        return BOUND_LATENCY;
    if (isnan(memory))
        return compute >= WELL_USED ? BOUND_COMPUTE : BOUND_UNKNOWN;
    if (isnan(compute) && is_named_like_a_matmul(run, site) && streaming < WELL_USED)
        return streaming < UNDERUSED ? BOUND_COMPUTE : BOUND_UNKNOWN;
    if (site->kind == TASK_KERNEL &&
        compute >= fmax(BARELY_USED, fmax(memory, fmin(streaming, SATURATED))))
        return BOUND_COMPUTE;
    return streaming < BARELY_USED ? BOUND_LATENCY : BOUND_MEMORY;
}

bool leaves_the_device(const struct run *run, const struct site *site)
{
    const char *name = run->kernels.items[site->kernel_id].name;
    return site->kind == TASK_MEMCPY &&
           MATCH_ANY(name, text_is, COPY_TO_DEVICE, COPY_TO_HOST, COPY_TO_PEER);
}

enum bound roofline_bound(const struct run *run, const struct site *site)
{
    if (site->kind == TASK_COLLECTIVE)
        return BOUND_COMMUNICATION;
    if (!(site->duration_ns > 0))
        return BOUND_UNKNOWN;
    if (leaves_the_device(run, site))
        return site->duration_ns < SHORT_TASK_NS ? BOUND_LATENCY : BOUND_COMMUNICATION;
    if (fmax(transfer_pipe_ns(site), arithmetic_pipe_ns(site)) > 0 ||
        site_metric(site, METRIC_SCALAR_NS) >= WELL_USED * site->duration_ns)
        return bound_by_pipes(run, site);
    enum bound bound = bound_by_counters(run, site);
    return bound != BOUND_UNKNOWN ? bound : bound_by_rates(run, site);
}
