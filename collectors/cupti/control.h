/* How the processes of a recording meet: one private folder, named by $MEMPROF_CAPTURE.
 *
 *   control      this file's struct, mapped by everyone; the recorder holds a lock on it
 *   run          from the recorder: when tracing was on
 *   cupti        from the first tracer: a link to the libcupti that it uses
 *   model        from the Python module: empty, once a torch.nn.Module has got a parameter
 *   PID.cuda     from the tracer inside each process of the program
 *   PID.torch    from the Python module inside each process of the program
 *   N.device     from the sampler of the Nth device that the program used
 *   N.samples    from the same: as collectors/samples/sample.h describes
 *   N.metrics    from the same: those of the samples that have further metrics, with them
 *
 * All but the first and the samples are lines of tab-separated fields, described where they are
 * read, in capture/. Times are nanoseconds of CLOCK_REALTIME, which is also CUPTI's clock. */
#pragma once

#include "collectors/samples/sample.h"
#include "schema/util/clock.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define CAPTURE_VARIABLE "MEMPROF_CAPTURE"
#define CONTROL_FILE "control"
#define MODEL_FILE "model"

enum { CONTROL_BYTES = 4096, MAX_DEVICES = 32 };

enum sampler_state {
    SAMPLER_ASLEEP, /* or not yet started; a launch wakes it, and waits */
    SAMPLER_RUNNING,
    SAMPLER_CATCHING_UP, /* after a burst; only work never seen before waits for it */
    SAMPLER_UNAVAILABLE,
};

/* When the wide set of counters is sampled, as $MEMPROF_COUNTERS says. */
enum wide_use { WIDE_AUTO, WIDE_NEVER, WIDE_ALWAYS };

/* collectors/cupti/sampler/wide.h explains the opening and the bursts. */
enum wide_request {
    WIDE_REQUEST_NONE,
    WIDE_REQUEST_REVIEW,          /* end the opening if its tasks were short */
    WIDE_REQUEST_REVIEW_OR_BURST, /* the same, and outside the opening take a burst */
    WIDE_REQUEST_END_OPENING,
    WIDE_REQUEST_BURST,
};

struct device_control {
    atomic_ullong key; /* device_key(); 0 while the slot is free */
    atomic_int state;
    atomic_uchar is_prepared; /* a new context waits for this: calibration needs the GPU alone */
    atomic_uint launches;
    /* A tracer asks for a burst of fine samples by storing how long its repeating work takes, and
     * waits until the sampler has put 0 back. */
    atomic_llong burst_period_ns;

    /* A tracer stores a request, and waits until the sampler has put WIDE_REQUEST_NONE back. */
    atomic_int wide_request;
    atomic_llong wide_period_ns; /* of the work that a burst is for, or 0 if that is unknown */
    atomic_uchar offers_wide_burst;
    atomic_uchar has_lost_wide_burst; /* until a tracer has taken note, and will ask again */
    atomic_uchar is_opening;
    atomic_ullong
        counted_launches; /* of kernels, in the opening or while no model has been called */
};

struct control {
    /* The Python module reads these two by their offsets, 0 and 1. */
    atomic_uchar tracing;
    atomic_uchar graph_captures; /* under way, in all processes */

    atomic_uchar finished;        /* the program has ended */
    atomic_uchar grants_requests; /* the recorder would open or pause a window if asked */
    atomic_uchar window_is_near;  /* samplers get ready, so as not to hold the program back */
    atomic_uchar has_model;       /* a sampler has found MODEL_FILE */
    atomic_uint window_requests;
    /* A tracer asks for tracing to pause, so that a few steps can be timed without it, by storing
     * how long that may take. The recorder puts 0 back, whether or not it agrees. */
    atomic_llong pause_request_ns;
    int64_t fixed_interval_ns; /* from --interval, or 0 */
    enum wide_use wide_use;

    /* Sums over all processes, from which the recorder judges whether it is still learning. */
    atomic_uint processes;
    atomic_ullong tasks;
    atomic_ullong kernels;
    atomic_ullong passes;
    atomic_ullong novelties; /* kernel names, graphs and model inputs seen for the first time */
    atomic_ullong sample_bytes;

    struct device_control devices[MAX_DEVICES];
};

_Static_assert(sizeof(struct control) <= CONTROL_BYTES, "control fits its file");

/* Half of a GPU's UUID: the same in every process, whatever CUDA_VISIBLE_DEVICES says. */
static inline uint64_t device_key(const char uuid[16])
{
    uint64_t key;
    memcpy(&key, uuid, sizeof key);
    return key | 1;
}

/* Maps the control file of a capture folder, CONTROL_BYTES of it, or gives NULL. */
struct control *control_attach(const char *folder);

/* False once the recorder has gone, however it went. */
bool control_has_recorder(const char *folder);
