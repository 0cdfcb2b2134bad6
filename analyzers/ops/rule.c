#include "analyzers/ops/rule.h"

#include <ctype.h>
#include <string.h>

static const struct op_rule unknown_rule = {.op_class = OP_UNKNOWN};

static const struct op_rule *find_in(const struct op_rule *rules, const char *name, size_t length)
{
    for (const struct op_rule *rule = rules; rule->name; rule++) {
        if (rule->name[0] != name[0])
            continue;
        size_t fixed = strcspn(rule->name, "*");
        bool fits = rule->name[fixed] ? length >= fixed : length == fixed;
        if (fits && strncmp(name, rule->name, fixed) == 0)
            return rule;
    }
    return NULL;
}

static const struct op_rule *find_torch_op(const char *name, bool *is_in_place)
{
    const char *scope_end = strrchr(name, ':');
    const char *bare = scope_end ? scope_end + 1 : name;
    size_t length = strcspn(bare, ".");
    *is_in_place = length > 1 && bare[length - 1] == '_' && bare[length - 2] != '_';
    length -= *is_in_place;

    if (strncmp(name, "aten::", strlen("aten::")) == 0) {
        const struct op_rule *rule = find_in(aten_rules, bare, length);
        return rule ? rule : find_in(elementwise_rules, bare, length);
    }
    const struct op_rule *rule = find_in(extension_rules, name, bare - name + length);
    return rule ? rule : find_in(extension_rules, bare, length);
}

/* A type goes by its longest leading words that have a row, so that "Relu" stands for "ReluV2",
 * "ReluGrad" and "Relu13" too. */
static const struct op_rule *find_ascend_type(const char *type)
{
    const struct op_rule *best = NULL;
    size_t best_length = 0;
    for (const struct op_rule *rule = ascend_rules; rule->name; rule++) {
        if (rule->name[0] != type[0])
            continue;
        size_t length = strlen(rule->name);
        if (length > best_length && strncasecmp(type, rule->name, length) == 0 &&
            !islower((unsigned char)type[length])) {
            best = rule;
            best_length = length;
        }
    }
    return best;
}

/* The type is the last part of a name to start with a capital: "aclnnMm_MatMulCommon_MatMulV2",
 * "trans_Cast_12". */
static const char *type_in_kernel_name(const char *name)
{
    const char *type = name;
    for (const char *at = name; (at = strchr(at, '_')); at++)
        if (isupper((unsigned char)at[1]))
            type = at + 1;
    return type;
}

const struct op_rule *op_rule_find(const char *name, const char *ascend_kernel, bool *is_in_place)
{
    const struct op_rule *rule;
    *is_in_place = false;
    if (ascend_kernel) {
        rule = find_ascend_type(type_in_kernel_name(ascend_kernel));
        rule = rule ? rule : find_ascend_type(name);
    } else {
        rule = find_torch_op(name, is_in_place);
    }
    return rule ? rule : &unknown_rule;
}
