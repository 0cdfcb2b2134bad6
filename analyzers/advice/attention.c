/* Attention whose scores are written out: a matmul of two activations, a softmax, a matmul. */
#include "analyzers/advice/rule.h"
#include "analyzers/advice/trail.h"

static bool multiplies_activations(const struct step_model *model, int op)
{
    return model->flow.ops.items[op].matmul.batch > 1 ||
           role_read_bytes(&model->flow, op, ROLE_WEIGHT) == 0;
}

static void plan_attention(const struct step_model *model, struct plan *plan)
{
    struct trails trails = trails_follow(model, multiplies_activations);
    trails_keep_on_chip(model, &trails, trails.meets_matmul, plan);
    trails_free(&trails);
}

static const char *measure_attention(const struct step_model *model, const struct change *change,
                                     struct figures *out)
{
    const struct matmul_size *scores = &model->flow.ops.items[change->first_place].matmul;
    FIGURES(out, SET(matrices, scores->batch), SET(rows, scores->m), SET(columns, scores->n));
    /* Only the fallback of scaled_dot_product_attention calls this op. */
    ARRAY_EACH (op, &change->ops)
        if (op_is_named(model, *op, "_safe_softmax"))
            return "fallback";
    return NULL;
}

const struct rule attention_rule = {.id = "attention",
                                    .kind = "attention",
                                    .is_one_item = true,
                                    .plan = plan_attention,
                                    .measure = measure_attention};
