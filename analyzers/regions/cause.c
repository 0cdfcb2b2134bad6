#include "analyzers/regions/cause.h"

#include <string.h>

/* The share of the peak of requests to L2 that matmuls reach on an H200. Where the counters did not
 * give that peak, an SM is taken to get a 32-byte sector in each cycle of 2 GHz, which is as much.
 */
static const double REACHABLE_L2 = 0.82;
static const double L2_BYTES_PER_S_OF_SM = 64e9;
static const double LEAST_L2_SPEEDUP = 1.5;

/* Requests for scattered sectors reach only a part of that rate, so L2 can set the pace from this
 * load on. */
static const double SCATTERED_L2_LOAD = 0.25;

/* The SMs cannot fill every issue slot, but they also issue while they wait for each other. */
static const double LIMITING_INSTRUCTIONS = 0.7;

/* A good matmul keeps L2 busy too, and streaming the issue slots. So those two need this many times
 * the load of the part that they serve. */
static const double LEAD = 2;

/* Streaming asks L2 for each byte of DRAM once, and a stencil twice or so. Unlike a ratio of loads,
 * this holds on any card. */
static const double SCATTERED_REQUESTS = 3;

/* With fewer of the SMs at work, a kernel has too little parallel work. */
static const double FEW_SMS = 0.5;

/* The most that an SM of any NVIDIA GPU since Turing holds at once. */
static const double BLOCKS_OF_SM = 32, THREADS_OF_SM = 2048, REGISTERS_OF_SM = 65536;

/* The 16-bit rate outside the tensor cores is at most this many times the 32-bit rate. */
static const double MOST_VECTOR_SPEEDUP = 4;

double site_blocks(const struct run *run, const struct site *site)
{
    const int64_t *grid = run->kernels.items[site->kernel_id].config.grid;
    return grid[0] > 0 ? (double)grid[0] * fmax(grid[1], 1) * fmax(grid[2], 1) : NAN;
}

bool site_fills_device(const struct run *run, const struct site *site)
{
    const struct launch_config *config = &run->kernels.items[site->kernel_id].config;
    const int64_t *block = config->block;
    double threads = fmax(block[0], 1) * fmax(block[1], 1) * fmax(block[2], 1);
    double registers = threads * fmax(config->registers, 1);
    double blocks_of_sm =
        fmin(BLOCKS_OF_SM, floor(fmin(THREADS_OF_SM / threads, REGISTERS_OF_SM / registers)));
    return ratio_of(site_blocks(run, site), run->device.cores) >= fmax(blocks_of_sm, 1);
}

double least_l2_ns(const struct run *run, double bytes)
{
    const struct device *device = &run->device;
    double bytes_per_s = REACHABLE_L2 * device->l2_request_bandwidth_bytes_per_s;
    if (bytes_per_s == 0)
        bytes_per_s = fmax(L2_BYTES_PER_S_OF_SM * (double)device->cores,
                           LEAST_L2_SPEEDUP * device->bandwidth_bytes_per_s);
    return ratio_of(1e9 * bytes, bytes_per_s);
}

struct load site_load(const struct run *run, const struct site *site)
{
    double blocks_per_sm = ratio_of(site_blocks(run, site), run->device.cores);
    double dram_ns = run->level == LEVEL_DRAM ? least_memory_ns(run, site_bytes(site)) : NAN;
    double request_bytes = site_metric(site, METRIC_L2_REQUEST_BYTES);
    return (struct load){
        .dram = dram_ns / site->duration_ns,
        .l2 = least_l2_ns(run, request_bytes) / site->duration_ns,
        .requests_per_dram_byte = ratio_of(request_bytes, site_bytes(site)),
        .tensor_cores = site_metric(site, METRIC_TENSOR_ACTIVE),
        .flops = least_compute_ns(run, site) / site->duration_ns,
        .instructions = site_metric(site, METRIC_ISSUE_ACTIVE),
        .sms = fmin(site_metric(site, METRIC_SM_ACTIVE), blocks_per_sm < 1 ? blocks_per_sm : NAN)};
}

static bool is_limited_by_l2(const struct load *load)
{
    bool is_scattered = load->l2 >= fmax(SCATTERED_L2_LOAD, load->dram) &&
                        !(load->requests_per_dram_byte < SCATTERED_REQUESTS);
    return load->l2 >= LEAD * fmax(load->tensor_cores, load->flops) &&
           (is_scattered || load->l2 >= LIMITING_LOAD);
}

static enum cause limiting_part(const struct load *load)
{
    if (load->tensor_cores >= fmax(LIMITING_LOAD, load->dram))
        return CAUSE_TENSOR_CORES;
    if (load->dram >= LIMITING_LOAD)
        return CAUSE_DRAM;
    if (load->instructions >= fmax(LIMITING_INSTRUCTIONS, fmax(LEAD * load->dram, load->l2)))
        return CAUSE_INSTRUCTIONS;
    if (is_limited_by_l2(load))
        return CAUSE_L2;
    return load->sms < FEW_SMS ? CAUSE_PARALLELISM : CAUSE_UNKNOWN;
}

enum bound bound_by_counters(const struct run *run, const struct site *site)
{
    struct load load = site_load(run, site);
    bool has_counters = !isnan(load.dram + fmax(load.tensor_cores, load.instructions));
    if (site->kind != TASK_KERNEL || !has_counters || site->duration_ns < SHORT_TASK_NS)
        return BOUND_UNKNOWN;
    return cause_bound(limiting_part(&load));
}

/* Without a counter, only a rate that the other units cannot reach proves the tensor cores. */
static enum cause arithmetic_cause(const struct run *run, const struct site *site,
                                   const struct load *load)
{
    if (load->tensor_cores >= MATRIX_WORK)
        return CAUSE_TENSOR_CORES;
    if (!isnan(load->tensor_cores + load->flops))
        return CAUSE_INSTRUCTIONS;
    double most_flops =
        MOST_VECTOR_SPEEDUP * run->device.vector_flops_per_s * site->duration_ns / 1e9;
    return most_flops > 0 && site->flops > most_flops ? CAUSE_TENSOR_CORES : CAUSE_UNKNOWN;
}

static enum cause transfer_cause(const struct run *run, const struct site *site)
{
    if (site->kind == TASK_COLLECTIVE)
        return CAUSE_COLLECTIVE;
    const char *name = run->kernels.items[site->kernel_id].name;
    return strcmp(name, COPY_TO_PEER) == 0 ? CAUSE_PEER_COPY : CAUSE_HOST_COPY;
}

enum cause site_cause(const struct run *run, const struct site *site, enum bound bound)
{
    if (bound == BOUND_COMMUNICATION)
        return transfer_cause(run, site);
    if (bound == BOUND_LATENCY && site->duration_ns < SHORT_TASK_NS)
        return CAUSE_SHORT_TASKS;
    struct load load = site_load(run, site);
    enum cause part = limiting_part(&load);
    if (cause_bound(part) == bound)
        return part;
    return bound == BOUND_COMPUTE ? arithmetic_cause(run, site, &load) : CAUSE_UNKNOWN;
}

double least_ns_for_cause(const struct run *run, const struct site *site, enum bound bound,
                          enum cause cause)
{
    if (bound == BOUND_COMPUTE && cause == CAUSE_INSTRUCTIONS &&
        site_metric(site, METRIC_ISSUE_ACTIVE) > 0)
        return site_metric(site, METRIC_ISSUE_ACTIVE) * site->duration_ns;
    return least_ns_under(run, site, bound);
}
