/* Embedding tables whose gradients are dense, although a step looks up few of their rows. The whole
 * gradient is zeroed, and the optimizer goes over the whole table and its state. */
#include "analyzers/advice/rule.h"

/* With more of its rows in use, a table gains little. */
static const double MOST_USED_SHARE = 0.25;

/* Backward writes a row for each index. SGD reads that, and reads and writes the table's row. */
static const double SPARSE_PASSES = 4;

/* The share of the peak bandwidth at which kernels gather and scatter rows. */
static const double SCATTER_BANDWIDTH = 0.3;

/* With a state, as for momentum, an optimizer makes more passes over a table than this. */
static const double MOST_STATELESS_PASSES = 3.5;

struct tables {
    ARRAY(struct shape) shapes; /* distinct */
    const struct site *first;
    double count, bytes, used_bytes;
    double weight_share; /* of all the model's weights */
};

/* A table that also projects onto the vocabulary gets a dense gradient from that matmul. One as
 * large as an output layer is a language model's, and so a small part of it. */
static bool has_matmul_of_size(const struct step_model *model, const struct shape *table)
{
    ARRAY_EACH (op, &model->flow.ops)
        if (op->matmul.n == (double)table->dims[0] && op->matmul.k == (double)table->dims[1])
            return true;
    return false;
}

/* Such an op counts one FLOP for each element of the rows that it sums. */
static double used_share(const struct step_model *model, int op, const struct flow_access *gradient)
{
    return model->flow.ops.items[op].flops / access_elements(gradient);
}

static const struct flow_access *wasteful_gradient(const struct step_model *model, int op)
{
    const struct flow_access *gradient = largest_access(&model->flow, op, true);
    return op_class_at(model, op) == OP_SCATTER &&
                   model->flow.ops.items[op].cost->is_weight_gradient && gradient &&
                   gradient->part == PART_WHOLE && gradient->view->shape.rank == 2 &&
                   used_share(model, op, gradient) <= MOST_USED_SHARE &&
                   !has_matmul_of_size(model, &gradient->view->shape)
               ? gradient
               : NULL;
}

static bool is_table_shape(const struct tables *tables, const struct shape *shape)
{
    ARRAY_EACH (known, &tables->shapes)
        if (shape_equal(known, shape))
            return true;
    return false;
}

static struct tables make_sparse(const struct step_model *model, struct op_state *after)
{
    struct tables tables = {0};
    for (int op = 0; op < model->op_count; op++) {
        const struct flow_access *gradient = wasteful_gradient(model, op);
        if (!gradient)
            continue;
        double used_bytes = gradient->bytes * used_share(model, op, gradient);
        if (!is_table_shape(&tables, &gradient->view->shape))
            *ARRAY_PUSH(&tables.shapes) = gradient->view->shape;
        tables.first = tables.first ? tables.first : op_site(model, op);
        tables.count++;
        tables.bytes += gradient->bytes;
        tables.used_bytes += used_bytes;
        after[op].bytes = op_site(model, op)->calls * SPARSE_PASSES * used_bytes;
        after[op].busy_ns = fmin(after[op].busy_ns,
                                 least_memory_ns(model->run, after[op].bytes) / SCATTER_BANDWIDTH);
    }
    double weight_bytes = 0;
    ARRAY_EACH (tensor, &model->flow.tensors)
        weight_bytes +=
            tensor->role == ROLE_WEIGHT && tensor->producer == NO_OP ? tensor->bytes : 0;
    tables.weight_share = fmin(1, tables.bytes / weight_bytes);
    return tables;
}

/* What an op touches of whole tables, of their gradients or of their state. */
static double whole_table_bytes(const struct step_model *model, const struct tables *tables, int op)
{
    const struct flow_op *call = &model->flow.ops.items[op];
    if (call->cost->unlisted_lists)
        return tables->weight_share * touched_bytes(&model->flow, op);
    double bytes = 0;
    OP_EACH_ACCESS (access, &model->flow, op)
        if (access->part == PART_WHOLE && is_table_shape(tables, &access->view->shape))
            bytes += access->bytes;
    return call->phase != PHASE_FORWARD && is_fusable(model, op) ? bytes : 0;
}

/* An op over a list launches a kernel for each few megabytes, so the host has less to do too. */
static double later_launches_ns(const struct step_model *model, int op)
{
    const struct flow_op *call = &model->flow.ops.items[op];
    double host_ns = 0;
    for (size_t i = 1; i < call->site_count; i++)
        host_ns += model->pace.sites[call->first_site + i].host_ns;
    return fmin(host_ns, model->ops[op].host_ns);
}

static bool edit_dense_gradients(const struct step_model *model, struct op_state *after,
                                 struct item *item)
{
    struct tables tables = make_sparse(model, after);
    double optimizer_bytes = 0, passes = 0;
    for (int op = 0; tables.count && op < model->op_count; op++) {
        double bytes = whole_table_bytes(model, &tables, op);
        if (bytes == 0)
            continue;
        double share = bytes / touched_bytes(&model->flow, op);
        if (model->flow.ops.items[op].phase != PHASE_BACKWARD) {
            optimizer_bytes += share * after[op].bytes;
            passes += bytes / tables.bytes;
        }
        after[op].bytes *= 1 - share;
        after[op].busy_ns *= 1 - share;
        after[op].host_ns -= share * later_launches_ns(model, op);
    }
    free(tables.shapes.items);
    item->site = tables.first;
    item->places = (int64_t)tables.count;
    item->variant = passes > 0 && passes <= MOST_STATELESS_PASSES ? "stateless" : NULL;
    FIGURES(&item->figures, SET(tables, tables.count), SET(table_bytes, tables.bytes),
            SET(used_bytes, tables.used_bytes),
            SET(optimizer_bytes, optimizer_bytes > 0 ? optimizer_bytes : NAN));
    return tables.count > 0;
}

/* A smaller gain does not repay a second optimizer. */
const struct rule embedding_gradients_rule = {.id = "embedding_gradients",
                                              .kind = "sparsity",
                                              .least_bytes_share = 0.2,
                                              .edit = edit_dense_gradients};
