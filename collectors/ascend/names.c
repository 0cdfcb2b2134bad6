#include "collectors/ascend/names.h"

#include "schema/util/match.h"
#include "schema/util/memory.h"

#include <ctype.h>

enum { MAX_PATH_BYTES = 1024 };

bool core_is_collective(const char *core_type)
{
    return strcasecmp(core_type, "HCCL") == 0 || strcasecmp(core_type, "COMMUNICATION") == 0;
}

/* One slash is not enough: the compiler names the parts of an op that it splits "Op/PART". */
static bool has_scope(const char *task_name)
{
    const char *last = strrchr(task_name, '/');
    return last && last[1] &&
           (last != strchr(task_name, '/') || nocase_starts(task_name, "Default/"));
}

char *name_of_kernel(const char *task_name, bool is_collective)
{
    char *name = text_copy(has_scope(task_name) ? strrchr(task_name, '/') + 1 : task_name);
    char *serial = is_collective ? strstr(name, "__") : NULL;
    if (serial && serial > name)
        *serial = '\0';
    return name;
}

/* The forms are "aclnnMm_MatMulCommon_MatMulV2", "Conv2D-op24", "trans_Cast_12" and "TopKV231". */
char *name_of_op_type(const char *kernel_name)
{
    const char *last_part = strrchr(kernel_name, '_');
    if (nocase_starts(kernel_name, "aclnn") && last_part && last_part[1])
        return text_copy(last_part + 1);
    char *type = text_copy(nocase_without(kernel_name, "trans_"));
    char *end = strstr(type, "-op");
    if (!end) {
        end = type + strlen(type);
        while (end > type && (isdigit((unsigned char)end[-1]) || end[-1] == '_'))
            end--;
        end += end > type && end[-1] == 'V' && isdigit((unsigned char)*end);
    }
    if (end > type)
        *end = '\0';
    return type;
}

/* The scope of one op's derivative: "gradMatMul", "Grad_MatMul" or "MatMul_grad". */
static bool is_derivative(const char *part)
{
    return (nocase_starts(part, "grad") && isupper((unsigned char)part[4 + (part[4] == '_')])) ||
           strstr(part, "_grad");
}

/* Appends "attribute-Class" or a plain name to `path`, and stores that layer. ONNX repeats the
 * name of a container in those of its items: "layer1/layer1.0". */
static uint32_t descend(char path[MAX_PATH_BYTES], char *part, const char *previous,
                        uint32_t parent_id, struct writer *writer)
{
    char *class_name = strrchr(part, '-');
    if (class_name && class_name > part && isalpha((unsigned char)class_name[1]))
        *class_name++ = '\0';
    else
        class_name = NULL;
    size_t repeated = strlen(previous), used = strlen(path);
    if (repeated && strncmp(part, previous, repeated) == 0 && part[repeated] == '.')
        part += repeated + 1;
    if (used + strlen(part) + 2 > MAX_PATH_BYTES)
        return parent_id;
    stpcpy(stpcpy(path + used, used ? "." : ""), part);
    return writer_layer(writer, path, class_name, parent_id);
}

struct scope name_store_scope(const char *task_name, struct writer *writer)
{
    struct scope scope = {0};
    if (!has_scope(task_name))
        return scope;
    if (strcasestr(task_name, "/optimizer-"))
        return (struct scope){.phase = PHASE_OPTIMIZER};

    char *parts = text_copy(task_name), *rest, path[MAX_PATH_BYTES] = "";
    const char *previous = "";
    *strrchr(parts, '/') = '\0';
    /* MindSpore's two roots may carry a prefix, as in "recompute_Default". */
    for (char *part = strtok_r(parts, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        if (nocase_ends(part, "Gradients")) {
            scope.phase = PHASE_BACKWARD;
        } else if (scope.phase == PHASE_BACKWARD && is_derivative(part)) {
            break;
        } else if (!nocase_ends(part, "Default")) {
            scope.layer_id = descend(path, part, previous, scope.layer_id, writer);
            previous = part;
        }
    }
    free(parts);
    if (scope.layer_id && !scope.phase)
        scope.phase = PHASE_FORWARD;
    return scope;
}
