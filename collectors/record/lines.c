#include "collectors/record/lines.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool line_is(const struct fields *fields, const char *keyword)
{
    return strcmp(fields->keyword, keyword) == 0;
}

char *field_text(struct fields *fields)
{
    static char nothing[1];
    char *text = strsep(&fields->rest, "\t");
    fields->invalid |= !text;
    return text ? text : nothing;
}

int64_t field_number(struct fields *fields)
{
    char *text = field_text(fields), *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (end != text && !*end && !errno && number >= 0)
        return number;
    fields->invalid = true;
    return 0;
}

int64_t field_index(struct fields *fields, int64_t max)
{
    int64_t number = field_number(fields);
    fields->invalid |= number > max;
    return number > max ? 0 : number;
}

bool line_dispatch(char *line, line_handler *handle, void *context)
{
    struct fields fields = {line};
    fields.keyword = field_text(&fields);
    handle(context, &fields);
    return !fields.invalid;
}

bool lines_read(const char *path, line_handler *handle, void *context, int64_t *invalid_lines,
                struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT || FAIL(error, "%s: %s", path, strerror(errno));
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, file)) > 0;) {
        bool is_whole = line[length - 1] == '\n';
        line[length - 1] = '\0';
        *invalid_lines += !is_whole || !line_dispatch(line, handle, context);
    }
    bool ok = !ferror(file) || FAIL(error, "%s: %s", path, strerror(errno));
    free(line);
    fclose(file);
    return ok;
}
