/* Imports Nsight Compute's CSV as measured DRAM bytes, with NVTX ranges as layers. */
#include "collectors/importer.h"
#include "collectors/input/files.h"
#include "collectors/input/gpu.h"
#include "collectors/ncu/counters.h"
#include "collectors/ncu/launches.h"
#include "collectors/ncu/ranges.h"

#include <string.h>
#include <sys/param.h>

enum { SECTOR_BYTES = 32 };

#define METRICS_OPTION "--metrics dram__bytes_read.sum,dram__bytes_write.sum,gpu__time_duration.sum"

static bool head_holds(const char *path, const char *text)
{
    char head[16 * 1024];
    stream_peek(path, head, sizeof head);
    return strstr(head, text);
}

static bool recognises(const char *path)
{
    return files_exist(path, ncu_is_csv) || head_holds(path, "==PROF==") ||
           head_holds(path, "Metric Name");
}

/* The search for a header is dear in a large file, so its start has to hint at one. */
static bool starts_like_csv(const char *path)
{
    return (head_holds(path, "Kernel Name") || head_holds(path, "Function Name") ||
            head_holds(path, "==PROF==")) &&
           ncu_is_csv(path);
}

static bool refuse_other_output(const char *path, struct error *error)
{
    if (head_holds(path, "ERR_NVGPUCTRPERM"))
        return FAIL(error,
                    "%s: ncu was not allowed to read the GPU's counters; "
                    "import a torch.profiler trace for an estimate instead",
                    path);
    return FAIL(error,
                "%s is ncu's output, but has no CSV header with \"ID\" and \"Kernel Name\"; "
                "run ncu again with --csv --nvtx " METRICS_OPTION,
                path);
}

enum direction { READ, WRITTEN, TOTAL };

/* From the most exact form that the file has. */
static int64_t stated_bytes(const struct ncu_launch *launch, enum direction direction)
{
    const int64_t *figures = launch->figures;
    if (is_known(figures[NCU_READ_BYTES + direction]))
        return figures[NCU_READ_BYTES + direction];
    if (is_known(figures[NCU_READ_SECTORS + direction]))
        return figures[NCU_READ_SECTORS + direction] * SECTOR_BYTES;
    double bytes = known_to_real(figures[NCU_READ_RATE + direction]) *
                   known_to_real(figures[NCU_DURATION_NS]) / 1e9;
    return bytes <= NCU_MAX_FIGURE ? known_from_real(bytes) : UNKNOWN;
}

/* With one direction, the total gives the other. With neither, it is all there is. */
static void set_bytes(struct task *task, const struct ncu_launch *launch)
{
    int64_t read = stated_bytes(launch, READ), written = stated_bytes(launch, WRITTEN);
    int64_t total = stated_bytes(launch, TOTAL);
    task->read_bytes = read;
    task->write_bytes = written;
    if (!is_known(total))
        return;
    if (!is_known(read) && !is_known(written))
        task->total_bytes = total;
    else if (!is_known(read))
        task->read_bytes = MAX(total - written, 0);
    else if (!is_known(written))
        task->write_bytes = MAX(total - read, 0);
}

static struct task task_of(const struct ncu_launches *launches, const struct ncu_launch *launch,
                           struct writer *writer)
{
    const int64_t *figures = launch->figures;
    struct launch_config config = {.registers = figures[NCU_REGISTERS],
                                   .shared_bytes = add_known(figures[NCU_STATIC_SHARED_BYTES],
                                                             figures[NCU_DYNAMIC_SHARED_BYTES])};
    memcpy(config.grid, launch->grid, sizeof config.grid);
    memcpy(config.block, launch->block, sizeof config.block);
    const char *name = intern_key(&launches->texts, launch->name);
    if (!name[0])
        name = "(unnamed kernel)";

    struct task task = task_unknown();
    task.rank = launch->rank;
    task.device = launch->device;
    task.stream = launch->stream;
    task.duration_ns = figures[NCU_DURATION_NS];
    set_bytes(&task, launch);
    task.kernel_id = writer_kernel(writer, name, &config, NULL);
    task.kind = gpu_kernel_kind(name);
    task.instrumented = true;
    return task;
}

ORDER_BY(compare_launches, struct ncu_launch, RISING(rank), RISING(id), RISING(name));

static void store_tasks(const struct ncu_launches *launches, struct writer *writer)
{
    struct timeline *timeline = timeline_new();
    const struct ncu_launch *all = launches->all.items;
    struct moment *moments = allocate(launches->all.count, sizeof *moments);
    for (size_t i = 0; i < launches->all.count; i++) {
        const char *cell = intern_key(&launches->texts, all[i].ranges);
        /* Only an op's number shows that two kernels come from one call. */
        bool continues_call = i && all[i].ranges == all[i - 1].ranges && strstr(cell, ", op_id = ");
        moments[i] = continues_call ? moments[i - 1] : ranges_add(timeline, cell, i);
    }
    timeline_finish(timeline);

    for (size_t i = 0; i < launches->all.count && !writer_failed(writer); i++) {
        struct task task = task_of(launches, &all[i], writer);
        struct placement placement = timeline_place(timeline, moments[i]);
        timeline_label(timeline, &placement, &task, writer);
        task.step_mark = placement.step_mark;
        struct metric_values metrics = ncu_metrics(all[i].counters);
        task.metrics = &metrics;
        writer_task(writer, &task);
    }
    free(moments);
    timeline_free(timeline);
}

/* Only --page raw names the GPU. Each of these generations has one part that most people use. */
static const char *likely_gpu(const char *compute_capability)
{
    static const struct {
        int64_t tenths;
        const char *name;
    } parts[] = {{70, "V100"}, {75, "T4"}, {80, "A100"}, {90, "H100"}, {100, "B200"}};
    struct number version =
        number_read(compute_capability, strchr(compute_capability, ',') ? ',' : '.');
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].tenths == number_scaled(version, 1))
            return parts[i].name;
    return "";
}

static void store_processes_and_gpu(const struct ncu_launches *launches, struct writer *writer)
{
    for (size_t rank = 0; rank < launches->pids.count; rank++)
        writer_process(writer, (int64_t)rank, launches->pids.items[rank], NULL);
    const int64_t *figures = launches->all.items[0].figures;
    const char *name = intern_key(&launches->texts, launches->gpu_name);
    const char *likely_name =
        likely_gpu(intern_key(&launches->texts, launches->compute_capability));
    gpu_store(writer, &(struct gpu_description){name ? name : "", likely_name, figures[NCU_CORES],
                                                figures[NCU_MEMORY_BYTES], figures[NCU_L2_BYTES]});
}

static bool check_metrics(const struct ncu_launches *launches, const char *path,
                          struct writer *writer, struct error *error)
{
    size_t reads = 0, writes = 0, totals = 0, durations = 0, count = launches->all.count;
    ARRAY_EACH (launch, &launches->all) {
        struct task task = task_unknown();
        set_bytes(&task, launch);
        reads += is_known(task.read_bytes);
        writes += is_known(task.write_bytes);
        totals += is_known(task.total_bytes);
        durations += is_known(launch->figures[NCU_DURATION_NS]);
    }
    if (!count)
        return FAIL(error, "%s has ncu's header but no kernels", path);
    if (!reads && !writes && !totals)
        return FAIL(error, "%s has no DRAM bytes; run ncu again with --csv --nvtx " METRICS_OPTION,
                    path);
    if (totals == count)
        writer_note(writer, durations == count ? NOTE_INFO : NOTE_WARNING,
                    "The file has only the total of bytes read and written%s. For more, run ncu "
                    "with " METRICS_OPTION ".",
                    durations == count ? ""
                    : durations        ? ", and lacks some durations"
                                       : ", and no durations");
    else if (totals)
        writer_note(writer, NOTE_WARNING,
                    "Of %zu kernels, %zu have only the total of bytes read and written, %zu have "
                    "those apart and %zu a duration. For all of that, run ncu with " METRICS_OPTION
                    ".",
                    count, totals, MIN(reads, writes), durations);
    else if (reads < count || writes < count || durations < count)
        writer_note(writer, NOTE_WARNING,
                    "Of %zu kernels, %zu have bytes read, %zu bytes written and %zu a duration. "
                    "For all three, run ncu with " METRICS_OPTION ".",
                    count, reads, writes, durations);
    return true;
}

static void store_session(struct ncu_launches *launches, const char *path, struct writer *writer)
{
    writer_source(writer, "ncu", LEVEL_DRAM);
    ARRAY_SORT(&launches->all, compare_launches);
    store_processes_and_gpu(launches, writer);
    store_tasks(launches, writer);
    if (launches->has_rounded_bytes)
        writer_note(writer, NOTE_INFO,
                    "ncu rounded the bytes to scaled units; --print-units base keeps them exact.");
    /* ncu says so above the header when it leaves the caches alone. */
    if (!head_holds(path, "uncontrolled GPU caches"))
        writer_note(
            writer, NOTE_INFO,
            "Unless it is run with --cache-control none, ncu empties L2 before each kernel, "
            "which shows more reads and fewer writes than a real run has.");
}

static bool read_files(const struct import_request *request, struct error *error)
{
    struct file_list list = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < request->path_count; i++) {
        const char *path = request->paths[i];
        ok = files_exist(path, ncu_is_csv) || refuse_other_output(path, error);
        files_find(path, ncu_is_csv, &list);
    }
    struct ncu_launches launches = {0};
    for (size_t i = 0; ok && i < list.paths.count; i++) {
        const char *path = list.paths.items[i];
        struct csv_damage damage;
        bool is_copy;
        ok = ncu_read(&launches, path, request->progress, &damage, &is_copy, error);
        csv_note_damage(request->writer, path, &damage);
        if (is_copy)
            writer_note(request->writer, NOTE_INFO, "%s repeats another file and was left out.",
                        path);
    }
    if (intern_count(&launches.contents) > 1)
        writer_note(request->writer, NOTE_WARNING,
                    "ncu's files state no rank, so they were numbered in order and are averaged as "
                    "ranks. If they are different runs or kernels, import each by itself.");
    ok = ok && check_metrics(&launches, request->paths[0], request->writer, error);
    if (ok)
        store_session(&launches, list.paths.items[0], request->writer);
    ncu_launches_free(&launches);
    files_free(&list);
    return ok;
}

const struct importer ncu_importer = {"Nsight Compute CSV", recognises, read_files,
                                      starts_like_csv};
