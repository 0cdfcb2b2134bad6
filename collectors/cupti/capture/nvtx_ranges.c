#include "collectors/cupti/capture/nvtx_ranges.h"

#include "collectors/trace/gpu.h"

#include <string.h>

void nvtx_ranges_begin(struct nvtx_ranges *ranges)
{
    *ranges = (struct nvtx_ranges){timeline_new()};
}

static void add_named(struct nvtx_ranges *ranges, struct host_span span, enum span_kind kind,
                      const char *name, size_t length)
{
    char *label = text_format("%.*s", (int)length, name);
    span.name = label;
    span.kind = kind;
    timeline_add_span(ranges->timeline, &span);
    free(label);
}

/* NULL where the range has no such field. */
static const char *xla_field(const char *name, const char *key, size_t *length)
{
    const char *value = strstr(name, key);
    if (!value)
        return NULL;
    value += strlen(key);
    *length = strcspn(value, ",#");
    return value;
}

/* "Thunk:#name=jit(step)/dense/dot_general,hlo_op=gemm.1#": its scope is the layer. */
static void add_xla_thunk(struct nvtx_ranges *ranges, struct host_span span)
{
    size_t length;
    const char *source = xla_field(span.name, "#name=", &length);
    const char *scope_end = source ? memrchr(source, '/', length) : NULL;
    if (scope_end && memchr(source, '/', scope_end - source))
        add_named(ranges, span, SPAN_PATH, source, scope_end - source);
    const char *op = xla_field(span.name, "hlo_op=", &length);
    if (op)
        add_named(ranges, span, SPAN_OP, op, length);
}

static void add_xla_range(struct nvtx_ranges *ranges, struct host_span span)
{
    size_t length;
    const char *module = xla_field(span.name, "XlaModule:#hlo_module=", &length);
    if (module)
        add_named(ranges, span, SPAN_PATH, module, length);
    else if (strncmp(span.name, "Thunk:", strlen("Thunk:")) == 0)
        add_xla_thunk(ranges, span);
    else if (strncmp(span.name, "XlaCompile:", strlen("XlaCompile:")) == 0)
        *ARRAY_PUSH(&ranges->compilations.all) =
            (struct interval){{span.start_ns}, span.start_ns + span.duration_ns};
}

/* PyTorch's emit_nvtx writes "aten::addmm, seq = 17, op_id = 386, sizes = ...". A backward node
 * has the seq of its forward op, and no "::" in its name. */
static void add_torch_op(struct nvtx_ranges *ranges, struct host_span span)
{
    size_t length = strcspn(span.name, ",");
    const char *sequence = strstr(span.name, ", seq = ");
    if (sequence)
        span.sequence = strtoll(sequence + strlen(", seq = "), NULL, 10);
    span.is_backward = sequence && memmem(span.name, length, "Backward", strlen("Backward"));
    add_named(ranges, span, SPAN_OP, span.name, length);
}

void nvtx_ranges_add(struct nvtx_ranges *ranges, struct host_moment start, int64_t end_ns,
                     const char *domain, const char *name)
{
    struct host_span span = {start.thread,
                             start.time_ns,
                             end_ns - start.time_ns,
                             name,
                             .kind = domain && gpu_is_library_domain(domain) ? SPAN_OP : SPAN_RANGE,
                             .sequence = -1};
    if (domain && strcmp(domain, "TSL") == 0)
        add_xla_range(ranges, span);
    else if (strstr(name, ", op_id = "))
        add_torch_op(ranges, span);
    else
        timeline_add_span(ranges->timeline, &span);
}

void nvtx_ranges_finish(struct nvtx_ranges *ranges)
{
    timeline_finish(ranges->timeline);
    intervals_sort(&ranges->compilations);
    ranges->op_ids = allocate(timeline_span_count(ranges->timeline) + 1, sizeof *ranges->op_ids);
}

void nvtx_ranges_label(struct nvtx_ranges *ranges, struct host_moment at, struct task *task,
                       struct writer *writer)
{
    struct placement place = timeline_place(ranges->timeline, at.thread, at.time_ns, writer);
    uint32_t *op_id = &ranges->op_ids[place.op_call];
    if (place.op_call && !*op_id)
        *op_id = writer_op(writer, writer_signature(writer, place.op_name, NULL, 0), place.layer_id,
                           NULL, 0);
    task->op_id = *op_id;
    task->layer_id = place.layer_id;
    task->phase = place.phase;
}

uint32_t nvtx_ranges_pass(struct nvtx_ranges *ranges, struct host_moment at, struct writer *writer)
{
    return timeline_place(ranges->timeline, at.thread, at.time_ns, writer).pass;
}

bool nvtx_ranges_in_compilation(const struct nvtx_ranges *ranges, int64_t time_ns)
{
    return intervals_innermost(&ranges->compilations, (struct host_moment){time_ns}) != NULL;
}

void nvtx_ranges_free(struct nvtx_ranges *ranges)
{
    timeline_free(ranges->timeline);
    free(ranges->compilations.all.items);
    free(ranges->op_ids);
}
