/* Tests on names: in any letter case, and against lists of words. */
#pragma once

#include "schema/util/memory.h"

#include <string.h>

static inline bool text_has(const char *text, const char *part)
{
    return strstr(text, part);
}

static inline bool nocase_has(const char *text, const char *part)
{
    return strcasestr(text, part);
}

static inline bool nocase_is(const char *text, const char *other)
{
    return strcasecmp(text, other) == 0;
}

static inline bool nocase_starts(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool nocase_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && nocase_is(text + length - suffix_length, suffix);
}

static inline const char *nocase_without(const char *text, const char *prefix)
{
    return nocase_starts(text, prefix) ? text + strlen(prefix) : text;
}

/* The first word that passes: `MATCH_ANY(name, text_has, "gemm", "conv")`. NULL where none does or
 * `text` is NULL. The `words` of match_any() end with NULL. */
#define MATCH_ANY(text, test, ...) match_any(text, test, (const char *const[]){__VA_ARGS__, NULL})

static inline const char *match_any(const char *text, bool (*test)(const char *, const char *),
                                    const char *const *words)
{
    while (text && *words && !test(text, *words))
        words++;
    return text ? *words : NULL;
}

/* The place of `name` among `count` names, or `otherwise`. Any of them may be NULL. */
static inline int name_index(const char *name, const char *const *names, int count, int otherwise)
{
    for (int i = 0; i < count; i++)
        if (text_is(name, names[i]))
            return i;
    return otherwise;
}
