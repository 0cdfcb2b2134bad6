#include "cli/message.h"

#include <stdarg.h>
#include <stdio.h>

void message(const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *byte = text; *byte; byte++)
        if ((unsigned char)*byte < ' ' || *byte == '\x7f')
            *byte = '?';
    fprintf(stderr, "memprof: %s\n", text);
}
