/* The remedies that the Python module can apply to an unmodified program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define REMEDY_AUTOTUNE "max_autotune"
#define REMEDY_BATCH "batch"
#define REMEDY_COMPILE "compile"
#define REMEDY_COMPILE_BLOCKS "compile_blocks"
#define REMEDY_GRAPHS "cuda_graphs"

/* The value of --only, as help and completion know it. */
#define REMEDY_LIST "ID,..."

extern const char *const try_remedies[];
extern const size_t try_remedy_count;

/* Whether `memprof try --only ID` takes it. */
bool try_has_remedy(const char *id);
