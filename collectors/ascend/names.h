/* What the name of an Ascend task tells: its kernel, its op type and, in a graph, its layer. */
#pragma once

#include "schema/writer.h"

bool core_is_collective(const char *core_type);

/* Without the scope, and without the serial numbers that differ in each call of a collective.
 * The caller frees it. */
char *name_of_kernel(const char *task_name, bool is_collective);

/* For a dump that has no column of op types. The caller frees it. */
char *name_of_op_type(const char *kernel_name);

struct scope {
    uint32_t layer_id;
    enum phase phase;
};

/* Reads MindSpore's "Default/net-AlexNet/conv3-Conv2d/Conv2D-op24" and the node names of ONNX and
 * TensorFlow, and stores their layers. All is 0 for a name without a scope. */
struct scope name_store_scope(const char *task_name, struct writer *writer);
