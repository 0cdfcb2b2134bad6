/* The library that CUDA and NVTX load into the program. It never stops or exits its host: on any
 * failure it leaves a note in its log and does less. */
#pragma once

#include "collectors/cupti/control.h"
#include "collectors/cupti/symbols.h"

#include <cupti.h>

#define EXPORTED __attribute__((visibility("default")))

/* Only what CUPTI 12.0 has, since the program may bring its own. */
#define TRACER_CUPTI_FUNCTIONS(X)                                                                  \
    X(cuptiActivityDisable)                                                                        \
    X(cuptiActivityEnable)                                                                         \
    X(cuptiActivityFlushAll)                                                                       \
    X(cuptiActivityGetNextRecord)                                                                  \
    X(cuptiActivityGetNumDroppedRecords)                                                           \
    X(cuptiActivityRegisterCallbacks)                                                              \
    X(cuptiEnableCallback)                                                                         \
    X(cuptiGetCallbackName)                                                                        \
    X(cuptiGetDeviceId)                                                                            \
    X(cuptiGetGraphNodeId)                                                                         \
    X(cuptiGetResultString)                                                                        \
    X(cuptiGetVersion)                                                                             \
    X(cuptiSubscribe)                                                                              \
    X(cuptiUnsubscribe)

struct tracer_functions {
    TRACER_CUPTI_FUNCTIONS(SYMBOL_FIELD)
    SYMBOL_FIELD(cuDeviceGetUuid)
};

extern struct tracer_functions nvidia;

/* Set by log_open(). */
extern struct control *control;

/* Logs a failed call as a note. True for success. */
bool cupti_check(CUptiResult result, const char *what);

/* Suspends or resumes the tracing of tasks from a callback. It is suspended while a graph is built,
 * since CUPTI goes on instrumenting a graph that was built under tracing. And a thread that is
 * launching follows the recorder's switch itself, so that no launch is half traced. */
void tracer_hold_tasks(bool hold);

/* log.c: this process's PID.cuda. All of it is safe from any thread. */

/* False outside a recording. May be called again. */
bool log_open(void);
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_flush(void);

/* The number by which lines refer to a name; 0 if memory ran out. `added` may be NULL. */
uint32_t log_name(const char *text, bool *added);

int thread_id(void);

/* activity.c: the tasks that ran on the device. */
bool activity_register(void);
bool activity_enable(bool on);
void activity_flush(bool even_unfinished);

/* callbacks.c: the host calls that launched them, and graph captures. */
bool callbacks_subscribe(void);
void callbacks_watch_launches(bool on);
void callbacks_unsubscribe(void);
bool callbacks_in_capture(void);

/* pacing.c: holds the program back, briefly, where work would otherwise go unsampled. */

/* Finds or claims the device's slot, which has the recorder start its sampler. May be NULL. */
struct device_control *pacing_device(CUcontext context);
void pacing_launch(struct device_control *device);

/* A model call begins. `repeats` counts the earlier ones of the same work. */
void pacing_pass(struct device_control *device, int repeats);

/* The same for a replay, `period_ns` after the graph's last. */
void pacing_replay(struct device_control *device, int repeats, int64_t period_ns);

/* Asks for tracing, and waits for the answer. */
void pacing_request_look(void);
