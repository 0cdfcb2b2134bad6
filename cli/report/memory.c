#include "cli/report/memory.h"

#include "cli/output/text.h"
#include "schema/facts.h"
#include "schema/util/sentence.h"

enum { BRIEF_TENSORS = 3 };

/* A smaller category would show as 0% of the peak. */
static const double LEAST_NAMED_PERCENT = 0.5;

/* Less unused memory than this share of a failed request does not explain the failure. */
static const double LEAST_UNUSED_SHARE = 0.1;

#define PEAK(field, quantity) COLUMN(struct memory_peak, field, NULL, quantity, NULL)
#define SHARE(...) COLUMN(struct memory_share, __VA_ARGS__)
#define TENSOR(...) COLUMN(struct memory_tensor, __VA_ARGS__)
#define OVERSIZED(field, quantity) COLUMN(struct oversized_tensor, field, NULL, quantity, NULL)

static const struct column peak_columns[] = {
    PEAK(rank, AS_ID),
    PEAK(step_kind, AS_TEXT),
    PEAK(bytes, AS_BYTES),
    PEAK(reserved_bytes, AS_BYTES),
    PEAK(capacity_bytes, AS_BYTES),
    PEAK(phase, AS_TEXT),
    PEAK(layer, AS_TEXT),
    PEAK(failed_bytes, AS_BYTES),
    PEAK(higher_peak, AS_TEXT),
    PEAK(batch, AS_ID),
    PEAK(largest_batch, AS_ID),
};

const struct column memory_layer_columns[MEMORY_LAYER_COLUMN_COUNT] = {
    SHARE(layer, "LAYER", AS_TEXT, "the layer that holds it, or else allocated it"),
    SHARE(category, "CATEGORY", AS_TEXT, "what it is for"),
    SHARE(bytes, "BYTES", AS_BYTES, "at the peak"),
    SHARE(percent, "SHARE", AS_PERCENT, "of the allocated peak"),
    SHARE(basis, "BASIS", AS_TEXT, "estimated where the category is a guess"),
};

const struct column memory_tensor_columns[MEMORY_TENSOR_COLUMN_COUNT] = {
    TENSOR(layer, "LAYER", AS_TEXT, "the layer that holds it, or else allocated it"),
    TENSOR(category, "CATEGORY", AS_TEXT, "what it is for"),
    TENSOR(bytes, "BYTES", AS_BYTES, "as the allocator counts it"),
    TENSOR(percent, "SHARE", AS_PERCENT, "of the allocated peak"),
    TENSOR(shape, "SHAPE", AS_TEXT, "where an op or its holder shows it"),
    TENSOR(dtype, "TYPE", AS_TEXT, "of its elements"),
    TENSOR(op, "OP", AS_TEXT, "that allocated it"),
};

static const struct column oversized_columns[] = {
    OVERSIZED(kind, AS_TEXT),          OVERSIZED(layer, AS_TEXT),   OVERSIZED(places, AS_ID),
    OVERSIZED(dtype, AS_TEXT),         OVERSIZED(shape, AS_TEXT),   OVERSIZED(bytes, AS_BYTES),
    OVERSIZED(needed_bytes, AS_BYTES), OVERSIZED(summary, AS_TEXT),
};

/* For the category that fills most of a memory that has run out, in the order of the categories. */
static const char *const remedies[ALLOCATED_CATEGORY_COUNT] = {
    "Weights take most: load them in fewer bits, or shard them over more devices.",
    "Gradients take most: train fewer of the weights, or shard them as FSDP does.",
    "The optimizer's state takes most: shard it, or use an optimizer that keeps less.",
    ("Activations take most: use a smaller batch and accumulate gradients, or use activation "
     "checkpointing. For inference, use torch.no_grad()."),
    "The KV cache takes most: use a smaller batch or shorter sequences, or quantise the cache.",
    "Temporaries take most: use a smaller batch, or process the largest tensors in chunks.",
};

const char memory_absence[] =
    "What is in memory is unknown. That needs a PyTorch program under `memprof record`, or a "
    "torch.profiler trace made with profile_memory=True.";

static void say_place(struct sentence *out, const struct memory_peak *peak)
{
    if (text_is(peak->phase, "optimizer"))
        sentence_add(out, " in the optimizer's step");
    else if (peak->phase)
        sentence_add(out, " in the %s pass%s%s", peak->phase, peak->layer ? " of layer " : "",
                     peak->layer ? peak->layer : "");
}

char *memory_describe_peak(const struct memory_use *use)
{
    const struct memory_peak *peak = use->peak;
    struct sentence out = {0};
    char *rank = use->peaks.count > 1 ? text_format(" on rank %.0f", peak->rank) : text_copy("");
    if (isnan(peak->failed_bytes)) {
        sentence_add(&out, "The peak%s is %s", rank, show_bytes(peak->bytes).text);
        say_place(&out, peak);
        if (peak->step_kind && !text_is(peak->step_kind, "step") &&
            !text_is(peak->step_kind, peak->phase ? peak->phase : ""))
            sentence_add(&out, " (a '%s' step)", peak->step_kind);
    } else {
        sentence_add(&out, "Out of memory%s", rank);
        say_place(&out, peak);
        sentence_add(&out, ": the program asked for %s with %s allocated",
                     show_bytes(peak->failed_bytes).text, show_bytes(peak->bytes).text);
    }
    if (peak->capacity_bytes > 0)
        sentence_add(&out, ", of %s available", show_bytes(peak->capacity_bytes).text);
    sentence_add(&out, ".");
    free(rank);
    return out.text;
}

static char *describe_categories(const struct memory_use *use)
{
    struct sentence out = {0};
    const struct memory_share *reserved = &use->categories[ALLOCATED_CATEGORY_COUNT];
    for (const struct memory_share *share = use->categories; share < reserved; share++)
        if (share->percent >= LEAST_NAMED_PERCENT)
            sentence_list(&out, ", ", "%s %s (%s%.0f%%)", share->category,
                          show_bytes(share->bytes).text,
                          text_is(share->basis, "estimated") ? "estimated, " : "", share->percent);
    if (reserved->bytes > 0)
        sentence_list(&out, "; ", "%s more is reserved", show_bytes(reserved->bytes).text);
    ARRAY_EACH (share, &use->layers)
        if (text_is(share->layer, GRAPH_POOLS_LAYER))
            sentence_add(&out, ", %s of that for CUDA graphs", show_bytes(share->bytes).text);
    return out.text;
}

static const char *remedy_for_failure(const struct memory_use *use)
{
    size_t most = 0;
    for (size_t i = 0; i < ALLOCATED_CATEGORY_COUNT; i++)
        most = use->categories[i].bytes > use->categories[most].bytes ? i : most;
    if (use->peak->failed_bytes > use->peak->bytes)
        return "That one request is larger than all that was allocated.";
    return remedies[most];
}

char *memory_describe_limits(const struct memory_use *use)
{
    const struct memory_peak *peak = use->peak;
    struct sentence out = {0};
    if (text_is(peak->higher_peak, "kv_cache"))
        sentence_add(&out, "The run peaked after the last step that was examined, and the "
                           "difference is put down to the growing cache.");
    else if (peak->higher_peak)
        sentence_add(&out, "The run's own peak is %s, %s.", show_bytes(use->run_peak_bytes).text,
                     text_is(peak->higher_peak, "loading")
                         ? "while loading or in a step before those that were examined"
                     : text_is(peak->higher_peak, "warm-up")
                         ? "in a warm-up step"
                         : "outside the steps that were examined");
    if (peak->keeps_activations)
        sentence_list(&out, " ",
                      "Activations pile up from step to step: a result is kept with its graph. "
                      "Keep .item() or .detach() of it, or use torch.no_grad().");
    double unused_bytes = peak->reserved_bytes - peak->bytes;
    if (!peak->keeps_activations && peak->bytes + peak->failed_bytes < peak->capacity_bytes &&
        unused_bytes > LEAST_UNUSED_SHARE * peak->failed_bytes)
        sentence_list(&out, " ",
                      "That would fit, but the allocator's unused %s is in pieces. Try "
                      "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
                      show_bytes(unused_bytes).text);
    if (!out.text && !isnan(peak->failed_bytes))
        sentence_add(&out, "%s", remedy_for_failure(use));
    if (peak->largest_batch > 0)
        sentence_list(&out, " ", "The largest batch that fits is about %.0f; this run's is %.0f.",
                      peak->largest_batch, peak->batch);
    return out.text;
}

static char *describe_tensors(const struct memory_use *use)
{
    struct sentence out = {0};
    for (size_t i = 0; i < use->tensors.count && i < BRIEF_TENSORS; i++) {
        const struct memory_tensor *tensor = &use->tensors.items[i];
        sentence_add(&out, "%s%s %s of %s", i ? "; " : "Largest: ", show_bytes(tensor->bytes).text,
                     tensor->category, tensor->layer);
        if (tensor->shape)
            sentence_add(&out, " %s", tensor->shape);
    }
    return out.text;
}

static void print_findings(FILE *out, const struct memory_use *use, const char *label)
{
    ARRAY_EACH (tensor, &use->oversized)
        text_print_paragraph(out, label, text_copy(tensor->summary));
    text_print_paragraph(out, label, memory_describe_limits(use));
}

void memory_print_briefly(FILE *out, const struct memory_use *use)
{
    if (!use->peak)
        return;
    fputs("\nWhat is in memory (`memprof report --show memory` gives the rest)\n", out);
    text_print_paragraph(out, "  - ", memory_describe_peak(use));
    text_print_paragraph(out, "    ", describe_categories(use));
    if (memory_has_run_out(use))
        text_print_paragraph(out, "  - ", describe_tensors(use));
    print_findings(out, use, "  - ");
}

static size_t limited(size_t count, size_t top)
{
    return top && top < count ? top : count;
}

static void print_table(FILE *out, enum format format, const char *title,
                        const struct column *columns, size_t column_count, const void *rows,
                        size_t row_count, size_t row_bytes)
{
    if (format == FORMAT_TEXT && !row_count)
        return;
    if (format == FORMAT_TEXT)
        fprintf(out, "\n%s\n", title);
    table_print(out, format, columns, column_count, rows, row_count, row_bytes);
}

void memory_print(FILE *out, const struct memory_use *use, size_t top, enum format format)
{
    if (format == FORMAT_JSON) {
        struct json *json = json_open(out, true);
        json_begin_object(json, NULL);
        memory_write_json(json, use, top);
        json_end_object(json);
        json_close(json);
        return;
    }
    if (format == FORMAT_TEXT && !use->peak) {
        text_print_paragraph(
            out, "",
            text_copy(use->warnings.count ? "What is in memory is unknown." : memory_absence));
    } else if (format == FORMAT_TEXT) {
        text_print_paragraph(out, "", memory_describe_peak(use));
        print_findings(out, use, "");
        print_table(out, format, "By category", memory_layer_columns + 1,
                    MEMORY_LAYER_COLUMN_COUNT - 1, use->categories, MEMORY_CATEGORY_COUNT,
                    sizeof *use->categories);
        print_table(out, format, "Largest tensors", memory_tensor_columns,
                    MEMORY_TENSOR_COLUMN_COUNT, use->tensors.items,
                    limited(use->tensors.count, top), sizeof *use->tensors.items);
    }
    print_table(out, format, "By layer", memory_layer_columns, MEMORY_LAYER_COLUMN_COUNT,
                use->layers.items, limited(use->layers.count, top), sizeof *use->layers.items);
}

void memory_write_json(struct json *json, const struct memory_use *use, size_t top)
{
    if (!use->peak) {
        json_text(json, "memory", NULL);
        return;
    }
    json_begin_object(json, "memory");
    json_members(json, peak_columns, COUNT_OF(peak_columns), use->peak);
    json_bool(json, "keeps_activations", use->peak->keeps_activations);
    json_rows(json, "categories", memory_layer_columns + 1, MEMORY_LAYER_COLUMN_COUNT - 1,
              use->categories, MEMORY_CATEGORY_COUNT, sizeof *use->categories);
    json_rows(json, "layers", memory_layer_columns, MEMORY_LAYER_COLUMN_COUNT, use->layers.items,
              limited(use->layers.count, top), sizeof *use->layers.items);
    json_rows(json, "tensors", memory_tensor_columns, MEMORY_TENSOR_COLUMN_COUNT,
              use->tensors.items, limited(use->tensors.count, top), sizeof *use->tensors.items);
    JSON_ROWS(json, "oversized", oversized_columns, &use->oversized);
    JSON_ROWS(json, "ranks", peak_columns, &use->peaks);
    json_end_object(json);
}
