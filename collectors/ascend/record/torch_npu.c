/* Records a PyTorch program: our Python module opens the capture windows inside each process, and
 * the program's Python exports them once it has exited. */
#include "collectors/ascend/record/capture.h"
#include "collectors/ascend/record/check.h"
#include "collectors/ascend/record/export.h"
#include "collectors/ascend/record/machine.h"
#include "collectors/input/files.h"
#include "schema/util/match.h"
#include "schema/util/shell.h"

#include <ftw.h>
#include <sys/stat.h>

#define EXPORT_CODE                                                                                \
    "import sys; from torch_npu.profiler.profiler import analyse; analyse(sys.argv[1])"

/* Lets windows open from the end of --delay on, or while a signal has switched recording on. */
static bool run_program(const struct recorder_options *options, const struct capture_folder *folder,
                        struct program *program, struct schedule *schedule, struct error *error)
{
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    text_list settings = {0};
    bool started = settings_add_python(&settings, torch_npu_recorder.name, folder->path, error) &&
                   program_start(program, options->program, &settings, error);
    text_list_free(&settings);
    while (started && program_is_running(program)) {
        schedule_update(schedule, clock_ns(CLOCK_MONOTONIC) - began_ns, &(struct progress){0});
        if (options->schedule.paused && schedule->tracing != folder->control->tracing)
            options->tell("%s", schedule->tracing ? "recording" : "paused");
        folder->control->tracing = schedule->tracing;
    }
    folder->control->tracing = false;
    return started;
}

/* The profiler writes this file last, as a window closes. */
static bool is_closing_file(const char *path)
{
    return nocase_starts(basename(path), "profiler_info");
}

static int forbid_others_to_write(const char *path, const struct stat *status, int type,
                                  struct FTW *place)
{
    (void)place;
    if (type == FTW_D || type == FTW_F)
        chmod(path, status->st_mode & ~(mode_t)(S_IWGRP | S_IWOTH) & ALLPERMS);
    return 0;
}

/* The exporter refuses a dump that others may write, and can make nothing of an open one. Gives
 * the number of dumps, open ones included. */
static size_t prepare_dumps(const char *folder, const char *window, size_t *open_count)
{
    text_list dumps = npu_capture_dumps(folder, window);
    size_t count = dumps.count;
    ARRAY_EACH (dump, &dumps) {
        if (files_exist(*dump, is_closing_file)) {
            nftw(*dump, forbid_others_to_write, 16, FTW_PHYS);
        } else {
            folder_remove(*dump);
            ++*open_count;
        }
    }
    text_list_free(&dumps);
    return count;
}

static void export_window(struct export *export, const struct npu_log *log, const char *window)
{
    size_t open_count = 0, dump_count = prepare_dumps(export->folder, window, &open_count);
    if (open_count)
        npu_log_add(export->folder, "lost",
                    "The %s window was lost in %zu of %zu dumps, because it was never closed. "
                    "That happens when a process is killed or crashes during the window.",
                    window, open_count, dump_count);
    if (open_count == dump_count)
        return;

    const char *python = log->python ? log->python : "python3";
    char *dumps = text_format("%s/%s", export->folder, window), *quoted = shell_word(python);
    char *log_path = text_format("%s/" EXPORT_LOG, export->folder);
    char *command = text_format("%s -c '" EXPORT_CODE "' ", quoted);
    struct error error = {"it was interrupted"};
    const char *words[] = {python, "-c", EXPORT_CODE, dumps, NULL};
    pid_t tool = export->was_interrupted
                     ? -1
                     : tool_start(export->program, words, &log->settings, log_path, &error);
    if (tool < 0)
        export_give_up(export, window, error.message, command);
    else
        export_finish(export, window, tool, command);
    free(command);
    free(log_path);
    free(quoted);
    free(dumps);
}

static void export_windows(struct export *export)
{
    size_t with_bytes = npu_capture_count(export->folder, WINDOW_BYTES).all;
    size_t with_pipes = npu_capture_count(export->folder, WINDOW_PIPES).all;
    struct npu_log log = npu_log_read(export->folder);
    export_window(export, &log, WINDOW_BYTES);
    export_window(export, &log, WINDOW_PIPES);
    npu_log_free(&log);
    if (with_pipes < with_bytes)
        npu_log_add(export->folder, "note",
                    "Pipe times are missing for %zu of %zu ranks, which recorded no second "
                    "window. Both windows need ten steps.",
                    with_bytes - with_pipes, with_bytes);
}

static bool record(const struct recorder_options *options, const struct capture_folder *folder,
                   struct recording *recording, struct error *error)
{
    struct schedule schedule = schedule_begin(options->schedule);
    schedule.options.all = true; /* the Python module chooses the steps */
    struct program program = {options->schedule.paused ? &schedule.switched_on : NULL, EXIT_FAILURE,
                              options->supervisor};
    program_hold_signals(&program);
    bool ran = npu_log_begin(folder->path, error) &&
               run_program(options, folder, &program, &schedule, error);
    recording->status = program.status;
    if (ran)
        export_windows(&(struct export){options, &program, folder->path, recording});
    program_release_signals(&program);
    return ran;
}

static char *explain_emptiness(const char *folder)
{
    struct npu_log log = npu_log_read(folder);
    char *reason = text_copy(
        log.notes.count ? log.notes.items[0]
        : log.chip      ? "the program ended before a capture window had a step. The first window "
                          "starts at the fourth step, or at the second after --delay or the signal. "
                          "For a single step, set " RECORDER_VARIABLE "=msprof"
                   : "no process ran steps of a torch.nn.Module on an NPU. For other programs, "
                     "set " RECORDER_VARIABLE "=msprof");
    npu_log_free(&log);
    return reason;
}

static bool suits(const char *const *command)
{
    return machine_has_npu() && machine_has_torch_npu(command);
}

const struct recorder torch_npu_recorder = {
    .name = "torch_npu",
    .device = "an Ascend NPU",
    .refused_options = {"all", "duration", "interval"},
    .loads_python = true,
    .suits = suits,
    .run = record,
    .explain_emptiness = explain_emptiness,
    .importer = &npu_capture_importer,
    .check = torch_npu_check,
};
