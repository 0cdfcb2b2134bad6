#include "analyzers/advice/heavy_ops.h"

#include "analyzers/sources.h"

#include <string.h>

static const double HEAVY_SHARE = 0.2;

/* The calls that have one label. */
struct heavy_op {
    const char *label;
    double bytes, outside_bytes;
    int heaviest;
    bool spans_layers;
};

ORDER_BY(by_bytes, struct heavy_op, FALLING(bytes), RISING(heaviest));

static void add_call(const struct step_model *model, int op, struct heavy_op *sum)
{
    uint32_t layer_id = op_site(model, op)->layer_id;
    sum->bytes += model->ops[op].bytes;
    sum->outside_bytes += layer_id ? 0 : model->ops[op].bytes;
    sum->spans_layers |= layer_id != op_site(model, sum->heaviest)->layer_id;
    if (model->ops[op].bytes > model->ops[sum->heaviest].bytes)
        sum->heaviest = op;
}

static void say_place(struct sentence *out, const struct step_model *model,
                      const struct heavy_op *op)
{
    const struct run *run = model->run;
    const struct site *site = op_site(model, op->heaviest);
    const char *source = site_source(run, site);
    if (op->outside_bytes > op->bytes / 2 && run->layers.count > 1)
        sentence_add(out, " outside any module");
    else if (site->layer_id && !op->spans_layers)
        sentence_add(out, " in %s", run->layers.items[site->layer_id].path);
    if (source && !site->layer_id)
        sentence_add(out, " (%s)", basename(source));
}

void say_heavy_ops(struct sentence *out, const struct step_model *model)
{
    ARRAY(struct heavy_op) sums = {0};
    struct intern_table labels = {0};
    for (int op = 0; op < model->op_count; op++) {
        if (!(model->ops[op].bytes > 0))
            continue;
        size_t index = intern_text(&labels, op_label(model, op), NULL) - 1;
        if (index >= sums.count)
            *ARRAY_PUSH(&sums) = (struct heavy_op){op_label(model, op), .heaviest = op};
        add_call(model, op, &sums.items[index]);
    }
    ARRAY_SORT(&sums, by_bytes);
    size_t count = 0;
    while (count < sums.count && sums.items[count].bytes > HEAVY_SHARE * model->step_bytes)
        count++;
    for (size_t i = 0; i < count; i++) {
        const struct heavy_op *op = &sums.items[i];
        sentence_add(out, "%s %s%s %.0f%%",
                     i == 0          ? " Of the traffic,"
                     : i + 1 < count ? ","
                                     : " and",
                     op->label, i == 0 ? " moves" : "", 100 * op->bytes / model->step_bytes);
        say_place(out, model, op);
    }
    if (count)
        sentence_add(out, ".");
    intern_free(&labels);
    free(sums.items);
}
