/* The entry points that CUDA and the Python module call. */
#include "collectors/cupti/tracer/tracer.h"

#include <pthread.h>
#include <stdlib.h>

/* Called by the CUDA driver, from within cuInit. */
EXPORTED int InitializeInjection(void);

/* Called by the Python module. `repeats` is -1 for a call whose ops are being collected. */
EXPORTED void memprof_pass_begins(int repeats);
EXPORTED void memprof_request_window(void);
EXPORTED void memprof_request_pause(int milliseconds); /* memprof_request_window() ends it sooner */
EXPORTED void memprof_begin_tracing(void); /* in a trial, which ignores requests until then */
EXPORTED void memprof_capture_begins(void);
EXPORTED void memprof_thread_will_replay(void); /* before each thread's first replay */
EXPORTED void memprof_yield_cupti(void);
EXPORTED void memprof_process_ends(void); /* by a way that skips exit handlers */

/* The only environment variables of the program's that a recording keeps. */
static const char *launcher_rank(void)
{
    static const char *const names[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        const char *value = getenv(names[i]);
        if (value && !value[strspn(value, "0123456789")])
            return value;
    }
    return "";
}

static void start(void)
{
    if (state_now() != STATE_UNSTARTED)
        return;
    log_line("begin\t%s", launcher_rank());
    if (!library_load() || !watcher_start()) {
        state_change(STATE_ENDED);
        log_line("end");
    } else if (switch_begin()) {
        control->processes++;
        exit_install();
    }
    log_flush();
}

/* Threads that start here inherit the blocked signals, which so still go to the program's own. */
int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct interruptions interruptions;
    interruptions_defer(&interruptions);
    if (log_open())
        pthread_once(&once, start);
    interruptions_resume(&interruptions);
    return 1;
}

static bool enter_running_tracer(void)
{
    return state_is_running() && tracer_enter();
}

void memprof_pass_begins(int repeats)
{
    if (calls_in_capture() || !enter_running_tracer())
        return;
    switch_hold_tasks(false);
    switch_follow_recorder();
    detach_note_pass();
    pacing_pass(pacing_device(NULL), repeats);
    tracer_leave();
}

void memprof_request_window(void)
{
    if (switch_is_deferred() || !enter_running_tracer())
        return;
    pacing_request_window();
    switch_follow_recorder();
    tracer_leave();
}

void memprof_begin_tracing(void)
{
    switch_end_deferral();
    memprof_request_window();
}

void memprof_request_pause(int milliseconds)
{
    if (!enter_running_tracer())
        return;
    pacing_request_pause((int64_t)milliseconds * NS_PER_MS);
    switch_follow_recorder();
    tracer_leave();
}

void memprof_capture_begins(void)
{
    if (!enter_running_tracer())
        return;
    switch_before_capture();
    tracer_leave();
}

void memprof_thread_will_replay(void)
{
    if (!enter_running_tracer())
        return;
    switch_before_first_replay();
    tracer_leave();
}

void memprof_yield_cupti(void)
{
    if (!log_open() || !tracer_enter())
        return;
    log_line("yield\t%lld", (long long)clock_ns(CLOCK_REALTIME));
    switch_hand_over();
    log_flush();
    tracer_leave();
}

void memprof_process_ends(void)
{
    exit_finish_trace();
}
