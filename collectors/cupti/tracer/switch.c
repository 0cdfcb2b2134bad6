/* Turns tracing on and off as the recorder says, and takes CUPTI in and out of the process. */
#include "collectors/cupti/tracer/tracer.h"

#include <stdlib.h>

enum { POLL_NS = 100 * NS_PER_US };

/* For callers that the lock's holder cannot be waiting for. Attaching CUPTI can take seconds. */
static const int64_t long_patience_ns = 10 * PATIENCE_NS;

static struct lock switch_lock;
static struct interruptions holder_interruptions;
static atomic_bool is_held;      /* see switch_hold_tasks() */
static atomic_bool is_deferred;  /* see switch_end_deferral() */
static atomic_bool is_switching; /* the state may be ahead of what CUPTI has been told */

/* No signal handler runs on the holder, so exit() never finds a switch half made by its caller. */
static bool lock_switch(int64_t patience_ns)
{
    struct interruptions interruptions;
    interruptions_defer(&interruptions);
    bool is_taken = lock_take_within(&switch_lock, patience_ns);
    if (is_taken)
        holder_interruptions = interruptions;
    else
        interruptions_resume(&interruptions);
    return is_taken;
}

static void unlock_switch(void)
{
    struct interruptions interruptions = holder_interruptions;
    lock_release(&switch_lock);
    interruptions_resume(&interruptions);
}

/* The state is read after the lock is taken, and exit.c reads the lock after it sets the state. So
 * either we see the exit, or it waits for us. */
static bool lock_if_running(int64_t patience_ns)
{
    if (!state_is_running() || !lock_switch(patience_ns))
        return false;
    if (state_is_running())
        return true;
    unlock_switch();
    return false;
}

bool switch_await_quiet(void)
{
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
    while (switch_lock.owner && switch_lock.owner != thread_id_uncached() &&
           clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        sleep_ns(POLL_NS);
    return !switch_lock.owner;
}

static void end_log(void)
{
    log_line("end");
    log_flush();
    state_change(STATE_ENDED);
}

/* Fails where another client has taken CUPTI, and then this process is traced no more. */
static void attach_cupti(void)
{
    if (state_now() != STATE_DETACHED || is_deferred)
        return;
    if (callbacks_subscribe() && activity_register())
        state_change(STATE_STANDBY);
    else
        end_log();
}

static void stop_tasks(bool replays_are_watched)
{
    activity_enable(false);
    detach_note_gap(replays_are_watched);
}

/* One state at a time, so that launches are watched for as long as they may be traced. An exit
 * that begins meanwhile stops it at the next step. */
static void set_tracing(bool on)
{
    bool wants_tasks = on && !is_held;
    is_switching = true;
    if (on)
        attach_cupti();
    if (on && state_now() == STATE_STANDBY && state_change(STATE_WATCHING))
        callbacks_watch_launches(true);
    if (wants_tasks && state_now() == STATE_WATCHING && state_change(STATE_TRACING))
        activity_enable(true);
    if (!wants_tasks && state_now() == STATE_TRACING && state_change(STATE_WATCHING))
        stop_tasks(on);
    if (!on && state_now() == STATE_WATCHING && state_change(STATE_STANDBY))
        callbacks_watch_launches(false);
    is_switching = false;
}

static bool wants_tracing(void)
{
    return control->tracing || detach_needs_tracing();
}

/* The wait is short, since the lock's holder may be waiting in CUPTI for our callback to end. */
void switch_hold_tasks(bool hold)
{
    if (is_held == hold || calls_in_capture())
        return;
    is_held = hold;
    if (!lock_if_running(PATIENCE_NS))
        return;
    if (state_now() >= STATE_WATCHING)
        set_tracing(true);
    unlock_switch();
}

void switch_before_launch(void)
{
    detach_note_launch();
    switch_hold_tasks(!wants_tracing());
}

void switch_after_wait(void)
{
    if (control->tracing || !detach_is_planned() || !lock_if_running(0))
        return;
    if (state_now() != STATE_DETACHED && detach_cupti())
        state_change(STATE_DETACHED);
    unlock_switch();
}

/* Each model call comes here. With nothing to switch, it does not wait for the lock, which the
 * watcher thread holds for milliseconds while it collects records. */
void switch_follow_recorder(void)
{
    bool is_tracing = state_now() == STATE_TRACING && !is_switching;
    if ((is_tracing && control->tracing) || !lock_if_running(long_patience_ns))
        return;
    if (!calls_in_capture())
        set_tracing(wants_tracing());
    unlock_switch();
}

void switch_poll(bool flush)
{
    if (!lock_if_running(PATIENCE_NS))
        return;
    if (!calls_in_capture()) {
        set_tracing(wants_tracing());
        if (flush && state_is_running())
            activity_flush(false);
    }
    exit_renew_warning();
    unlock_switch();
}

/* Taking the lock lets a detach that is under way finish first. */
void switch_before_capture(void)
{
    detach_expect_capture();
    if (!lock_if_running(long_patience_ns))
        return;
    attach_cupti();
    unlock_switch();
}

void switch_before_first_replay(void)
{
    detach_note_replayer();
    if (lock_if_running(long_patience_ns))
        unlock_switch();
}

bool switch_begin(void)
{
    if (!lock_switch(long_patience_ns))
        return false;
    if (state_change(STATE_DETACHED)) {
        is_deferred = getenv("MEMPROF_TRIAL") != NULL;
        attach_cupti();
        set_tracing(wants_tracing());
    }
    unlock_switch();
    return state_is_running();
}

bool switch_is_deferred(void)
{
    return is_deferred;
}

void switch_end_deferral(void)
{
    is_deferred = false;
}

void switch_hand_over(void)
{
    if (!lock_switch(long_patience_ns))
        return;
    enum tracer_state before = state_now();
    if (before == STATE_UNSTARTED) {
        state_change(STATE_ENDED);
    } else if (state_is_running() && state_change(STATE_ENDING)) {
        activity_flush(true);
        activity_enable(false);
        if (before >= STATE_WATCHING)
            callbacks_watch_launches(false);
        if (before != STATE_DETACHED)
            callbacks_unsubscribe();
        end_log();
    }
    unlock_switch();
}

/* An interrupted launch may hold one of CUPTI's locks for ever, so then CUPTI is not asked. The log
 * gets no end line, from which its reader knows that tasks may be missing. */
void switch_finish(void)
{
    log_flush(); /* in case CUPTI never returns */
    if (!lock_switch(PATIENCE_NS))
        return;
    if (state_now() == STATE_ENDING && !exit_interrupted_a_launch()) {
        activity_flush(true);
        end_log();
    }
    state_change(STATE_ENDED);
    unlock_switch();
}

static _Thread_local bool is_locked_for_fork;

void switch_before_fork(void)
{
    is_locked_for_fork = lock_if_running(PATIENCE_NS);
}

void switch_after_fork(void)
{
    if (is_locked_for_fork)
        unlock_switch();
}
