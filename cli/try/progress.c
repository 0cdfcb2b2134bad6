#include "cli/try/progress.h"

#include "cli/message.h"
#include "cli/output/text.h"
#include "schema/util/clock.h"
#include "schema/util/format.h"
#include "schema/util/memory.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { TERMINAL_PERIOD_MS = 200, LOG_PERIOD_MS = 15000, USUAL_COLUMNS = 80 };

static bool is_showing;
static int64_t shown_at_ns;

void progress_clear(void)
{
    if (is_showing)
        fputs("\r\033[K", stderr);
    is_showing = false;
}

void progress_show(const char *title, const char *activity, int64_t steps, int64_t elapsed_ns)
{
    struct winsize size;
    bool is_terminal = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if ((now_ns - shown_at_ns) / NS_PER_MS < (is_terminal ? TERMINAL_PERIOD_MS : LOG_PERIOD_MS))
        return;
    shown_at_ns = now_ns;

    char step[32] = "";
    if (steps)
        snprintf(step, sizeof step, ", step %" PRId64, steps);
    char *line =
        text_format("%s: %s%s, %" PRId64 " s", title, activity, step, elapsed_ns / NS_PER_S);
    if (is_terminal) {
        /* A line that wraps could not be rewritten. */
        int columns = size.ws_col > sizeof "memprof: ..." ? size.ws_col : USUAL_COLUMNS;
        char *fitted = text_elide(line, columns - (int)sizeof "memprof: ");
        fprintf(stderr, "\rmemprof: %s\033[K", fitted);
        is_showing = true;
        free(fitted);
    } else {
        message("%s", line);
    }
    free(line);
}

void progress_say(const char *format, ...)
{
    char text[4096];
    FORMAT_INTO(text, format);
    progress_clear();
    message("%s", text);
    shown_at_ns = clock_ns(CLOCK_MONOTONIC);
}
