#include "collectors/kineto/allocations.h"

#include "collectors/kineto/trace_file.h"
#include "schema/memory_window.h"

#include <sys/param.h>

/* A window reaches no further from its peak, even in a trace that marks no steps. */
enum { MOST_EVENTS_EACH_WAY = 100000 };

struct allocation {
    int64_t time_ns;
    int64_t address;
    int64_t bytes;                           /* negative where it is freed */
    int64_t allocated_bytes, reserved_bytes; /* afterwards */
    uint32_t order;
    uint32_t thread;
    int16_t device;
    bool has_failed;
};

int64_t allocations_add(allocation_list *allocations, const struct trace_event *event)
{
    int64_t device = node_integer(node_member(event->args, "Device Id"));
    struct allocation added = {
        .time_ns = event->start_ns,
        .address = node_integer(node_member(event->args, "Addr")),
        .bytes = node_integer(node_member(event->args, "Bytes")),
        .allocated_bytes = node_integer(node_member(event->args, "Total Allocated")),
        .reserved_bytes = node_integer(node_member(event->args, "Total Reserved")),
        .order = allocations->count,
        .thread = event->thread,
        .device = (int16_t)device,
        .has_failed = strcmp(event->name, "[OutOfMemory]") == 0};
    if (node_integer(node_member(event->args, "Device Type")) <= 0 || added.allocated_bytes < 0 ||
        added.allocated_bytes > MAX_BLOCK_BYTES)
        return UNKNOWN;
    bool is_block = added.address > 0 && added.bytes >= -MAX_BLOCK_BYTES && added.bytes &&
                    added.bytes <= MAX_BLOCK_BYTES;
    if (device >= 0 && is_plausible_time(added.time_ns) &&
        (added.has_failed ? added.bytes > 0 : is_block))
        *ARRAY_PUSH(allocations) = added;
    return added.allocated_bytes;
}

ORDER_BY(compare_allocations, struct allocation, RISING(device), RISING(time_ns), RISING(order));

/* The events of one device. */
struct history {
    struct allocation *first, *end;
    struct timeline *timeline;
    int64_t base_ns;
};

/* A failure counts only if nothing was allocated after it: libraries try smaller workspaces. */
static const struct allocation *find_peak(const struct history *history)
{
    const struct allocation *peak = history->first, *failure = NULL;
    for (const struct allocation *event = history->first; event < history->end; event++) {
        if (event->bytes > 0)
            failure = event->has_failed ? event : NULL;
        if (!event->has_failed &&
            (peak->has_failed || event->allocated_bytes >= peak->allocated_bytes))
            peak = event;
    }
    return failure ? failure : peak;
}

static struct placement place(const struct history *history, const struct allocation *event)
{
    return timeline_place(history->timeline, (struct moment){event->time_ns, event->thread});
}

static struct memory_block make_block(const struct history *history,
                                      const struct allocation *allocation,
                                      const struct allocation *release)
{
    struct memory_block block = {.requested_bytes = UNKNOWN, UNKNOWN, UNKNOWN};
    block.address = (allocation ? allocation : release)->address;
    block.bytes = allocation ? allocation->bytes : -release->bytes;
    struct placement first = {0}, last = {0};
    if (allocation) {
        first = place(history, allocation);
        block.start_ns = history->base_ns + allocation->time_ns;
        block.layer = first.phase == PHASE_OPTIMIZER
                          ? OPTIMIZER_LAYER
                          : layer_tree_path(timeline_layers(history->timeline), first.layer);
    }
    if (release) {
        last = place(history, release);
        block.end_ns = history->base_ns + release->time_ns;
    }
    block.op = first.op_name;
    block.start_phase = first.phase;
    block.end_phase = last.phase;
    block.outlives_call =
        allocation && (!release || first.pass != last.pass || first.step_mark != last.step_mark);
    return block;
}

/* Earlier events tell who allocated what the window begins with. */
static void add_blocks(const struct history *history, const struct allocation *from,
                       const struct allocation *last, struct memory_window *window)
{
    struct intern_table live = {0}; /* by address: the position of its allocation, or 0 */
    int64_t known_bytes = 0;
    for (const struct allocation *event = history->first; event <= last; event++) {
        if (event->has_failed)
            continue;
        uint32_t *position = intern_value(&live, &event->address, sizeof event->address);
        if (event->bytes < 0 && event >= from)
            *ARRAY_PUSH(&window->blocks) =
                make_block(history, *position ? &history->first[*position - 1] : NULL, event);
        *position = event->bytes > 0 ? event - history->first + 1 : 0;
    }
    for (const struct allocation *event = history->first; event <= last; event++) {
        if (!event->has_failed && window->blocks.count < MAX_WINDOW_BLOCKS - 1 &&
            *intern_value(&live, &event->address, sizeof event->address) ==
                event - history->first + 1) {
            *ARRAY_PUSH(&window->blocks) = make_block(history, event, NULL);
            known_bytes += event->bytes;
        }
    }
    if (last->allocated_bytes > known_bytes)
        *ARRAY_PUSH(&window->blocks) = (struct memory_block){
            UNKNOWN, last->allocated_bytes - known_bytes, UNKNOWN, UNKNOWN, UNKNOWN};
    intern_free(&live);
}

static bool shares_window(const struct history *history, const struct allocation *peak,
                          const struct allocation *event)
{
    return labs(event - peak) <= MOST_EVENTS_EACH_WAY &&
           timeline_step_at(history->timeline, event->time_ns) ==
               timeline_step_at(history->timeline, peak->time_ns);
}

static void store_window(const struct history *history, int64_t rank, struct writer *writer)
{
    for (struct allocation *event = history->first + 1; event < history->end; event++)
        event->time_ns = MAX(event->time_ns, event[-1].time_ns + 1);
    const struct allocation *peak = find_peak(history), *from = peak, *last = peak;
    while (from > history->first && shares_window(history, peak, from - 1))
        from--;
    while (!peak->has_failed && last + 1 < history->end && shares_window(history, peak, last + 1))
        last++;

    struct memory_window window = memory_window_unknown();
    window.rank = rank;
    window.device = peak->device;
    window.start_ns = history->base_ns + from->time_ns;
    window.end_ns = history->base_ns + last->time_ns;
    window.has_history = window.has_ops = true;
    window.peak_bytes = peak->allocated_bytes;
    window.reserved_bytes = peak->reserved_bytes;
    if (peak->has_failed) {
        struct placement failure = place(history, peak);
        window.failed_bytes = peak->bytes;
        window.failed_phase = failure.phase;
        window.failed_layer = layer_tree_path(timeline_layers(history->timeline), failure.layer);
    }
    add_blocks(history, from, last, &window);
    writer_memory_window(writer, &window);
    free(window.blocks.items);
}

void allocations_store(allocation_list *allocations, struct timeline *timeline, int64_t rank,
                       int64_t base_ns, struct writer *writer)
{
    ARRAY_SORT(allocations, compare_allocations);
    for (size_t first = 0, end = 0; first < allocations->count; first = end) {
        struct allocation *events = allocations->items;
        while (end < allocations->count && events[end].device == events[first].device)
            end++;
        store_window(&(struct history){&events[first], &events[end], timeline, base_ns}, rank,
                     writer);
    }
}
