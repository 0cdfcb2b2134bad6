#include "analyzers/memory/catalog.h"

#include "schema/util/search.h"

#include <string.h>
#include <sys/param.h>

/* How much larger than its tensor a block can be. */
enum { SMALL_SLACK_BYTES = 511, LARGE_BYTES = 1 << 20 };

/* Bounds the search among a layer's tensors of about one size. */
enum { MOST_CANDIDATES = 256 };

static const char *op_name(const struct run *run, const struct flow_op *op)
{
    return run->signatures.items[run->ops.items[op->op_id].signature_id].name;
}

/* It keeps two moments, and the other usual optimizers one. */
static bool is_of_adam(const struct run *run, const struct flow_op *op)
{
    const char *name = op_name(run, op);
    return name && (strstr(name, "adam") || strstr(name, "lerp"));
}

static struct known_tensor describe(struct catalog *catalog, const struct run *run,
                                    const struct flow_op *op, const struct flow_tensor *tensor)
{
    char shape[SHAPE_TEXT_BYTES];
    return (struct known_tensor){
        .layer = op->layer_id ? run->layers.items[op->layer_id].path : NULL,
        .op = op_name(run, op),
        .dtype = dtype_name(tensor->dtype),
        .shape = intern_keep(&catalog->texts, shape_format(tensor->shape, shape)),
        .bytes = llround(fmin(tensor->bytes, MAX_BLOCK_BYTES)),
        .address = tensor->address,
        .phase = op->phase,
        .role = tensor->role,
        .is_pool = tensor->is_pool};
}

static double resident_bytes(const known_tensor_list *residents)
{
    double bytes = 0;
    ARRAY_EACH (tensor, residents)
        bytes += (double)tensor->bytes;
    return bytes;
}

/* Without addresses, a weight that backward reads may pass for another one. */
static bool is_resident(const struct flow_op *op, const struct flow_tensor *tensor)
{
    if (op->phase == PHASE_BACKWARD)
        return op->op_class == OP_COLLECTIVE;
    return op->phase != PHASE_OPTIMIZER &&
           (tensor->role == ROLE_WEIGHT || tensor->role == ROLE_KV_CACHE || tensor->is_pool);
}

void catalog_add(struct catalog *catalog, const struct run *run, const struct flow *flow)
{
    known_tensor_list residents = {0};
    bool *is_listed = allocate(flow->tensors.count, sizeof *is_listed);
    ARRAY_EACH (op, &flow->ops) {
        catalog->has_backward |= op->phase == PHASE_BACKWARD;
        if (op->phase == PHASE_OPTIMIZER)
            catalog->optimizer_states = MAX(catalog->optimizer_states, 1 + is_of_adam(run, op));
        if (op->op_class == OP_ATTENTION && op->access_count > 2) {
            int64_t bytes = known_from_real(flow->accesses.items[op->first_access + 1].bytes);
            intern(&catalog->key_sizes, &bytes, sizeof bytes, NULL);
        }
        FLOW_EACH_ACCESS (access, flow, op) {
            uint32_t id = flow->tensors.items[access->tensor].storage;
            const struct flow_tensor *tensor = &flow->tensors.items[id];
            bool is_result = tensor->producer != NO_OP;
            if (is_listed[id] || !(tensor->bytes > 0) || !(is_result || is_resident(op, tensor)))
                continue;
            is_listed[id] = true;
            struct known_tensor known = describe(catalog, run, op, tensor);
            known.is_bucket = !is_result && op->phase == PHASE_BACKWARD;
            known.order = catalog->results.count;
            if (is_result && op->phase != PHASE_OPTIMIZER)
                *ARRAY_PUSH(&catalog->by_size) = known;
            *ARRAY_PUSH(is_result ? &catalog->results : &residents) = known;
        }
    }
    if (resident_bytes(&residents) > resident_bytes(&catalog->residents)) {
        known_tensor_list fewer = catalog->residents;
        catalog->residents = residents;
        residents = fewer;
    }
    free(residents.items);
    free(is_listed);
}

static int compare_results(const void *left, const void *right)
{
    const struct known_tensor *a = left, *b = right;
    int order = strcmp(a->layer ? a->layer : "", b->layer ? b->layer : "");
    return order ? order : COMPARE(a->bytes, b->bytes);
}

static bool result_is_before(const void *item, const void *key)
{
    return compare_results(item, key) < 0;
}

ORDER_BY(compare_addresses, struct known_tensor, RISING(address));

static bool address_is_before(const void *item, const void *key)
{
    return compare_addresses(item, key) < 0;
}

ORDER_BY(compare_sizes, struct known_tensor, RISING(bytes), RISING(phase), RISING(order));

static bool size_is_before(const void *item, const void *key)
{
    return compare_sizes(item, key) < 0;
}

void catalog_rewind(struct catalog *catalog)
{
    ARRAY_SORT(&catalog->by_size, compare_sizes);
    ARRAY_EACH (tensor, &catalog->by_size)
        tensor->matches = 0;
    ARRAY_SORT(&catalog->results, compare_results);
    ARRAY_SORT(&catalog->residents, compare_addresses);
    ARRAY_EACH (tensor, &catalog->results)
        tensor->matches = 0;
}

static const struct known_tensor *match_resident(const struct catalog *catalog,
                                                 const struct memory_block *block)
{
    struct known_tensor key = {.address = block->address};
    size_t index = ARRAY_COUNT_BEFORE(&catalog->residents, &key, address_is_before);
    const struct known_tensor *tensor =
        index < catalog->residents.count ? &catalog->residents.items[index] : NULL;
    bool fits = tensor && tensor->address == block->address && tensor->bytes <= block->bytes &&
                2 * tensor->bytes > block->bytes;
    return fits ? tensor : NULL;
}

static int suitability(const struct known_tensor *tensor, const struct memory_block *block)
{
    bool is_same_op = block->op && tensor->op && strcmp(block->op, tensor->op) == 0;
    return 2 * is_same_op + (tensor->phase == block->start_phase);
}

const struct known_tensor *catalog_match(struct catalog *catalog, const struct memory_block *block)
{
    if (!is_known(block->start_ns))
        return match_resident(catalog, block);
    struct known_tensor least = {block->layer, .bytes = block->requested_bytes}, most = least;
    if (!is_known(block->requested_bytes)) {
        most.bytes = block->bytes;
        least.bytes = most.bytes - SMALL_SLACK_BYTES - (most.bytes > LARGE_BYTES ? LARGE_BYTES : 0);
    }
    struct known_tensor *best = NULL;
    size_t first = ARRAY_COUNT_BEFORE(&catalog->results, &least, result_is_before);
    for (size_t i = first; i < catalog->results.count && i < first + MOST_CANDIDATES; i++) {
        struct known_tensor *tensor = &catalog->results.items[i];
        if (compare_results(tensor, &most) > 0)
            break;
        if ((tensor->phase == PHASE_BACKWARD) != (block->start_phase == PHASE_BACKWARD))
            continue;
        int gain = best ? suitability(tensor, block) - suitability(best, block) : 1;
        if (gain > 0 || (gain == 0 && tensor->matches < best->matches))
            best = tensor;
    }
    if (best)
        best->matches++;
    return best;
}

const struct known_tensor *catalog_match_in_order(struct catalog *catalog,
                                                  const struct memory_block *block)
{
    struct known_tensor key = {.bytes = block->requested_bytes, .phase = block->start_phase};
    size_t first = ARRAY_COUNT_BEFORE(&catalog->by_size, &key, size_is_before);
    key.order = SIZE_MAX;
    size_t count = ARRAY_COUNT_BEFORE(&catalog->by_size, &key, size_is_before) - first;
    struct known_tensor *tensors = catalog->by_size.items;
    return count ? &tensors[first + tensors[first].matches++ % count] : NULL;
}

void catalog_free(struct catalog *catalog)
{
    free(catalog->by_size.items);
    free(catalog->results.items);
    free(catalog->residents.items);
    intern_free(&catalog->key_sizes);
    intern_free(&catalog->texts);
}
