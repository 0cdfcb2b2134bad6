#include "collectors/record/program.h"

#include "collectors/record/keeper.h"
#include "collectors/record/parts.h"
#include "collectors/record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const int relayed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
static const struct timespec poll_time = {0, 5 * NS_PER_MS};

int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? STATUS_SIGNAL_BASE + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

bool settings_add_python_path(text_list *settings, struct error *error)
{
    char *module = part_find(PART_PYTHON, error);
    if (!module)
        return false;
    const char *path = getenv("PYTHONPATH");
    *ARRAY_PUSH(settings) = path && path[0] ? text_format("PYTHONPATH=%s:%s", module, path)
                                            : text_format("PYTHONPATH=%s", module);
    free(module);
    return true;
}

bool settings_add_python(text_list *settings, const char *recorder_name, const char *folder,
                         struct error *error)
{
    *ARRAY_PUSH(settings) = text_format(CAPTURE_VARIABLE "=%s", folder);
    *ARRAY_PUSH(settings) = text_format(RECORDER_VARIABLE "=%s", recorder_name);
    return settings_add_python_path(settings, error);
}

/* The settings, then the inherited entries that they do not replace. Free only the list. */
static char **environment_with(const text_list *settings)
{
    ARRAY(char *) entries = {0};
    ARRAY_EACH (setting, settings)
        *ARRAY_PUSH(&entries) = *setting;
    for (char **entry = environ; *entry; entry++) {
        bool replaced = false;
        ARRAY_EACH (setting, settings)
            replaced |= strncmp(*entry, *setting, strcspn(*setting, "=") + 1) == 0;
        if (!replaced)
            *ARRAY_PUSH(&entries) = *entry;
    }
    *ARRAY_PUSH(&entries) = NULL;
    return entries.items;
}

void program_hold_signals(struct program *program)
{
    sigemptyset(&program->held);
    sigaddset(&program->held, SIGCHLD);
    for (size_t i = 0; !program->supervisor && i < COUNT_OF(relayed_signals); i++)
        sigaddset(&program->held, relayed_signals[i]);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the exit status would be thrown away */
    sigprocmask(SIG_BLOCK, &program->held, &program->mask_before);
}

static void drop_pending_signals(const struct program *program)
{
    while (sigtimedwait(&program->held, NULL, &(struct timespec){0}) > 0)
        continue;
}

void program_release_signals(const struct program *program)
{
    drop_pending_signals(program);
    sigprocmask(SIG_SETMASK, &program->mask_before, NULL);
}

/* With `redirections`, the child also gets a process group of its own. -1 and errno on failure. */
static pid_t spawn(const struct program *program, char *const *command, const text_list *settings,
                   const posix_spawn_file_actions_t *redirections, struct error *error)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &program->mask_before);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | (redirections ? POSIX_SPAWN_SETPGROUP : 0));
    char **environment = environment_with(settings);
    pid_t pid;
    int cause = posix_spawnp(&pid, command[0], redirections, &attributes, command, environment);
    free(environment);
    posix_spawnattr_destroy(&attributes);
    if (cause)
        error_set(error, "cannot run %s: %s", command[0], strerror(cause));
    errno = cause;
    return cause ? -1 : pid;
}

static pid_t spawn_redirected(const struct program *program, char *const *command,
                              const text_list *settings, const char *input_path,
                              const char *output_path, struct error *error)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    if (input_path)
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, input_path, O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output_path,
                                     O_WRONLY | O_CREAT | O_APPEND, 0600);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    pid_t pid = spawn(program, command, settings, &files, error);
    posix_spawn_file_actions_destroy(&files);
    return pid;
}

struct launch {
    const struct program *program;
    char **command;
    const text_list *settings;
};

static pid_t spawn_in_keeper(void *context)
{
    const struct launch *launch = context;
    const struct supervisor *supervisor = launch->program->supervisor;
    text_list settings = {0};
    ARRAY_EACH (setting, launch->settings)
        *ARRAY_PUSH(&settings) = *setting;
    ARRAY_EACH (setting, &supervisor->settings)
        *ARRAY_PUSH(&settings) = *setting;
    struct error unused;
    pid_t pid = spawn_redirected(launch->program, launch->command, &settings,
                                 supervisor->input_path, supervisor->output_path, &unused);
    free(settings.items);
    return pid;
}

static pid_t spawn_supervised(struct launch launch, struct error *error)
{
    pid_t keeper = keeper_start(spawn_in_keeper, &launch);
    int cause = errno;
    if (keeper < 0)
        error_set(error, "cannot run %s: %s", launch.command[0], strerror(cause));
    errno = cause;
    return keeper;
}

bool program_start(struct program *program, char **command, const text_list *settings,
                   struct error *error)
{
    program->pid = program->supervisor
                       ? spawn_supervised((struct launch){program, command, settings}, error)
                       : spawn(program, command, settings, NULL, error);
    if (program->pid < 0)
        program->status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    return program->pid >= 0;
}

/* The terminal sends Ctrl-C to the program as well as to us, so only others' signals go on. */
static void take_signal(const struct program *program, const siginfo_t *signal)
{
    if (signal->si_signo == SIGUSR1 && program->switched_on)
        *program->switched_on = !*program->switched_on;
    else if (signal->si_signo != SIGCHLD && signal->si_code <= 0 && signal->si_pid != program->pid)
        kill(program->pid, signal->si_signo);
}

bool program_is_running(struct program *program)
{
    int status = 0;
    if (waitpid(program->pid, &status, WNOHANG) != 0) {
        program->status = shell_status(status);
        drop_pending_signals(program);
        return false;
    }
    const struct supervisor *supervisor = program->supervisor;
    if (supervisor && (*supervisor->stop_signal || supervisor->wants_end(supervisor->context)))
        kill(program->pid, SIGTERM);
    siginfo_t signal;
    if (sigtimedwait(&program->held, &signal, &poll_time) > 0)
        take_signal(program, &signal);
    return true;
}

pid_t tool_start(const struct program *program, const char *const *command,
                 const text_list *settings, const char *log_path, struct error *error)
{
    return spawn_redirected(program, (char *const *)command, settings, "/dev/null", log_path,
                            error);
}

/* A held signal is delivered even where it is ignored, as SIGHUP is under nohup. */
static bool asks_to_stop(int number)
{
    struct sigaction action;
    return number != SIGCHLD && number != SIGUSR1 && number != SIGUSR2 &&
           sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
}

enum tool_state tool_poll(const struct program *program, pid_t tool)
{
    /* Left unreaped, so that no other process takes its number before tool_kill(). */
    siginfo_t end = {0};
    if (waitid(P_PID, tool, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid)
        return end.si_code == CLD_EXITED && end.si_status == 0 ? TOOL_SUCCEEDED : TOOL_FAILED;
    if (program->supervisor && *program->supervisor->stop_signal)
        return TOOL_INTERRUPTED;
    int number = sigtimedwait(&program->held, NULL, &poll_time);
    return number > 0 && asks_to_stop(number) ? TOOL_INTERRUPTED : TOOL_RUNNING;
}

void tool_kill(pid_t tool)
{
    kill(-tool, SIGKILL);
    waitpid(tool, NULL, 0);
}

char *tool_last_words(const char *folder)
{
    char *path = text_format("%s/" EXPORT_LOG, folder), *last = NULL;
    FILE *log = fopen(path, "re");
    bool has_error = false;
    for (char line[400]; log && fgets(line, sizeof line, log);) {
        line[strcspn(line, "\r\n")] = '\0';
        bool is_error = strcasestr(line, "error");
        if (is_error || (line[0] && !has_error)) {
            free(last);
            last = text_copy(line);
        }
        has_error |= is_error;
    }
    if (log)
        fclose(log);
    free(path);
    return last;
}
