#include "tests/support/script.h"

#include "schema/util/intern.h"
#include "tests/support/builder.h"
#include "tests/support/support.h"

#include <string.h>

enum { STEPS = 5, MAX_OPERANDS = 8, QUEUED_NS = 10000 };

struct player {
    struct builder *builder;
    struct intern_table tensor_names;
    enum dtype dtype;
    uint32_t op_id; /* the latest */
};

static enum role role_of(const char *name)
{
    if (name[0] == 'w')
        return ROLE_WEIGHT;
    return strncmp(name, "kv", 2) == 0 ? ROLE_KV_CACHE : ROLE_NONE;
}

static void parse_tensor(char *word, struct operand *operand)
{
    operand->role = role_of(strsep(&word, ":"));
    assert_true(shape_parse(strsep(&word, "/"), &operand->shape));
    assert_true(!word || shape_parse(word, &operand->strides));
}

static uint32_t write_op(struct player *player, const struct script_op *op, int block,
                         uint32_t layer_id)
{
    struct operand operands[MAX_OPERANDS] = {0};
    int64_t addresses[MAX_OPERANDS];
    size_t count = 0;
    bool is_output = false;
    int argument = 0;
    char *text = text_copy(op->tensors), *rest = text;
    for (char *mark = text; (mark = strchr(mark, '#'));)
        *mark = (char)('0' + player->builder->task.step_mark);
    for (char *word; (word = strsep(&rest, " "));) {
        if (word[0] == '>') {
            is_output = true;
            argument = 0;
            continue;
        }
        operands[count] = (struct operand){.is_output = is_output, .argument = argument++};
        if (word[0] == '=') {
            operands[count].value = word + 1;
            addresses[count++] = 0;
            continue;
        }
        operands[count].dtype = player->dtype;
        parse_tensor(word, &operands[count]);
        const char *name = format("%d.%s", block, word);
        addresses[count++] = (int64_t)intern_text(&player->tensor_names, name, NULL) << 36;
    }
    struct writer *writer = player->builder->writer;
    uint32_t signature_id = writer_signature(writer, op->name, operands, count);
    free(text);
    uint32_t op_id = writer_op(writer, signature_id, layer_id, addresses, count);
    if (op->is_tracked)
        writer_autograd_op(writer, op_id);
    return op_id;
}

static struct metric_values metrics_of(const struct script_op *op)
{
    struct metric_values metrics = metric_values_unknown();
    if (op->load_us > 0) {
        metrics.of[METRIC_MTE2_NS] = op->load_us * 1e3;
        metrics.of[METRIC_VECTOR_NS] = op->compute_us * 1e3;
    } else {
        metrics.of[METRIC_L2_REQUEST_BYTES] = op->request_mb * 1e6;
        metrics.of[METRIC_SM_ACTIVE] = op->sm_active;
        metrics.of[METRIC_TENSOR_ACTIVE] = op->tensor_active;
        metrics.of[METRIC_ISSUE_ACTIVE] = op->issue_active;
    }
    return metrics;
}

/* The host runs ahead of the device, but for a task that the device waits for. */
static void write_task(struct player *player, const struct script_op *op, int block)
{
    struct builder *builder = player->builder;
    const char *layer = op->layer ? format("net.%d.%s", block, op->layer) : format("net.%d", block);
    layer = op->layer && !*op->layer ? NULL : layer;
    struct metric_values metrics = metrics_of(op);
    builder->task.metrics = op->load_us > 0 || op->request_mb > 0 ? &metrics : NULL;
    builder->config.grid[0] = op->blocks ? op->blocks : UNKNOWN;
    builder->gap_ns = llround(op->wait_us * 1e3);

    struct task *task = &builder->task;
    task->kind = op->kind;
    task->copy_bytes = op->message_mb > 0 ? llround(op->message_mb * 1e6) : UNKNOWN;
    task->phase = op->phase ? op->phase : PHASE_FORWARD;
    if (op->tensors && *op->tensors)
        player->op_id = write_op(player, op, block, builder_layer(builder, layer));
    task->op_id = op->tensors ? player->op_id : 0;
    task->duration_ns = llround(op->time_us * 1e3);
    if (op->wait_us > 0)
        task->launch_ns = task->start_ns + builder->gap_ns - QUEUED_NS;
    bool is_measured = op->read_mb > 0;
    builder_task(builder, op->name, layer, is_measured ? op->read_mb * 1e6 : NAN,
                 is_measured ? op->write_mb * 1e6 : NAN);
    builder->task.metrics = NULL;
}

static void describe_run(struct builder *builder, const struct script *script)
{
    struct writer *writer = builder->writer;
    const struct device *device = device_find(script->device ? script->device : "H100");
    assert_non_null(device);
    *writer_device(writer) = *device;
    writer_source(writer, "script", device->level);
    if (!script->is_import) {
        writer_recorded(writer);
        writer_untraced_period(writer, 0, builder_layer(builder, "net"), STEPS,
                               script->untraced_us > 0 ? llround(script->untraced_us * 1e3)
                                                       : builder->task.start_ns / STEPS);
    }
    if (script->peak_memory_mb > 0)
        writer_count(writer, COUNTER_PEAK_MEMORY_BYTES, llround(script->peak_memory_mb * 1e6));
    struct error error;
    assert_true(query_run(builder->db, &error,
                          "UPDATE session SET batch = ? WHERE id = (SELECT max(id) FROM session)",
                          "i", script->batch ? script->batch : UNKNOWN));
}

void script_run(struct script script)
{
    struct player player = {.builder = builder_begin("script"),
                            .dtype = script.is_float32 ? DTYPE_FLOAT32 : DTYPE_BFLOAT16};
    struct task *task = &player.builder->task;
    task->start_ns = QUEUED_NS;
    task->stretch = !script.is_import;
    for (int step = 1; step <= STEPS; step++) {
        task->step_mark = task->pass = step;
        task->launch_ns = task->start_ns - QUEUED_NS;
        for (int block = 0; block == 0 || block < script.blocks; block++) {
            if (step == STEPS - 1 && block == 1)
                task->start_ns += llround(script.hiccup_us * 1e3);
            for (size_t i = 0; i < script.op_count; i++)
                write_task(&player, &script.ops[i], block);
        }
    }
    describe_run(player.builder, &script);
    intern_free(&player.tensor_names);
    builder_end(player.builder);
}
