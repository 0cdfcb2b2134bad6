/* Runs the user's program as time(1) does: it keeps our stdin, stdout and stderr, and gets the
 * signals that are sent to us. Also runs a profiler's own tools beside or after it. */
#pragma once

#include "schema/util/error.h"
#include "schema/util/memory.h"

#include <signal.h>
#include <stdint.h>

/* As a shell gives them. */
enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL_BASE = 128 };

/* From the status that wait() gives. */
int shell_status(int wait_status);

/* Settings are entries NAME=VALUE that a child gets in place of ours of those names.
 * This adds what makes Python load our module and write into `folder`. */
bool settings_add_python(text_list *settings, const char *recorder_name, const char *folder,
                         struct error *error);

/* Makes Python load our module, with nothing to record. */
bool settings_add_python_path(text_list *settings, struct error *error);

/* Takes the user's place for a program that runs unattended. That program has no terminal, gets
 * none of our signals, and leaves no process behind. */
struct supervisor {
    text_list settings;      /* beside the recorder's */
    const char *input_path;  /* NULL for our own stdin */
    const char *output_path; /* for stdout and stderr */
    /* Called every few milliseconds. True has the program killed. */
    bool (*wants_end)(void *context);
    void *context;
    const volatile sig_atomic_t *stop_signal; /* not 0 once the user wants memprof to stop */
};

struct program {
    bool *switched_on;                   /* if not NULL, SIGUSR1 flips it and is not passed on */
    int status;                          /* as a shell would give it */
    const struct supervisor *supervisor; /* or NULL */
    pid_t pid;
    sigset_t held, mask_before;
};

/* From here to program_release_signals(), no signal that would be passed on can end memprof. */
void program_hold_signals(struct program *program);

/* Drops those that are pending: the signal that ended the program must not end us too. */
void program_release_signals(const struct program *program);

bool program_start(struct program *program, char **command, const text_list *settings,
                   struct error *error);

/* Waits up to 5 ms and passes on a signal that comes. False once `status` is set. */
bool program_is_running(struct program *program);

/* Starts a tool in a process group of its own, with no input and its output added to a file.
 * -1 on failure. */
pid_t tool_start(const struct program *program, const char *const *command,
                 const text_list *settings, const char *log_path, struct error *error);

enum tool_state { TOOL_RUNNING, TOOL_SUCCEEDED, TOOL_FAILED, TOOL_INTERRUPTED };

/* Waits up to 5 ms. TOOL_INTERRUPTED means that the user wants memprof to stop. Call tool_kill()
 * when done with a tool, whatever its state. */
enum tool_state tool_poll(const struct program *program, pid_t tool);

/* Ends the tool and all that it started. */
void tool_kill(pid_t tool);

/* Where a tool that exports a profile writes its output, inside its folder. */
#define EXPORT_LOG "export.log"

/* The last error in that log, else its last line, or NULL. The caller frees it. */
char *tool_last_words(const char *folder);
