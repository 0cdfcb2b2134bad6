/* Turns the percentages of `nsys profile --gpu-metrics-devices` into samples like a recording's. */
#include "collectors/nsys/export.h"
#include "collectors/samples/measure.h"
#include "schema/util/match.h"
#include "schema/util/series.h"

#include <string.h>
#include <sys/param.h>

/* The low byte of a typeId is the GPU. */
enum { MAX_GPUS = 256 };

/* What is read: DRAM's two directions, then each enum metric. */
enum { READS, WRITES, FIRST_METRIC, CHANNELS = FIRST_METRIC + METRIC_COUNT };

/* The share of the period before `time_ns` in which a unit was busy. */
struct reading {
    int64_t time_ns;
    float percent;
    int channel;
};

struct gpu_readings {
    int64_t type_id;
    int64_t metric_ids[CHANNELS];
    bool has[CHANNELS];
    ARRAY(struct reading) all;
};

bool nsys_has_gpu_metrics(const struct nsys_export *export)
{
    return foreign_db_has_column(export->db, "GPU_METRICS", "value") &&
           foreign_db_has_column(export->db, "TARGET_INFO_GPU_METRICS", "metricName");
}

/* Names are like "DRAM Read Bandwidth [Throughput %]", or "DRAM Read Throughput" before they had
 * units. Gives CHANNELS for a metric that is not wanted. */
static int channel_of(const char *name)
{
    if (strchr(name, '[') && !strchr(name, '%'))
        return CHANNELS;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        SPELLINGS_EACH (spelling, metric)
            if (spelling->source == FROM_NSYS && nocase_starts(name, spelling->counter))
                return FIRST_METRIC + (int)metric;
    return nocase_starts(name, "DRAM Read ")    ? READS
           : nocase_starts(name, "DRAM Write ") ? WRITES
                                                : CHANNELS;
}

static bool find_metrics(sqlite3 *db, struct gpu_readings *gpus, struct error *error)
{
    struct query rows = query_begin(
        db, "SELECT typeId, metricId, ifnull(metricName, '') FROM TARGET_INFO_GPU_METRICS", "");
    while (query_next(&rows)) {
        int64_t type_id = query_integer(&rows, 0);
        struct gpu_readings *gpu = &gpus[(uint64_t)type_id % MAX_GPUS];
        int channel = channel_of(query_text(&rows, 2));
        if (channel == CHANNELS || gpu->has[channel])
            continue;
        gpu->type_id = type_id;
        gpu->metric_ids[channel] = query_integer(&rows, 1);
        gpu->has[channel] = true;
    }
    return query_end(&rows, error);
}

static bool read_readings(const struct nsys_export *export, struct gpu_readings *gpus,
                          struct error *error)
{
    struct query rows =
        query_begin(export->db, "SELECT typeId, metricId, timestamp, value FROM GPU_METRICS", "");
    while (query_next(&rows)) {
        int64_t type_id = query_integer(&rows, 0), metric_id = query_integer(&rows, 1);
        struct gpu_readings *gpu = &gpus[(uint64_t)type_id % MAX_GPUS];
        int channel = 0;
        while (channel < CHANNELS && !(gpu->has[channel] && gpu->metric_ids[channel] == metric_id))
            channel++;
        if (channel == CHANNELS || type_id != gpu->type_id)
            continue;
        struct reading reading = {nsys_time(export, query_integer(&rows, 2)),
                                  (float)query_real(&rows, 3), channel};
        if (is_known(reading.time_ns) && reading.percent >= 0 && reading.percent <= 100)
            *ARRAY_PUSH(&gpu->all) = reading;
    }
    return query_end(&rows, error);
}

ORDER_BY(compare_readings, struct reading, RISING(time_ns), RISING(channel));

/* The median, so that lost samples do not count. 0 with fewer than two samples. */
static int64_t find_period_ns(const struct gpu_readings *gpu)
{
    struct series lengths = {0};
    ARRAY_EACH (reading, &gpu->all)
        if (reading > gpu->all.items && reading->time_ns > reading[-1].time_ns)
            series_add(&lengths, reading->time_ns - reading[-1].time_ns);
    return or_zero(series_take_median(&lengths));
}

/* Takes the readings that share the time of the one at `*next`, and gives that time. */
static int64_t take_moment(const struct gpu_readings *gpu, size_t *next, double percents[CHANNELS])
{
    for (int channel = 0; channel < CHANNELS; channel++)
        percents[channel] = NAN;
    int64_t time_ns = gpu->all.items[*next].time_ns;
    for (; *next < gpu->all.count && gpu->all.items[*next].time_ns == time_ns; ++*next)
        percents[gpu->all.items[*next].channel] = gpu->all.items[*next].percent;
    return time_ns;
}

static void write_sample(FILE *file, const struct gpu_readings *gpu, struct dram_sample sample,
                         const double percents[CHANNELS], double peak_bytes_per_s)
{
    int64_t length_ns = sample.end_ns - sample.start_ns;
    double peak_bytes = peak_bytes_per_s * (double)length_ns / 1e9;
    sample.read_bytes = known_from_real(percents[READS] / 100 * peak_bytes);
    sample.write_bytes = known_from_real(percents[WRITES] / 100 * peak_bytes);
    fwrite(&sample, sizeof sample, 1, file);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!gpu->has[FIRST_METRIC + metric])
            continue;
        int64_t value = known_from_real(percents[FIRST_METRIC + metric] / 100 *
                                        sample_scale(metric, length_ns));
        fwrite(&value, sizeof value, 1, file);
    }
}

/* A sample needs both directions. After lost ones it covers only its own period. Gives the number
 * of lost samples. */
static int64_t write_samples(FILE *file, const struct gpu_readings *gpu, int64_t period_ns,
                             double peak_bytes_per_s)
{
    fputs(SAMPLES_HEADER, file);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (gpu->has[FIRST_METRIC + metric])
            fprintf(file, " %s", metric_table[metric].name);
    fputc('\n', file);
    int64_t previous_ns = UNKNOWN, lost = 0;
    for (size_t next = 0; next < gpu->all.count;) {
        double percents[CHANNELS];
        int64_t end_ns = take_moment(gpu, &next, percents);
        if (isnan(percents[READS] + percents[WRITES]))
            continue;
        int64_t periods =
            is_known(previous_ns) ? (end_ns - previous_ns + period_ns / 2) / period_ns : UNKNOWN;
        int64_t start_ns = periods == 0 || periods == 1 ? previous_ns : end_ns - period_ns;
        write_sample(file, gpu, (struct dram_sample){start_ns, end_ns}, percents, peak_bytes_per_s);
        lost += MAX(periods, 1) - 1;
        previous_ns = end_ns;
    }
    return lost;
}

static bool runs_any(int gpu_id, const struct task *tasks, size_t task_count)
{
    for (size_t i = 0; i < task_count; i++)
        if (tasks[i].device == gpu_id)
            return true;
    return false;
}

static void apply_gpu(const struct nsys_export *export, struct gpu_readings *gpu, int gpu_id,
                      struct task *tasks, size_t task_count)
{
    ARRAY_SORT(&gpu->all, compare_readings);
    int64_t period_ns = find_period_ns(gpu);
    if (!period_ns || !gpu->has[READS] || !gpu->has[WRITES] || !runs_any(gpu_id, tasks, task_count))
        return;
    double peak_bytes_per_s = nsys_describe_gpu(export, gpu_id);
    if (peak_bytes_per_s <= 0) {
        writer_note(export->writer, NOTE_WARNING,
                    "The export's DRAM samples are percentages of a peak that it does not state, "
                    "so they were not used. Import again with --device.");
        return;
    }
    char *bytes;
    size_t size_bytes;
    FILE *samples = open_memstream(&bytes, &size_bytes);
    int64_t lost = samples ? write_samples(samples, gpu, period_ns, peak_bytes_per_s) : 0;
    if (!samples || ferror(samples) || fclose(samples) ||
        !(samples = fmemopen(bytes, size_bytes, "r")))
        memory_exhausted();
    struct measurement result = measure_device(samples, samples, tasks, task_count, gpu_id);
    fclose(samples);
    free(bytes);

    measurement_store(&result, gpu_id, export->writer);
    export->totals->measured_tasks += result.measured_tasks;
    if (lost)
        writer_count(export->writer, COUNTER_LOST_SAMPLES, lost);
    if (result.measured_tasks)
        writer_note(export->writer, NOTE_INFO,
                    "Bytes come from Nsight Systems' DRAM samples, which are whole percentages of "
                    "the peak, taken every %.0f us. "
                    "Its --gpu-metrics-frequency sets that rate.",
                    (double)period_ns / 1e3);
}

bool nsys_apply_gpu_metrics(struct nsys_export *export, struct task *tasks, size_t task_count,
                            struct error *error)
{
    struct gpu_readings *gpus = allocate(MAX_GPUS, sizeof *gpus);
    bool ok = find_metrics(export->db, gpus, error) && read_readings(export, gpus, error);
    for (int gpu_id = 0; gpu_id < MAX_GPUS; gpu_id++) {
        if (ok)
            apply_gpu(export, &gpus[gpu_id], gpu_id, tasks, task_count);
        free(gpus[gpu_id].all.items);
    }
    free(gpus);
    return ok;
}
