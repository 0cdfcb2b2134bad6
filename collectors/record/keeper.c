#include "collectors/record/keeper.h"

#include "collectors/record/program.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* /proc/PID/stat starts "PID (NAME) STATE PARENT", and the name may hold any character. */
static pid_t parent_of(pid_t pid)
{
    char path[32], text[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int file = open(path, O_RDONLY);
    if (file < 0)
        return -1;
    const char *name_end = read(file, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(file);
    return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : -1;
}

/* A child's id is not reused until we have waited for it, so this cannot hit another process. */
static int kill_children(void)
{
    int killed = 0;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        killed += pid > 0 && parent_of(pid) == getpid() && kill(pid, SIGKILL) == 0;
    }
    if (processes)
        closedir(processes);
    return killed;
}

/* Our copy of a pipe's writing end would keep its reader from seeing the end of input. */
static void close_inherited(void)
{
    DIR *files = opendir("/proc/self/fd");
    for (const struct dirent *entry; files && (entry = readdir(files));) {
        int file = (int)strtol(entry->d_name, NULL, 10);
        if (file != dirfd(files))
            close(file);
    }
    if (files)
        closedir(files);
}

static int wait_for_end(pid_t program, const sigset_t *awaited)
{
    while (sigwaitinfo(awaited, NULL) != SIGTERM) {
        int status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == program)
                return shell_status(status);
    }
    return STATUS_SIGNAL_BASE + SIGKILL;
}

static _Noreturn void keep(program_starter *start, void *context, pid_t parent, int report)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    pid_t program = getppid() == parent ? start(context) : -1;
    int cause = program < 0 ? errno : 0;
    signal(SIGPIPE, SIG_IGN);
    bool is_reported = write(report, &cause, sizeof cause) == sizeof cause;
    close_inherited();
    int status = program > 0 && is_reported ? wait_for_end(program, &awaited) : STATUS_CANNOT_RUN;
    /* The children of each one that dies become ours. */
    for (int killed; (killed = kill_children());)
        while (killed--)
            wait(NULL);
    _exit(status);
}

pid_t keeper_start(program_starter *start, void *context)
{
    int ends[2], cause = ECHILD;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    pid_t parent = getpid(), keeper = fork();
    if (keeper == 0)
        keep(start, context, parent, ends[1]);
    if (keeper < 0)
        cause = errno;
    close(ends[1]);
    bool started = TEMP_FAILURE_RETRY(read(ends[0], &cause, sizeof cause)) > 0 && !cause;
    close(ends[0]);
    if (!started && keeper > 0)
        waitpid(keeper, NULL, 0);
    errno = cause;
    return started ? keeper : -1;
}
