/* Readable kernel names. The caller frees both results. */
#pragma once

/* A name that is not mangled comes back as it is. */
char *kernel_name_demangle(const char *name);

/* Drops the return type, namespaces, parameters and most template arguments of a demangled name. */
char *kernel_name_shorten(const char *full_name);
