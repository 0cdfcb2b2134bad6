/* The library that CUDA and NVTX load into the program. It never stops or exits its host: on any
 * failure it leaves a note in its log and does less. state.h gives its states. */
#pragma once

#include "collectors/cupti/control.h"
#include "collectors/cupti/symbols.h"
#include "collectors/cupti/tracer/lock.h"
#include "collectors/cupti/tracer/state.h"
#include "schema/facts.h"

#include <cupti.h>

#define EXPORTED __attribute__((visibility("default")))

/* library.c: the functions of CUPTI and the driver. */

/* Only what CUPTI 12.0 has, since the program may bring its own. */
#define TRACER_CUPTI_FUNCTIONS(X)                                                                  \
    X(cuptiActivityDisable)                                                                        \
    X(cuptiActivityEnable)                                                                         \
    X(cuptiActivityFlushAll)                                                                       \
    X(cuptiActivityGetNextRecord)                                                                  \
    X(cuptiActivityGetNumDroppedRecords)                                                           \
    X(cuptiActivityRegisterCallbacks)                                                              \
    X(cuptiEnableCallback)                                                                         \
    X(cuptiFinalize)                                                                               \
    X(cuptiGetCallbackName)                                                                        \
    X(cuptiGetDeviceId)                                                                            \
    X(cuptiGetGraphNodeId)                                                                         \
    X(cuptiGetResultString)                                                                        \
    X(cuptiGetVersion)                                                                             \
    X(cuptiSubscribe)                                                                              \
    X(cuptiUnsubscribe)

/* Only for detach.c, and missing from drivers before 12.5. */
#define TRACER_EVENT_FUNCTIONS(X)                                                                  \
    X(cuCtxRecordEvent) X(cuEventCreate) X(cuEventDestroy) X(cuEventQuery)

struct tracer_functions {
    TRACER_CUPTI_FUNCTIONS(SYMBOL_FIELD)
    TRACER_EVENT_FUNCTIONS(SYMBOL_FIELD)
    SYMBOL_FIELD(cuDeviceGetUuid)
};

extern struct tracer_functions nvidia;

/* Fills `nvidia`, or logs a note that says why it cannot. */
bool library_load(void);

/* Logs a failed call as a note. True for success. */
bool cupti_check(CUptiResult result, const char *what);

/* switch.c: moves between the running states. Its lock covers every call to CUPTI that is not an
 * answer to one of CUPTI's own callbacks. */

/* Attaches CUPTI, and starts tracing if the recorder wants that. On failure the tracer has ended.
 */
bool switch_begin(void);

/* These may wait long for the lock, so they are not for callbacks. */
void switch_follow_recorder(void);
void switch_before_capture(void); /* attaches CUPTI, which then reports the new graph's nodes */
void switch_before_first_replay(void);

/* Under `memprof try`, CUPTI stays out of the process until its steps have been timed. */
bool switch_is_deferred(void);
void switch_end_deferral(void);

void switch_hand_over(void); /* ends the tracer, and frees CUPTI for another profiler */

/* Tasks are not traced while a graph is built, since CUPTI would go on instrumenting that graph. */
void switch_hold_tasks(bool hold);

/* A launching thread stops tracing by itself, so that no launch is half traced. */
void switch_before_launch(void);

/* As a synchronising call returns. CUPTI may be detached afterwards. */
void switch_after_wait(void);

/* For the watcher thread: its regular turn, and its last one in STATE_ENDING. */
void switch_poll(bool flush);
void switch_finish(void);

/* Waits until no other thread is switching. False if one is stuck. Async-signal-safe. */
bool switch_await_quiet(void);

/* Keeps a child from inheriting a lock that our thread holds inside CUPTI or libc. */
void switch_before_fork(void);
void switch_after_fork(void);

/* watcher.c: the tracer's own thread, which follows the recorder and collects records. */
bool watcher_start(void);
void watcher_wake(void); /* async-signal-safe */

/* exit.c: ends the trace as the process exits. */
void exit_install(void);
void exit_renew_warning(void); /* from the watcher thread, under the switch's lock */
void exit_finish_trace(void);
bool exit_interrupted_a_launch(void);

/* detach.c: decides from these events whether CUPTI may be detached between capture windows. */
void detach_forbid(void);
void detach_note_context(CUcontext context);
void detach_expect_capture(void);
void detach_note_capture(void);
void detach_note_instantiation(void);
void detach_note_pass(void);
void detach_note_replayer(void);
void detach_note_replay(void);
void detach_note_launch(void);
void detach_note_gap(bool replays_are_watched); /* the tracing of tasks has just stopped */
bool detach_is_planned(void);
bool detach_needs_tracing(void); /* even though the capture window has closed */

/* From the exit callback of a driver call. False if it is not safe now. */
bool detach_cupti(void);

/* log.c: this process's PID.cuda, described in capture/cuda_log.h. Safe from any thread. */

/* Set by log_open(). */
extern struct control *control;

/* False outside a recording. May be called again. */
bool log_open(void);
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Cheap, and never waits for a thread that is logging tasks. */
void log_launch(uint32_t correlation, int64_t time_ns);

void log_flush_launches(void);
void log_flush(void);

/* The number by which lines refer to a name; 0 on failure. Sets `*added`, which may be NULL, to
 * true for a new name. */
uint32_t log_name(const char *text, bool *added);

/* For a thread in exit(). Async-signal-safe. */
void log_release_own_locks(void);

/* activity.c: the tasks that ran on the device. */
bool activity_register(void);
bool activity_enable(bool on);
bool activity_is_enabled(void);
void activity_flush(bool even_unfinished);
uint64_t activity_task_count(void); /* logged so far */

/* After cuptiFinalize(), which does not return its buffers. */
void activity_forget(void);

/* callbacks.c: the subscription to CUPTI's callbacks. */
bool callbacks_subscribe(void);
void callbacks_watch_launches(bool on);
void callbacks_unsubscribe(void);

/* From a callback: ignores all others until they are opened. Fails while another runs. */
bool callbacks_close(void);
void callbacks_open(void);

/* CUPTI counts from 1 each time that it is attached. This numbers a process's calls throughout. */
uint32_t callbacks_correlation(uint32_t cupti_id);

/* calls.c: the driver calls that launch tasks, wait for them and build graphs. */
enum call_role {
    CALL_OTHER,
    CALL_LAUNCH,
    CALL_COPY, /* a launch that may also block */
    CALL_REPLAY,
    CALL_SYNCHRONISE,
    CALL_ALLOCATE,
    CALL_BEGIN_CAPTURE,
    CALL_END_CAPTURE,
    CALL_INSTANTIATE,
    CALL_DESTROY_GRAPH,
};

void calls_handle(const CUpti_CallbackData *call, enum call_role role);
bool calls_in_capture(void);

/* Logs a wait that ends now, unless it was short. */
void calls_log_wait(int64_t start_ns, enum wait_kind kind, const char *name);

/* Whether this thread is known to be in the middle of a launch. Async-signal-safe. */
bool calls_in_launch(void);
void calls_forget_launch(void); /* whose return may now go unreported */

/* graphs.c: how often each executable graph has been replayed. */
struct replay_history {
    int replays;
    int64_t last_replay_ns; /* CLOCK_MONOTONIC */
};

/* Counts this replay, and gives the history before it. */
struct replay_history graphs_count_replay(CUgraphExec handle);
void graphs_forget(CUgraphExec handle);

/* nvtx.c: forgets the names of open ranges, which are in the parent's log. */
void nvtx_after_fork(void);

/* pacing.c: holds the program back, briefly, where work would otherwise go unsampled. */

/* Finds or claims the device's slot, which has the recorder start its sampler. Without a context it
 * gives this thread's latest device. May be NULL. */
struct device_control *pacing_device(CUcontext context);
void pacing_context(struct device_control *device); /* one has just been created */
void pacing_launch(struct device_control *device);
void pacing_kernel(struct device_control *device, const char *name); /* after pacing_launch() */

/* A model call begins. `repeats` counts the earlier ones of the same work. */
void pacing_pass(struct device_control *device, int repeats);

/* The same for a replay, `period_ns` after the graph's last. */
void pacing_replay(struct device_control *device, int repeats, int64_t period_ns);

/* Ask the recorder to open a capture window, or to interrupt one, and wait for its answer. */
void pacing_request_window(void);
void pacing_request_pause(int64_t duration_ns);
