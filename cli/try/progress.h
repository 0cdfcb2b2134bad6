/* What is going on, on stderr: one line that is rewritten on a terminal, and a new line now and
 * then in a log. */
#pragma once

#include <stdint.h>

/* Call it as often as you like; it shows only what is due. */
void progress_show(const char *title, const char *activity, int64_t steps, int64_t elapsed_ns);

/* As message(), in place of the progress line. */
void progress_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Before anything else is printed. */
void progress_clear(void);
