#include "collectors/kineto/samples.h"

#include "collectors/kineto/trace_file.h"
#include "collectors/samples/measure.h"
#include "schema/util/series.h"

/* A shorter task would mostly get the mean rate of its neighbours, which is no measurement. */
enum { MIN_SAMPLES_PER_TASK = 2 };

static int64_t metric(const struct trace_event *event, const char *name, const char *other_name)
{
    const struct node *value = node_member(event->args, name);
    return node_integer(value ? value : node_member(event->args, other_name));
}

void samples_add(struct counter_samples *samples, const struct trace_event *event)
{
    int64_t read = metric(event, "dram__bytes_read.sum", "dram__bytes_op_read.sum");
    int64_t written = metric(event, "dram__bytes_write.sum", "dram__bytes_op_write.sum");
    int64_t total = node_integer(node_member(event->args, "dram__bytes.sum"));
    if (!is_plausible_time(event->start_ns) || (read < 0 && written < 0 && total < 0))
        return;
    if (total >= 0 && (read < 0 || written < 0)) {
        samples->is_total = true;
        read = total;
        written = 0;
    }
    samples->has_reads |= read >= 0;
    samples->has_writes |= written >= 0;
    int64_t end_ns =
        is_plausible_time(event->duration_ns) ? event->start_ns + event->duration_ns : UNKNOWN;
    *ARRAY_PUSH(&samples->all) = (struct gpu_sample){
        event->pid, {event->start_ns, end_ns, read > 0 ? read : 0, written > 0 ? written : 0}};
}

ORDER_BY(compare_samples, struct dram_sample, RISING(start_ns));

/* The median, so that lost samples do not count. 0 where a single sample has no duration. */
static int64_t find_period_ns(const struct dram_sample *samples, size_t count)
{
    struct series lengths = {0};
    for (size_t i = 0; i < count; i++)
        if (is_known(samples[i].end_ns))
            series_add(&lengths, samples[i].end_ns - samples[i].start_ns);
        else if (i + 1 < count)
            series_add(&lengths, samples[i + 1].start_ns - samples[i].start_ns);
    return or_zero(series_take_median(&lengths));
}

/* A counter event has only a start. It ends at the next one, unless samples were lost between. */
static void set_ends(struct dram_sample *samples, size_t count, int64_t period_ns)
{
    for (size_t i = 0; i < count; i++) {
        bool meets_next =
            i + 1 < count && samples[i + 1].start_ns - samples[i].start_ns < period_ns * 3 / 2;
        if (!is_known(samples[i].end_ns))
            samples[i].end_ns =
                meets_next ? samples[i + 1].start_ns : samples[i].start_ns + period_ns;
    }
}

/* Shares the samples among the device's tasks in the same way as those of a recording. */
static void attribute(struct dram_sample *samples, size_t count, struct task *tasks,
                      size_t task_count, int64_t device)
{
    FILE *stream = fmemopen(samples, count * sizeof *samples, "r");
    if (!stream)
        memory_exhausted();
    measure_device(stream, NULL, tasks, task_count, device);
    fclose(stream);
}

static struct measured_bytes bytes_of(const struct counter_samples *samples,
                                      const struct task *task)
{
    if (task->duration_ns / MIN_SAMPLES_PER_TASK < samples->period_ns)
        return (struct measured_bytes){UNKNOWN, UNKNOWN, UNKNOWN};
    if (samples->is_total)
        return (struct measured_bytes){UNKNOWN, UNKNOWN, task->read_bytes};
    return (struct measured_bytes){samples->has_reads ? task->read_bytes : UNKNOWN,
                                   samples->has_writes ? task->write_bytes : UNKNOWN, UNKNOWN};
}

void samples_apply(struct trace_file *file, struct trace_process *process)
{
    struct counter_samples *samples = &file->samples;
    int64_t device = samples->all.items[0].device; /* Kineto samples one GPU */
    ARRAY(struct dram_sample) series = {0};
    ARRAY_EACH (sample, &samples->all)
        if (sample->device == device)
            *ARRAY_PUSH(&series) = sample->dram;
    ARRAY_SORT(&series, compare_samples);
    samples->period_ns = find_period_ns(series.items, series.count);
    set_ends(series.items, series.count, samples->period_ns);

    size_t count = process->events.count;
    struct task *tasks = allocate(count, sizeof *tasks);
    for (size_t i = 0; i < count; i++) {
        const struct device_event *event = &process->events.items[i];
        tasks[i] = task_unknown();
        tasks[i].device = trace_file_lane(file, event)->device;
        tasks[i].start_ns = event->start_ns;
        tasks[i].duration_ns = event->duration_ns;
        tasks[i].kernel_id = event->kernel;
    }
    attribute(series.items, series.count, tasks, count, device);
    process->measured = allocate(count, sizeof *process->measured);
    for (size_t i = 0; i < count; i++) {
        struct measured_bytes bytes = bytes_of(samples, &tasks[i]);
        process->measured[i] = bytes;
        process->measured_count += is_known(bytes.read_bytes) || is_known(bytes.write_bytes) ||
                                   is_known(bytes.total_bytes);
    }
    free(tasks);
    free(series.items);
}
