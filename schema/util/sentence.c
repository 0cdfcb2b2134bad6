#include "schema/util/sentence.h"

#include "schema/util/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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

char *text_replace(const char *text, const char *part, const char *replacement)
{
    struct sentence result = {0};
    for (const char *found; (found = strstr(text, part)); text = found + strlen(part))
        sentence_add(&result, "%.*s%s", (int)(found - text), text, replacement);
    sentence_add(&result, "%s", text);
    return result.text;
}
