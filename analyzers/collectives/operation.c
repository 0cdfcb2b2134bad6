#include "analyzers/collectives/operation.h"

#include "schema/util/match.h"

#include <ctype.h>
#include <string.h>

/* The first that fits is taken. */
static const struct operation operations[] = {
    {"reduce_scatter", "reducescatter", .rounds = 1, .has_parts = true, .needs_all = true},
    {"all_reduce", "allreduce", .rounds = 2, .needs_all = true},
    {"all_reduce", "crossdevicereduce", .rounds = 2, .needs_all = true}, /* vLLM */
    {"all_gather", "allgather", .rounds = 1, .has_parts = true, .needs_all = true},
    {"all_to_all", "alltoall", .rounds = 1, .needs_all = true, .is_uneven = true},
    {"barrier", "barrier", .needs_all = true},
    {"broadcast", "broadcast", .whole = 1},
    {"send_recv", "sendrecv", .whole = 1},
    {"send", "send", .whole = 1},
    {"recv", "recv", .whole = 1},
    {"recv", "receive", .whole = 1},
    {"gather", "gather", .rounds = 1, .has_parts = true},
    {"scatter", "scatter", .rounds = 1, .has_parts = true},
    {"reduce", "reduce", .whole = 1},
    {NULL, ""},
};

const struct operation *operation_named(const char *name)
{
    char letters[128];
    size_t length = 0;
    for (; name && *name && length < sizeof letters - 1; name++)
        if (isalpha((unsigned char)*name))
            letters[length++] = (char)tolower((unsigned char)*name);
    letters[length] = '\0';
    const struct operation *operation = operations;
    while (!strstr(letters, operation->mark))
        operation++;
    return operation;
}

double operation_bus_factor(const struct operation *operation, int64_t group_size)
{
    if (operation->whole)
        return operation->whole;
    return operation->rounds && group_size > 0 ? operation->rounds * (1 - 1.0 / group_size) : NAN;
}

double operation_message_bytes(const struct operation *operation, const struct signature *op,
                               int64_t *group_size)
{
    /* The tensors of a list are one buffer. */
    double least_bytes = NAN, most_bytes = NAN, bytes = 0;
    const struct operand *end = op->operands + op->operand_count;
    for (const struct operand *tensor = op->operands; tensor && tensor < end; tensor++) {
        if (tensor->value)
            continue;
        if (!is_known(operand_bytes(tensor)))
            return NAN;
        bytes += operand_bytes(tensor);
        if (tensor + 1 < end && tensor[1].argument == tensor->argument &&
            tensor[1].is_output == tensor->is_output)
            continue;
        least_bytes = fmin(least_bytes, bytes);
        most_bytes = fmax(most_bytes, bytes);
        bytes = 0;
    }
    if (!operation->has_parts)
        return most_bytes;
    if (!(most_bytes > least_bytes))
        return *group_size > 0 ? least_bytes * *group_size : NAN;
    if (!is_known(*group_size) && fmod(most_bytes, least_bytes) == 0)
        *group_size = known_from_real(most_bytes / least_bytes);
    return most_bytes;
}

static const char *first_in(const char *name, const char *const *words)
{
    /* Sends and receives have one kernel, whatever its name goes on to say. */
    const char *word = match_any(name, text_has, words);
    return word && strstr(name, "nccl") && !strstr(name, "SendRecv") ? word + strlen("_") : NULL;
}

const char *kernel_algorithm(const char *kernel_name)
{
    static const char *const words[] = {"_NVLS_TREE", "_NVLS", "_COLLNET", "_PAT",
                                        "_TREE",      "_RING", NULL};
    return first_in(kernel_name, words);
}

/* NCCL runs every protocol in the kernels that it names after LL, so that word shows nothing. */
const char *kernel_protocol(const char *kernel_name)
{
    return first_in(kernel_name, (const char *const[]){"_LL128", "_SIMPLE", NULL});
}
