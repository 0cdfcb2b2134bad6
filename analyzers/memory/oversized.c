#include "analyzers/memory/oversized.h"

#include "schema/util/sentence.h"
#include "schema/util/units.h"

/* An MLP widens its input 4 times, and a gated one up to 7. */
static const double LEAST_EXCESS = 8;
static const double LEAST_PEAK_SHARE = 0.05;

/* A result of at least this share of its size is another form of it, such as a narrower type. */
static const double LEAST_FORM_SHARE = 0.25;

enum { MOST_FORMS = 16, LEAST_VOCABULARY = 1000 };

enum oversized_kind { OVERSIZED_OTHER, OVERSIZED_LOGITS, OVERSIZED_SCORES };

static const struct {
    const char *id, *name, *remedy_if_read, *remedy_if_unread;
} kinds[] = {
    [OVERSIZED_OTHER] = {"other", "The matmul result", "Compute it in chunks.",
                         "Compute only the part that is used."},
    [OVERSIZED_LOGITS] = {"logits", "The logits tensor",
                          "Compute the logits and the loss in chunks of tokens.",
                          "Compute only the tokens that are used, as logits_to_keep=1 does."},
    [OVERSIZED_SCORES] = {"attention_scores", "The attention score matrix",
                          "Fused attention (scaled_dot_product_attention) never stores it.",
                          "Fused attention (scaled_dot_product_attention) never stores it."},
};

struct oversized {
    enum oversized_kind kind;
    uint32_t layer_id;
    enum dtype dtype;
    const struct shape *shape;
    double bytes;
    int copies;          /* tensors of about its size that are made from it */
    double needed_bytes; /* what is read of it, or else what it is reduced to */
    bool is_read;        /* in full */
    int places;
};

struct trail {
    uint32_t forms[MOST_FORMS]; /* storages */
    size_t count;
    double largest_bytes;
};

static bool is_form(const struct trail *trail, uint32_t storage)
{
    for (size_t i = 0; i < trail->count; i++)
        if (trail->forms[i] == storage)
            return true;
    return false;
}

/* False if the op passes on too much of it for it to be oversized. */
static bool follow_op(const struct flow *flow, const struct flow_op *op, struct trail *trail,
                      struct oversized *found)
{
    double read_bytes = -1;
    FLOW_EACH_ACCESS (access, flow, op) {
        const struct flow_tensor *tensor = &flow->tensors.items[access->tensor];
        if (!access->is_write && is_form(trail, tensor->storage))
            read_bytes = fmax(read_bytes, access->bytes);
        if (!access->is_write || read_bytes < 0 || is_form(trail, tensor->storage))
            continue;
        bool is_whole = read_bytes * LEAST_EXCESS > found->bytes;
        found->is_read |= is_whole;
        if (tensor->bytes * LEAST_EXCESS <= found->bytes) {
            if (op->matmul.m > 0 && found->kind == OVERSIZED_LOGITS)
                found->kind = OVERSIZED_OTHER;
            found->needed_bytes = fmax(found->needed_bytes, is_whole ? tensor->bytes : read_bytes);
            continue;
        }
        if (op->matmul.m > 0 || tensor->bytes < LEAST_FORM_SHARE * found->bytes ||
            trail->count == MOST_FORMS)
            return false;
        trail->forms[trail->count++] = tensor->storage;
        found->copies++;
        trail->largest_bytes = fmax(trail->largest_bytes, tensor->bytes);
        if (op->op_class == OP_SOFTMAX && found->kind == OVERSIZED_OTHER && found->shape->rank > 2)
            found->kind = OVERSIZED_SCORES;
    }
    return true;
}

static bool judge_matmul(const struct flow *flow, const struct flow_op *op, double least_bytes,
                         struct oversized *found)
{
    const struct flow_tensor *result = NULL;
    double input_bytes = 0;
    bool has_weight = false;
    FLOW_EACH_ACCESS (access, flow, op) {
        const struct flow_tensor *tensor = &flow->tensors.items[access->tensor];
        if (access->is_write)
            result = tensor;
        else if (tensor->role == ROLE_WEIGHT)
            has_weight = true;
        else
            input_bytes = fmax(input_bytes, access->bytes);
    }
    if (!result ||
        !(result->bytes >= fmax(LEAST_FORM_SHARE * least_bytes, LEAST_EXCESS * input_bytes)))
        return false;
    bool is_logits = has_weight && op->matmul.n >= LEAST_VOCABULARY;
    *found = (struct oversized){is_logits ? OVERSIZED_LOGITS : OVERSIZED_OTHER,
                                op->layer_id,
                                result->dtype,
                                result->shape,
                                result->bytes,
                                .places = 1};
    struct trail trail = {{result->storage}, 1, result->bytes};
    for (op++; op < flow->ops.items + flow->ops.count && flow_op_is_forward(op); op++)
        if (!follow_op(flow, op, &trail, found))
            return false;
    return trail.largest_bytes >= least_bytes &&
           (found->needed_bytes > 0 || (is_logits && !found->is_read));
}

static struct oversized *find_like(const oversized_list *list, const struct oversized *like)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].kind == like->kind &&
            (like->kind || list->items[i].bytes == like->bytes))
            return &list->items[i];
    return NULL;
}

void oversized_find(const struct flow *flow, double peak_bytes, oversized_list *list)
{
    oversized_list own = {0};
    ARRAY_EACH (op, &flow->ops) {
        struct oversized found;
        if (op->op_class != OP_MATMUL || !flow_op_is_forward(op) ||
            !judge_matmul(flow, op, LEAST_PEAK_SHARE * peak_bytes, &found))
            continue;
        struct oversized *like = find_like(&own, &found);
        found.places += like ? like->places : 0;
        if (like && like->bytes >= found.bytes)
            like->places++;
        else
            *(like ? like : ARRAY_PUSH(&own)) = found;
    }
    ARRAY_EACH (found, &own) {
        struct oversized *like = find_like(list, found);
        if (!like || like->bytes < found->bytes)
            *(like ? like : ARRAY_PUSH(list)) = *found;
    }
    free(own.items);
}

static char *summarize(const struct oversized *item, const char *layer, const char *shape)
{
    struct sentence out = {0};
    sentence_add(&out, "%s of %s", kinds[item->kind].name, layer);
    if (item->places > 1)
        sentence_add(&out, " and %d more layer%s", item->places - 1, plural(item->places - 1));
    sentence_add(&out, ", %s, takes %s", shape, show_bytes(item->bytes).text);
    if (item->copies)
        sentence_add(&out, ", and ops make %d more of that shape from it", item->copies);
    if (item->needed_bytes > 0)
        sentence_add(&out, item->is_read ? "; it is reduced to %s." : "; only %s of it is read.",
                     show_bytes(item->needed_bytes).text);
    else
        sentence_add(&out, "; no op of the step reads it.");
    sentence_add(&out, " %s",
                 item->is_read ? kinds[item->kind].remedy_if_read
                               : kinds[item->kind].remedy_if_unread);
    return out.text;
}

ORDER_BY(compare_sizes, struct oversized, FALLING(bytes));

void oversized_store(const struct run *run, int64_t rank, oversized_list *list)
{
    ARRAY_SORT(list, compare_sizes);
    ARRAY_EACH (item, list) {
        char shape[SHAPE_TEXT_BYTES];
        const char *layer = item->layer_id ? run->layers.items[item->layer_id].path : NO_LAYER;
        char *summary = summarize(item, layer, shape_format(item->shape, shape));
        ROW_INSERT(run->rows, "derived_memory_oversized", SET(rank, rank),
                   SET(id, item - list->items + 1), SET(kind, kinds[item->kind].id),
                   SET(layer, layer), SET(places, item->places),
                   SET(dtype, dtype_name(item->dtype)), SET(shape, &shape[0]),
                   SET_ROUNDED(bytes, item->bytes), SET_ROUNDED(needed_bytes, item->needed_bytes),
                   SET(summary, summary));
        free(summary);
    }
}
