/* Tasks with the same name, cores and tensors. Most tasks repeat an earlier one, so their text is
 * parsed and stored once. */
#pragma once

#include "collectors/ascend/names.h"
#include "collectors/ascend/tensors.h"
#include "schema/util/intern.h"

struct dump_task;

struct task_class {
    const char *name, *op_type, *core_type;
    struct tensor_list inputs, outputs;
    int64_t blocks;
    char *kernel_name;
    char *site_key; /* the same in another run of the program, whatever it counted */

    uint32_t kernel_id; /* this and the rest are 0 until the class is first applied */
    struct scope scope;
    uint32_t signature_id;
    const char *signature_op; /* the framework's op that `signature_id` was made for, or NULL */
};

/* Empty when zeroed. */
struct task_classes {
    struct intern_table keys;
    ARRAY(struct task_class) classes;
    ARRAY(char) key;
};

uint32_t task_class_of(struct task_classes *classes, const struct dump_task *task);
struct task_class *task_class_get(const struct task_classes *classes, uint32_t id);

/* Gives the task its kind, kernel and op call, and a layer from its name if it has none.
 * `framework_op` may be NULL, and must last as long as the class. */
void task_class_apply(struct task_class *class, const char *framework_op, struct task *task,
                      struct writer *writer);

/* Forgets all classes once there are many, which bounds the memory. Ids are void afterwards. */
void task_classes_trim(struct task_classes *classes);
void task_classes_free(struct task_classes *classes);
