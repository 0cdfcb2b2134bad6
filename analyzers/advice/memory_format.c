/* Images that go back and forth between two memory formats. A library's convolutions transpose
 * those whose channels are outermost, and a few other ops undo channels_last with a copy. */
#include "analyzers/advice/rule.h"
#include "schema/util/match.h"

#include <string.h>

/* Shares of the peak bandwidth, for a library's transposes and for PyTorch's general copy. */
static const double TRANSPOSE_BANDWIDTH = 0.5, COPY_BANDWIDTH = 0.15;

/* With channels outermost, BatchNorm may get only a block for each channel. With channels last it
 * reaches this share of the peak bandwidth, unless it is too short for that. */
static const double NORM_BANDWIDTH = 0.2, SHORTEST_NORM_NS = 50e3;

/* The format changes other kernels too, so a smaller share of the step is no safe gain. */
#define LEAST_TIME_SHARE 0.03

static const char *const transposes[] = {"nchwToNhwc", "nhwcToNchw", "batched_transpose", NULL};

struct cost {
    double bytes, time_ns;
};

static bool is_channels_last(const struct operand *operand)
{
    const int64_t *dims = operand ? operand->shape.dims : NULL;
    return dims && operand->shape.rank == 4 && operand->strides.rank == 4 && dims[1] > 1 &&
           (dims[2] > 1 || dims[3] > 1) && operand->strides.dims[1] == 1;
}

static bool convolves_images(const struct step_model *model, int op)
{
    const struct flow_access *input = largest_access(&model->flow, op, false);
    return op_class_at(model, op) == OP_CONVOLUTION && input && input->view->shape.rank == 4;
}

static bool uses_channels_last(const struct step_model *model, int op)
{
    OP_EACH_ACCESS (access, &model->flow, op)
        if (is_channels_last(access_operand(model, op, access)))
            return true;
    return false;
}

/* Whether most of the convolutions' time is in that format. */
static bool step_uses_channels_last(const struct step_model *model)
{
    double balance_ns = 0;
    for (int op = 0; op < model->op_count; op++)
        if (convolves_images(model, op))
            balance_ns += (uses_channels_last(model, op) ? 1 : -1) * model->ops[op].busy_ns;
    return balance_ns > 0;
}

/* Of the op's kernels that have one of the words in their names. The list ends with NULL. */
static struct cost kernels_cost(const struct step_model *model, int op, const char *const *words)
{
    const struct flow_op *call = &model->flow.ops.items[op];
    struct cost cost = {0};
    for (size_t i = call->first_site; i < call->first_site + call->site_count; i++) {
        const struct site *site = &model->pace.step->sites.items[i];
        if (match_any(model->run->kernels.items[site->kernel_id].name, text_has, words)) {
            cost.bytes += site->calls * or_zero(site_bytes(site));
            cost.time_ns += fmin(model->pace.sites[i].busy_ns, site->calls * site->duration_ns);
        }
    }
    return cost;
}

struct op_gain image_transposes(const struct step_model *model, int op)
{
    int carrier = model->flow.ops.items[op].carrier;
    if (!convolves_images(model, carrier) || uses_channels_last(model, carrier))
        return (struct op_gain){carrier};
    struct cost cost = kernels_cost(model, op, transposes);
    return (struct op_gain){carrier, cost.bytes, cost.time_ns};
}

static void remove_cost(struct op_state *state, struct cost cost, struct cost *removed)
{
    state->bytes -= fmin(state->bytes, cost.bytes);
    state->busy_ns -= fmin(state->busy_ns, cost.time_ns);
    removed->bytes += cost.bytes;
    removed->time_ns += cost.time_ns;
}

/* Adds a copy of each of the op's images, weights apart. */
static void add_copies(const struct step_model *model, int op, double bandwidth_share,
                       struct op_state *state)
{
    OP_EACH_ACCESS (access, &model->flow, op) {
        if (access->view->shape.rank != 4 ||
            model->flow.tensors.items[access->tensor].role != ROLE_ACTIVATION)
            continue;
        double bytes = 2 * op_site(model, op)->calls * access->bytes;
        state->bytes += bytes;
        state->busy_ns += or_zero(least_memory_ns(model->run, bytes)) / bandwidth_share;
    }
}

/* PyTorch runs InstanceNorm as the BatchNorm of a single image. */
static bool undoes_channels_last(const struct step_model *model, int op)
{
    const char *label = op_label(model, op);
    const struct flow_access *input = largest_access(&model->flow, op, false);
    return MATCH_ANY(label, text_has, "group_norm", "reflection_pad", "replication_pad",
                     "pixel_") ||
           (strstr(label, "batch_norm") && input && input->view->shape.dims[0] == 1 &&
            model->kind->samples != 1);
}

static void speed_up_norm(const struct step_model *model, int op, struct op_state *state)
{
    double time_ns =
        least_memory_ns(model->run, step_touched_bytes(model, &model->flow, op)) / NORM_BANDWIDTH;
    if (time_ns > 0)
        state->busy_ns = fmin(state->busy_ns, fmax(SHORTEST_NORM_NS, time_ns));
}

static bool edit_transposes(const struct step_model *model, struct op_state *after,
                            struct item *item)
{
    if (step_uses_channels_last(model) || step_runs_kernel(model, "triton_poi_"))
        return false;
    struct cost removed = {0};
    for (int op = 0; op < model->op_count; op++) {
        int carrier = model->flow.ops.items[op].carrier;
        if (convolves_images(model, carrier))
            remove_cost(&after[carrier], kernels_cost(model, op, transposes), &removed);
        else if (undoes_channels_last(model, op))
            add_copies(model, op, COPY_BANDWIDTH, &after[op]);
        else if (strstr(op_label(model, op), "batch_norm"))
            speed_up_norm(model, op, &after[op]);
    }
    FIGURES(&item->figures, SET(copy_bytes, removed.bytes), SET(copy_ns, removed.time_ns));
    return removed.time_ns > 0;
}

const struct rule channels_last_rule = {.id = "channels_last",
                                        .kind = "layout",
                                        .saves_only_time = true,
                                        .least_time_share = LEAST_TIME_SHARE,
                                        .edit = edit_transposes};

static bool leaves_channels_last(const struct step_model *model, int op)
{
    const struct flow *flow = &model->flow;
    const struct operand *result = access_operand(model, op, largest_access(flow, op, true));
    return op_class_at(model, op) == OP_COPY && result && result->strides.rank == 4 &&
           is_channels_last(access_operand(model, op, largest_access(flow, op, false))) &&
           !is_channels_last(result);
}

/* The copy back is a kernel inside the next convolution. */
static bool edit_round_trips(const struct step_model *model, struct op_state *after,
                             struct item *item)
{
    static const char *const copies[] = {"direct_copy", NULL};
    if (!step_uses_channels_last(model))
        return false;
    struct cost removed = {0};
    struct name_list readers = {0};
    for (int op = 0; op < model->op_count; op++) {
        int carrier = model->flow.ops.items[op].carrier;
        if (convolves_images(model, carrier) || undoes_channels_last(model, carrier) ||
            leaves_channels_last(model, op))
            remove_cost(&after[carrier], kernels_cost(model, op, copies), &removed);
        if (convolves_images(model, op))
            add_copies(model, op, TRANSPOSE_BANDWIDTH, &after[op]);
        if (undoes_channels_last(model, op))
            name_list_add(&readers, op_label(model, op));
    }
    FIGURES(&item->figures, SET(copy_bytes, removed.bytes), SET(copy_ns, removed.time_ns),
            SET(readers, readers.count ? readers.text : NULL));
    return removed.time_ns > 0;
}

const struct rule default_format_rule = {.id = "default_format",
                                         .kind = "layout",
                                         .saves_only_time = true,
                                         .least_time_share = LEAST_TIME_SHARE,
                                         .edit = edit_round_trips};
