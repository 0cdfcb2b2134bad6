#include "collectors/cupti/capture/torch_log.h"

#include "collectors/record/lines.h"

#include <byteswap.h>
#include <string.h>

struct torch_period {
    uint32_t layer;
    int64_t calls;
    int64_t period_ns;
};

/* A process that calls exec() starts its numbers again, so a number means its latest line. */
static uint32_t *layer_of_number(struct torch_log *log, int64_t number)
{
    return intern_value(&log->layers, &number, sizeof number);
}

static uint32_t field_layer(struct torch_log *log, struct fields *fields)
{
    return *layer_of_number(log, field_number(fields));
}

static void on_layer(struct torch_log *log, struct fields *fields)
{
    int64_t number = field_number(fields);
    uint32_t parent = field_layer(log, fields);
    const char *class_name = field_text(fields), *path = field_text(fields);
    fields->invalid |= !number;
    if (fields->invalid)
        return;
    uint32_t layer = layer_tree_add(timeline_layers(log->timeline), parent, path,
                                    class_name[0] ? class_name : NULL);
    fields->invalid = !layer;
    if (layer)
        *layer_of_number(log, number) = layer;
}

static struct interval field_interval(struct fields *fields, enum span_kind kind)
{
    struct interval interval = {.thread = field_index(fields, UINT32_MAX), .kind = kind};
    interval.start_ns = field_number(fields);
    interval.end_ns = field_number(fields);
    return interval;
}

static void add_span(struct torch_log *log, struct interval span, int64_t phase)
{
    span.phase = phase == 'b' ? PHASE_BACKWARD : phase == 'o' ? PHASE_OPTIMIZER : PHASE_FORWARD;
    if (span.phase == PHASE_OPTIMIZER)
        span.layer = log->optimizer_layer;
    timeline_add_stated(log->timeline, span, NULL);
}

static void on_span(struct torch_log *log, struct fields *fields)
{
    struct interval span = field_interval(fields, SPAN_PATH);
    span.layer = field_layer(log, fields);
    char phase = field_text(fields)[0];
    if (!fields->invalid)
        add_span(log, span, phase);
}

/* Reads 16 hex digits, the lowest byte first. Gives -1 for anything else. */
static int64_t next_packed_number(const char **hex)
{
    char digits[17] = "";
    *hex += strlen(strncat(digits, *hex, 16));
    bool is_valid = strspn(digits, "0123456789abcdef") == 16;
    return is_valid ? (int64_t)bswap_64(strtoull(digits, NULL, 16)) : -1;
}

static void on_spans(struct torch_log *log, struct fields *fields)
{
    for (const char *hex = field_text(fields); *hex && !fields->invalid;) {
        int64_t thread = next_packed_number(&hex), start_ns = next_packed_number(&hex);
        int64_t end_ns = next_packed_number(&hex), layer = next_packed_number(&hex);
        int64_t phase = next_packed_number(&hex);
        fields->invalid = (thread | start_ns | end_ns | layer | phase) < 0 || thread > UINT32_MAX;
        struct interval span = {start_ns, end_ns, thread, .layer = *layer_of_number(log, layer),
                                .kind = SPAN_PATH};
        if (!fields->invalid)
            add_span(log, span, phase);
    }
}

static void on_pass(struct torch_log *log, struct fields *fields)
{
    struct interval pass = field_interval(fields, SPAN_PASS);
    pass.layer = field_layer(log, fields);
    pass.is_instrumented = field_index(fields, 1);
    if (!fields->invalid)
        timeline_add_stated(log->timeline, pass, NULL);
}

/* An op that keeps the host this long does more than launch, such as planning for a new shape. Its
 * time leaves out our logging. */
enum { SLOW_OP_NS = 5000000 };

static void on_op(struct torch_log *log, struct fields *fields)
{
    struct interval op = field_interval(fields, SPAN_OP);
    fields->invalid |= !fields->rest;
    if (fields->invalid)
        return;
    const char *name = field_text(fields);
    *ARRAY_PUSH(&log->operand_lists) = text_copy(fields->rest);
    op.op_details_id = log->operand_lists.count;
    if (op.end_ns - op.start_ns >= SLOW_OP_NS)
        *ARRAY_PUSH(&log->slow_ops) = (struct host_wait){
            .start_ns = op.start_ns, .end_ns = op.end_ns, .name = intern_keep(&log->texts, name)};
    timeline_add_stated(log->timeline, op, name);
}

/* False for a field that is no place. */
static bool take_place(struct torch_log *log, const char *field, struct source *source)
{
    const char **place = text_starts_with(field, "s:")   ? &source->user
                         : text_starts_with(field, "l:") ? &source->library
                                                         : NULL;
    if (place)
        *place = intern_keep(&log->texts, field + strlen("s:"));
    return place;
}

static void on_source(struct torch_log *log, struct fields *fields)
{
    int64_t number = field_number(fields);
    struct source source = {0};
    while (fields->rest && !fields->invalid)
        fields->invalid = !take_place(log, field_text(fields), &source);
    if (!fields->invalid)
        layer_tree_set_source(timeline_layers(log->timeline),
                              number ? *layer_of_number(log, number) : log->optimizer_layer,
                              source);
}

static void on_group(struct torch_log *log, struct fields *fields)
{
    struct interval op = field_interval(fields, SPAN_OP);
    int64_t size = field_index(fields, INT32_MAX);
    const char *ranks = field_text(fields);
    if (!fields->invalid)
        timeline_add_collective(
            log->timeline, &(struct host_span){op.thread, op.start_ns, op.end_ns - op.start_ns},
            (struct collective){NULL, UNKNOWN, size, *ranks ? ranks : NULL});
}

static void on_load(struct torch_log *log, struct fields *fields)
{
    struct host_wait load = {.start_ns = field_number(fields), .kind = WAIT_DATA_LOADING};
    load.end_ns = field_number(fields);
    const char *call = field_text(fields);
    if (fields->invalid)
        return;
    load.name = intern_keep(&log->texts, call);
    *ARRAY_PUSH(&log->loads) = load;
}

static void on_period(struct torch_log *log, struct fields *fields)
{
    uint32_t layer = field_layer(log, fields);
    int64_t calls = field_number(fields), period_ns = field_number(fields);
    if (calls && !fields->invalid)
        *ARRAY_PUSH(&log->periods) = (struct torch_period){layer, calls, period_ns};
}

static void on_rank(struct torch_log *log, struct fields *fields)
{
    int64_t rank = field_index(fields, INT32_MAX);
    if (!fields->invalid)
        log->rank = rank;
}

static void on_memory(struct torch_log *log, struct fields *fields)
{
    int64_t bytes = field_number(fields);
    if (bytes)
        log->peak_memory_bytes = bytes;
}

static void take_line(void *context, struct fields *fields)
{
    struct torch_log *log = context;
    if (line_is(fields, "spans"))
        on_spans(log, fields);
    else if (line_is(fields, "span"))
        on_span(log, fields);
    else if (line_is(fields, "op"))
        on_op(log, fields);
    else if (line_is(fields, "layer"))
        on_layer(log, fields);
    else if (line_is(fields, "source"))
        on_source(log, fields);
    else if (line_is(fields, "group"))
        on_group(log, fields);
    else if (line_is(fields, "pass"))
        on_pass(log, fields);
    else if (line_is(fields, "load"))
        on_load(log, fields);
    else if (line_is(fields, "period"))
        on_period(log, fields);
    else if (line_is(fields, "memory"))
        on_memory(log, fields);
    else if (line_is(fields, "rank"))
        on_rank(log, fields);
    else if (line_is(fields, "note"))
        writer_note(log->writer, NOTE_WARNING, "%s", field_text(fields));
}

static const char *next_part(char **rest)
{
    const char *part = strsep(rest, ":");
    return part ? part : "";
}

static bool parse_operand(char *text, struct operand *operand, int64_t *address)
{
    char direction = next_part(&text)[0];
    *operand = (struct operand){.is_output = direction == 'o'};
    operand->argument = (uint16_t)strtol(next_part(&text), NULL, 10);
    *address = 0;
    if (direction == 'v') {
        operand->value = text;
        return text != NULL;
    }
    operand->dtype = dtype_from_name(next_part(&text));
    if (!shape_parse(next_part(&text), &operand->shape) ||
        !shape_parse(next_part(&text), &operand->strides))
        return false;
    operand->role = role_from_name(next_part(&text));
    *address = strtoll(next_part(&text), NULL, 10);
    return true;
}

/* An op with an operand that we cannot hold is stored by name alone. */
static uint32_t store_op(void *context, const struct placement *op, uint32_t layer_id)
{
    struct torch_log *log = context;
    ARRAY(struct operand) operands = {0};
    ARRAY(int64_t) addresses = {0};
    struct fields fields = {log->operand_lists.items[op->op_details_id - 1]};
    struct source source = {0};
    bool is_tracked = false;
    while (fields.rest) {
        char *field = field_text(&fields);
        if (strcmp(field, "g") == 0)
            is_tracked = true;
        else if (!take_place(log, field, &source) &&
                 !parse_operand(field, ARRAY_PUSH(&operands), ARRAY_PUSH(&addresses)))
            fields.invalid = true;
    }
    size_t count = fields.invalid ? 0 : operands.count;
    uint32_t signature_id = writer_signature(log->writer, op->op_name, operands.items, count);
    uint32_t op_id = writer_op(log->writer, signature_id, layer_id, addresses.items, count);
    writer_op_source(log->writer, op_id, source);
    if (is_tracked)
        writer_autograd_op(log->writer, op_id);
    free(operands.items);
    free(addresses.items);
    return op_id;
}

bool torch_log_read(struct torch_log *log, const char *path, struct timeline *timeline,
                    struct writer *writer, int64_t *invalid_lines, struct error *error)
{
    *log = (struct torch_log){writer, timeline, .rank = UNKNOWN, .peak_memory_bytes = UNKNOWN};
    log->optimizer_layer = layer_tree_add(timeline_layers(timeline), 0, OPTIMIZER_LAYER, NULL);
    timeline_set_op_store(timeline, (struct op_store){store_op, log});
    return lines_read(path, take_line, log, invalid_lines, error);
}

void torch_log_free(struct torch_log *log)
{
    text_list_free(&log->operand_lists);
    free(log->periods.items);
    free(log->loads.items);
    free(log->slow_ops.items);
    intern_free(&log->layers);
    intern_free(&log->texts);
}

void torch_log_store_periods(const struct torch_log *log, int64_t rank)
{
    ARRAY_EACH (period, &log->periods) {
        uint32_t layer_id = layer_tree_stored_id(timeline_layers(log->timeline), period->layer);
        if (layer_id)
            writer_untraced_period(log->writer, rank, layer_id, period->calls, period->period_ns);
    }
}
