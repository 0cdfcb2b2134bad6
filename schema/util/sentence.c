#include "schema/util/sentence.h"

#include "schema/util/memory.h"

#include <stdarg.h>
#include <stdio.h>

static void append(struct sentence *sentence, const char *separator, const char *format,
                   va_list arguments)
{
    char *part, *start = sentence->text;
    if (vasprintf(&part, format, arguments) < 0)
        memory_exhausted();
    sentence->text = start ? text_format("%s%s%s", start, separator, part) : text_copy(part);
    free(start);
    free(part);
}

void sentence_add(struct sentence *sentence, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(sentence, "", format, arguments);
    va_end(arguments);
}

void sentence_list(struct sentence *sentence, const char *separator, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(sentence, separator, format, arguments);
    va_end(arguments);
}
