/* A KV cache that is copied in every step. */
#include "analyzers/advice/rule.h"

/* Only the new token is still read and written. */
static void plan_copy(const struct step_model *model, struct plan *plan)
{
    for (int op = 0; op < model->op_count; op++) {
        enum op_class op_class = op_class_at(model, op);
        double cache_bytes = role_read_bytes(&model->flow, op, ROLE_KV_CACHE);
        struct flow_access *copy = largest_access(&plan->flow, op, true);
        if ((op_class != OP_CONCAT && op_class != OP_COPY) || !copy || cache_bytes == 0)
            continue;
        double new_bytes = 0;
        OP_EACH_ACCESS (access, &plan->flow, op) {
            if (access->is_write)
                continue;
            if (plan->flow.tensors.items[access->tensor].role == ROLE_KV_CACHE)
                access->bytes = 0;
            new_bytes += access->bytes;
        }
        copy->bytes = fmin(copy->bytes, new_bytes);
        plan->ops[op].place = op;
    }
}

const struct rule kv_copy_rule = {
    .id = "kv_copy", .kind = "kv_cache", .is_one_item = true, .plan = plan_copy};
