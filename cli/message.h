/* Progress, notes and errors, on stderr. */
#pragma once

/* Prints "memprof: ...\n" with control characters made harmless. */
void message(const char *format, ...) __attribute__((format(printf, 1, 2)));
