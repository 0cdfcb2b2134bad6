/* Runs a program with the tracer inside it and a sampler beside it, and fills a capture folder. */
#pragma once

#include "collectors/cupti/folder.h"
#include "collectors/cupti/schedule.h"

struct recorder_options {
    char **program; /* ends with NULL */
    struct schedule_options schedule;
    int64_t interval_ns;        /* 0 to let the sampler choose */
    void (*on_switch)(bool on); /* told when a signal has taken effect; may be NULL */
};

/* As a shell gives them. */
enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL_BASE = 128 };

/* Returns when the program has ended, with `*status` as a shell would give it. The program keeps
 * our stdin, stdout and stderr, and gets the signals that are sent to us. False if it never ran. */
bool recorder_run(const struct recorder_options *options, const struct capture_folder *folder,
                  int *status, struct error *error);
