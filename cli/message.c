#include "cli/message.h"

#include "cli/output/text.h"
#include "schema/util/clock.h"
#include "schema/util/format.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LOG_PERIOD_S = 15, USUAL_COLUMNS = 80 };

static char *progress_line; /* as the terminal shows it, or NULL */
static int64_t logged_ns;

void message_end_progress(void)
{
    if (progress_line)
        fputs("\r\033[K", stderr);
    free(progress_line);
    progress_line = NULL;
}

void message(const char *format, ...)
{
    char text[4096];
    FORMAT_INTO(text, format);
    char *safe = text_safe(text);
    message_end_progress();
    fprintf(stderr, "memprof: %s\n", safe);
    logged_ns = clock_ns(CLOCK_MONOTONIC);
    free(safe);
}

void message_progress(const char *format, ...)
{
    char text[4096];
    FORMAT_INTO(text, format);
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) {
        int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        logged_ns = logged_ns ? logged_ns : now_ns;
        if ((now_ns - logged_ns) / NS_PER_S >= LOG_PERIOD_S)
            message("%s", text);
        return;
    }
    /* A line that wraps could not be rewritten. */
    int columns = size.ws_col > sizeof "memprof: ..." ? size.ws_col : USUAL_COLUMNS;
    char *line = text_elide(text, columns - (int)sizeof "memprof: ");
    if (!progress_line || strcmp(line, progress_line) != 0)
        fprintf(stderr, "\rmemprof: %s\033[K", line);
    free(progress_line);
    progress_line = line;
}
