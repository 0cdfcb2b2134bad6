#include "cli/message.h"

#include "cli/output/text.h"

#include <stdarg.h>
#include <stdlib.h>

void message(const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char *safe = text_safe(text);
    fprintf(stderr, "memprof: %s\n", safe);
    free(safe);
}
