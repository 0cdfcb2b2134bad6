#include "collectors/record/checkup.h"

#include "collectors/record/command.h"
#include "collectors/record/parts.h"
#include "schema/util/format.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

void checkup_report(struct checkup *checkup, const char *check, const char *result,
                    const char *format, ...)
{
    char detail[PATH_MAX];
    FORMAT_INTO(detail, format);
    checkup->failures += strcmp(result, "failed") == 0;
    checkup->show(checkup->context, (struct finding){check, result, detail});
}

bool checkup_part(struct checkup *checkup, const char *name)
{
    struct error error;
    char *path = part_find(name, &error);
    bool found = path != NULL;
    checkup_report(checkup, "build", found ? "ok" : "failed", "%s", found ? path : error.message);
    free(path);
    return found;
}

char *checkup_program(struct checkup *checkup, const char *name)
{
    char *path = command_find_executable(name);
    if (!path)
        checkup_report(checkup, "program", "failed", "%s was not found, or is not executable",
                       name);
    return path;
}
