/* Imports torch.profiler traces: one file, or one for each rank and profiling cycle. */
#include "collectors/kineto/kineto.h"

#include "collectors/input/files.h"
#include "collectors/input/gpu.h"
#include "collectors/input/parallel.h"
#include "collectors/kineto/cycles.h"
#include "schema/util/units.h"

#include <inttypes.h>
#include <string.h>

struct import {
    struct writer *writer;
    const struct byte_source *byte_source;
    struct file_list list;
    struct trace_file *files;
    struct cycles cycles;
    struct join_totals totals;
    struct error why_empty; /* the cause, for the last file without tasks */
    int64_t peak_memory_bytes;
    size_t measured_count;
    int64_t sample_period_ns; /* 0 without counter samples */
    bool has_shapes, has_range_layers;
};

static bool is_trace(const char *path)
{
    char head[64 * 1024];
    stream_peek(path, head, sizeof head);
    const char *start = head + strspn(head, "\xef\xbb\xbf \t\r\n");
    if (*start == '[')
        return strstr(start, "\"ph\"") && strstr(start, "\"ts\"");
    return *start == '{' &&
           (strstr(start, "\"traceEvents\"") || strstr(start, "\"deviceProperties\""));
}

/* What a rank leaves that died, or ran out of disk, before it wrote its trace. */
static bool is_empty_trace(const char *path)
{
    const char *name = basename(path);
    char head[2];
    return strstr(name, ".json") && (strstr(name, "trace") || strstr(name, "rank")) &&
           stream_peek(path, head, sizeof head) == 0;
}

static void note_empty_traces(const struct import_request *request)
{
    struct file_list list = {0};
    for (size_t i = 0; i < request->path_count; i++)
        files_find(request->paths[i], is_empty_trace, &list);
    ARRAY_EACH (path, &list.paths) {
        writer_incomplete(request->writer);
        writer_note(
            request->writer, NOTE_WARNING,
            "%s is empty or unreadable, so its tasks are missing; export or copy the trace again.",
            *path);
    }
    files_free(&list);
}

/* Ascend's tools write Chrome traces too, but none with this member. */
static bool lists_gpus(const char *path)
{
    char head[4 * 1024];
    stream_peek(path, head, sizeof head);
    return strstr(head, "\"deviceProperties\"") && is_trace(path);
}

static bool recognises(const char *path)
{
    return files_exist(path, is_trace);
}

static void explain_no_tasks(const struct trace_file *file, struct error *why)
{
    if (file->fault.message[0])
        error_set(why, "%s, before its first GPU task; export or copy the trace again",
                  file->fault.message);
    else if (file->is_counter_mode)
        error_set(why,
                  "%s has counters in place of kernel times, but no DRAM bytes; put "
                  "dram__bytes_read.sum and dram__bytes_write.sum in profiler_metrics, or profile "
                  "without experimental_config",
                  file->path);
    else if (file->invalid_count)
        error_set(why, "%s has no GPU task with a valid time", file->path);
    else
        error_set(why,
                  "%s has no GPU kernels; profile with torch.profiler and "
                  "activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]",
                  file->path);
}

static void store_gpu(const struct trace_file *file, const struct trace_process *process,
                      struct writer *writer)
{
    const struct listed_gpu *used = file->gpus.items;
    ARRAY_EACH (gpu, &file->gpus)
        if (process->events.count &&
            gpu->id == trace_file_lane(file, process->events.items)->device)
            used = gpu;
    if (used)
        gpu_store(writer, &(struct gpu_description){intern_key(&file->names, used->name), "",
                                                    used->cores, used->memory_bytes});
}

/* False for a copy. */
static bool store_process(struct import *import, const struct trace_file *file,
                          struct trace_process *process)
{
    struct writer *writer = import->writer;
    struct task first_task = task_unknown();
    if (!cycles_add(&import->cycles, file, process, &first_task, writer))
        return false;
    writer_process(writer, first_task.rank, process->pid, intern_key(&file->names, file->host));
    store_gpu(file, process, writer);
    if (import->byte_source)
        trace_process_borrow_bytes(file, process, first_task.rank, import->byte_source);
    trace_process_store(file, process, &first_task, &import->totals, writer);
    allocations_store(&process->allocations, process->timeline, first_task.rank, file->base_ns,
                      writer);
    import->has_range_layers |= timeline_layer_kind(process->timeline) == SPAN_RANGE;
    import->measured_count += process->measured_count + process->counted_kernels.count;
    if (process->measured)
        import->sample_period_ns = file->samples.period_ns;
    return true;
}

static void store_file(struct import *import, const struct trace_file *file)
{
    struct writer *writer = import->writer;
    size_t stored_count = 0;
    ARRAY_EACH (process, &file->processes)
        stored_count += store_process(import, file, *process);
    if (!stored_count) {
        writer_note(writer, NOTE_INFO, "%s repeats another trace and was left out.", file->path);
        return;
    }
    if (file->ranks_are_guessed)
        writer_note(writer, NOTE_INFO,
                    "%s was merged from %zu processes, which were numbered as ranks in the order "
                    "of their pids.",
                    file->path, file->processes.count);
    if (file->invalid_count)
        writer_count(writer, COUNTER_INVALID_RECORDS, file->invalid_count);
    if (file->repairs.count)
        writer_note(writer, NOTE_INFO,
                    "%s has an unescaped name or a missing value in %" PRId64 " place%s, first at "
                    "byte %" PRId64 ". PyTorch writes such invalid JSON, and it was repaired.",
                    file->path, file->repairs.count, plural(file->repairs.count),
                    file->repairs.first_offset);
    if (file->fault.message[0])
        writer_note(writer, NOTE_WARNING, "%s; what comes before that was imported.",
                    file->fault.message);
    if (file->peak_memory_bytes > import->peak_memory_bytes)
        import->peak_memory_bytes = file->peak_memory_bytes;
    import->has_shapes |= file->arguments.packed.count > 0;
}

static bool parse_file(void *context, size_t index, stream_progress *progress, struct error *error)
{
    struct import *import = context;
    return trace_file_gather(&import->files[index], import->list.paths.items[index], progress,
                             error);
}

static void finish_file(void *context, size_t index, bool wanted)
{
    struct import *import = context;
    struct trace_file *file = &import->files[index];
    if (wanted && file->fault.message[0])
        writer_incomplete(import->writer);
    if (wanted && file->processes.count) {
        store_file(import, file);
    } else if (wanted) {
        explain_no_tasks(file, &import->why_empty);
        writer_note(import->writer, NOTE_WARNING, "%s.", import->why_empty.message);
    }
    trace_file_free(file);
}

static void store_notes(const struct import *import, const struct import_request *request)
{
    struct writer *writer = import->writer;
    int64_t task_count = writer_task_count(writer);
    if (import->peak_memory_bytes)
        writer_count(writer, COUNTER_PEAK_MEMORY_BYTES, import->peak_memory_bytes);
    bool is_all_measured = (int64_t)import->measured_count >= task_count;
    if (import->sample_period_ns && !is_all_measured)
        writer_note(writer, NOTE_INFO,
                    "The trace's DRAM counters give measured bytes for %zu of %" PRId64 " tasks. "
                    "The others were not sampled, or last less than two samples of %g us; sample "
                    "more often, or use `memprof record`.",
                    import->measured_count, task_count, import->sample_period_ns / 1e3);
    if (!import->has_shapes && !is_all_measured)
        writer_note(writer, NOTE_WARNING,
                    "The trace has no tensor shapes, so the bytes of %skernels are unknown. "
                    "Profile with record_shapes=True.",
                    import->measured_count ? "unmeasured " : "");
    const struct device *device = request->device ? request->device : writer_device(writer);
    if (import->has_shapes && !is_all_measured && !device->l2_bytes && !request->has_l2_size)
        writer_note(writer, NOTE_WARNING,
                    "The size of this GPU's L2 cache is unknown, so the figures are tensor bytes "
                    "and may be several times too high. Import again with --l2-mib.");
    if (import->has_range_layers)
        writer_note(writer, NOTE_INFO,
                    "Layers are the trace's record_function ranges. "
                    "Profile with with_stack=True to get modules instead.");
    if (import->totals.early_count)
        writer_note(writer, NOTE_WARNING,
                    "%" PRId64 " of %" PRId64
                    " tasks were launched before profiling began, so they "
                    "have no op or layer. Call torch.cuda.synchronize() before it starts.",
                    import->totals.early_count, task_count);
    if (import->totals.unlaunched_count > import->totals.early_count)
        writer_note(writer, NOTE_WARNING,
                    "%" PRId64 " of %" PRId64 " tasks have no launch in the trace, "
                    "so they have no op or layer.",
                    import->totals.unlaunched_count - import->totals.early_count, task_count);
    if (import->totals.graph_task_count)
        writer_note(writer, NOTE_WARNING,
                    "%" PRId64 " of %" PRId64 " tasks were replayed from CUDA graphs, for which a "
                    "trace has no ops or shapes. Profile without graphs%s.",
                    import->totals.graph_task_count, task_count,
                    writer_vendor(writer)->can_record ? ", or use `memprof record`" : "");
}

bool kineto_read(const struct import_request *request, const struct byte_source *source,
                 struct error *error)
{
    struct import import = {request->writer, source};
    for (size_t i = 0; i < request->path_count; i++)
        files_find(request->paths[i], is_trace, &import.list);
    import.files = allocate(import.list.paths.count, sizeof *import.files);
    writer_source(import.writer, "kineto", LEVEL_DRAM);
    note_empty_traces(request);

    struct parallel_reader reader = {parse_file, finish_file, &import, request->progress};
    bool ok = parallel_read((const char *const *)import.list.paths.items, import.list.paths.count,
                            &reader, error);
    if (ok && !import.cycles.stored.count)
        ok = FAIL(error, "%s", import.why_empty.message);
    if (ok)
        store_notes(&import, request);

    intern_free(&import.totals.graphs);
    free(import.cycles.stored.items);
    free(import.files);
    files_free(&import.list);
    return ok;
}

static bool read_traces(const struct import_request *request, struct error *error)
{
    return kineto_read(request, NULL, error);
}

const struct importer kineto_importer = {"torch.profiler traces", recognises, read_traces,
                                         lists_gpus};
