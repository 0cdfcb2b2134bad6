#include "collectors/cupti/symbols.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static void *open_in(const char *toolkit, const char *name)
{
    static const char *const folders[] = {"lib64", "extras/CUPTI/lib64", "lib"};
    void *library = NULL;
    for (size_t i = 0; toolkit && !library && i < sizeof folders / sizeof folders[0]; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s/%s", toolkit, folders[i], name);
        library = dlopen(path, RTLD_NOW);
    }
    return library;
}

void *cupti_open_installed(void)
{
    const char *chosen = getenv("MEMPROF_CUPTI");
    if (chosen && chosen[0])
        return dlopen(chosen, RTLD_NOW);

    static const char *const names[] = {"libcupti.so.13", "libcupti.so.12"};
    void *library = NULL;
    for (size_t i = 0; !library && i < sizeof names / sizeof names[0]; i++) {
        library = open_in(getenv("CUDA_HOME"), names[i]);
        library = library ? library : dlopen(names[i], RTLD_NOW);
        library = library ? library : open_in("/usr/local/cuda", names[i]);
    }
    return library;
}
