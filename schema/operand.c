#include "schema/operand.h"

#include "schema/util/match.h"
#include "schema/util/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    int bits;
} dtypes[DTYPE_COUNT] = {
    [DTYPE_BOOL] = {"bool", 8},
    [DTYPE_INT4] = {"int4", 4},
    [DTYPE_INT8] = {"int8", 8},
    [DTYPE_UINT8] = {"uint8", 8},
    [DTYPE_INT16] = {"int16", 16},
    [DTYPE_UINT16] = {"uint16", 16},
    [DTYPE_INT32] = {"int32", 32},
    [DTYPE_UINT32] = {"uint32", 32},
    [DTYPE_INT64] = {"int64", 64},
    [DTYPE_UINT64] = {"uint64", 64},
    [DTYPE_FLOAT4] = {"float4", 4},
    [DTYPE_FLOAT8] = {"float8", 8},
    [DTYPE_FLOAT16] = {"float16", 16},
    [DTYPE_BFLOAT16] = {"bfloat16", 16},
    [DTYPE_FLOAT32] = {"float32", 32},
    [DTYPE_FLOAT64] = {"float64", 64},
    [DTYPE_COMPLEX64] = {"complex64", 64},
    [DTYPE_COMPLEX128] = {"complex128", 128},
};

static const char *const role_names[] = {NULL, "weight", "activation", "kv_cache"};

const char *dtype_name(enum dtype dtype)
{
    return dtypes[dtype].name;
}

int dtype_bits(enum dtype dtype)
{
    return dtypes[dtype].bits;
}

enum dtype dtype_from_name(const char *name)
{
    for (enum dtype dtype = DTYPE_UNKNOWN + 1; name && dtype < DTYPE_COUNT; dtype++)
        if (strcmp(name, dtypes[dtype].name) == 0)
            return dtype;
    return DTYPE_UNKNOWN;
}

const char *role_name(enum role role)
{
    return role_names[role];
}

enum role role_from_name(const char *name)
{
    return name_index(name, role_names, COUNT_OF(role_names), ROLE_NONE);
}

int64_t shape_elements(const struct shape *shape)
{
    int64_t elements = 1;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] < 0 || __builtin_mul_overflow(elements, shape->dims[i], &elements))
            return UNKNOWN;
    return elements;
}

int64_t operand_bytes(const struct operand *operand)
{
    int64_t elements = shape_elements(&operand->shape);
    int64_t bits;
    if (operand->value || operand->dtype == DTYPE_UNKNOWN || !is_known(elements) ||
        __builtin_mul_overflow(elements, dtype_bits(operand->dtype), &bits))
        return UNKNOWN;
    return bits / 8 + (bits % 8 != 0);
}

void operand_set_format(struct operand *operand, const char *format)
{
    snprintf(operand->format, sizeof operand->format, "%s", format ? format : "");
}

bool shape_equal(const struct shape *a, const struct shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof a->dims[0]) == 0;
}

char *shape_format(const struct shape *shape, char text[SHAPE_TEXT_BYTES])
{
    char *end = stpcpy(text, "[");
    for (int i = 0; i < shape->rank; i++)
        end += sprintf(end, "%s%" PRId64, i ? "," : "", shape->dims[i]);
    stpcpy(end, "]");
    return text;
}

bool shape_parse(const char *text, struct shape *shape)
{
    *shape = (struct shape){0};
    text += strspn(text, "[( ");
    while (text[strspn(text, "]) ")]) {
        char *end;
        errno = 0;
        int64_t dim = strtoll(text, &end, 10);
        if (end == text || errno || shape->rank == SHAPE_MAX_RANK)
            return false;
        shape->dims[shape->rank++] = dim;
        if (strncmp(end, ".0", 2) == 0) /* from a tool that holds all JSON numbers as doubles */
            end += 2;
        text = end + strspn(end, " ");
        if (*text == ',')
            text++;
        else if (text[strspn(text, "]) ")])
            return false;
    }
    return true;
}
