/* Reads the host's side of an export: CUDA calls, NVTX ranges and the making of graph nodes. */
#include "collectors/join/nvtx.h"
#include "collectors/nsys/export.h"

#include <string.h>
#include <sys/param.h>

/* Values of NVTX_EVENTS.eventType. */
enum { PUSH_POP_RANGE = 59, START_END_RANGE = 60 };
#define NAMES_A_DOMAIN "eventType = 75"

/* A row of any of the three tables. */
typedef struct {
    int64_t start, end, thread;
    int64_t correlation, name_id;
    int64_t type, domain, end_thread;
    const char *text;
    int64_t node, original_node;
} row;

#define START_AND_THREAD GET(row, start), GET_AS(row, thread, "globalTid")

static const struct field range_fields[] = {GET_AS(row, type, "eventType"),
                                            START_AND_THREAD,
                                            GET(row, end),
                                            GET(row, text),
                                            GET_AS(row, name_id, "textId"),
                                            GET_AS(row, end_thread, "endGlobalTid"),
                                            GET_AS(row, domain, "domainId"),
                                            {0}};

struct host_reader {
    struct nsys_export *export;
    int64_t last_call_ns;
    struct intern_table domains; /* by process and id: the id of its name */
    struct intern_table domain_names;
    bool has_read_domains;
};

typedef void row_reader(struct host_reader *reader, struct nsys_process *process, const row *event);

/* Gives each row of a process that has tasks, with its start on the session's clock. */
static bool each_row(struct host_reader *reader, struct query rows, row_reader *take,
                     struct error *error)
{
    for (row event; query_read_next(&rows, &event, NULL);) {
        struct nsys_process *process = nsys_process_of(reader->export, event.thread);
        event.start = nsys_time(reader->export, event.start);
        if (process && is_known(event.start))
            take(reader, process, &event);
        else if (process)
            reader->export->totals->invalid_rows++;
    }
    return query_end(&rows, error);
}

static uint32_t thread_of(const row *event)
{
    return event->thread & NSYS_ID_MASK;
}

static bool may_launch(const char *name)
{
    return strstr(name, "Launch") || strstr(name, "Memcpy") || strstr(name, "Memset") ||
           strstr(name, "Prefetch");
}

static void take_call(struct host_reader *reader, struct nsys_process *process, const row *call)
{
    const char *name = nsys_string(reader->export, call->name_id);
    int64_t end_ns = MAX(nsys_time(reader->export, call->end), call->start);
    reader->last_call_ns = MAX(reader->last_call_ns, end_ns);
    if (is_known(call->correlation) && (!name || may_launch(name)))
        *ARRAY_PUSH(&process->calls.launches) =
            (struct launch){(uint32_t)call->correlation, call->start, thread_of(call)};
    if (!name || end_ns - call->start < SHORTEST_HOST_WAIT_NS)
        return;
    /* "cudaMemcpyAsync_v3020" */
    char *plain_name = text_format("%.*s", (int)strcspn(name, "_"), name);
    timeline_add_runtime_call(
        process->calls.timeline,
        &(struct host_span){thread_of(call), call->start, end_ns - call->start, plain_name});
    free(plain_name);
}

static const char *label_of(const struct host_reader *reader, const row *event)
{
    return event->text ? event->text : nsys_string(reader->export, event->name_id);
}

static uint32_t *domain_slot(struct host_reader *reader, const row *event)
{
    int64_t key[] = {event->thread >> NSYS_ID_BITS, event->domain};
    return intern_value(&reader->domains, key, sizeof key);
}

static void take_domain(struct host_reader *reader, struct nsys_process *process, const row *event)
{
    (void)process;
    const char *name = label_of(reader, event);
    if (name)
        *domain_slot(reader, event) = intern_text(&reader->domain_names, name, NULL);
}

/* The rows that name domains may lie anywhere, and finding them takes a pass that many exports do
 * not need. If it fails, so does the pass over the ranges. */
static const char *domain_of(struct host_reader *reader, const row *range)
{
    if (range->domain <= 0)
        return NULL;
    struct error ignored;
    if (!reader->has_read_domains)
        each_row(reader,
                 foreign_db_rows(reader->export->db, "NVTX_EVENTS", range_fields, NAMES_A_DOMAIN),
                 take_domain, &ignored);
    reader->has_read_domains = true;
    const char *name = intern_key(&reader->domain_names, *domain_slot(reader, range));
    return name ? name : "";
}

/* A range that ends on another thread follows a request about, and encloses no thread's work. One
 * without an end was still open when the capture stopped. */
static void take_range(struct host_reader *reader, struct nsys_process *process, const row *range)
{
    const char *label = label_of(reader, range);
    if (!label || (range->type != PUSH_POP_RANGE && range->type != START_END_RANGE) ||
        (range->end_thread > 0 && range->end_thread != range->thread))
        return;
    int64_t end_ns = is_known(range->end) ? nsys_time(reader->export, range->end)
                                          : MAX(reader->last_call_ns, range->start);
    if (end_ns < range->start) {
        reader->export->totals->invalid_rows++;
        return;
    }
    struct nsys_totals *totals = reader->export->totals;
    totals->has_sizes = totals->has_sizes || strstr(label, ", sizes = [[");
    nvtx_add_range(process->calls.timeline,
                   (struct host_span){thread_of(range), range->start, end_ns - range->start, label},
                   domain_of(reader, range));
}

static void take_node(struct host_reader *reader, struct nsys_process *process, const row *event)
{
    (void)reader;
    struct host_calls *calls = &process->calls;
    uint32_t node = host_calls_node(calls, MAX(event->node, 0));
    if (event->original_node > 0)
        host_calls_add_clone(calls, node, host_calls_node(calls, event->original_node));
    else
        host_calls_add_capture(calls, node, (struct moment){event->start, thread_of(event)});
}

bool nsys_read_host(struct nsys_export *export, struct error *error)
{
    static const struct field call_fields[] = {START_AND_THREAD,
                                               GET(row, end),
                                               GET_AS(row, correlation, "correlationId"),
                                               GET_AS(row, name_id, "nameId"),
                                               {0}};
    static const struct field node_fields[] = {START_AND_THREAD,
                                               GET_AS(row, node, "graphNodeId"),
                                               GET_AS(row, original_node, "originalGraphNodeId"),
                                               {0}};
    static const struct {
        const char *table;
        const struct field *fields;
        row_reader *take;
    } passes[] = {{"CUPTI_ACTIVITY_KIND_RUNTIME", call_fields, take_call},
                  {"NVTX_EVENTS", range_fields, take_range},
                  {"CUDA_GRAPH_NODE_EVENTS", node_fields, take_node}};
    struct host_reader reader = {export};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(passes); i++)
        ok = each_row(&reader, foreign_db_rows(export->db, passes[i].table, passes[i].fields, NULL),
                      passes[i].take, error);
    intern_free(&reader.domains);
    intern_free(&reader.domain_names);
    ARRAY_EACH (process, &export->processes)
        host_calls_finish(&process->calls);
    return ok;
}
