/* A result far wider than its input, made for every position: the logits over a vocabulary. */
#include "analyzers/advice/rule.h"
#include "analyzers/advice/trail.h"

/* Feed-forward layers widen by up to 8 times, with gate and up projections joined. */
static const double LEAST_WIDENING = 12;

/* With fewer rows than this for each sample, every row is probably wanted. */
static const double LEAST_POSITIONS = 16;

static bool makes_logits(const struct study *study, int op)
{
    const struct flow_op *product = &study->flow.ops.items[op];
    double samples = known_to_real(study->kind->samples);
    return product->phase != PHASE_BACKWARD && product->matmul.batch == 1 &&
           product->matmul.n >= LEAST_WIDENING * product->matmul.k &&
           product->matmul.m >= LEAST_POSITIONS * samples &&
           role_read_bytes(&study->flow, op, ROLE_WEIGHT) > 0;
}

static void plan_logits(const struct study *study, struct plan *plan)
{
    struct trails trails = trails_follow(study, makes_logits);
    bool *is_last = allocate(study->op_count, sizeof(*is_last));
    for (int op = study->op_count - 1; op >= 0; op--) {
        if (op_class_at(study, op) == OP_MATMUL &&
            study->flow.ops.items[op].phase != PHASE_BACKWARD) {
            is_last[op] = true;
            break;
        }
    }
    trails_keep_on_chip(study, &trails, is_last, plan);
    free(is_last);
    trails_free(&trails);
}

static struct wording describe_logits(const struct study *study, const struct change *change)
{
    const struct matmul_size *logits = &study->flow.ops.items[change->first_place].matmul;
    return (struct wording){
        .summary =
            text_format("Avoid writing out the full %.0f x %.0f logits", logits->m, logits->n),
        .evidence = text_format("The last matmul's result is %.0f times as large as its input, and "
                                "makes for %.1f MB of tensors in %s.",
                                logits->n / logits->k, MEGABYTES(change->removed_bytes),
                                change->labels.text),
        .remedy = study->is_training
                      ? "Fuse the projection with the loss (a fused linear cross-entropy), so that "
                        "the logits exist one tile at a time."
                      : "If only the next token is wanted, project only the last position; in "
                        "Transformers, pass logits_to_keep=1."};
}

const struct rule logits_rule = {
    .kind = "epilogue", .plan = plan_logits, .describe = describe_logits};
