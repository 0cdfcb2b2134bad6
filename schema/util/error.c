#include "schema/util/error.h"

#include "schema/util/format.h"

#include <stdio.h>
#include <string.h>

void error_set(struct error *error, const char *format, ...)
{
    FORMAT_INTO(error->message, format);
}

void error_prefix(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    FORMAT_INTO(error->message, format);
    size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof error->message - used, ": %s", cause.message);
}
