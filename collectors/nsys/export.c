#include "collectors/nsys/export.h"

#include "collectors/input/gpu.h"
#include "collectors/join/nvtx.h"

enum { MAX_PROCESSES = 4096, MAX_GPU_USES = 4096 };

/* Times from here on count from 1970, as `nsys export --ts-normalize` writes them. */
static const int64_t ABSOLUTE_NS = 1LL << 56, LATEST_NS = INT64_MAX / 4;

int64_t nsys_time(const struct nsys_export *export, int64_t time_ns)
{
    if (time_ns <= -ABSOLUTE_NS || time_ns >= LATEST_NS)
        return UNKNOWN;
    if (time_ns >= ABSOLUTE_NS)
        return time_ns;
    return time_ns + (is_known(export->epoch_ns) ? export->epoch_ns : ABSOLUTE_NS);
}

const char *nsys_string(const struct nsys_export *export, int64_t id)
{
    uint32_t position = intern_find(&export->string_ids, &id, sizeof id);
    return position ? export->strings.items[position - 1] : NULL;
}

static bool load_strings(struct nsys_export *export, struct error *error)
{
    struct query rows = query_begin(export->db, "SELECT id, value FROM StringIds", "");
    while (query_next(&rows)) {
        int64_t id = query_integer(&rows, 0);
        bool added;
        intern(&export->string_ids, &id, sizeof id, &added);
        if (added)
            *ARRAY_PUSH(&export->strings) = text_copy(query_text(&rows, 1));
    }
    return query_end(&rows, error);
}

static bool load_epoch(struct nsys_export *export, struct error *error)
{
    int64_t epoch_ns = UNKNOWN;
    bool ok = !foreign_db_has_column(export->db, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs") ||
              query_scalar(export->db, &epoch_ns, error,
                           "SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME", "");
    bool is_possible = epoch_ns >= ABSOLUTE_NS && epoch_ns < LATEST_NS - ABSOLUTE_NS;
    export->epoch_ns = is_possible ? epoch_ns : UNKNOWN;
    return ok;
}

ORDER_BY(compare_processes, struct nsys_process, RISING(id));

struct nsys_process *nsys_process_of(const struct nsys_export *export, int64_t global_id)
{
    struct nsys_process key = {global_id >> NSYS_ID_BITS};
    return export->processes.count ? bsearch(&key, export->processes.items, export->processes.count,
                                             sizeof key, compare_processes)
                                   : NULL;
}

static bool find_processes(struct nsys_export *export, const char *table, struct error *error)
{
    static const struct field fields[] = {{"start"}, {"globalPid"}, {0}};
    struct query rows = foreign_db_rows(export->db, table, fields, NULL);
    while (export->processes.count <= MAX_PROCESSES && query_next(&rows)) {
        int64_t global_id = query_integer(&rows, 1);
        if (nsys_process_of(export, global_id))
            continue;
        struct nsys_process *process = ARRAY_PUSH(&export->processes);
        *process = (struct nsys_process){global_id >> NSYS_ID_BITS, .calls = {timeline_new()}};
        nvtx_keep_sizes(process->calls.timeline, export->writer);
        ARRAY_SORT(&export->processes, compare_processes);
    }
    return query_end(&rows, error) &&
           (export->processes.count <= MAX_PROCESSES ||
            FAIL(error, "has more than the limit of %d processes with GPU work", MAX_PROCESSES));
}

static bool load_gpu_uses(struct nsys_export *export, struct error *error)
{
    typedef struct nsys_gpu_use row;
    static const struct field fields[] = {
        GET_AS(row, gpu_id, "gpuId"), GET_AS(row, cuda_id, "cudaId"), GET(row, pid), {0}};
    struct query rows = foreign_db_rows(export->db, "TARGET_INFO_CUDA_DEVICE", fields, NULL);
    while (export->gpu_uses.count < MAX_GPU_USES && query_next(&rows))
        query_read(&rows, ARRAY_PUSH(&export->gpu_uses), NULL);
    return query_end(&rows, error);
}

int64_t nsys_gpu_id(const struct nsys_export *export, const struct nsys_process *process,
                    int64_t cuda_id)
{
    ARRAY_EACH (use, &export->gpu_uses)
        if (use->cuda_id == cuda_id && use->pid == (process->id & NSYS_ID_MASK))
            return use->gpu_id;
    return cuda_id;
}

double nsys_describe_gpu(const struct nsys_export *export, int64_t gpu_id)
{
    typedef struct {
        int64_t id;
        struct gpu_description gpu;
        double bytes_per_s;
    } row;
    static const struct field fields[] = {GET(row, id),
                                          GET_AS(row, gpu.name, "name"),
                                          GET_AS(row, gpu.cores, "smCount"),
                                          GET_AS(row, gpu.memory_bytes, "totalMemory"),
                                          GET_AS(row, gpu.l2_bytes, "l2CacheSize"),
                                          GET_AS(row, bytes_per_s, "memoryBandwidth"),
                                          {0}};
    struct device *device = writer_device(export->writer);
    struct query rows = foreign_db_rows(export->db, "TARGET_INFO_GPU", fields, NULL);
    double bytes_per_s = 0;
    for (row found = {.gpu.likely_name = ""}; query_read_next(&rows, &found, NULL);) {
        if (found.id != gpu_id || !found.gpu.name)
            continue;
        bytes_per_s = found.bytes_per_s > 1e9 && found.bytes_per_s < 1e15 ? found.bytes_per_s : 0;
        bool is_first = !device->name[0];
        gpu_store(export->writer, &found.gpu);
        if (is_first && bytes_per_s > 0)
            device->bandwidth_bytes_per_s = bytes_per_s;
        break;
    }
    struct error ignored;
    query_end(&rows, &ignored);
    const struct device *chip = export->request->device ? export->request->device : device;
    return bytes_per_s > 0 ? bytes_per_s : chip->bandwidth_bytes_per_s;
}

bool nsys_export_load(struct nsys_export *export, struct error *error)
{
    return load_strings(export, error) && load_epoch(export, error) &&
           load_gpu_uses(export, error) && find_processes(export, NSYS_KERNELS, error) &&
           find_processes(export, NSYS_COPIES, error) &&
           find_processes(export, NSYS_FILLS, error) && find_processes(export, NSYS_GRAPHS, error);
}

void nsys_export_free(struct nsys_export *export)
{
    ARRAY_EACH (process, &export->processes)
        host_calls_free(&process->calls);
    text_list_free(&export->strings);
    free(export->processes.items);
    free(export->gpu_uses.items);
    intern_free(&export->string_ids);
}
