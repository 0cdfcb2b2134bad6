#include "schema/kernel_name.h"

#include "schema/util/memory.h"

#include <string.h>

/* From libstdc++, whose header for it is C++. */
// NOLINTNEXTLINE(bugprone-reserved-identifier)
char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

char *kernel_name_demangle(const char *name)
{
    char *demangled = strncmp(name, "_Z", 2) == 0 ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
    return demangled ? demangled : text_copy(name);
}

char *kernel_name_shorten(const char *full_name)
{
    if (strncmp(full_name, "void ", 5) == 0)
        full_name += 5;
    char *name = text_copy(full_name);
    if (full_name[0] != '(')
        name[strcspn(name, "<")] = '\0';
    return name;
}
