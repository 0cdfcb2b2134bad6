#include "collectors/join/launches.h"

#include "collectors/join/nvtx.h"
#include "schema/util/search.h"

#include <string.h>

enum { LONGEST_CLONE_CHAIN = 16 };

struct graph_node {
    struct moment captured; /* at time 0 for a clone */
    uint32_t original;
};

bool launch_kind_of_call(const char *name, enum launch_kind *kind)
{
    bool is_launch = strstr(name, "Launch");
    *kind = !is_launch ? LAUNCH_COPY : strstr(name, "Graph") ? LAUNCH_GRAPH : LAUNCH_KERNEL;
    return is_launch || strstr(name, "Memcpy") || strstr(name, "Memset");
}

ORDER_BY(compare_launches, struct launch, RISING(correlation));

void launches_sort(launch_list *launches)
{
    ARRAY_SORT(launches, compare_launches);
}

static bool is_before(const void *launch, const void *correlation)
{
    return ((const struct launch *)launch)->correlation < *(const int64_t *)correlation;
}

size_t launches_count_before(const launch_list *launches, int64_t correlation)
{
    return ARRAY_COUNT_BEFORE(launches, &correlation, is_before);
}

const struct launch *launches_find(const launch_list *launches, int64_t correlation)
{
    size_t i = launches_count_before(launches, correlation);
    bool found = i < launches->count && launches->items[i].correlation == correlation;
    return found ? &launches->items[i] : NULL;
}

uint32_t host_calls_node(struct host_calls *calls, int64_t node_id)
{
    bool added = false;
    uint32_t node = node_id ? intern(&calls->node_ids, &node_id, sizeof node_id, &added) : 0;
    if (added)
        *ARRAY_PUSH(&calls->nodes) = (struct graph_node){0};
    return node;
}

void host_calls_add_capture(struct host_calls *calls, uint32_t node, struct moment at)
{
    if (node)
        calls->nodes.items[node - 1].captured = at;
}

void host_calls_add_clone(struct host_calls *calls, uint32_t node, uint32_t original)
{
    if (node && node != original)
        calls->nodes.items[node - 1].original = original;
}

void host_calls_finish(struct host_calls *calls)
{
    launches_sort(&calls->launches);
    timeline_finish(calls->timeline);
}

struct moment host_calls_capture_of(const struct host_calls *calls, uint32_t node_number)
{
    const struct graph_node *node = &calls->nodes.items[node_number - 1];
    for (int hops = 0; node->original && hops < LONGEST_CLONE_CHAIN; hops++)
        node = &calls->nodes.items[node->original - 1];
    return node->captured;
}

static void label_as_captured(struct host_calls *calls, uint32_t node, struct task *task,
                              struct writer *writer)
{
    struct moment captured = host_calls_capture_of(calls, node);
    if (!captured.time_ns)
        return;
    struct placement placement = timeline_place(calls->timeline, captured);
    timeline_label(calls->timeline, &placement, task, writer);
}

bool host_calls_label(struct host_calls *calls, struct task_origin origin, struct task *task,
                      struct writer *writer)
{
    const struct launch *launch = launches_find(&calls->launches, origin.correlation);
    if (launch && nvtx_in_compilation(calls->timeline, launch->start_ns)) {
        writer_count(writer, "autotuning_tasks", 1);
        writer_note(writer, NOTE_INFO,
                    "The kernels that XLA tried out while compiling are left out.");
        return false;
    }
    if (origin.node)
        label_as_captured(calls, origin.node, task, writer);
    struct placement placement = {0};
    if (launch) {
        placement = timeline_place(calls->timeline, launch_moment(launch));
        if (!task->layer_id && !task->op_id)
            timeline_label(calls->timeline, &placement, task, writer);
        task->launch_ns = launch->start_ns;
        task->step_mark = placement.step_mark;
        task->instrumented = placement.is_instrumented;
    }
    /* A graph replay is a pass of its own unless a model call lies around it. */
    uint32_t key[] = {placement.pass, !placement.pass && task->graph ? origin.correlation : 0};
    task->pass = key[0] || key[1] ? intern(&calls->passes, key, sizeof key, NULL) : 0;
    return true;
}

void copy_ops_to_graph_tasks(struct task *tasks, size_t count)
{
    struct intern_table op_ids = {0};
    uint32_t previous_layer = 0, position = 0;
    for (struct task *task = tasks; task < tasks + count; task++) {
        if (task->kind == TASK_MEMSET || !task->layer_id)
            continue;
        position = task->layer_id == previous_layer ? position + 1 : 0;
        previous_layer = task->layer_id;
        uint32_t key[] = {task->layer_id, task->phase, task->kernel_id, position};
        uint32_t *op_id = intern_value(&op_ids, key, sizeof key);
        if (task->op_id)
            *op_id = task->op_id;
        else if (task->graph)
            task->op_id = *op_id;
    }
    intern_free(&op_ids);
}

void host_calls_free(struct host_calls *calls)
{
    timeline_free(calls->timeline);
    free(calls->launches.items);
    free(calls->nodes.items);
    intern_free(&calls->node_ids);
    intern_free(&calls->passes);
}
