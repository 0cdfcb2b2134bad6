#include "analyzers/steps/history.h"

#include "schema/util/match.h"

#include <ctype.h>
#include <string.h>

/* What is worked out once for a kernel. */
struct kernel_tokens {
    uint32_t name, launch;
    uint32_t plain_variant; /* plus 1: that of its tasks with no op and no size; 0 at first */
};

/* The same for a name. */
struct name_facts {
    uint32_t role;
    bool is_initialiser;
};

struct loader {
    struct history *history;
    struct kernel_tokens *kernels;  /* by id */
    ARRAY(struct name_facts) names; /* by token */
    struct intern_table lanes, roles, collectives;
    struct intern_table shapes; /* of the variants that are not plain */
    ARRAY(uint32_t) variant_of_shapes;
};

/* Kernels that give tensors their first values. */
static bool is_initialiser(const char *name)
{
    static const char *const words[] = {"distribution_", "fill", "init", "rand",
                                        "_copy_kernel_cuda"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const char *found = strcasestr(name, words[i]);
        /* Not "prefill", "isfinite" or "operand". */
        if (found && (found == name || !islower((unsigned char)found[-1]) ||
                      !islower((unsigned char)found[0])))
            return true;
    }
    return strstr(name, "curand") != NULL;
}

static uint32_t token_without_digits(struct intern_table *tokens, const char *name)
{
    char *key = text_copy(name), *end = key;
    for (const char *c = name; *c; c++)
        if (!isdigit((unsigned char)*c))
            *end++ = *c;
    uint32_t token = intern(tokens, key, end - key, NULL);
    free(key);
    return token;
}

/* With the size of a problem, libraries change a matmul's or convolution's kernel, the tile sizes
 * in other names, and whether an elementwise kernel is vectorized. */
static uint32_t role_token(struct intern_table *tokens, const char *name)
{
    if (MATCH_ANY(name, nocase_has, "gemm", "gemv", "nvjet", "cijk_", "xmma", "cutlass"))
        return intern_text(tokens, "gemm", NULL);
    const char *elementwise = strstr(name, "elementwise_kernel");
    return token_without_digits(tokens, elementwise ? elementwise : name);
}

static int compare_names(const struct kernel *a, const struct kernel *b)
{
    return a->full_name == b->full_name ? 0 : strcmp(a->full_name, b->full_name);
}

static int compare_launches(const void *left, const void *right, void *kernels)
{
    const struct kernel *a = (struct kernel *)kernels + *(const uint32_t *)left;
    const struct kernel *b = (struct kernel *)kernels + *(const uint32_t *)right;
    int order = compare_names(a, b);
    order = order ? order : memcmp(a->config.grid, b->config.grid, sizeof a->config.grid);
    return order ? order : memcmp(a->config.block, b->config.block, sizeof a->config.block);
}

/* Sorting needs a few bytes for each kernel, where tables of names and launches need hundreds. */
static void number_kernels(struct loader *loader)
{
    struct kernel *kernels = loader->history->run->kernels.items;
    size_t count = loader->history->run->kernels.count;
    uint32_t *ids = allocate(count, sizeof *ids), launch = 0;
    for (uint32_t id = 0; id < count; id++)
        ids[id] = id;
    qsort_r(ids, count, sizeof *ids, compare_launches, kernels);
    loader->kernels = allocate(count, sizeof *loader->kernels);
    ARRAY_PUSH(&loader->names)->role = 0; /* tokens count from 1 */
    for (const uint32_t *id = ids; id < ids + count; id++) {
        const struct kernel *kernel = &kernels[*id];
        if (id == ids || compare_names(&kernels[id[-1]], kernel) != 0)
            *ARRAY_PUSH(&loader->names) = (struct name_facts){
                role_token(&loader->roles, kernel->name), is_initialiser(kernel->full_name)};
        launch += id == ids || compare_launches(id - 1, id, kernels) != 0;
        loader->kernels[*id] = (struct kernel_tokens){loader->names.count - 1, launch};
    }
    free(ids);
}

static struct variant plain_variant(struct loader *loader, uint32_t kernel_id, enum task_kind kind)
{
    const struct run *run = loader->history->run;
    const struct kernel_tokens *kernel = &loader->kernels[kernel_id];
    const struct name_facts *name = &loader->names.items[kernel->name];
    struct variant variant = {.tokens = {name->role, kernel->name, kernel->launch, kernel->launch},
                              .kind = kind,
                              .is_setup = kind == TASK_MEMCPY || kind == TASK_MEMSET ||
                                          name->is_initialiser};
    if (kind == TASK_COLLECTIVE) { /* HCCL numbers each collective in its name */
        const struct launch_config *config = &run->kernels.items[kernel_id].config;
        int64_t key[] = {name->role, config->grid[0], config->block[0]};
        uint32_t first = run->kernels.count;
        variant.tokens[SAME_NAME] = first + intern(&loader->collectives, key, sizeof *key, NULL);
        variant.tokens[SAME_LAUNCH] = variant.tokens[SAME_OPERANDS] =
            first + intern(&loader->collectives, key, sizeof key, NULL);
    }
    return variant;
}

/* Tokens up to here are those of kernels, and two for each that is a collective. */
static size_t plain_token_limit(const struct run *run)
{
    return 3 * run->kernels.count + 1;
}

static uint32_t find_variant(struct loader *loader, uint32_t kernel_id, enum task_kind kind,
                             uint32_t signature_id, int64_t copy_bytes)
{
    struct history *history = loader->history;
    struct variant variant = plain_variant(loader, kernel_id, kind);
    uint32_t *known = &loader->kernels[kernel_id].plain_variant;
    if (signature_id || is_known(copy_bytes) || kind != TASK_KERNEL) {
        bool added;
        struct {
            uint32_t launch, signature_id;
            int64_t copy_bytes, kind;
        } key = {variant.tokens[SAME_LAUNCH], signature_id, copy_bytes, kind};
        uint32_t id = intern(&loader->shapes, &key, sizeof key, &added);
        known = added ? ARRAY_PUSH(&loader->variant_of_shapes)
                      : &loader->variant_of_shapes.items[id - 1];
        variant.tokens[SAME_OPERANDS] = plain_token_limit(history->run) + id;
    }
    if (!*known) {
        *ARRAY_PUSH(&history->variants) = variant;
        *known = history->variants.count;
    }
    return *known - 1;
}

/* A row of table task, whose ids and codes are not checked yet. */
typedef struct {
    struct lane lane;
    int64_t step_mark, start_ns, duration_ns, copy_bytes;
    int64_t kernel_id, op_id, layer_id, phase, kind, pass, graph;
    bool instrumented;
} task_row;

static const struct field task_fields[] = {GET_AS(task_row, lane.rank, "rank"),
                                           GET_AS(task_row, lane.stretch, "stretch"),
                                           GET(task_row, step_mark),
                                           GET(task_row, start_ns),
                                           GET(task_row, duration_ns),
                                           GET(task_row, copy_bytes),
                                           GET(task_row, kernel_id),
                                           GET(task_row, op_id),
                                           GET(task_row, layer_id),
                                           GET(task_row, phase),
                                           GET(task_row, kind),
                                           GET(task_row, pass),
                                           GET(task_row, graph),
                                           GET(task_row, instrumented),
                                           {0}};

static struct timed_task read_task(struct loader *loader, const struct query *query)
{
    const struct run *run = loader->history->run;
    task_row row;
    query_read(query, &row, NULL);
    int64_t mark = row.step_mark;
    struct timed_task task = {
        .lane = intern(&loader->lanes, &row.lane, sizeof row.lane, NULL),
        .mark = is_known(mark) ? intern(&loader->history->marks, &mark, sizeof mark, NULL) : 0,
        .start_ns = row.start_ns,
        .has_start = row.start_ns >= 0, /* so that differences cannot overflow */
        .duration_ns = row.duration_ns,
        .kernel_id = checked_id(row.kernel_id, run->kernels.count),
        .op_id = checked_id(row.op_id, run->ops.count),
        .layer_id = checked_id(row.layer_id, run->layers.count),
        .phase = checked_id(row.phase, PHASE_OPTIMIZER + 1),
        .pass = checked_id(row.pass, (size_t)UINT32_MAX + 1),
        .graph = checked_id(row.graph, (size_t)UINT32_MAX + 1),
        .instrumented = row.instrumented};
    task.variant = find_variant(loader, task.kernel_id, checked_id(row.kind, TASK_COLLECTIVE + 1),
                                run->ops.items[task.op_id].signature_id, row.copy_bytes);
    return task;
}

ORDER_BY(compare_lanes, struct lane, RISING(rank), RISING(stretch));

/* Replaces the ids that lanes got as they turned up with their places in sorted order. */
static void number_lanes(struct history *history, const struct intern_table *found)
{
    uint32_t count = intern_count(found);
    for (uint32_t id = 1; id <= count; id++)
        *ARRAY_PUSH(&history->lanes) = *(const struct lane *)intern_key(found, id);
    ARRAY_SORT(&history->lanes, compare_lanes);
    uint32_t *places = allocate(count + 1, sizeof *places);
    for (uint32_t place = 0; place < count; place++)
        places[intern_find(found, &history->lanes.items[place], sizeof(struct lane))] = place;
    for (size_t i = 0; i < history->task_count; i++)
        history->tasks[i].lane = places[history->tasks[i].lane];
    free(places);
}

ORDER_BY(compare_tasks, struct timed_task, RISING(lane), RISING(start_ns), RISING(row));

static void sort_tasks(struct history *history)
{
    struct timed_task *tasks = history->tasks;
    int64_t *latest_ns = allocate(history->lanes.count, sizeof *latest_ns);
    for (size_t i = 0; i < history->task_count; i++) {
        if (!tasks[i].has_start)
            tasks[i].start_ns = latest_ns[tasks[i].lane];
        latest_ns[tasks[i].lane] = tasks[i].start_ns;
    }
    free(latest_ns);
    array_sort(tasks, history->task_count, sizeof *tasks, compare_tasks);
}

static void read_tasks(struct loader *loader)
{
    struct history *history = loader->history;
    struct query query =
        query_select(history->run->db, task_fields, "FROM task WHERE session_id = ? ORDER BY id",
                     "i", history->run->session_id);
    ARRAY(struct timed_task) tasks = {0};
    while (query_next(&query)) {
        struct timed_task task = read_task(loader, &query);
        task.row = tasks.count;
        *ARRAY_PUSH(&tasks) = task;
    }
    history->tasks = tasks.items;
    history->task_count = tasks.count;
    rows_end_query(history->run->rows, &query);
}

void history_load(struct history *history, const struct run *run)
{
    *history = (struct history){.run = run};
    struct loader loader = {.history = history};
    number_kernels(&loader);
    read_tasks(&loader);
    history->has_whole_program = run->is_recorded && !run->vendor->records_only_windows;
    history->token_limit = plain_token_limit(run) + intern_count(&loader.shapes) + 1;
    history->token_counts = allocate(history->token_limit, sizeof *history->token_counts);
    number_lanes(history, &loader.lanes);
    free(loader.kernels);
    free(loader.names.items);
    free(loader.variant_of_shapes.items);
    intern_free(&loader.lanes);
    intern_free(&loader.roles);
    intern_free(&loader.collectives);
    intern_free(&loader.shapes);
    sort_tasks(history);
}

void history_free(struct history *history)
{
    free(history->tasks);
    free(history->variants.items);
    free(history->lanes.items);
    free(history->token_counts);
    intern_free(&history->marks);
}

bool is_mostly_setup(const struct history *history, struct span span)
{
    uint32_t setup_count = 0;
    for (uint32_t i = span.first; i < span.end; i++)
        setup_count += variant_at(history, i)->is_setup;
    return 2 * setup_count > span_length(span);
}

uint32_t mark_tokens(const struct history *history, struct span span, enum likeness likeness,
                     uint32_t mark)
{
    uint32_t unmarked = 0;
    for (uint32_t i = span.first; i < span.end; i++) {
        uint32_t *count = &history->token_counts[token_at(history, i, likeness)];
        unmarked += *count == 0;
        *count = mark;
    }
    return unmarked;
}

uint32_t count_shared(const struct history *history, struct span a, struct span b,
                      enum likeness likeness)
{
    uint32_t *counts = history->token_counts, shared = 0;
    for (uint32_t i = a.first; i < a.end; i++)
        counts[token_at(history, i, likeness)]++;
    for (uint32_t i = b.first; i < b.end; i++) {
        uint32_t *left = &counts[token_at(history, i, likeness)];
        shared += *left > 0;
        *left -= *left > 0;
    }
    for (uint32_t i = a.first; i < a.end; i++)
        counts[token_at(history, i, likeness)] = 0;
    return shared;
}

double similarity(const struct history *history, struct span a, struct span b,
                  enum likeness likeness)
{
    return count_shared(history, a, b, likeness) / fmax(span_length(a), span_length(b));
}

uint64_t span_fingerprint(const struct history *history, struct span span, enum likeness likeness)
{
    uint64_t fingerprint = span_length(span);
    for (uint32_t i = span.first; i < span.end; i++)
        fingerprint = (fingerprint ^ token_at(history, i, likeness)) * 0x100000001b3; /* FNV */
    return fingerprint;
}
