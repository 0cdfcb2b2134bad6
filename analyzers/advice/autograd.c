/* A step that builds an autograd graph, and never runs backward. */
#include "analyzers/advice/rule.h"

/* What the host spends on the graph's nodes for one op, those of its views included. */
static const double NODE_NS = 9e3;

/* Of the model's ops. A few may take a gradient on purpose. */
static const double LEAST_TRACKED_SHARE = 0.25;

/* A layer's backward takes about twice as long as its forward, or three times with recomputation.
 * More than this belongs to forward passes of other steps. */
static const double MOST_BACKWARD_RATIO = 5;

/* For each op of the model, whether autograd tracked it. Casts do not count: autocast has those of
 * weights tracked even under no_grad, in case its cache outlasts that. */
static bool *find_tracked(const struct step_model *model)
{
    const struct run *run = model->run;
    bool *is_tracked = allocate(model->op_count, sizeof(bool));
    bool *by_id = allocate(run->ops.count, sizeof(bool));
    struct query rows = query_begin(run->db, "SELECT op_id FROM autograd_op WHERE session_id = ?",
                                    "i", run->session_id);
    while (query_next(&rows))
        by_id[checked_id(query_integer(&rows, 0), run->ops.count)] = true;
    rows_end_query(run->rows, &rows);
    for (int op = 0; op < model->op_count; op++) {
        uint32_t id = model->flow.ops.items[op].op_id;
        is_tracked[op] = id && by_id[id] && !flow_op_converts(&model->flow.ops.items[op]);
    }
    free(by_id);
    return is_tracked;
}

/* As when a policy is run many times before one update. */
static bool has_backward_elsewhere(const struct step_model *model, const bool *is_tracked)
{
    const struct run *run = model->run;
    bool *has_graph = allocate(run->layers.count, sizeof(bool)), found = false;
    for (int op = 0; op < model->op_count; op++)
        has_graph[op_site(model, op)->layer_id] |= is_tracked[op];
    ARRAY_EACH (step, &run->mean_steps) {
        double time_ns[PHASE_OPTIMIZER + 1] = {0};
        ARRAY_EACH (site, &step->sites)
            if (has_graph[site->layer_id])
                time_ns[site->phase] += site->calls * or_zero(site->duration_ns);
        found |= time_ns[PHASE_BACKWARD] > MOST_BACKWARD_RATIO * time_ns[PHASE_FORWARD];
    }
    free(has_graph);
    return found;
}

/* Backward needs the inputs of most ops, but not of those that only add or move. */
static bool keeps_inputs(const struct flow_op *op)
{
    return !op->cost->is_addition && op->op_class != OP_CONCAT && op->op_class != OP_GATHER;
}

static double kept_bytes(const struct step_model *model, const bool *is_tracked)
{
    const struct flow *flow = &model->flow;
    bool *is_kept = allocate(flow->tensors.count, sizeof(bool));
    double bytes = 0;
    for (int op = 0; op < model->op_count; op++) {
        if (!is_tracked[op] || !keeps_inputs(&flow->ops.items[op]))
            continue;
        OP_EACH_ACCESS (access, flow, op) {
            uint32_t storage = flow->tensors.items[access->tensor].storage;
            if (access->is_write || is_kept[storage] ||
                flow->tensors.items[storage].producer == NO_OP)
                continue;
            is_kept[storage] = true;
            bytes += or_zero(flow->tensors.items[storage].bytes);
        }
    }
    free(is_kept);
    return bytes;
}

/* A single pass may have been cut short before its backward, as by a lack of memory. */
static bool edit_unused_graph(const struct step_model *model, struct op_state *after,
                              struct item *item)
{
    if (model->is_training || model->kind->steady_steps < 2 || !model->run->is_recorded)
        return false;
    bool *is_tracked = find_tracked(model);
    double tracked = 0, candidates = 0;
    for (int op = 0; op < model->op_count; op++) {
        candidates += op_site(model, op)->layer_id && !flow_op_converts(&model->flow.ops.items[op]);
        if (!is_tracked[op])
            continue;
        item->site = item->site ? item->site : op_site(model, op);
        after[op].host_ns -= fmin(after[op].host_ns / 2, NODE_NS);
        tracked++;
    }
    item->places = 1;
    bool applies = tracked > 0 && tracked >= LEAST_TRACKED_SHARE * candidates &&
                   !has_backward_elsewhere(model, is_tracked);
    if (applies)
        FIGURES(&item->figures, SET(op_count, tracked),
                SET(kept_bytes, kept_bytes(model, is_tracked)));
    free(is_tracked);
    return applies;
}

const struct rule autograd_rule = {.id = "autograd",
                                   .kind = "autograd",
                                   .is_always_said = true,
                                   .needs_no_bytes = true,
                                   .edit = edit_unused_graph};
