#include "collectors/join/nvtx.h"

#include "collectors/join/spans.h"
#include "collectors/join/torch_sizes.h"
#include "schema/util/match.h"
#include "schema/util/utf8.h"

bool nvtx_is_library_domain(const char *text)
{
    return MATCH_ANY(text, nocase_starts, "NCCL", "CCCL", "NVSHMEM", "cuBLAS", "cuDNN", "cuFFT",
                     "cuSPARSE");
}

static void add_named(struct timeline *timeline, struct host_span span, enum span_kind kind,
                      const char *name, size_t length)
{
    char label[1024];
    length = utf8_cut_length(name, length, sizeof label - 1);
    *(char *)mempcpy(label, name, length) = '\0';
    span.name = label;
    span.kind = kind;
    timeline_add_span(timeline, &span);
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
static void add_xla_thunk(struct timeline *timeline, struct host_span span)
{
    size_t length;
    const char *source = xla_field(span.name, "#name=", &length);
    const char *scope_end = source ? memrchr(source, '/', length) : NULL;
    if (scope_end && memchr(source, '/', scope_end - source))
        add_named(timeline, span, SPAN_PATH, source, scope_end - source);
    const char *op = xla_field(span.name, "hlo_op=", &length);
    if (op)
        add_named(timeline, span, SPAN_OP, op, length);
}

static void add_xla_range(struct timeline *timeline, struct host_span span)
{
    size_t length;
    const char *module = xla_field(span.name, "XlaModule:#hlo_module=", &length);
    if (module)
        add_named(timeline, span, SPAN_PATH, module, length);
    else if (text_starts_with(span.name, "Thunk:"))
        add_xla_thunk(timeline, span);
    else if (text_starts_with(span.name, "XlaCompile:"))
        intervals_add(&timeline->compilations,
                      (struct interval){span.start_ns, span.start_ns + span.duration_ns});
}

static uint32_t store_sized_op(void *context, const struct placement *placement, uint32_t layer_id)
{
    struct timeline *timeline = context;
    uintptr_t key[] = {(uintptr_t)placement->op_name, placement->op_details_id};
    uint32_t *signature_id = intern_value(&timeline->signatures, key, sizeof key);
    if (!*signature_id)
        *signature_id = torch_sizes_store(placement->op_name,
                                          intern_key(&timeline->sizes, placement->op_details_id),
                                          timeline->sizes_writer);
    return writer_op(timeline->sizes_writer, *signature_id, layer_id, NULL, 0);
}

void nvtx_keep_sizes(struct timeline *timeline, struct writer *writer)
{
    timeline->sizes_writer = writer;
    timeline_set_op_store(timeline, (struct op_store){store_sized_op, timeline});
}

/* "FSDP::pre_forward (PATH)" and "FSDP::post_forward (PATH)" stand before and after the work of
 * a module, so together they make a range around it. */
static void add_sharded_module(struct timeline *timeline, struct host_span hook, size_t length)
{
    static const char before[] = "FSDP::pre_forward (", after[] = "FSDP::post_forward (";
    bool is_before = text_starts_with(hook.name, before);
    if ((!is_before && !text_starts_with(hook.name, after)) || hook.name[length - 1] != ')')
        return;
    const char *path = hook.name + strlen(is_before ? before : after);
    size_t path_length = hook.name + length - 1 - path;
    bool added;
    uint32_t id = intern(&timeline->sharded, path, path_length, &added);
    if (added)
        ARRAY_PUSH(&timeline->entered)->time_ns = UNKNOWN;
    struct moment *entered = &timeline->entered.items[id - 1];
    struct host_span call = {hook.thread, entered->time_ns, .sequence = -1};
    if (!is_before && is_known(entered->time_ns) && entered->thread == hook.thread &&
        !__builtin_sub_overflow(hook.start_ns, call.start_ns, &call.duration_ns) &&
        !__builtin_add_overflow(call.duration_ns, hook.duration_ns, &call.duration_ns))
        add_named(timeline, call, SPAN_RANGE, path, path_length);
    *entered = (struct moment){is_before ? hook.start_ns : UNKNOWN, hook.thread};
}

/* PyTorch's emit_nvtx writes "aten::addmm, seq = 17, op_id = 386, sizes = ...". A backward node
 * has the seq of its forward op. The user's record_function labels get an op_id too. */
static void add_torch_range(struct timeline *timeline, struct host_span span)
{
    size_t length = strcspn(span.name, ",");
    const char *sequence = strstr(span.name, ", seq = ");
    if (sequence)
        span.sequence = strtoll(sequence + strlen(", seq = "), NULL, 10);
    span.is_backward = sequence && memmem(span.name, length, "Backward", strlen("Backward"));
    bool is_op =
        sequence || memmem(span.name, length, "::", 2) || text_starts_with(span.name, "triton_");
    size_t sizes_length;
    const char *sizes = timeline->sizes_writer ? torch_sizes_find(span.name, &sizes_length) : NULL;
    if (sizes && is_op)
        span.op_details_id = intern(&timeline->sizes, sizes, sizes_length, NULL);
    add_sharded_module(timeline, span, length);
    add_named(timeline, span, is_op ? SPAN_OP : SPAN_RANGE, span.name, length);
}

void nvtx_add_range(struct timeline *timeline, struct host_span range, const char *domain)
{
    range.kind = domain && (!domain[0] || nvtx_is_library_domain(domain)) ? SPAN_OP : SPAN_RANGE;
    range.sequence = -1;
    if (domain && strcmp(domain, "TSL") == 0)
        add_xla_range(timeline, range);
    else if (strstr(range.name, ", op_id = ") || strstr(range.name, ", seq = ") ||
             text_starts_with(range.name, "aten::"))
        add_torch_range(timeline, range);
    else
        timeline_add_span(timeline, &range);
}

bool nvtx_in_compilation(const struct timeline *timeline, int64_t time_ns)
{
    return intervals_innermost(&timeline->compilations, (struct moment){time_ns}) != NULL;
}
