/* The arguments that a trace records for its ops. Most ops launch nothing, and which do is known
 * only at the end, so arguments are kept packed, each distinct list once. */
#pragma once

#include "collectors/trace/node.h"
#include "schema/util/intern.h"
#include "schema/writer.h"

/* Empty when zeroed. */
struct argument_lists {
    struct intern_table packed;
    ARRAY(char) scratch;
};

/* From an op event's "args". 0 where it has no shapes. */
uint32_t arguments_pack(struct argument_lists *lists, const struct node *args);

/* Stores the signature of an op with that list, which may be 0. */
uint32_t arguments_store(const struct argument_lists *lists, uint32_t id, const char *op_name,
                         struct writer *writer);

void arguments_free(struct argument_lists *lists);

/* From a C++ element type ("c10::Half") or a ScalarType's name ("Half"). */
enum dtype dtype_from_torch(const char *name);
