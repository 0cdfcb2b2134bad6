#include "collectors/cupti/capture/device_log.h"

#include "collectors/samples/measure.h"
#include "collectors/samples/sample.h"

#include <string.h>

struct device_log {
    struct writer *writer;
    int64_t ordinal;
    char *problem;
};

/* The driver knows the sizes and the bandwidth, and the table of chips the FLOP/s. */
int64_t gpu_line_parse(struct fields *fields, struct device *gpu)
{
    *gpu = (struct device){.level = LEVEL_DRAM};
    int64_t ordinal = field_number(fields);
    gpu->bandwidth_bytes_per_s = field_number(fields);
    gpu->memory_bytes = field_number(fields);
    gpu->l2_bytes = field_number(fields);
    gpu->cores = field_number(fields);
    snprintf(gpu->name, sizeof gpu->name, "%s", field_text(fields));
    const struct device *known = device_find(gpu->name);
    if (known) {
        gpu->assumed = device_is_lookalike(gpu->name);
        gpu->matrix_flops_per_s = known->matrix_flops_per_s;
        gpu->vector_flops_per_s = known->vector_flops_per_s;
    }
    return ordinal;
}

static void on_gpu(struct device_log *log, struct fields *fields)
{
    struct device gpu;
    log->ordinal = gpu_line_parse(fields, &gpu);
    struct device *stored = writer_device(log->writer);
    if (!stored->name[0] && !fields->invalid)
        *stored = gpu;
    else if (strcmp(stored->name, gpu.name) != 0)
        writer_note(log->writer, NOTE_WARNING, "The program also used %s; peaks are those of %s.",
                    gpu.name, stored->name);
}

static void on_energy(struct device_log *log, struct fields *fields)
{
    int64_t time_ns = field_number(fields), millijoules = field_number(fields);
    if (!fields->invalid)
        writer_energy(log->writer, log->ordinal, time_ns, millijoules);
}

static void on_peak(struct device_log *log, struct fields *fields)
{
    const char *metric = field_text(fields);
    int64_t per_s = field_number(fields);
    struct device *stored = writer_device(log->writer);
    double *peak = !strcmp(metric, metric_table[METRIC_L2_BYTES].name)
                       ? &stored->l2_bandwidth_bytes_per_s
                   : !strcmp(metric, metric_table[METRIC_L2_REQUEST_BYTES].name)
                       ? &stored->l2_request_bandwidth_bytes_per_s
                       : NULL;
    if (peak && !*peak && !fields->invalid && per_s > 0)
        *peak = (double)per_s;
}

static void on_pcie(struct device_log *log, struct fields *fields)
{
    /* By generation: transfers a second, times the share of them that the line code leaves. */
    static const double lane_bits_per_s[] = {0,
                                             2.5e9 * 8 / 10,
                                             5e9 * 8 / 10,
                                             8e9 * 128 / 130,
                                             16e9 * 128 / 130,
                                             32e9 * 128 / 130,
                                             64e9 * 242 / 256};
    uint64_t generation = field_number(fields);
    int64_t lanes = field_number(fields);
    struct device *stored = writer_device(log->writer);
    if (!fields->invalid && generation < COUNT_OF(lane_bits_per_s) && lanes > 0 &&
        !stored->pcie_bandwidth_bytes_per_s)
        stored->pcie_bandwidth_bytes_per_s = lane_bits_per_s[generation] * (double)lanes / 8;
}

static void take_problem(void *context, struct fields *fields)
{
    char **problem = context;
    if (line_is(fields, "problem") && !*problem)
        *problem = text_copy(field_text(fields));
}

static void take_line(void *context, struct fields *fields)
{
    struct device_log *log = context;
    if (line_is(fields, "gpu"))
        on_gpu(log, fields);
    else if (line_is(fields, "energy"))
        on_energy(log, fields);
    else if (line_is(fields, "peak"))
        on_peak(log, fields);
    else if (line_is(fields, "pcie"))
        on_pcie(log, fields);
    else if (line_is(fields, "lost"))
        writer_count(log->writer, COUNTER_LOST_SAMPLES, field_index(fields, UINT32_MAX));
    else
        take_problem(&log->problem, fields);
}

static FILE *open_samples(const char *folder, int slot, const char *extension)
{
    char *path = text_format("%s/%d.%s", folder, slot, extension);
    FILE *file = fopen(path, "re");
    free(path);
    return file;
}

bool device_log_apply(const char *folder, int slot, struct task_list *tasks, struct writer *writer,
                      int64_t *ordinal, int64_t *invalid_lines, struct error *error)
{
    struct device_log log = {writer, .ordinal = slot};
    char *path = text_format("%s/%d.device", folder, slot);
    bool ok = lines_read(path, take_line, &log, invalid_lines, error);
    free(path);
    *ordinal = log.ordinal;
    if (log.problem)
        writer_note(writer, NOTE_WARNING,
                    "Without DRAM counters, bytes are estimated from shapes: %s.", log.problem);
    free(log.problem);

    FILE *samples = open_samples(folder, slot, "samples");
    FILE *metrics = open_samples(folder, slot, "metrics");
    *invalid_lines += metrics && !sample_file_has_header(metrics) && fgetc(metrics) != EOF;
    if (samples) {
        struct measurement measured =
            measure_device(samples, metrics, tasks->all.items, tasks->all.count, slot);
        measurement_store(&measured, log.ordinal, writer);
        fclose(samples);
    }
    if (metrics)
        fclose(metrics);
    return ok;
}

char *device_log_problem(const char *folder)
{
    char *problem = NULL;
    struct error error;
    int64_t invalid_lines = 0;
    char *path = text_format("%s/0.device", folder);
    lines_read(path, take_problem, &problem, &invalid_lines, &error);
    free(path);
    return problem;
}
