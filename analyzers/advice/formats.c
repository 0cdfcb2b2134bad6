/* Ascend's TransData, which copies a tensor into or out of the blocked format of the cube unit. */
#include "analyzers/advice/rule.h"

#include <string.h>

enum { MOST_PAIRS_NAMED = 6 };

static void plan_formats(const struct step_model *model, struct plan *plan)
{
    for (int op = 0; op < model->op_count; op++)
        if (strstr(op_type(model, op), "TransData") && largest_access(&model->flow, op, false) &&
            !model->ops[op].is_changed)
            plan_removal(plan, op);
}

/* Adds "NCHW and NC1HWC0 (36), ...", in the order of their first use. */
static void list_format_pairs(struct sentence *out, const struct step_model *model,
                              const struct change *change)
{
    struct intern_table pairs = {0};
    int counts[MOST_PAIRS_NAMED] = {0};
    ARRAY_EACH (op, &change->ops) {
        const char *from = access_format(model, *op, largest_access(&model->flow, *op, false));
        const char *to = access_format(model, *op, largest_access(&model->flow, *op, true));
        if (!*from || !*to)
            continue;
        bool unblocks = is_blocked_format(from) && !is_blocked_format(to);
        char *pair = text_format("%s and %s", unblocks ? to : from, unblocks ? from : to);
        uint32_t id = intern_text(&pairs, pair, NULL);
        if (id <= MOST_PAIRS_NAMED)
            counts[id - 1]++;
        free(pair);
    }
    for (uint32_t i = 0; i < MOST_PAIRS_NAMED && counts[i]; i++)
        sentence_list(out, ", ", "%s (%d)", (const char *)intern_key(&pairs, i + 1), counts[i]);
    intern_free(&pairs);
}

/* Where an elementwise op takes a blocked format, the framework lets tensors stay in one. */
static bool keeps_blocked_formats(const struct step_model *model)
{
    for (int op = 0; op < model->op_count; op++)
        if (op_class_at(model, op) == OP_ELEMENTWISE &&
            is_blocked_format(access_format(model, op, largest_access(&model->flow, op, false))))
            return true;
    return false;
}

static const char *measure_formats(const struct step_model *model, const struct change *change,
                                   struct figures *out)
{
    double time_ns = 0;
    ARRAY_EACH (op, &change->ops)
        time_ns += op_site(model, *op)->calls * op_site(model, *op)->duration_ns;
    struct sentence pairs = {0};
    list_format_pairs(&pairs, model, change);
    FIGURES(out, SET(time_ns, time_ns), SET(formats, pairs.text));
    free(pairs.text);
    return keeps_blocked_formats(model) ? "blocked_between_ops" : NULL;
}

const struct rule formats_rule = {.id = "formats",
                                  .kind = "layout",
                                  .is_one_item = true,
                                  .plan = plan_formats,
                                  .measure = measure_formats};
