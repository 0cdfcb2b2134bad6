#include "schema/util/sentence.h"

#include "schema/util/format.h"

#include <string.h>

/* Frees `part`. */
static void append(struct sentence *sentence, const char *separator, char *part)
{
    char *start = sentence->text;
    sentence->text = start ? text_format("%s%s%s", start, separator, part) : text_copy(part);
    free(start);
    free(part);
}

void sentence_add(struct sentence *sentence, const char *format, ...)
{
    char *part;
    FORMAT_NEW(part, format);
    append(sentence, "", part);
}

void sentence_list(struct sentence *sentence, const char *separator, const char *format, ...)
{
    char *part;
    FORMAT_NEW(part, format);
    append(sentence, separator, part);
}

char *text_replace(const char *text, const char *part, const char *replacement)
{
    struct sentence result = {0};
    for (const char *found; (found = strstr(text, part)); text = found + strlen(part))
        sentence_add(&result, "%.*s%s", (int)(found - text), text, replacement);
    sentence_add(&result, "%s", text);
    return result.text;
}
