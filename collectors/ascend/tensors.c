#include "collectors/ascend/tensors.h"

#include "collectors/input/csv.h"
#include "schema/util/match.h"
#include "schema/util/memory.h"

enum { MAX_SLOTS = 4096 }; /* far more tensors than a task can take */

typedef ARRAY(struct operand) operand_array;

/* By prefix, so that FLOAT8 stands for FLOAT8_E4M3FN too; hence plain FLOAT comes last. */
static const struct {
    const char *prefix;
    enum dtype dtype;
} dtype_names[] = {
    {"BOOL", DTYPE_BOOL},       {"INT4", DTYPE_INT4},           {"INT8", DTYPE_INT8},
    {"INT16", DTYPE_INT16},     {"INT32", DTYPE_INT32},         {"INT64", DTYPE_INT64},
    {"UINT8", DTYPE_UINT8},     {"UINT16", DTYPE_UINT16},       {"UINT32", DTYPE_UINT32},
    {"UINT64", DTYPE_UINT64},   {"BF16", DTYPE_BFLOAT16},       {"BFLOAT16", DTYPE_BFLOAT16},
    {"DOUBLE", DTYPE_FLOAT64},  {"COMPLEX64", DTYPE_COMPLEX64}, {"COMPLEX128", DTYPE_COMPLEX128},
    {"HIFLOAT8", DTYPE_FLOAT8}, {"FLOAT4", DTYPE_FLOAT4},       {"FLOAT8", DTYPE_FLOAT8},
    {"FLOAT16", DTYPE_FLOAT16}, {"FLOAT64", DTYPE_FLOAT64},     {"FLOAT6", DTYPE_UNKNOWN},
    {"FLOAT", DTYPE_FLOAT32},
};

enum dtype tensors_dtype(const char *name)
{
    name = nocase_without(nocase_without(name, "DT_"), "NUMBER_TYPE_");
    for (size_t i = 0; i < COUNT_OF(dtype_names); i++)
        if (nocase_starts(name, dtype_names[i].prefix))
            return dtype_names[i].dtype;
    return DTYPE_UNKNOWN;
}

/* HCCL's names all end in the type's width. */
int64_t tensors_message_bytes(int64_t count, const char *type)
{
    long bits = strtol(type + strcspn(type, "123456789"), NULL, 10);
    int64_t bytes;
    return count > 0 && bits >= 8 && !__builtin_mul_overflow(count, bits / 8, &bytes) ? bytes
                                                                                      : UNKNOWN;
}

bool tensors_are_listed(const struct tensor_list *list)
{
    return !csv_is_missing(list->dtypes) || !csv_is_missing(list->shapes);
}

/* Cuts the next slot off `*list`, without the second pair of quotes that shapes come in. */
static const char *take_slot(char **list)
{
    if (!*list)
        return "";
    char *slot = strsep(list, ";");
    slot += strspn(slot, "\" \r\n");
    slot[strcspn(slot, "\"\r\n")] = '\0';
    return slot;
}

/* "FORMAT_ND" is "ND", and "NC1HWC0:1" is "NC1HWC0". */
static void set_format(struct operand *operand, const char *name)
{
    if (csv_is_missing(name) || strcmp(name, "NULL") == 0)
        return;
    operand_set_format(operand, nocase_without(name, "FORMAT_"));
    operand->format[strcspn(operand->format, ":")] = '\0';
}

/* A slot without a shape is a scalar, or an optional input that was left out. The dump tells
 * which only where it gives no type either. */
static void add_operands(operand_array *operands, const struct tensor_list *list, bool is_output)
{
    if (!tensors_are_listed(list))
        return;
    char *shapes = text_copy(list->shapes), *dtypes = text_copy(list->dtypes);
    char *formats = text_copy(list->formats);
    char *next_shape = shapes, *next_dtype = dtypes, *next_format = formats;
    for (int slot = 0; (next_shape || next_dtype) && slot < MAX_SLOTS; slot++) {
        bool has_shape_slot = next_shape;
        const char *shape = take_slot(&next_shape);
        struct operand operand = {is_output, slot, .dtype = tensors_dtype(take_slot(&next_dtype))};
        set_format(&operand, take_slot(&next_format));
        if (!*shape && operand.dtype == DTYPE_UNKNOWN)
            continue;
        if (!has_shape_slot || !shape_parse(shape, &operand.shape))
            operand.shape = (struct shape){.rank = 1, .dims = {-1}};
        *ARRAY_PUSH(operands) = operand;
    }
    free(shapes);
    free(dtypes);
    free(formats);
}

uint32_t tensors_store_signature(struct writer *writer, const char *framework_op,
                                 const char *op_type, const struct tensor_list *inputs,
                                 const struct tensor_list *outputs)
{
    operand_array operands = {0};
    add_operands(&operands, inputs, false);
    if (framework_op)
        *ARRAY_PUSH(&operands) = (struct operand){.argument = MAX_SLOTS, .value = op_type};
    add_operands(&operands, outputs, true);
    uint32_t id = writer_signature(writer, framework_op ? framework_op : op_type, operands.items,
                                   operands.count);
    free(operands.items);
    return id;
}
