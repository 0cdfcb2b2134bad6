/* Long kernels with too few blocks to fill the device. */
#include "analyzers/advice/fetches.h"

/* A shorter kernel has too little work to divide, or gains less than a second launch would cost. */
static const double LEAST_DURATION_NS = 50e3;

/* What a block does if it has work, and is not waiting for a flag or a clock: it moves this many
 * bytes in a nanosecond, or fills this share of its SM's issue slots. */
static const double LEAST_BLOCK_BYTES_PER_NS = 1;
static const double LEAST_BLOCK_INSTRUCTIONS = 0.3;

/* Other tasks fill the device if they take more than this share of the kernel's time. */
static const double MOST_OVERLAP = 0.2;

/* Such kernels are given few blocks on purpose, and wait for other devices. */
static bool communicates(const struct step_model *model, int op)
{
    static const char *const words[] = {
        "cross_device",   "allreduce", "all_reduce", "allgather", "all_gather", "scatter_reduce",
        "reduce_scatter", "alltoall",  "all_to_all", "nvshmem",   "deep_ep",    "barrier"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (op_is_named(model, op, words[i]))
            return true;
    return op_class_at(model, op) == OP_COLLECTIVE;
}

static bool runs_alone(const struct step_model *model, int op)
{
    const struct site *site = op_site(model, op);
    return model->pace.sites[model->ops[op].main_site].busy_ns >=
               (1 - MOST_OVERLAP) * site->calls * site->duration_ns &&
           !(site_metric(site, METRIC_SM_ACTIVE) >= LIMITING_LOAD);
}

static void plan_parallelism(const struct step_model *model, struct plan *plan)
{
    const struct run *run = model->run;
    for (int op = 0; op < model->op_count && run->level == LEVEL_DRAM; op++) {
        const struct site *site = op_site(model, op);
        if (site->kind != TASK_KERNEL || !(site->duration_ns >= LEAST_DURATION_NS) ||
            model->ops[op].is_changed || site->mixes_sizes ||
            site_cause(run, site, model->ops[op].bound) != CAUSE_PARALLELISM)
            continue;
        struct load load = site_load(run, site);
        double blocks = site_blocks(run, site), filled = ratio_of(blocks, run->device.cores);
        double bytes = fmax(fmax(site_bytes(site), site->tensor_bytes),
                            site_metric(site, METRIC_L2_REQUEST_BYTES));
        bool has_work = bytes >= LEAST_BLOCK_BYTES_PER_NS * blocks * site->duration_ns ||
                        load.instructions >= LEAST_BLOCK_INSTRUCTIONS * filled;
        if (filled < LIMITING_LOAD && has_work && runs_alone(model, op) && !communicates(model, op))
            plan_faster_kernel(model, plan, op,
                               site->duration_ns * fmax(filled, load.dram) / REACHABLE_BANDWIDTH);
    }
}

static const char *measure_parallelism(const struct step_model *model, const struct change *change,
                                       struct figures *out)
{
    struct fetches fetches = op_fetches(model, change->example);
    measure_fetches(&fetches, out);
    FIGURES(out, SET(blocks, site_blocks(model->run, fetches.site)),
            SET(cores, model->run->device.cores), SET(call_ns, fetches.site->duration_ns));
    return op_class_at(model, change->example) == OP_UNKNOWN ? "own_kernel" : NULL;
}

const struct rule parallelism_rule = {.id = "parallelism",
                                      .kind = "parallelism",
                                      .saves_only_time = true,
                                      .finds_slow_kernels = true,
                                      .plan = plan_parallelism,
                                      .measure = measure_parallelism};
