/* Failure reporting: a function that can fail returns false and fills the caller's error. */
#pragma once

#include <stdbool.h>

/* A cause and, where there is one, a remedy. It may quote user text, so cli makes it safe. */
struct error {
    char message[1024];
};

void error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts "context: " before the message. */
void error_prefix(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For `return FAIL(error, "...")`. A macro, so that static analysis sees the false. */
#define FAIL(error, ...) (error_set(error, __VA_ARGS__), false)
