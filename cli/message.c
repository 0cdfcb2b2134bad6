#include "cli/message.h"

#include "cli/output/text.h"
#include "schema/util/format.h"

#include <stdlib.h>

void message(const char *format, ...)
{
    char text[4096];
    FORMAT_INTO(text, format);
    char *safe = text_safe(text);
    fprintf(stderr, "memprof: %s\n", safe);
    free(safe);
}
