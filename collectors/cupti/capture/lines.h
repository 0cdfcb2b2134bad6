/* A capture's text files: on each line a keyword, then fields, with tabs between. */
#pragma once

#include "schema/util/error.h"

#include <stddef.h>
#include <stdint.h>

/* What is left of a line. A field that is missing or no number makes the line invalid. */
struct fields {
    char *rest;
    bool invalid;
};

char *field_text(struct fields *fields);
int64_t field_number(struct fields *fields);

/* A number from 0 to `max`; 0 if it is not. */
uint32_t field_index(struct fields *fields, uint32_t max);

/* A handler reads its fields, and does nothing more if they turn out invalid. */
struct line_handler {
    const char *keyword;
    void (*handle)(void *context, struct fields *fields);
};

/* `handlers` ends with a zeroed row. Other keywords are passed over, and a missing file is an empty
 * one. Lines that are invalid or cut off are added to `*invalid_lines`. */
bool lines_read(const char *path, const struct line_handler *handlers, void *context,
                int64_t *invalid_lines, struct error *error);

/* Gives one line, without its newline, to its handler. False if that found it invalid. */
bool line_dispatch(char *line, const struct line_handler *handlers, void *context);
