/* Ops that only move or convert data, and that no fusion would absorb. */
#include "analyzers/advice/rule.h"

static void plan_layout(const struct study *study, struct plan *plan)
{
    for (int op = 0; op < study->op_count; op++) {
        enum op_class op_class = op_class_at(study, op);
        if ((op_class == OP_COPY || op_class == OP_CAST || op_class == OP_CONCAT) &&
            is_fusable(study, op) && !study->ops[op].is_changed &&
            largest_access(&study->flow, op, false))
            plan_removal(plan, op);
    }
}

static const char *remedy(const struct study *study, const struct change *change)
{
    if (op_class_at(study, change->example) == OP_CAST)
        return "Keep these tensors in the type that their reader takes, or convert them once, "
               "outside the step.";
    if (op_class_at(study, change->example) == OP_CONCAT)
        return "Allocate the whole tensor once, and have each part written into its slice (out=).";
    return study_is_ascend(study)
               ? "Convert weights to the operator's format once (torch_npu.npu_format_cast), and "
                 "pass operators the layout that their input already has."
               : "Have the producer write the layout that the reader needs, and drop .contiguous() "
                 "and .clone(); for convolutions, keep model and input in torch.channels_last.";
}

static struct wording describe_layout(const struct study *study, const struct change *change)
{
    return (struct wording){
        .summary = text_format("Avoid the data movement of %s in " PLACES_FORMAT,
                               change->labels.text, PLACES(change)),
        .evidence = text_format("These ops compute nothing, yet move %s. The gain is that of "
                                "removing them all.",
                                show_bytes(change->bytes).text),
        .remedy = remedy(study, change)};
}

const struct rule layout_rule = {
    .kind = "layout", .plan = plan_layout, .describe = describe_layout};
