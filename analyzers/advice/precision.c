/* A step that is ruled by reading its weights. */
#include "analyzers/advice/narrowing.h"

static void plan_weights(const struct study *study, struct plan *plan)
{
    plan_narrowing(study, ROLE_WEIGHT, RULING_SHARE, plan);
}

static struct wording describe_weights(const struct study *study, const struct change *change)
{
    struct wording wording = describe_narrowing(study, change, ROLE_WEIGHT, "the weights");
    wording.remedy =
        study_is_ascend(study)
            ? "Quantise the weights with msModelSlim (W8A16 or W4A16), and check the accuracy."
            : "Quantise the weights with torchao.quantization.quantize_, or load an FP8, AWQ or "
              "GPTQ checkpoint, and check the accuracy.";
    return wording;
}

const struct rule weight_precision_rule = {
    .kind = "precision", .is_one_item = true, .plan = plan_weights, .describe = describe_weights};
