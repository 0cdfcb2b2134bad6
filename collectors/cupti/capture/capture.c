#include "collectors/cupti/capture/capture.h"

#include "collectors/cupti/capture/device_log.h"
#include "collectors/cupti/capture/process.h"
#include "collectors/cupti/control.h"
#include "collectors/importer.h"
#include "collectors/input/files.h"
#include "collectors/input/stream.h"
#include "collectors/record/lines.h"

#include <inttypes.h>
#include <unistd.h>

#define CUDA_LOGS "+([0-9]).cuda"

struct window {
    int64_t start_ns;
    int64_t end_ns;
};

struct capture {
    const char *folder;
    struct writer *writer;
    char *host;
    struct window whole;
    ARRAY(struct window) windows;
    ARRAY(struct process) processes;
    struct task_list tasks;
    int64_t invalid_lines;
};

static void take_run_line(void *context, struct fields *fields)
{
    struct capture *capture = context;
    if (line_is(fields, "begin")) {
        capture->whole.start_ns = field_number(fields);
        free(capture->host);
        capture->host = text_copy(field_text(fields));
    } else if (line_is(fields, "on")) {
        *ARRAY_PUSH(&capture->windows) = (struct window){field_number(fields), INT64_MAX};
    } else if (line_is(fields, "off") && capture->windows.count) {
        capture->windows.items[capture->windows.count - 1].end_ns = field_number(fields);
    } else if (line_is(fields, "end")) {
        capture->whole.end_ns = field_number(fields);
    } else if (line_is(fields, "note")) {
        writer_note(capture->writer, NOTE_WARNING, "%s", field_text(fields));
    }
}

static bool read_run(struct capture *capture, struct error *error)
{
    char *path = text_format("%s/" CAPTURE_RUN_FILE, capture->folder);
    bool ok = lines_read(path, take_run_line, capture, &capture->invalid_lines, error);
    free(path);
    return ok;
}

static bool read_processes(struct capture *capture, struct error *error)
{
    text_list logs = files_in_folder(capture->folder, CUDA_LOGS);
    bool ok = access(capture->folder, R_OK) == 0 || FAIL(error, "%s: %m", capture->folder);
    ARRAY_EACH (log, &logs)
        ok = ok && process_read(ARRAY_PUSH(&capture->processes), capture->folder,
                                strtoll(basename(*log), NULL, 10), &capture->tasks, capture->writer,
                                &capture->invalid_lines, error);
    text_list_free(&logs);
    return ok;
}

static bool rank_is_taken(const struct capture *capture, const struct process *asker, int64_t rank)
{
    ARRAY_EACH (other, &capture->processes)
        if (other != asker && process_used_device(other) && other->rank == rank)
            return true;
    return false;
}

/* Of processes that claim one rank, as a worker and its children do, the busiest keeps it. The
 * others, and those with no rank, get the lowest numbers that are free. */
static void settle_ranks(struct capture *capture)
{
    ARRAY_EACH (process, &capture->processes)
        ARRAY_EACH (other, &capture->processes)
            if (other != process && other->rank == process->rank &&
                other->task_count >= process->task_count)
                process->rank = UNKNOWN;
    int64_t rank = 0;
    ARRAY_EACH (process, &capture->processes) {
        if (!process_used_device(process) || is_known(process->rank))
            continue;
        while (rank_is_taken(capture, process, rank))
            rank++;
        process->rank = rank;
    }
}

static void store_process(struct capture *capture, struct process *process)
{
    if (process->was_cut_off) {
        writer_incomplete(capture->writer);
        writer_note(capture->writer, NOTE_WARNING,
                    "Process %" PRId64 " ended abruptly, so its last tasks may be missing.",
                    process->pid);
    }
    if (process->cuda.yielded)
        writer_note(capture->writer, NOTE_WARNING,
                    "The program started its own profiler, which needs CUPTI to itself. Its work "
                    "from then on was not recorded.");
    if (!process_used_device(process))
        return;
    writer_process(capture->writer, process->rank, process->pid, capture->host);
    torch_log_store_periods(&process->torch, process->rank);
    memory_log_store(&process->memory, process->rank, capture->writer);
    process_store_waits(process, capture->writer);
    for (size_t i = 0; i < process->task_count; i++)
        capture->tasks.all.items[process->first_task + i].rank = process->rank;
}

static void store_processes(struct capture *capture)
{
    settle_ranks(capture);
    int64_t peak_memory_bytes = UNKNOWN;
    ARRAY_EACH (process, &capture->processes) {
        store_process(capture, process);
        if (process->torch.peak_memory_bytes > peak_memory_bytes)
            peak_memory_bytes = process->torch.peak_memory_bytes;
    }
    if (is_known(peak_memory_bytes))
        writer_count(capture->writer, COUNTER_PEAK_MEMORY_BYTES, peak_memory_bytes);
}

static int locate_in_window(const void *time, const void *item)
{
    const struct window *window = item;
    int64_t time_ns = *(const int64_t *)time;
    return time_ns < window->start_ns ? -1 : time_ns > window->end_ns;
}

/* A tracer hears of the switch a little late, and what it saw meanwhile has no layers. */
static uint32_t window_of(const struct capture *capture, const struct task *task)
{
    if (task->stretch == SET_ASIDE || !capture->windows.count)
        return SET_ASIDE;
    int64_t time_ns = is_known(task->launch_ns) ? task->launch_ns : task->start_ns;
    const struct window *window = bsearch(&time_ns, capture->windows.items, capture->windows.count,
                                          sizeof *window, locate_in_window);
    return window ? window - capture->windows.items + 1 : SET_ASIDE;
}

static void store_windows(struct capture *capture)
{
    if (capture->whole.end_ns <= capture->whole.start_ns) {
        writer_incomplete(capture->writer);
        writer_note(capture->writer, NOTE_WARNING, "memprof was stopped before the program ended.");
        return;
    }
    writer_count(capture->writer, COUNTER_RUN_NS, capture->whole.end_ns - capture->whole.start_ns);
    uint32_t id = 0;
    ARRAY_EACH (window, &capture->windows) {
        int64_t end_ns =
            window->end_ns < capture->whole.end_ns ? window->end_ns : capture->whole.end_ns;
        writer_stretch(capture->writer, ++id, window->start_ns, end_ns);
        writer_count(capture->writer, COUNTER_TRACED_NS, end_ns - window->start_ns);
    }
}

static bool store_tasks(struct capture *capture, struct error *error)
{
    bool used[MAX_DEVICES] = {0};
    int64_t ordinals[MAX_DEVICES];
    ARRAY_EACH (task, &capture->tasks.all)
        if (is_known(task->device))
            used[task->device] = true;
    for (int slot = 0; slot < MAX_DEVICES; slot++)
        if (used[slot] && !device_log_apply(capture->folder, slot, &capture->tasks, capture->writer,
                                            &ordinals[slot], &capture->invalid_lines, error))
            return false;
    ARRAY_EACH (task, &capture->tasks.all) {
        if (is_known(task->device))
            task->device = ordinals[task->device];
        if (task->stretch != SET_ASIDE)
            writer_task(capture->writer, task);
    }
    return writer_task_count(capture->writer) > 0 || memory_ran_out(capture->folder) ||
           FAIL(error, "%s: the capture holds no GPU work", capture->folder);
}

/* Fails for a capture that holds no task. */
static bool store_capture(const char *folder, struct writer *writer, struct error *error)
{
    struct capture capture = {folder, writer};
    writer_source(writer, "cupti", LEVEL_DRAM);
    writer_recorded(writer);
    bool ok = read_run(&capture, error) && read_processes(&capture, error);
    if (ok) {
        store_processes(&capture);
        ARRAY_EACH (task, &capture.tasks.all)
            task->stretch = window_of(&capture, task);
        store_windows(&capture);
        ok = store_tasks(&capture, error);
    }
    if (capture.invalid_lines)
        writer_count(writer, COUNTER_INVALID_RECORDS, capture.invalid_lines);

    ARRAY_EACH (process, &capture.processes)
        process_free(process);
    free(capture.processes.items);
    free(capture.windows.items);
    ARRAY_EACH (task, &capture.tasks.all)
        free(task->metrics);
    free(capture.tasks.all.items);
    free(capture.host);
    return ok;
}

static void take_first_reason(void *context, struct fields *fields)
{
    char **reason = context;
    if (line_is(fields, "note") && !*reason)
        *reason = text_copy(field_text(fields));
    else if (line_is(fields, "yield") && !*reason)
        *reason = text_copy("the program's own profiler took CUPTI before any GPU work");
}

char *capture_explain_emptiness(const char *folder)
{
    char *reason = NULL;
    struct error error;
    int64_t invalid_lines = 0;
    text_list logs = files_in_folder(folder, CUDA_LOGS);
    ARRAY_EACH (log, &logs)
        lines_read(*log, take_first_reason, &reason, &invalid_lines, &error);
    text_list_free(&logs);
    return reason ? reason : device_log_problem(folder);
}

static bool is_capture(const char *path)
{
    char header[sizeof CAPTURE_HEADER];
    char *run_path = text_format("%s/" CAPTURE_RUN_FILE, path);
    bool matches = stream_peek(run_path, header, sizeof header) && !strcmp(header, CAPTURE_HEADER);
    free(run_path);
    return matches;
}

static bool import_capture(const struct import_request *request, struct error *error)
{
    if (request->path_count > 1)
        return FAIL(error, "import one capture folder at a time");
    return store_capture(request->paths[0], request->writer, error);
}

const struct importer capture_importer = {"a capture folder that `memprof record` kept", is_capture,
                                          import_capture};
