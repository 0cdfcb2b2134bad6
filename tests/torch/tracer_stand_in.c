/* Stands in for the injected library. It logs each call to $MEMPROF_CAPTURE/calls. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

void memprof_pass_begins(int repeats);
void memprof_request_window(void);
void memprof_request_pause(int duration_ms);
void memprof_begin_tracing(void);
void memprof_process_ends(void);
void memprof_capture_begins(void);
void memprof_thread_will_replay(void);
void memprof_yield_cupti(void);

static void log_call(const char *name, int argument)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/calls", getenv("MEMPROF_CAPTURE"));
    FILE *file = fopen(path, "a");
    if (!file)
        abort();
    fprintf(file, "%s %d\n", name, argument);
    fclose(file);
}

void memprof_pass_begins(int repeats)
{
    log_call("pass_begins", repeats);
}

/* With $GRANT_REQUESTS, tracing is switched as a recorder would switch it. */
static void grant(bool tracing)
{
    FILE *control = getenv("GRANT_REQUESTS") ? fopen("control", "r+") : NULL;
    if (control) {
        fputc(tracing, control);
        fclose(control);
    }
}

void memprof_request_pause(int duration_ms)
{
    log_call("request_pause", duration_ms);
    grant(false);
}

void memprof_request_window(void)
{
    log_call("request_window", 0);
    grant(true);
}

void memprof_capture_begins(void)
{
    log_call("capture_begins", 0);
}

void memprof_thread_will_replay(void)
{
    log_call("thread_will_replay", 0);
}

void memprof_yield_cupti(void)
{
    log_call("yield_cupti", 0);
}

void memprof_begin_tracing(void)
{
    log_call("begin_tracing", 0);
}

void memprof_process_ends(void)
{
    log_call("process_ends", 0);
}
