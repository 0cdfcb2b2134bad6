#pragma once

#include <stddef.h>

/* The name that was probably meant by a mistyped one, or NULL. */
const char *suggest_name(const char *typed, const char *const *names, size_t count);
