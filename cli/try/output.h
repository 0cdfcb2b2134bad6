/* A program's own output, which is shown only when it fails. */
#pragma once

#include <stddef.h>

/* The end of a file as a terminal would have shown it, without blank lines. NULL if that is
 * nothing. The caller frees it. */
char *output_last_lines(const char *path);

/* The last of such lines that names a Python exception, or NULL. One without a message, such as
 * torchrun's for a failed worker, is passed over. The caller frees it. */
char *output_find_exception(const char *lines);

/* Prints the last of such lines on stderr. NULL prints nothing. */
void output_print(const char *lines, size_t most_lines);
