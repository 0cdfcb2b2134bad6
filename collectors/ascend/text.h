/* Tests on the names of files, tasks and types, in any letter case. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool has_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool has_suffix(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcasecmp(text + length - suffix_length, suffix) == 0;
}

static inline const char *without_prefix(const char *text, const char *prefix)
{
    return has_prefix(text, prefix) ? text + strlen(prefix) : text;
}
