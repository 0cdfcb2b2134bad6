/* What `record`, `sweep` and `doctor` ask of each way to profile a program. */
#pragma once

#include "collectors/importer.h"
#include "collectors/record/checkup.h"
#include "collectors/record/folder.h"
#include "collectors/record/program.h"
#include "collectors/record/schedule.h"

/* Names the recorder to use. The Python module reads it too, to know which hooks to install. */
#define RECORDER_VARIABLE "MEMPROF_RECORDER"

struct recorder_options {
    char **program; /* ends with NULL */
    struct schedule_options schedule;
    int64_t interval_ns;                 /* 0 to let the sampler choose */
    int64_t export_timeout_ns;           /* 0 for the default */
    const struct supervisor *supervisor; /* NULL where the user attends to the program */
    /* Tells the user how the recording is going. Never NULL. */
    void (*tell)(const char *format, ...) __attribute__((format(printf, 1, 2)));
};

struct recording {
    int status; /* the program's, as a shell would give it */
    bool has_tasks;
    bool has_raw_data; /* which the user can still export, so the folder must stay */
};

struct recorder {
    const char *name;
    const char *device;             /* "an NVIDIA GPU" */
    const char *refused_options[4]; /* of `record`; ends with NULL */
    bool loads_python; /* puts our module into the program, so that `try` can change it */
    /* Whether this is the one for `command`, which ends with NULL, on this machine. */
    bool (*suits)(const char *const *command);
    /* Fills the folder, and returns when the program has ended. False if it never ran. */
    bool (*run)(const struct recorder_options *options, const struct capture_folder *folder,
                struct recording *recording, struct error *error);
    /* Why a folder holds no task, as far as its files say, or NULL. The caller frees it. */
    char *(*explain_emptiness)(const char *folder);
    const struct importer *importer; /* reads the folder */
    /* Finds out whether `command` can be recorded, without running it. It may be empty. */
    void (*check)(const char *const *command, struct checkup *checkup);
};

extern const struct recorder cupti_recorder;
extern const struct recorder torch_npu_recorder;
extern const struct recorder msprof_recorder;
