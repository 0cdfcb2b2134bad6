/* NVIDIA's libraries are opened at run time. A list of their functions, written as
 * `#define FUNCTIONS(X) X(cuInit) X(cuDeviceGet)`, gives both the pointers and their loading. */
#pragma once

#include <dlfcn.h>

/* The vendor's headers turn some names into versioned ones, such as cuDeviceGetUuid_v2. */
#define SYMBOL_TEXT(name) #name

/* Expands inside a struct. */
#define SYMBOL_FIELD(name) __typeof__(name) *(name);

/* Expands where `library`, `functions` and `missing` are in scope. */
#define SYMBOL_LOAD(name)                                                                          \
    functions->name = (__typeof__(name) *)dlsym(library, SYMBOL_TEXT(name));                       \
    missing = functions->name ? missing : #name;

/* $MEMPROF_CUPTI, else the libcupti that the loader or a CUDA toolkit has; or NULL. */
void *cupti_open_installed(void);
