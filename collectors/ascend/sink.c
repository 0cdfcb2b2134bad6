#include "collectors/ascend/sink.h"

#include "collectors/ascend/task_class.h"
#include "collectors/ascend/twins.h"
#include "schema/util/units.h"

#include <inttypes.h>
#include <strings.h>
#include <sys/param.h>

enum { BATCH_TASKS = 4096, MAX_DEVICES = 1024 };

struct pending_task {
    struct task task;
    struct measurement measurement;
    uint32_t class_id;
    const struct task_launch *launch;
    struct collective message;
};

struct device_rank {
    int64_t device, rank;
};

struct sink {
    const struct dump *dump;
    struct counter_runs *runs;
    struct findings *findings;
    struct worker *worker;
    struct host host;
    struct task_classes classes;
    ARRAY(struct pending_task) batch;
    ARRAY(struct device_rank) device_ranks;
    struct twins twins;
    struct chip_evidence chip;
    int64_t tasks, invalid_tasks, last_start_ns;
    int64_t expected_kernels, last_expected_ns;
};

struct dump_task dump_task_unknown(void)
{
    struct dump_task task = {"",           "",      "",      {"", "", ""},
                             {"", "", ""}, UNKNOWN, UNKNOWN, UNKNOWN,
                             UNKNOWN,      UNKNOWN, UNKNOWN, .l2_hit_rate = NAN};
    counters_clear(&task.counters);
    return task;
}

struct sink *sink_new(const struct dump *dump, struct counter_runs *runs, struct findings *findings,
                      struct worker *worker)
{
    struct sink *sink = allocate(1, sizeof *sink);
    *sink = (struct sink){dump, runs, findings, worker, {timeline_new()}};
    return sink;
}

struct host *sink_host(struct sink *sink)
{
    return &sink->host;
}

struct writer *sink_writer(struct sink *sink)
{
    return worker_take_turn(sink->worker);
}

struct findings *sink_findings(struct sink *sink)
{
    worker_take_turn(sink->worker);
    return sink->findings;
}

bool sink_close_csv(struct sink *sink, struct csv *csv, const char *path, struct error *error)
{
    struct csv_damage damage;
    if (!csv_close(csv, &damage, error))
        return false;
    if (damage.cut_off_line || damage.rounded_line)
        csv_note_damage(sink_writer(sink), path, &damage);
    return true;
}

static bool is_rank_taken(const struct findings *findings, int64_t rank)
{
    ARRAY_EACH (dump, findings->dumps)
        if (dump->rank == rank)
            return true;
    ARRAY_EACH (added, &findings->added_ranks)
        if (*added == rank)
            return true;
    return false;
}

/* msprof puts all of a host's devices in one file, and each is a rank. */
static int64_t rank_of_device(struct sink *sink, int64_t device)
{
    if (device < 0 || device >= MAX_DEVICES)
        return sink->dump->rank;
    ARRAY_EACH (known, &sink->device_ranks)
        if (known->device == device)
            return known->rank;
    int64_t rank = sink->dump->rank;
    if (sink->device_ranks.count) {
        while (is_rank_taken(sink->findings, rank))
            rank++;
        *ARRAY_PUSH(&sink->findings->added_ranks) = rank;
    }
    *ARRAY_PUSH(&sink->device_ranks) = (struct device_rank){device, rank};
    return rank;
}

/* Gives the framework's name for the op, or NULL. */
static const char *place(struct sink *sink, struct pending_task *pending, struct writer *writer)
{
    struct task *task = &pending->task;
    if (!pending->launch)
        return NULL;
    struct placement placement = timeline_place(sink->host.timeline, pending->launch->at);
    placement.op_call = 0; /* the op is stored with the task's own operands */
    timeline_label(sink->host.timeline, &placement, task, writer);
    task->launch_ns = pending->launch->at.time_ns;
    task->pass = placement.pass;
    if (!is_known(task->step_mark))
        task->step_mark = placement.step_mark;
    return placement.op_name;
}

static void store_task(struct sink *sink, struct pending_task *pending, struct writer *writer)
{
    struct task *task = &pending->task;
    struct task_class *class = task_class_get(&sink->classes, pending->class_id);
    struct counted_task own = {pending->measurement, .op_name = place(sink, pending, writer),
                               .layer_id = task->layer_id, .phase = task->phase};
    if (sink->dump->leader) {
        counter_runs_add(sink->runs, class->site_key, &own);
        return;
    }
    counter_runs_complete(sink->runs, class->site_key, &own);
    task->layer_id = own.layer_id;
    task->phase = own.phase;
    task->rank = rank_of_device(sink, task->device);
    task->read_bytes = own.measurement.read_bytes;
    task->write_bytes = own.measurement.write_bytes;
    task->metrics = &own.measurement.metrics;
    task_class_apply(class, own.op_name, task, writer);
    if (pending->message.algorithm)
        task->collective_id = writer_collective(writer, &pending->message);
    writer_task(writer, task);

    struct findings *findings = sink->findings;
    findings->tasks_with_gaps += pending->measurement.has_gap;
    findings->has_reads |= is_known(task->read_bytes);
    findings->has_writes |= is_known(task->write_bytes);
    findings->has_shapes |= tensors_are_listed(&class->inputs);
    findings->has_layers |= task->layer_id != 0;
}

static void store_batch(struct sink *sink)
{
    struct writer *writer = sink_writer(sink);
    ARRAY_EACH (pending, &sink->batch)
        store_task(sink, pending, writer);
    sink->batch.count = 0;
    worker_pass_turn(sink->worker);
    task_classes_trim(&sink->classes);
}

static void observe_chip(struct sink *sink, const struct dump_task *given)
{
    /* Block Dim counts the blocks of a mixed task's leading side. */
    bool is_vector = !(given->counters.values[SIDE_CUBE][AIC_CYCLES] > 0) ||
                     strcasecmp(given->core_type, "MIX_AIV") == 0;
    chip_observe_task(&sink->chip, &given->counters, is_vector ? SIDE_VECTOR : SIDE_CUBE,
                      given->blocks);
}

static bool has_impossible_time(const struct sink *sink, const struct dump_task *task)
{
    int64_t end_ns;
    if (is_known(task->duration_ns) && task->duration_ns < 0)
        return true;
    if (!is_known(task->start_ns))
        return false;
    return task->start_ns < (sink->dump->first_start_ns > WALL_CLOCK_MIN_NS ? 1 : 0) ||
           __builtin_add_overflow(task->start_ns, task->duration_ns, &end_ns);
}

void sink_expect_kernel(struct sink *sink, int64_t start_ns)
{
    sink->expected_kernels++;
    sink->last_expected_ns = MAX(sink->last_expected_ns, start_ns);
}

/* A table that was cut at the end of a line looks whole by itself. */
static void note_early_end(struct sink *sink)
{
    int64_t rows = sink->tasks + sink->invalid_tasks;
    if (rows >= sink->expected_kernels || sink->last_start_ns >= sink->last_expected_ns)
        return;
    writer_incomplete(sink_writer(sink));
    writer_note(sink_writer(sink), NOTE_WARNING,
                "%s ends after %" PRId64 " task%s, but the timeline beside it has %" PRId64
                " kernels; copy or export the dump again.",
                dump_path(sink->dump), rows, plural(rows), sink->expected_kernels);
}

static void add_to_batch(struct sink *sink, const struct dump_task *given)
{
    observe_chip(sink, given);
    struct pending_task *pending = ARRAY_PUSH(&sink->batch);
    *pending = (struct pending_task){task_unknown(),
                                     counters_measurement(&given->counters, given->core_type),
                                     task_class_of(&sink->classes, given),
                                     host_find_launch(&sink->host, given->start_ns, given->stream)};
    if (!isnan(given->l2_hit_rate))
        pending->measurement.metrics.of[METRIC_L2_HIT_RATE] = given->l2_hit_rate;
    pending->task.device = given->device;
    pending->task.stream = given->stream;
    pending->task.start_ns = given->start_ns;
    pending->task.duration_ns = given->duration_ns;
    pending->task.step_mark = given->step_mark;
    pending->message = host_message(&sink->host, given->name);
    pending->task.copy_bytes = pending->message.size_bytes;
    pending->task.stretch = sink->dump->stretch;
    if (sink->batch.count == BATCH_TASKS)
        store_batch(sink);
}

bool sink_add(struct sink *sink, const struct dump_task *given)
{
    if (has_impossible_time(sink, given)) {
        sink->invalid_tasks++;
        return true;
    }
    sink->tasks++;
    sink->last_start_ns = MAX(sink->last_start_ns, given->start_ns);
    if (!twins_hold(&sink->twins, given))
        add_to_batch(sink, given);
    return !worker_should_stop(sink->worker);
}

static void add_held_tasks(struct sink *sink)
{
    if (twins_drop(&sink->twins))
        writer_note(sink_writer(sink), NOTE_INFO,
                    "The dump lists collectives twice, as hcom_ rows and as the kernels that carry "
                    "them out. Each is counted once.");
    ARRAY_EACH (task, &sink->twins.held)
        add_to_batch(sink, task);
}

void sink_end(struct sink *sink, bool ok)
{
    if (ok) {
        add_held_tasks(sink);
        struct findings *findings = sink_findings(sink);
        if (!sink->tasks)
            writer_note(sink_writer(sink), NOTE_WARNING, "%s holds no tasks.",
                        dump_path(sink->dump));
        note_early_end(sink);
        findings->invalid_tasks += sink->invalid_tasks;
        chip_evidence_add(&findings->chip, &sink->chip);
        store_batch(sink);
        /* The calls of a host with several devices do not say which device they wait for. */
        if (!sink->dump->leader && sink->device_ranks.count <= 1)
            timeline_store_waits(sink->host.timeline, sink->dump->rank, 0, sink_writer(sink));
    }
    twins_free(&sink->twins);
    free(sink->chip.samples.items);
    task_classes_free(&sink->classes);
    host_free(&sink->host);
    free(sink->batch.items);
    free(sink->device_ranks.items);
    free(sink);
}
