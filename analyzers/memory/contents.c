#include "analyzers/memory/contents.h"

#include <string.h>

/* Keys and values of two layers. Fewer such tensors are a model's outputs. */
enum { LEAST_CACHE_TENSORS = 4 };

enum { LEAST_BUCKET_BYTES = 1 << 18 };

const char *const category_names[] = {"weight",   "gradient",  "optimizer", "activation",
                                      "kv_cache", "temporary", "reserved"};

struct sorter {
    const struct memory_window *window;
    struct catalog *catalog;
    bool has_backward, has_failed;
    bool leaves_graph; /* of a pass with gradients, which the next such pass may free */
    bool unseen_are_activations;
    struct intern_table weight_sizes; /* and their halves, for copies in 16 bits */
};

static int64_t asked_bytes(const struct memory_block *block)
{
    return is_known(block->requested_bytes) ? block->requested_bytes : block->bytes;
}

static bool is_freed(const struct memory_block *block)
{
    return is_known(block->end_ns);
}

static bool is_gradient(const struct sorter *sorter, const struct memory_block *block)
{
    return block->holder == HELD_AS_GRADIENT ||
           (!sorter->window->has_holders && block->start_phase == PHASE_BACKWARD &&
            block->end_phase != PHASE_BACKWARD);
}

static void survey(struct sorter *sorter)
{
    ARRAY_EACH (block, &sorter->window->blocks) {
        sorter->has_backward |=
            block->start_phase == PHASE_BACKWARD || block->end_phase == PHASE_BACKWARD;
        sorter->leaves_graph |= block->had_autograd && !is_freed(block);
        if (block->holder == HELD_AS_WEIGHT || is_gradient(sorter, block)) {
            int64_t sizes[] = {asked_bytes(block), asked_bytes(block) / 2};
            intern(&sorter->weight_sizes, &sizes[0], sizeof *sizes, NULL);
            intern(&sorter->weight_sizes, &sizes[1], sizeof *sizes, NULL);
        }
    }
}

/* Backward frees what was saved for it. Where it never gets that far, what a pass with gradients
 * leaves behind was saved for it. */
static bool is_saved(const struct sorter *sorter, const struct memory_block *block)
{
    if (block->start_phase == PHASE_BACKWARD || block->start_phase == PHASE_OPTIMIZER)
        return false;
    if (block->end_phase == PHASE_BACKWARD)
        return true;
    bool had_autograd = block->had_autograd ||
                        (!sorter->window->has_holders && block->start_phase == PHASE_FORWARD &&
                         sorter->catalog->has_backward);
    if (sorter->has_failed)
        return had_autograd && !is_freed(block);
    if (sorter->has_backward)
        return false;
    if (!is_known(block->start_ns))
        return sorter->leaves_graph && is_freed(block) && !block->holder;
    return had_autograd && block->outlives_call;
}

static enum category category_of(const struct sorter *sorter, const struct memory_block *block,
                                 const struct known_tensor *tensor)
{
    enum role role = tensor ? tensor->role : ROLE_NONE;
    if (block->holder == HELD_AS_KV_CACHE)
        return CATEGORY_KV_CACHE;
    if (block->holder == HELD_AS_WEIGHT)
        return CATEGORY_WEIGHT;
    if (block->holder == HELD_BY_OPTIMIZER ||
        (!sorter->window->has_holders && block->start_phase == PHASE_OPTIMIZER &&
         block->end_phase != PHASE_OPTIMIZER && !sorter->has_failed))
        return CATEGORY_OPTIMIZER;
    if (is_gradient(sorter, block) || (tensor && tensor->is_bucket))
        return CATEGORY_GRADIENT;
    if (role == ROLE_WEIGHT && block->start_phase != PHASE_OPTIMIZER)
        return CATEGORY_WEIGHT;
    if (is_saved(sorter, block))
        return CATEGORY_ACTIVATION;
    bool is_kept = block->outlives_call || !is_known(block->start_ns);
    return is_kept && role == ROLE_KV_CACHE ? CATEGORY_KV_CACHE : CATEGORY_TEMPORARY;
}

/* For a cache that nothing names: it outlives the call, and it is concatenated or is as large as
 * the keys of attention. */
static bool is_like_cache(const struct sorter *sorter, const struct content *content,
                          const struct known_tensor *tensor)
{
    const struct memory_block *block = &content->block;
    if (content->category != CATEGORY_TEMPORARY || !block->outlives_call ||
        sorter->catalog->has_backward)
        return false;
    return (block->op && strcmp(block->op, "aten::cat") == 0) ||
           (tensor &&
            intern_find(&sorter->catalog->key_sizes, &tensor->bytes, sizeof tensor->bytes));
}

/* Only where many of them are alive together, and no cache is named. */
static void adopt_caches(struct contents *contents)
{
    int64_t latest_ns = UNKNOWN;
    ARRAY_EACH (content, &contents->all) {
        if (content->block.holder == HELD_AS_KV_CACHE)
            return;
        if (content->is_like_cache && content->block.start_ns > latest_ns)
            latest_ns = content->block.start_ns;
    }
    size_t count = 0;
    ARRAY_EACH (content, &contents->all)
        count += content->is_like_cache && is_live_at(&content->block, latest_ns);
    ARRAY_EACH (content, &contents->all) {
        if (content->is_like_cache && count >= LEAST_CACHE_TENSORS) {
            content->category = CATEGORY_KV_CACHE;
            content->grows = content->is_estimated = true;
        }
    }
}

static bool grows(const struct sorter *sorter, const struct content *content,
                  const struct known_tensor *tensor)
{
    const struct memory_block *block = &content->block;
    if (content->category < CATEGORY_ACTIVATION || block->start_phase == PHASE_OPTIMIZER ||
        (tensor && tensor->is_pool))
        return false;
    if (content->category != CATEGORY_TEMPORARY || block->holder == HELD_AS_INPUT)
        return true;
    if (!is_known(block->start_ns))
        return is_freed(block);
    if (tensor && tensor->role == ROLE_ACTIVATION)
        return true;
    int64_t bytes = asked_bytes(block);
    if (block->start_phase == PHASE_BACKWARD)
        return !intern_find(&sorter->weight_sizes, &bytes, sizeof bytes);
    /* What a layer's op allocates for good, beside its results, is a library's workspace. */
    return tensor || is_freed(block) || !block->op || !block->layer;
}

static struct content sort_block(const struct sorter *sorter, const struct memory_block *block)
{
    struct content content = {*block};
    bool lacks_layer = !sorter->window->has_ops && is_known(block->start_ns) &&
                       (!block->layer || block->start_phase == PHASE_BACKWARD);
    const struct known_tensor *tensor = lacks_layer ? catalog_match_in_order(sorter->catalog, block)
                                                    : catalog_match(sorter->catalog, block);
    if (tensor && block->holder < HELD_AS_GRADIENT) {
        content.block.op = block->op ? block->op : tensor->op;
        content.block.layer = block->layer ? block->layer : tensor->layer;
    }
    if (tensor && !block->dtype) {
        content.block.dtype = tensor->dtype;
        content.block.shape = tensor->shape;
    }
    content.category = category_of(sorter, &content.block, tensor);
    bool is_unseen = !is_known(block->start_ns) && !is_freed(block) && !block->holder;
    if (is_unseen && content.category == CATEGORY_TEMPORARY && sorter->unseen_are_activations) {
        content.category = CATEGORY_ACTIVATION;
        content.is_estimated = true;
    }
    content.is_like_cache = is_like_cache(sorter, &content, tensor);
    content.grows = grows(sorter, &content, tensor);
    return content;
}

static bool may_be_bucket(const struct content *content)
{
    const struct memory_block *block = &content->block;
    return !block->holder && !block->op && !block->shape && block->bytes >= LEAST_BUCKET_BYTES &&
           !(is_known(block->start_ns) && is_freed(block));
}

static bool is_in_set_of(const struct content *content, const struct memory_block *first)
{
    return may_be_bucket(content) && content->block.layer == first->layer &&
           is_known(content->block.start_ns) == is_known(first->start_ns);
}

/* DistributedDataParallel keeps a second copy of the gradients where Python cannot see it. That is
 * a set of lasting blocks that no op made, and that are together as large as the gradients. */
static void adopt_buckets(struct contents *contents)
{
    double gradient_bytes[2] = {0}; /* from before the window, and from within it */
    ARRAY_EACH (content, &contents->all)
        if (content->block.holder == HELD_AS_GRADIENT)
            gradient_bytes[is_known(content->block.start_ns)] +=
                (double)asked_bytes(&content->block);
    double wanted_bytes = fmax(gradient_bytes[0], gradient_bytes[1]);
    struct intern_table tried = {0};
    ARRAY_EACH (first, &contents->all) {
        bool is_new = false;
        uintptr_t key[] = {(uintptr_t)first->block.layer, is_known(first->block.start_ns)};
        if (wanted_bytes > 0 && may_be_bucket(first))
            intern(&tried, key, sizeof key, &is_new);
        if (!is_new)
            continue;
        double bytes = 0;
        ARRAY_EACH (content, &contents->all)
            bytes +=
                is_in_set_of(content, &first->block) ? (double)asked_bytes(&content->block) : 0;
        if (fabs(bytes - wanted_bytes) > LEAST_BUCKET_BYTES)
            continue;
        ARRAY_EACH (content, &contents->all)
            if (is_in_set_of(content, &first->block))
                *content =
                    (struct content){content->block, CATEGORY_GRADIENT, .is_estimated = true};
    }
    intern_free(&tried);
}

static void take_part(struct contents *contents, struct memory_block *rest, enum category category,
                      struct memory_block part)
{
    if (part.bytes <= 0 || part.bytes > rest->bytes)
        return;
    part.start_ns = part.end_ns = UNKNOWN;
    rest->bytes -= part.bytes;
    *ARRAY_PUSH(&contents->all) =
        (struct content){part, category, category == CATEGORY_KV_CACHE, true};
}

/* A trace gives only the sum of what was allocated before it. The weights and caches that its ops
 * read are taken to be in that, and so is the state of an optimizer that runs. */
static void split_unseen(const struct sorter *sorter, struct memory_block rest,
                         struct contents *contents)
{
    int64_t gradient_bytes = 0;
    bool has_cache = false;
    ARRAY_EACH (content, &contents->all) {
        has_cache |= content->category == CATEGORY_KV_CACHE;
        if (content->category == CATEGORY_GRADIENT &&
            content->block.start_ns >= sorter->window->start_ns)
            gradient_bytes += content->block.bytes;
    }
    int64_t weight_bytes = 0;
    ARRAY_EACH (tensor, &sorter->catalog->residents) {
        struct memory_block part = {.bytes = tensor->bytes, .layer = tensor->layer};
        part.dtype = tensor->dtype;
        part.shape = tensor->shape;
        weight_bytes += tensor->role == ROLE_WEIGHT ? tensor->bytes : 0;
        if (tensor->role == ROLE_WEIGHT)
            take_part(contents, &rest, CATEGORY_WEIGHT, part);
        else if (tensor->role == ROLE_KV_CACHE && !has_cache)
            take_part(contents, &rest, CATEGORY_KV_CACHE, part);
    }
    take_part(contents, &rest, CATEGORY_WEIGHT,
              (struct memory_block){.bytes = gradient_bytes - weight_bytes});
    /* A step that failed has not made all its gradients. */
    int64_t trained_bytes =
        sorter->has_failed && weight_bytes > gradient_bytes ? weight_bytes : gradient_bytes;
    if (trained_bytes) {
        double states = fmin(sorter->catalog->optimizer_states,
                             floor((double)rest.bytes / trained_bytes + 0.1));
        int64_t bytes = llround(fmin(states * trained_bytes, rest.bytes));
        take_part(contents, &rest, CATEGORY_OPTIMIZER, (struct memory_block){.bytes = bytes});
    }
    take_part(contents, &rest, CATEGORY_TEMPORARY, rest);
}

struct change {
    int64_t time_ns;
    const struct content *content;
    int sign;
};

ORDER_BY(compare_changes, struct change, RISING(time_ns), FALLING(sign));

static void apply(struct memory_level *level, const struct content *content, int sign)
{
    double bytes = sign * (double)content->block.bytes;
    level->bytes[content->category] += bytes;
    level->total_bytes += bytes;
    level->growing_bytes += content->grows ? bytes : 0;
}

static void find_levels(struct contents *contents)
{
    const struct memory_window *window = contents->window;
    struct memory_level level = {window->start_ns - 1};
    ARRAY(struct change) changes = {0};
    ARRAY_EACH (content, &contents->all) {
        if (content->block.start_ns < window->start_ns)
            apply(&level, content, 1);
        else
            *ARRAY_PUSH(&changes) = (struct change){content->block.start_ns, content, 1};
        if (is_freed(&content->block))
            *ARRAY_PUSH(&changes) = (struct change){content->block.end_ns, content, -1};
    }
    ARRAY_SORT(&changes, compare_changes);
    *ARRAY_PUSH(&contents->levels) = level;
    ARRAY_EACH (change, &changes) {
        const struct memory_block *block = &change->content->block;
        apply(&level, change->content, change->sign);
        level.time_ns = change->time_ns;
        level.content = change->content;
        level.phase = change->sign > 0 ? block->start_phase : block->end_phase;
        *ARRAY_PUSH(&contents->levels) = level;
    }
    contents->peak = contents->levels.items;
    ARRAY_EACH (next, &contents->levels)
        if (next->total_bytes > contents->peak->total_bytes || is_known(window->failed_bytes))
            contents->peak = next;
    free(changes.items);
}

void contents_find(const struct memory_window *window, struct catalog *catalog, bool leaks,
                   int64_t later_cache_bytes, struct contents *contents)
{
    bool fails_in_training = catalog->has_backward && (window->failed_phase == PHASE_FORWARD ||
                                                       window->failed_phase == PHASE_BACKWARD);
    struct sorter sorter = {window, catalog, .has_failed = is_known(window->failed_bytes),
                            .unseen_are_activations =
                                leaks || (!window->has_history && fails_in_training)};
    *contents = (struct contents){window};
    survey(&sorter);
    catalog_rewind(catalog);
    double kept_bytes = 0, freed_bytes = 0;
    ARRAY_EACH (block, &window->blocks) {
        if (!is_known(block->address))
            continue;
        struct content content = *ARRAY_PUSH(&contents->all) = sort_block(&sorter, block);
        if (content.category == CATEGORY_ACTIVATION && block->had_autograd && !is_freed(block))
            kept_bytes += (double)block->bytes;
        else if (!is_known(block->start_ns) && is_freed(block))
            freed_bytes += (double)block->bytes;
    }
    adopt_caches(contents);
    adopt_buckets(contents);
    contents->keeps_activations = kept_bytes > 2 * freed_bytes && !sorter.has_failed;
    ARRAY_EACH (block, &window->blocks)
        if (!is_known(block->address))
            split_unseen(&sorter, *block, contents);
    struct memory_block later = {.bytes = later_cache_bytes};
    take_part(contents, &later, CATEGORY_KV_CACHE, later);
    find_levels(contents);
    intern_free(&sorter.weight_sizes);
}

void contents_free(struct contents *contents)
{
    free(contents->all.items);
    free(contents->levels.items);
}
