/* A GPU's energy counter and PCIe link, read through NVML. */
#pragma once

#include "collectors/cupti/control.h"
#include "collectors/cupti/sampler/nvidia.h"

#include <pthread.h>
#include <stdio.h>

struct energy_watch {
    const struct control *control;
    CUuuid uuid;
    FILE *log;
    pthread_t thread;
    bool started;
};

/* Logs the link, and each change of the counter while tracing is on, from a thread, since a reading
 * can take milliseconds. Does nothing where NVML or the counter is missing. */
void energy_watch_start(struct energy_watch *watch);

/* Returns once the recording has finished. */
void energy_watch_join(struct energy_watch *watch);
