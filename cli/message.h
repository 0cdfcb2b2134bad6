/* Progress, notes and errors, on stderr. */
#pragma once

/* Prints "memprof: ...\n" with control characters made harmless, in place of any progress line. */
void message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One line that is rewritten on a terminal, and a new line now and then in a log. Call it as often
 * as you like, and end it before anything but a message is printed. */
void message_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void message_end_progress(void);
