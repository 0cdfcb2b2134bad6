/* Matmuls and convolutions in 32 bits that set the pace of a step. */
#include "analyzers/advice/rule.h"

#include <string.h>

/* Of the step's time. The change alters results, so it must be worth a check of the accuracy. */
#define LEAST_OP_SHARE 0.25
#define LEAST_GAIN_SHARE 0.1

/* The share of the matrix units' peak that a model's matmuls reach, small ones among them. */
static const double USUAL_COMPUTE = 0.6;

static bool is_32_bit(const struct step_model *model, int op)
{
    const struct flow_access *input = largest_access(&model->flow, op, false);
    return is_matmul_like(model, op) && !model->flow.ops.items[op].cost->has_guessed_type &&
           input && input->view->dtype == DTYPE_FLOAT32;
}

/* CUTLASS names some TF32 kernels after their instruction only. */
static bool runs_in_tf32(const struct step_model *model, int op)
{
    return site_arithmetic(model->run, op_site(model, op)) == ARITHMETIC_TF32 ||
           op_is_named(model, op, "tensorop") || op_is_named(model, op, "s1688");
}

static double busy_ns_at(const struct step_model *model, int op, double flops_per_s, double bytes)
{
    double flops = op_site(model, op)->calls * model->flow.ops.items[op].flops;
    return fmin(model->ops[op].busy_ns,
                fmax(1e9 * flops / flops_per_s / USUAL_COMPUTE,
                     least_memory_ns(model->run, bytes) / REACHABLE_BANDWIDTH));
}

static bool sets_the_pace(const struct step_model *model, double time_ns, struct item *item)
{
    double share = time_ns / step_time_ns(model);
    FIGURES(&item->figures, SET(busy_ns, time_ns), SET(busy_percent, 100 * share));
    return share >= LEAST_OP_SHARE;
}

/* Matmuls and convolutions have a switch each. One kernel in TF32 shows that its switch is on, and
 * that the library had its reasons for the others. */
static bool edit_fp32_units(const struct step_model *model, struct op_state *after,
                            struct item *item)
{
    double peak = device_peak_flops_per_s(&model->run->device, ARITHMETIC_TF32), time_ns = 0;
    if (!(peak > 0))
        return false;
    bool is_allowed[OP_CLASS_COUNT] = {[OP_ATTENTION] = true};
    for (int op = 0; op < model->op_count; op++)
        is_allowed[op_class_at(model, op)] |= is_32_bit(model, op) && runs_in_tf32(model, op);
    for (int op = 0; op < model->op_count; op++) {
        if (!is_32_bit(model, op) || is_allowed[op_class_at(model, op)] ||
            model->ops[op].bound != BOUND_COMPUTE)
            continue;
        time_ns += after[op].busy_ns;
        after[op].busy_ns =
            busy_ns_at(model, op, peak, step_touched_bytes(model, &model->flow, op));
        if (op_class_at(model, op) == OP_CONVOLUTION)
            item->variant = "convolution";
    }
    FIGURES(&item->figures, SET(peak_ratio, peak / model->run->device.vector_flops_per_s));
    return sets_the_pace(model, time_ns, item);
}

const struct rule tf32_rule = {.id = "tf32",
                               .kind = "precision",
                               .saves_only_time = true,
                               .least_time_share = LEAST_GAIN_SHARE,
                               .edit = edit_fp32_units};

/* Autocast widens the inputs of some ops. The others give the widest type that they are given. */
static bool gives_16_bits(const struct step_model *model, const bool *is_narrow, int op)
{
    enum op_class op_class = op_class_at(model, op);
    if (is_matmul_like(model, op))
        return true;
    if (op_class == OP_SOFTMAX || op_class == OP_REDUCTION || op_class == OP_OPTIMIZER ||
        (op_class == OP_NORM && !op_is_named(model, op, "batch")))
        return false;
    const struct flow_access *largest = largest_access(&model->flow, op, false);
    OP_EACH_ACCESS (access, &model->flow, op)
        if (!access->is_write && largest && access->bytes == largest->bytes &&
            !is_narrow[access->tensor])
            return false;
    return largest != NULL;
}

/* What the op would touch under autocast. A cast reads a tensor, and writes half as much. */
static double autocast_bytes(const struct step_model *model, bool *is_narrow, int op,
                             double *cast_bytes)
{
    bool narrows = gives_16_bits(model, is_narrow, op);
    bool casts = is_matmul_like(model, op) && model->flow.ops.items[op].phase != PHASE_BACKWARD;
    double bytes = 0;
    OP_EACH_ACCESS (access, &model->flow, op) {
        if (access->is_write)
            is_narrow[access->tensor] =
                narrows && model->flow.tensors.items[access->tensor].role != ROLE_NONE;
        bool is_wide = access->view->dtype == DTYPE_FLOAT32;
        if (is_wide && casts && !access->is_write && !is_narrow[access->tensor])
            *cast_bytes += 1.5 * access->bytes;
        bytes += access->bytes *
                 (is_wide && (is_narrow[access->tensor] || is_matmul_like(model, op)) ? 0.5 : 1);
    }
    return bytes;
}

static void apply_autocast(const struct step_model *model, struct op_state *after)
{
    bool *is_narrow = allocate(model->flow.tensors.count, sizeof(bool));
    for (int op = 0; op < model->op_count; op++) {
        double touched = touched_bytes(&model->flow, op), cast_bytes = 0;
        double bytes = autocast_bytes(model, is_narrow, op, &cast_bytes);
        if (!(touched > 0))
            continue;
        double calls = op_site(model, op)->calls;
        after[op].bytes *= (bytes + cast_bytes) / touched;
        after[op].busy_ns =
            is_matmul_like(model, op)
                ? busy_ns_at(model, op, model->run->device.matrix_flops_per_s, calls * bytes)
                : after[op].busy_ns * bytes / touched;
        after[op].busy_ns +=
            or_zero(least_memory_ns(model->run, calls * cast_bytes)) / REACHABLE_BANDWIDTH;
    }
    free(is_narrow);
}

/* A step with a narrower matmul has chosen its types. Chips that have TF32 have bfloat16 too. */
static bool edit_32_bit_ops(const struct step_model *model, struct op_state *after,
                            struct item *item)
{
    const struct device *device = &model->run->device;
    double time_ns = 0;
    for (int op = 0; op < model->op_count; op++) {
        const struct flow_access *input = largest_access(&model->flow, op, false);
        if (is_32_bit(model, op))
            time_ns += model->ops[op].busy_ns;
        else if (is_matmul_like(model, op) && input && dtype_bits(input->view->dtype) < 32)
            return false;
    }
    if (time_ns == 0 || model->framework != FRAMEWORK_PYTORCH ||
        !(device->matrix_flops_per_s > device->vector_flops_per_s))
        return false;
    apply_autocast(model, after);
    item->variant = device_peak_flops_per_s(device, ARITHMETIC_TF32) > 0 ? "bfloat16" : "float16";
    FIGURES(&item->figures, SET(type, item->variant));
    return sets_the_pace(model, time_ns, item);
}

const struct rule autocast_rule = {.id = "autocast",
                                   .kind = "precision",
                                   .saves_only_time = true,
                                   .least_time_share = LEAST_GAIN_SHARE,
                                   .edit = edit_32_bit_ops};
