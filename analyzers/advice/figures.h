/* What a rule found, as named values. They are stored, and wording.c puts them into sentences. */
#pragma once

#include "schema/query.h"

/* A name that ends in _bytes, _bytes_per_s, _ns, _percent or _ratio has that unit. Others are
 * counts or text. */
struct figure {
    const char *name;
    double value; /* NAN for text */
    char *text;
};

struct figures {
    ARRAY(struct figure) list;
};

/* FIGURES(out, SET(list_bytes, bytes), SET(op, name)). Text is copied, and what is unknown is left
 * out. A name that is there already gets the new value. */
#define FIGURES(figures, ...) figures_add(figures, NAMED_VALUES(__VA_ARGS__))
void figures_add(struct figures *figures, const struct named_value *values);
void figures_free(struct figures *figures);

/* Fills in a pattern. The caller frees the result.
 *   {name}       the figure, in its unit
 *   {name.1}     the same with one decimal
 *   {name:noun}  a count and the noun, in the plural unless the count is 1
 *   {?name}      nothing, but the figure counts as missing if it is 0
 *   [a] [a|b]    a, but nothing or b if a figure in a is missing; these do not nest */
char *figures_format(const struct figures *figures, const char *pattern);
