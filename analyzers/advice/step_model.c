#include "analyzers/advice/step_model.h"

#include <string.h>

double *replay_by_op(const struct step_model *model, const struct flow *flow)
{
    struct op_traffic *traffic = allocate(flow->ops.count, sizeof(*traffic));
    double *bytes = allocate(flow->ops.count, sizeof(*bytes));
    cache_replay(flow, &model->run->device, model->run->level, traffic);
    for (size_t op = 0; op < flow->ops.count; op++) {
        double calls = model->pace.step->sites.items[flow->ops.items[op].first_site].calls;
        bytes[op] = calls * or_zero(traffic[op].read_bytes + traffic[op].write_bytes);
    }
    free(traffic);
    return bytes;
}

static void add_sites(struct step_model *model, const struct flow_op *op)
{
    const struct site *sites = model->pace.step->sites.items;
    struct op_state *state = &model->ops[op->carrier];
    for (size_t i = op->first_site; i < op->first_site + op->site_count; i++) {
        state->bytes += sites[i].calls * or_zero(site_bytes(&sites[i]));
        double busy_ns = fmin(model->pace.sites[i].busy_ns,
                              sites[i].calls * (sites[i].duration_ns + DISPATCH_NS));
        state->busy_ns += busy_ns;
        state->stall_ns +=
            pace_held_ns(&model->pace.sites[i]) + model->pace.sites[i].busy_ns - busy_ns;
        state->host_ns += model->pace.sites[i].host_ns;
        state->follows_sync |= model->pace.sites[i].follows_sync;
        state->compute_ns += sites[i].calls * or_zero(least_compute_ns(model->run, &sites[i]));
        if (sites[i].duration_ns > sites[state->main_site].duration_ns)
            state->main_site = i;
    }
}

static void describe_ops(struct step_model *model)
{
    double *replayed_bytes = replay_by_op(model, &model->flow);
    for (int i = 0; i < model->op_count; i++) {
        const struct flow_op *op = &model->flow.ops.items[i];
        model->ops[i] = (struct op_state){
            .replayed_bytes = replayed_bytes[i], .main_site = op->first_site, .kernel = i};
        add_sites(model, op);
        model->is_training |= op->phase == PHASE_BACKWARD || op->op_class == OP_OPTIMIZER;
    }
    for (int i = 0; i < model->op_count; i++) {
        model->ops[i].bound = roofline_bound(model->run, op_site(model, i));
        if (touched_bytes(&model->flow, i) > 0)
            model->shaped_bytes += model->ops[i].bytes;
    }
    free(replayed_bytes);
}

static double find_known_share(const struct pace *pace)
{
    double all_ns = 0, unknown_ns = 0;
    for (size_t i = 0; i < pace->step->sites.count; i++) {
        const struct site *site = &pace->step->sites.items[i];
        if (site->kind == TASK_COLLECTIVE)
            continue;
        all_ns += pace->sites[i].busy_ns;
        unknown_ns += isnan(site_bytes(site)) ? pace->sites[i].busy_ns : 0;
    }
    return 1 - or_zero(unknown_ns / all_ns);
}

void step_model_open(const struct run *run, const struct mean_step *step, struct step_model *model)
{
    *model = (struct step_model){.run = run, .kind = &run->kinds.items[step->kind_id]};
    model->pace = pace_of_step(run, step);
    struct flow original;
    flow_build(run, step, 0, &original);
    model->flow = flow_copy(&original);
    flow_free(&original);

    /* MindSpore numbers the ops of its graph: "Conv2D-op24". */
    model->framework = step_runs_kernel(model, "-op") ? FRAMEWORK_MINDSPORE : FRAMEWORK_PYTORCH;
    model->op_count = (int)model->flow.ops.count;
    model->ops = allocate(model->op_count, sizeof(*model->ops));
    describe_ops(model);
    ARRAY_EACH (site, &step->sites) {
        model->step_bytes += site->calls * or_zero(site_bytes(site));
        model->basis = site_weaken_basis(site, model->basis);
    }
    model->known_share = find_known_share(&model->pace);
    model->weight_share = or_zero(step_role_bytes(model, ROLE_WEIGHT) / model->step_bytes);
    model->cache_share = or_zero(step_role_bytes(model, ROLE_KV_CACHE) / model->step_bytes);
    model->roomy_bytes =
        model->basis == BASIS_ESTIMATED ? replay_roomy_bytes(model, &model->flow) : NAN;
}

void step_model_close(struct step_model *model)
{
    pace_free(&model->pace);
    step_model_drop(model);
}

struct step_model step_model_fork(const struct step_model *model)
{
    struct step_model fork = *model;
    fork.flow = flow_copy(&model->flow);
    fork.ops = allocate(model->op_count, sizeof(*fork.ops));
    memcpy(fork.ops, model->ops, model->op_count * sizeof(*fork.ops));
    return fork;
}

void step_model_drop(struct step_model *fork)
{
    flow_free(&fork->flow);
    free(fork->ops);
}

bool step_is_whole(const struct step_model *model)
{
    return model->flow.end_site >= model->pace.step->sites.count;
}

bool step_is_known(const struct step_model *model)
{
    return model->known_share >= 0.7;
}

bool step_varies_in_size(const struct step_model *model)
{
    ARRAY_EACH (site, &model->pace.step->sites)
        if (site->changes_shape)
            return true;
    return model->kind->varies_in_size;
}

bool step_runs_kernel(const struct step_model *model, const char *text)
{
    ARRAY_EACH (site, &model->pace.step->sites)
        if (strstr(model->run->kernels.items[site->kernel_id].name, text))
            return true;
    return false;
}

double step_bytes(const struct step_model *model)
{
    double bytes = 0;
    for (int op = 0; op < model->op_count; op++)
        bytes += model->ops[op].bytes;
    return bytes;
}

double op_run(struct queue_clock *clock, const struct op_state *op, double busy_ns)
{
    if (op->follows_sync)
        queue_clock_sync(clock);
    return queue_clock_run(clock, op->host_ns, op->stall_ns + busy_ns);
}

double step_time_ns(const struct step_model *model)
{
    struct queue_clock clock = {0};
    for (int op = 0; op < model->op_count; op++)
        op_run(&clock, &model->ops[op], model->ops[op].busy_ns);
    return clock.device_ns;
}

double step_role_bytes(const struct step_model *model, enum role role)
{
    double bytes = 0;
    for (int op = 0; op < model->op_count; op++) {
        double touched = step_touched_bytes(model, &model->flow, op);
        double read = op_site(model, op)->calls * role_read_bytes(&model->flow, op, role);
        if (read > 0)
            bytes += fmin(read, model->ops[op].bytes * read / touched);
    }
    return bytes;
}

double replay_roomy_bytes(const struct step_model *model, const struct flow *flow)
{
    struct device device = model->run->device;
    if (model->run->level == LEVEL_GM || device.l2_bytes == 0)
        return NAN;
    device.l2_bytes =
        known_from_real(device.l2_bytes * (device.l2_bytes / cache_effective_bytes(&device)));
    struct op_traffic traffic = cache_replay(flow, &device, LEVEL_DRAM, NULL);
    return traffic.read_bytes + traffic.write_bytes;
}

const struct site *op_site(const struct step_model *model, int op)
{
    return &model->pace.step->sites.items[model->ops[op].main_site];
}

/* Such a profile adds the kernel's type to the op's inputs, as their last value. */
const char *op_type(const struct step_model *model, int op)
{
    const struct signature *signature = site_signature(model->run, op_site(model, op));
    if (signature && model->run->vendor->kernels_list_tensors)
        for (size_t i = signature->operand_count; i-- > 0;)
            if (signature->operands[i].value)
                return signature->operands[i].value;
    return site_label(model->run, op_site(model, op));
}

/* On Ascend the conversions around a framework op are ops of their own that bear its name. */
const char *op_label(const struct step_model *model, int op)
{
    if (model->flow.ops.items[op].adds_bias)
        return "bias";
    return flow_op_converts(&model->flow.ops.items[op])
               ? op_type(model, op)
               : site_label(model->run, op_site(model, op));
}

bool op_is_named(const struct step_model *model, int op, const char *word)
{
    const char *kernel = model->run->kernels.items[op_site(model, op)->kernel_id].name;
    return (kernel && strcasestr(kernel, word)) || strcasestr(op_label(model, op), word);
}

const struct operand *access_operand(const struct step_model *model, int op,
                                     const struct flow_access *access)
{
    const struct signature *signature = site_signature(model->run, op_site(model, op));
    int position = access ? access->view->position : -1;
    return signature && position >= 0 && (size_t)position < signature->operand_count
               ? &signature->operands[position]
               : NULL;
}

const char *access_format(const struct step_model *model, int op, const struct flow_access *access)
{
    const struct operand *operand = access_operand(model, op, access);
    return operand ? operand->format : "";
}

bool is_blocked_format(const char *format)
{
    return strcasestr(format, "frac") || strstr(format, "C0");
}

enum op_class op_class_at(const struct step_model *model, int op)
{
    return model->flow.ops.items[op].op_class;
}

bool is_matmul_like(const struct step_model *model, int op)
{
    enum op_class op_class = op_class_at(model, op);
    return op_class == OP_MATMUL || op_class == OP_CONVOLUTION || op_class == OP_ATTENTION;
}

double touched_bytes(const struct flow *flow, int op)
{
    struct op_traffic touched = touched_traffic(flow, &flow->ops.items[op]);
    return touched.read_bytes + touched.write_bytes;
}

double step_touched_bytes(const struct step_model *model, const struct flow *flow, int op)
{
    return op_site(model, op)->calls * touched_bytes(flow, op);
}

double role_read_bytes(const struct flow *flow, int op, enum role role)
{
    double bytes = 0;
    OP_EACH_ACCESS (access, flow, op)
        if (!access->is_write && flow->tensors.items[access->tensor].role == role)
            bytes += access->bytes;
    return bytes;
}

struct flow_access *largest_access(const struct flow *flow, int op, bool is_write)
{
    struct flow_access *largest = NULL;
    OP_EACH_ACCESS (access, flow, op)
        if (access->is_write == is_write && access->bytes > (largest ? largest->bytes : 0))
            largest = access;
    return largest;
}

double access_elements(const struct flow_access *access)
{
    return known_to_real(shape_elements(&access->view->shape));
}
