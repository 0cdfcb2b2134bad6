/* A result far wider than its input, made for every position: the logits over a vocabulary. */
#include "analyzers/advice/rule.h"
#include "analyzers/advice/trail.h"

/* Feed-forward layers widen by up to 8 times, with gate and up projections joined. */
static const double LEAST_WIDENING = 12;

/* With fewer rows than this for each sample, every row is probably wanted. */
static const double LEAST_POSITIONS = 16;

static bool makes_logits(const struct step_model *model, int op)
{
    const struct flow_op *call = &model->flow.ops.items[op];
    double samples = known_to_real(model->kind->samples);
    return call->phase != PHASE_BACKWARD && call->matmul.batch == 1 &&
           call->matmul.n >= LEAST_WIDENING * call->matmul.k &&
           call->matmul.m >= LEAST_POSITIONS * samples &&
           role_read_bytes(&model->flow, op, ROLE_WEIGHT) > 0;
}

/* With one position of each sample left, the matmul does little but read its weights. */
static double last_position_ns(const struct step_model *model, int op)
{
    double kept = known_to_real(model->kind->samples) / model->flow.ops.items[op].matmul.m;
    double weight_bytes =
        op_site(model, op)->calls * role_read_bytes(&model->flow, op, ROLE_WEIGHT);
    double busy_ns = model->ops[op].busy_ns;
    return fmin(busy_ns, fmax(kept * busy_ns,
                              least_memory_ns(model->run, weight_bytes) / REACHABLE_BANDWIDTH));
}

/* As for a loss or a perplexity. A cast or a copy may come before the last position is picked. */
static bool uses_every_position(const struct step_model *model, int matmul)
{
    const struct matmul_size *logits = &model->flow.ops.items[matmul].matmul;
    for (int op = matmul + 1; op < model->op_count; op++) {
        enum op_class op_class = op_class_at(model, op);
        if (op_class != OP_SOFTMAX && op_class != OP_REDUCTION && op_class != OP_SORT)
            continue;
        OP_EACH_ACCESS (access, &model->flow, op)
            if (!access->is_write && access_elements(access) > logits->m * logits->n / 2)
                return true;
    }
    return model->is_training;
}

/* Its head has a matmul, a GELU and a norm before the logits. A decoder's last block ends with a
 * matmul and a sum. GELU's approximation runs as a tanh among other ops. */
static bool is_masked_model(const struct step_model *model, int matmul)
{
    for (int op = matmul - 1; op >= 0 && op_class_at(model, op) != OP_MATMUL; op--)
        if (op_is_named(model, op, "gelu") || op_is_named(model, op, "tanh"))
            return true;
    return false;
}

static void plan_logits(const struct step_model *model, struct plan *plan)
{
    struct trails trails = trails_follow(model, makes_logits);
    bool *is_last = allocate(model->op_count, sizeof(*is_last));
    int last = model->op_count - 1;
    while (last >= 0 && (op_class_at(model, last) != OP_MATMUL ||
                         model->flow.ops.items[last].phase == PHASE_BACKWARD))
        last--;
    if (last >= 0 && (uses_every_position(model, last) || !is_masked_model(model, last))) {
        is_last[last] = true;
        trails_keep_on_chip(model, &trails, is_last, plan);
        if (plan->ops[last].place == last && !uses_every_position(model, last))
            plan->ops[last].busy_ns = last_position_ns(model, last);
    }
    free(is_last);
    trails_free(&trails);
}

static const char *measure_logits(const struct step_model *model, const struct change *change,
                                  struct figures *out)
{
    int op = change->first_place;
    const struct matmul_size *logits = &model->flow.ops.items[op].matmul;
    FIGURES(out, SET(rows, logits->m), SET(columns, logits->n),
            SET(widening, logits->n / logits->k));
    const struct site *site = op_site(model, op);
    if (uses_every_position(model, op))
        return "every_position";
    if (model->ops[op].is_changed)
        FIGURES(out, SET(unpadded_saved_ns,
                         site->calls * site->duration_ns - last_position_ns(model, op)));
    return NULL;
}

const struct rule logits_rule = {
    .id = "logits", .kind = "epilogue", .plan = plan_logits, .measure = measure_logits};
