/* A capture's text files: on each line a keyword, then fields, with tabs between. */
#pragma once

#include "schema/util/error.h"

#include <stddef.h>
#include <stdint.h>

/* What is left of a line. A field that is missing or no number makes the line invalid. */
struct fields {
    char *rest;
    bool invalid;
    const char *keyword;
};

bool line_is(const struct fields *fields, const char *keyword);

char *field_text(struct fields *fields);
int64_t field_number(struct fields *fields);

/* A number from 0 to `max`; 0 if it is not. */
int64_t field_index(struct fields *fields, int64_t max);

/* Passes over keywords that it does not know, and does nothing with fields that turn out invalid.
 */
typedef void line_handler(void *context, struct fields *fields);

/* A missing file is an empty one. Lines that are invalid or cut off are added to `*invalid_lines`.
 */
bool lines_read(const char *path, line_handler *handle, void *context, int64_t *invalid_lines,
                struct error *error);

/* Gives one line, without its newline, to the handler. False if that found it invalid. */
bool line_dispatch(char *line, line_handler *handle, void *context);
