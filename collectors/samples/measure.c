#include "collectors/samples/measure.h"

#include "collectors/samples/mismatch.h"

#include <inttypes.h>
#include <sys/param.h>

/* A block of tasks gets one offset and one drift, unless that leaves a mismatch. Then it is cut in
 * two, which finds a jump of either clock and keeps a passing disturbance from spoiling the rest.
 */
enum { MOST_BLOCK_TASKS = 1 << 15, FEWEST_BLOCK_TASKS = 256 };
static const int64_t LONGEST_BLOCK_NS = 4000000000, PARTING_GAP_NS = 100000000;
static const double ERROR_TO_HALVE = 0.015, ERROR_TO_REFUSE = 0.05;
static const double NOTABLE_MISMATCH_SHARE = 0.25;

/* Samples are held for this far around a block, which bounds the offset that can be followed. */
static const int64_t MARGIN_NS = 100000000;

struct correction {
    int32_t offset_ns;
    bool is_mismatched;
};

struct alignment {
    struct traffic traffic;
    struct task *const *tasks;
    struct correction *corrections; /* by task */
    int64_t last_offset_ns;
};

struct trial {
    struct clock_fit fit;
    double mismatch;
};

static struct trial try_near(const struct traffic *traffic, struct task_run run, int64_t offset_ns)
{
    struct clock_fit fit = clock_fit(traffic, run, offset_ns);
    return (struct trial){fit, mismatch_share(traffic, run, fit)};
}

/* A drift carries the offset on from block to block, but the clocks may also be set again. */
static struct trial best_trial(const struct alignment *alignment, struct task_run run)
{
    struct trial trial = try_near(&alignment->traffic, run, alignment->last_offset_ns);
    if (trial.mismatch <= ERROR_TO_HALVE || llabs(alignment->last_offset_ns) < CLOCK_SEARCH_NS / 4)
        return trial;
    struct trial afresh = try_near(&alignment->traffic, run, 0);
    return afresh.mismatch < trial.mismatch ? afresh : trial;
}

/* The place of the task after the first idle time that may end a phase of the program, or 0. While
 * a library such as NCCL starts, the driver moves gigabytes outside any task, which should not
 * count against the steps that follow. */
static size_t find_parting(struct task_run run)
{
    int64_t busy_until_ns = 0;
    for (size_t i = 0; i + FEWEST_BLOCK_TASKS <= run.count; i++) {
        const struct task *task = run.tasks[i];
        if (i > 0 && task->start_ns - busy_until_ns >= PARTING_GAP_NS)
            return i;
        busy_until_ns = MAX(busy_until_ns, task->start_ns + task->duration_ns);
    }
    return 0;
}

/* Part of a block that failed is suspect: it passes only if it clearly matches. If it is a phase of
 * its own, a distinct fit of the clock clears it. */
enum doubt { DOUBT_NONE, DOUBT_FROM_OTHER_PHASE, DOUBT_SUSPECT };

static void align_block(struct alignment *alignment, size_t first, size_t count, enum doubt doubt)
{
    struct task_run run = {alignment->tasks + first, count};
    struct trial trial = best_trial(alignment, run);
    bool fails = trial.mismatch > ERROR_TO_REFUSE;
    bool is_suspect =
        doubt == DOUBT_SUSPECT || (doubt == DOUBT_FROM_OTHER_PHASE && !trial.fit.is_distinct);
    size_t parting = fails ? find_parting(run) : 0;
    if (parting || (trial.mismatch > ERROR_TO_HALVE && count / 2 >= FEWEST_BLOCK_TASKS)) {
        size_t first_count = parting ? parting : count / 2;
        doubt = is_suspect || (fails && !parting) ? DOUBT_SUSPECT
                : parting                         ? DOUBT_FROM_OTHER_PHASE
                                                  : DOUBT_NONE;
        align_block(alignment, first, first_count, doubt);
        align_block(alignment, first + first_count, count - first_count, doubt);
        return;
    }
    fails |= is_suspect && (!trial.fit.is_distinct || trial.mismatch > ERROR_TO_HALVE);
    for (size_t i = first; i < first + count; i++) {
        if (!fails)
            alignment->last_offset_ns = clock_offset_at(trial.fit, alignment->tasks[i]->start_ns);
        alignment->last_offset_ns = MIN(MAX(alignment->last_offset_ns, -MARGIN_NS), MARGIN_NS);
        alignment->corrections[i] = (struct correction){(int32_t)alignment->last_offset_ns, fails};
    }
}

static size_t block_end(struct task *const *tasks, size_t first, size_t task_count)
{
    size_t end = first + 1;
    while (end < task_count && end - first < MOST_BLOCK_TASKS &&
           tasks[end]->stretch == tasks[first]->stretch &&
           tasks[end]->start_ns - tasks[first]->start_ns < LONGEST_BLOCK_NS)
        end++;
    return end;
}

static struct correction *align(FILE *samples, struct task *const *tasks, size_t task_count)
{
    struct alignment alignment = {
        {sample_reader_begin(samples)}, tasks, allocate(task_count, sizeof(struct correction))};
    for (size_t first = 0, end; first < task_count; first = end) {
        end = block_end(tasks, first, task_count);
        const struct task *last = tasks[end - 1];
        traffic_load(&alignment.traffic, tasks[first]->start_ns - MARGIN_NS,
                     last->start_ns + MIN(last->duration_ns, LONGEST_BLOCK_NS) + MARGIN_NS);
        align_block(&alignment, first, end - first, DOUBT_NONE);
    }
    free(alignment.traffic.samples.items);
    return alignment.corrections;
}

struct measurement measure_tasks(FILE *samples, FILE *metrics, struct task *const *tasks,
                                 size_t task_count)
{
    struct correction *corrections = align(samples, tasks, task_count);
    for (size_t i = 0; i < task_count; i++)
        tasks[i]->start_ns += corrections[i].offset_ns;
    struct measurement result = {attribute_samples(samples, tasks, task_count)};
    if (metrics)
        attribute_metrics(metrics, tasks, task_count);

    double total_offset_ns = 0;
    for (size_t i = 0; i < task_count; i++) {
        tasks[i]->start_ns -= corrections[i].offset_ns;
        if (!is_known(tasks[i]->read_bytes))
            continue;
        if (corrections[i].is_mismatched) {
            tasks[i]->read_bytes = tasks[i]->write_bytes = UNKNOWN;
            free(tasks[i]->metrics);
            tasks[i]->metrics = NULL;
            result.mismatched_tasks++;
            result.mismatched_ns += (double)tasks[i]->duration_ns;
        } else {
            total_offset_ns += corrections[i].offset_ns;
            result.measured_tasks++;
            result.measured_ns += (double)tasks[i]->duration_ns;
        }
    }
    result.clock_offset_ns =
        result.measured_tasks ? llround(total_offset_ns / (double)result.measured_tasks) : UNKNOWN;
    free(corrections);
    return result;
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE((*(struct task *const *)a)->start_ns, (*(struct task *const *)b)->start_ns);
}

struct measurement measure_device(FILE *samples, FILE *metrics, struct task *tasks,
                                  size_t task_count, int64_t device)
{
    ARRAY(struct task *) on_device = {0};
    for (size_t i = 0; i < task_count; i++)
        if (tasks[i].device == device)
            *ARRAY_PUSH(&on_device) = &tasks[i];
    ARRAY_SORT(&on_device, compare_starts);
    struct measurement result = measure_tasks(samples, metrics, on_device.items, on_device.count);
    free(on_device.items);
    return result;
}

/* A few mismatched tasks change no figure: they get their bytes from other steps. */
void measurement_store(const struct measurement *result, int64_t gpu, struct writer *writer)
{
    const struct attribution *totals = &result->totals;
    attribution_store(totals, gpu, writer);
    if (is_known(result->clock_offset_ns))
        writer_count_largest(writer, COUNTER_CLOCK_OFFSET_NS, result->clock_offset_ns);
    if (result->mismatched_tasks)
        writer_count(writer, "mismatched_tasks", result->mismatched_tasks);
    int64_t sampled_tasks = result->measured_tasks + result->mismatched_tasks;
    if (result->mismatched_ns >
        NOTABLE_MISMATCH_SHARE * (result->measured_ns + result->mismatched_ns))
        writer_note(writer, NOTE_WARNING,
                    "On GPU %" PRId64 " the DRAM samples do not match %" PRId64 " of %" PRId64
                    " tasks, so the bytes of those are not measured; %.0f%% of the traffic came "
                    "while no task ran. Another process may be using the GPU: `memprof top` shows "
                    "that. If none is, record again.",
                    gpu, result->mismatched_tasks, sampled_tasks,
                    100.0 * totals->outside_bytes / MAX(totals->sampled_bytes, 1));
    else if (result->mismatched_tasks)
        writer_note(writer, NOTE_INFO,
                    "On GPU %" PRId64 ", %" PRId64 " of %" PRId64 " tasks are not measured, since "
                    "the DRAM samples around them hold other traffic.",
                    gpu, result->mismatched_tasks, sampled_tasks);
}
