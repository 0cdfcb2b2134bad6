/* Calls of contiguous() and clone() whose readers would take the original as it is. */
#include "analyzers/advice/rule.h"
#include "analyzers/sources.h"

#include <string.h>

static const struct shape *strides_of(const struct step_model *model, int op,
                                      const struct flow_access *access)
{
    const struct operand *operand = access_operand(model, op, access);
    return operand && operand->strides.rank == operand->shape.rank && operand->shape.rank > 0
               ? &operand->strides
               : NULL;
}

/* Whether it is a matrix whose rows are whole and evenly spaced, as a slice of columns is. */
static bool is_pitched(const struct shape *shape, const struct shape *strides)
{
    int last = shape->rank - 1;
    for (int axis = 0; axis + 1 < last; axis++)
        if (shape->dims[axis] > 1 &&
            (double)strides->dims[axis] != (double)strides->dims[axis + 1] * shape->dims[axis + 1])
            return false;
    return last > 0 && strides->dims[last] == 1 && strides->dims[last - 1] >= shape->dims[last];
}

struct copy {
    const struct flow_access *original, *result;
    bool keeps_layout;
    bool keeps_rows; /* the innermost dimension was contiguous already */
    bool is_pitched;
};

static bool takes_original(const struct step_model *model, const struct copy *copy, int reader,
                           const struct flow_access *read)
{
    const struct shape *seen = &read->view->shape, *shape = &copy->result->view->shape;
    if (copy->keeps_layout)
        return true;
    switch (op_class_at(model, reader)) {
    case OP_ATTENTION:
        return copy->keeps_rows && shape_equal(seen, shape);
    case OP_MATMUL:
        return copy->is_pitched && seen->dims[seen->rank - 1] == shape->dims[shape->rank - 1];
    case OP_ELEMENTWISE:
    case OP_CAST:
    case OP_CONCAT:
        return copy->is_pitched && shape_equal(seen, shape);
    default:
        return false;
    }
}

/* A kernel that was launched directly has no op, and so shows as no reader. Other copies may come
 * before it. */
static bool feeds_own_kernel(const struct step_model *model, int op)
{
    while (op < model->op_count && op_class_at(model, op) == OP_COPY)
        op++;
    return op < model->op_count && !op_site(model, op)->op_id && op_site(model, op)->layer_id &&
           op_site(model, op)->kind == TASK_KERNEL;
}

static bool has_only_willing_readers(const struct step_model *model, int op,
                                     const struct copy *copy)
{
    const struct flow_tensor *result = &model->flow.tensors.items[copy->result->tensor];
    if (result->readers == 0)
        return copy->is_pitched && !copy->keeps_layout && feeds_own_kernel(model, op);
    for (int reader = op + 1; reader <= result->last_use; reader++)
        OP_EACH_ACCESS (read, &model->flow, reader)
            if (!read->is_write && read->tensor == copy->result->tensor &&
                !takes_original(model, copy, reader, read))
                return false;
    return true;
}

/* A copy is needed if either side is then updated in place, and it may be if the original comes
 * from outside the step. Without addresses, updates cannot be followed. */
static bool guards_a_value(const struct flow *flow, const bool *is_updated, const struct copy *copy)
{
    const struct flow_tensor *original = &flow->tensors.items[copy->original->tensor];
    return is_updated[copy->original->tensor] || is_updated[copy->result->tensor] ||
           (copy->keeps_layout && original->outlives_step);
}

/* For each tensor, whether a later one takes over its storage. */
static bool *find_updated(const struct flow *flow)
{
    bool *is_updated = allocate(flow->tensors.count, sizeof(bool));
    bool *has_later = allocate(flow->tensors.count, sizeof(bool));
    for (size_t id = flow->tensors.count; id-- > 0;) {
        uint32_t storage = flow->tensors.items[id].storage;
        is_updated[id] = has_later[storage];
        has_later[storage] = true;
    }
    free(has_later);
    return is_updated;
}

static bool is_needless(const struct step_model *model, const bool *is_updated, int op)
{
    struct copy copy = {largest_access(&model->flow, op, false),
                        largest_access(&model->flow, op, true)};
    const struct shape *before = strides_of(model, op, copy.original);
    const struct shape *after = strides_of(model, op, copy.result);
    if (!before || !after || copy.original->bytes != copy.result->bytes)
        return false;
    copy.keeps_layout = shape_equal(before, after);
    copy.keeps_rows = before->dims[before->rank - 1] == 1;
    copy.is_pitched = is_pitched(&copy.original->view->shape, before);
    return !guards_a_value(&model->flow, is_updated, &copy) &&
           has_only_willing_readers(model, op, &copy);
}

/* On rows with gaps, an elementwise op runs the same slower loop as the copy did. `is_slowed` marks
 * the readers that another copy has been charged for. */
static double readers_extra_ns(const struct step_model *model, int op, bool *is_slowed)
{
    uint32_t result = largest_access(&model->flow, op, true)->tensor;
    double extra_ns = 0;
    for (int reader = op + 1; reader <= model->flow.tensors.items[result].last_use; reader++) {
        OP_EACH_ACCESS (read, &model->flow, reader) {
            if (read->tensor != result || is_slowed[reader] || !is_pointwise(model, reader))
                continue;
            is_slowed[reader] = true;
            extra_ns += fmax(0, model->ops[op].busy_ns - model->ops[reader].busy_ns);
        }
    }
    return fmin(extra_ns, model->ops[op].busy_ns);
}

static void plan_needless_copies(const struct step_model *model, struct plan *plan)
{
    bool *is_updated = find_updated(&model->flow);
    bool *is_slowed = allocate(model->op_count, sizeof(bool));
    for (int op = 0; op < model->op_count; op++) {
        if (op_class_at(model, op) != OP_COPY || strcmp(op_label(model, op), "clone") != 0 ||
            model->flow.ops.items[op].phase == PHASE_BACKWARD || model->ops[op].is_changed ||
            !is_needless(model, is_updated, op))
            continue;
        plan_removal(plan, op);
        if (largest_access(&model->flow, op, false)->view->is_strided)
            plan->ops[op].busy_ns = readers_extra_ns(model, op, is_slowed);
    }
    free(is_slowed);
    free(is_updated);
}

static const char *measure_needless_copies(const struct step_model *model,
                                           const struct change *change, struct figures *out)
{
    struct name_list lines = {0};
    ARRAY_EACH (op, &change->ops) {
        const char *source = site_source(model->run, op_site(model, *op));
        if (source)
            name_list_add(&lines, basename(source));
    }
    const struct flow_access *result = largest_access(&model->flow, change->example, true);
    char shape[SHAPE_TEXT_BYTES];
    bool has_own_kernel = model->flow.tensors.items[result->tensor].readers == 0;
    FIGURES(out, SET(has_own_kernel, has_own_kernel), SET(lines, lines.count ? lines.text : NULL),
            SET(shape, shape_format(&result->view->shape, shape)));
    return has_own_kernel ? "own_kernel" : NULL;
}

const struct rule needless_copies_rule = {.id = "needless_copies",
                                          .kind = "layout",
                                          .is_one_item = true,
                                          .plan = plan_needless_copies,
                                          .measure = measure_needless_copies};
