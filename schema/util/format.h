/* For functions that take `format, ...` as printf() does. */
#pragma once

#include "schema/util/memory.h"

#include <stdarg.h>
#include <stdio.h>

/* Formats the arguments of the function around it into an array, cut off at the array's end. */
#define FORMAT_INTO(array, format)                                                                 \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(array, sizeof(array), format, arguments);                                        \
        va_end(arguments);                                                                         \
    } while (0)

/* The same at any length, into new text at the pointer `text`. Free it. */
#define FORMAT_NEW(text, format)                                                                   \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        if (vasprintf(&(text), format, arguments) < 0)                                             \
            memory_exhausted();                                                                    \
        va_end(arguments);                                                                         \
    } while (0)
