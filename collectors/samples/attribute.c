/* A sample that meets one task is that task's. One that meets several is shared by overlap times
 * each task's byte rate. The rates are those of the task's site over all its calls, which follow
 * from the shares, so the two are worked out in turn until they settle.
 *
 * A kernel's traffic is not even over its time, so even true rates share a long sample with a bias.
 * Where a site was also sampled finely, its rate in long samples is tuned to undo that. */
#include "collectors/samples/attribute.h"

#include "schema/util/intern.h"
#include "schema/util/units.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { READ, WRITE, DIRECTIONS };
enum { FINE, COARSE, GRAINS };

enum {
    ROUNDS = 60,
    MOST_SIDE_BY_SIDE = 256,
    COARSE_NS = 5000,    /* longer than the samples of a fine burst */
    BLURRING_NS = 30000, /* shorter samples are shared to within a few percent */
    MOST_TUNING = 4,     /* so that a site whose traffic has changed is not held to the old */
};

/* Samples whose lengths differ by less than this factor blur a task alike. */
static const float ALIKE_LENGTHS = 1.5F;

/* Keeps a rate that once reached 0 from staying there. */
static const double least_bytes_per_ns = 1e-3;

struct tally {
    double own_bytes[DIRECTIONS]; /* from samples that met no other task */
    double bytes[DIRECTIONS];
    int64_t covered_ns;
    float sample_ns; /* the longest sample with traffic that it met */
    float blur_ns;   /* the longest sample that it had to share */
    uint32_t group;  /* site * GRAINS + grain */
};

struct part {
    uint32_t task;
    float overlap_ns;
};

/* Its parts follow those of the one before it. */
struct shared_sample {
    double bytes[DIRECTIONS];
    uint32_t part_count;
    bool is_uniform; /* every part spans all of it */
};

/* The calls of one site that were sampled alike. */
struct group {
    double bytes_per_ns[DIRECTIONS];
    double tuning[DIRECTIONS];
    double bytes[DIRECTIONS];
    double covered_ns;
    double calls;
};

struct sharing {
    struct task *const *tasks;
    size_t task_count;
    struct tally *tallies;
    size_t group_count;
    ARRAY(struct shared_sample) shared;
    ARRAY(struct part) parts;
    struct attribution totals;
    double busy_ns, busy_squared_ns; /* lengths of the samples in which tasks moved bytes */

    size_t next_task; /* the first that has not started */
    uint32_t running[MOST_SIDE_BY_SIDE];
    size_t running_count;
};

static int64_t end_of(const struct task *task)
{
    return task->start_ns + task->duration_ns;
}

static void advance_to(struct sharing *sharing, const struct dram_sample *sample)
{
    size_t kept = 0;
    for (size_t i = 0; i < sharing->running_count; i++)
        if (end_of(sharing->tasks[sharing->running[i]]) > sample->start_ns - CLOCK_SLACK_NS)
            sharing->running[kept++] = sharing->running[i];
    for (; sharing->next_task < sharing->task_count; sharing->next_task++) {
        const struct task *task = sharing->tasks[sharing->next_task];
        if (task->start_ns - CLOCK_SLACK_NS >= sample->end_ns)
            break;
        if (end_of(task) > sample->start_ns - CLOCK_SLACK_NS && kept < MOST_SIDE_BY_SIDE)
            sharing->running[kept++] = sharing->next_task;
    }
    sharing->running_count = kept;
}

static void count_outside(struct sharing *sharing, const struct dram_sample *sample)
{
    size_t next = sharing->next_task;
    if (next == 0 || next == sharing->task_count ||
        sharing->tasks[next - 1]->stretch != sharing->tasks[next]->stretch)
        return;
    sharing->totals.sampled_bytes += sample->read_bytes + sample->write_bytes;
    sharing->totals.outside_bytes += sample->read_bytes + sample->write_bytes;
    sharing->totals.outside_ns += sample->end_ns - sample->start_ns;
}

/* Long tasks side by side meet thousands of samples in the same way. Those are kept as one. */
static bool extends_last_shared(const struct sharing *sharing, const struct part *parts,
                                uint32_t count)
{
    const struct shared_sample *last =
        sharing->shared.count ? &sharing->shared.items[sharing->shared.count - 1] : NULL;
    if (!last || !last->is_uniform || last->part_count != count)
        return false;
    const struct part *last_parts = sharing->parts.items + sharing->parts.count - count;
    for (uint32_t i = 0; i < count; i++)
        if (last_parts[i].task != parts[i].task)
            return false;
    return true;
}

static void keep_shared(struct sharing *sharing, const struct dram_sample *sample,
                        const struct part *parts, uint32_t count)
{
    float length_ns = sample->end_ns - sample->start_ns;
    bool is_uniform = true;
    for (uint32_t i = 0; i < count; i++) {
        struct tally *tally = &sharing->tallies[parts[i].task];
        tally->blur_ns = MAX(tally->blur_ns, length_ns);
        is_uniform &= parts[i].overlap_ns == length_ns;
    }
    if (!is_uniform || !extends_last_shared(sharing, parts, count)) {
        *ARRAY_PUSH(&sharing->shared) = (struct shared_sample){{0}, count, is_uniform};
        for (uint32_t i = 0; i < count; i++)
            *ARRAY_PUSH(&sharing->parts) = parts[i];
    }
    struct shared_sample *shared = &sharing->shared.items[sharing->shared.count - 1];
    shared->bytes[READ] += sample->read_bytes;
    shared->bytes[WRITE] += sample->write_bytes;
}

static void take_sample(struct sharing *sharing, const struct dram_sample *sample)
{
    advance_to(sharing, sample);
    if (!sharing->running_count) {
        count_outside(sharing, sample);
        return;
    }
    struct part parts[MOST_SIDE_BY_SIDE];
    int64_t busy_until_ns = sample->start_ns;
    bool side_by_side = false;
    for (size_t i = 0; i < sharing->running_count; i++) {
        const struct task *task = sharing->tasks[sharing->running[i]];
        int64_t from_ns = MAX(task->start_ns, sample->start_ns);
        int64_t to_ns = MIN(end_of(task), sample->end_ns);
        struct tally *tally = &sharing->tallies[sharing->running[i]];
        tally->covered_ns += MAX(to_ns - from_ns, 0);
        if (sample->read_bytes || sample->write_bytes)
            tally->sample_ns = MAX(tally->sample_ns, (float)(sample->end_ns - sample->start_ns));
        parts[i] = (struct part){sharing->running[i], MAX(to_ns - from_ns, 1)};
        side_by_side |=
            MIN(to_ns, busy_until_ns) - from_ns > (sample->end_ns - sample->start_ns) / 2;
        busy_until_ns = MAX(busy_until_ns, to_ns);
    }
    int64_t bytes = sample->read_bytes + sample->write_bytes;
    sharing->totals.sampled_bytes += bytes;
    sharing->totals.shared_bytes += side_by_side ? bytes : 0;
    double length_ns = bytes ? (double)(sample->end_ns - sample->start_ns) : 0;
    sharing->busy_ns += length_ns;
    sharing->busy_squared_ns += length_ns * length_ns;
    if (sharing->running_count == 1) {
        sharing->tallies[parts[0].task].own_bytes[READ] += sample->read_bytes;
        sharing->tallies[parts[0].task].own_bytes[WRITE] += sample->write_bytes;
    } else if (bytes) {
        keep_shared(sharing, sample, parts, sharing->running_count);
    }
}

/* Steps are not known yet. The kernels before a task stand for its position, and they also decide
 * what is in the cache. Gives the number of groups. */
static size_t find_groups(struct sharing *sharing)
{
    struct intern_table sites = {0};
    uint32_t key[5] = {0};
    for (size_t i = 0; i < sharing->task_count; i++) {
        const struct task *task = sharing->tasks[i];
        struct tally *tally = &sharing->tallies[i];
        key[4] = key[3];
        key[3] = key[2];
        key[2] = task->kernel_id;
        key[1] = task->phase == PHASE_BACKWARD ? 0 : task->layer_id; /* few steps name these */
        key[0] = task->graph;
        uint32_t site = intern(&sites, key, sizeof key, NULL) - 1;
        tally->group = site * GRAINS;
    }
    size_t site_count = intern_count(&sites);
    intern_free(&sites);
    return site_count * GRAINS;
}

/* A graph gets bursts at two intervals. Only the finer one is fit to correct the others. */
static void find_grains(struct sharing *sharing)
{
    float *fine_ns = allocate(sharing->group_count / GRAINS, sizeof *fine_ns);
    struct tally *end = sharing->tallies + sharing->task_count;
    for (size_t site = 0; site < sharing->group_count / GRAINS; site++)
        fine_ns[site] = COARSE_NS;
    for (struct tally *tally = sharing->tallies; tally < end; tally++)
        if (tally->blur_ns > 0)
            fine_ns[tally->group / GRAINS] =
                MIN(fine_ns[tally->group / GRAINS], ALIKE_LENGTHS * tally->blur_ns);
    for (struct tally *tally = sharing->tallies; tally < end; tally++)
        tally->group += tally->blur_ns >= fine_ns[tally->group / GRAINS] ? COARSE : FINE;
    free(fine_ns);
}

static void share_by_rates(struct sharing *sharing, const struct group *groups)
{
    struct tally *tallies = sharing->tallies;
    for (size_t i = 0; i < sharing->task_count; i++)
        memcpy(tallies[i].bytes, tallies[i].own_bytes, sizeof tallies[i].bytes);
    const struct part *parts = sharing->parts.items;
    ARRAY_EACH (sample, &sharing->shared) {
        const struct part *end = parts + sample->part_count;
        for (int way = READ; way < DIRECTIONS; way++) {
            double expected_bytes = 0;
            for (const struct part *part = parts; part < end; part++)
                expected_bytes +=
                    part->overlap_ns * groups[tallies[part->task].group].bytes_per_ns[way];
            for (const struct part *part = parts; part < end; part++)
                tallies[part->task].bytes[way] +=
                    sample->bytes[way] / expected_bytes * part->overlap_ns *
                    groups[tallies[part->task].group].bytes_per_ns[way];
        }
        parts = end;
    }
}

static bool is_covered(const struct sharing *sharing, size_t task)
{
    int64_t covered_ns = sharing->tallies[task].covered_ns;
    return covered_ns > 0 && covered_ns >= sharing->tasks[task]->duration_ns;
}

static void count_calls(const struct sharing *sharing, struct group *groups)
{
    for (size_t i = 0; i < sharing->task_count; i++) {
        const struct tally *tally = &sharing->tallies[i];
        struct group *group = &groups[tally->group];
        group->calls += (double)tally->covered_ns / MAX(sharing->tasks[i]->duration_ns, 1);
        group->covered_ns += tally->covered_ns;
    }
}

static void sum_bytes(const struct sharing *sharing, struct group *groups, size_t group_count)
{
    for (struct group *group = groups; group < groups + group_count; group++)
        group->bytes[READ] = group->bytes[WRITE] = 0;
    for (size_t i = 0; i < sharing->task_count; i++)
        for (int way = READ; way < DIRECTIONS; way++)
            groups[sharing->tallies[i].group].bytes[way] += sharing->tallies[i].bytes[way];
}

static double mean_rate(const struct group *group, int way)
{
    return least_bytes_per_ns + (group->covered_ns > 0 ? group->bytes[way] / group->covered_ns : 0);
}

static void update_rates(struct group *fine, struct group *coarse, int way, bool may_tune)
{
    fine->bytes_per_ns[way] = mean_rate(fine, way);
    coarse->bytes_per_ns[way] = mean_rate(fine->calls >= 1 ? fine : coarse, way);
    if (!may_tune || fine->calls < 1 || coarse->calls < 1) {
        coarse->tuning[way] = 1;
        return;
    }
    double shortfall =
        (1 + fine->bytes[way] / fine->calls) / (1 + coarse->bytes[way] / coarse->calls);
    coarse->tuning[way] =
        fmin(fmax(coarse->tuning[way] * shortfall, 1.0 / MOST_TUNING), MOST_TUNING);
    coarse->bytes_per_ns[way] *= coarse->tuning[way];
}

static void settle_shares(struct sharing *sharing)
{
    size_t group_count = sharing->group_count = find_groups(sharing);
    find_grains(sharing);
    struct group *groups = allocate(group_count, sizeof *groups);
    count_calls(sharing, groups);
    /* No task has bytes yet, so the first round's rates are all the same. */
    for (int round = 0; round < ROUNDS; round++) {
        sum_bytes(sharing, groups, group_count);
        for (struct group *site = groups; site < groups + group_count; site += GRAINS)
            for (int way = READ; way < DIRECTIONS; way++)
                update_rates(&site[FINE], &site[COARSE], way, round >= ROUNDS / 3);
        share_by_rates(sharing, groups);
    }
    free(groups);
}

static struct sharing share_samples(struct sample_reader *reader, struct task *const *tasks,
                                    size_t task_count)
{
    struct sharing sharing = {tasks, task_count, allocate(task_count, sizeof(struct tally))};
    while (sample_reader_next(reader))
        take_sample(&sharing, &reader->sample);
    settle_shares(&sharing);
    free(sharing.shared.items);
    free(sharing.parts.items);
    return sharing;
}

static bool is_blurred(const struct sharing *sharing, size_t task)
{
    return sharing->tallies[task].blur_ns >
           (float)MAX(sharing->tasks[task]->duration_ns, BLURRING_NS);
}

/* By site, whether some call of it was sampled too finely to be blurred. The caller frees it. */
static bool *find_sharp_sites(const struct sharing *sharing)
{
    bool *is_sharp = allocate(sharing->group_count / GRAINS, sizeof *is_sharp);
    for (size_t i = 0; i < sharing->task_count; i++) {
        const struct tally *tally = &sharing->tallies[i];
        is_sharp[tally->group / GRAINS] |=
            is_covered(sharing, i) && tally->sample_ns > 0 && tally->sample_ns <= BLURRING_NS;
    }
    return is_sharp;
}

/* The GPU sends each sample to the host over PCIe, where it is counted: 13.8 kB on an H200. The
 * least that any sample shows is that, unless the program kept the link busy throughout. */
static void skip_own_pcie_bytes(struct sample_reader *reader)
{
    enum { LARGEST_SAMPLE_BYTES = 32 * 1024 };
    int64_t least_bytes = INT64_MAX;
    while (sample_reader_next(reader))
        least_bytes = MIN(least_bytes, reader->sample.read_bytes);
    sample_reader_begin_metric(reader, reader->file, METRIC_PCIE_WRITE_BYTES);
    reader->baseline = least_bytes <= LARGEST_SAMPLE_BYTES ? least_bytes : 0;
}

/* A further metric is shared as if it were the bytes read. Sets `has_blur` where it is blurred. */
static void attribute_metric(struct sample_reader *reader, enum metric metric,
                             struct task *const *tasks, size_t task_count, bool *has_blur)
{
    if (metric == METRIC_PCIE_WRITE_BYTES)
        skip_own_pcie_bytes(reader);
    struct sharing sharing = share_samples(reader, tasks, task_count);
    for (size_t i = 0; i < task_count; i++) {
        has_blur[i] |= is_blurred(&sharing, i);
        if (!is_covered(&sharing, i))
            continue;
        if (!tasks[i]->metrics) {
            tasks[i]->metrics = allocate(1, sizeof *tasks[i]->metrics);
            *tasks[i]->metrics = metric_values_unknown();
        }
        double value = sharing.tallies[i].bytes[READ] / sample_scale(metric, tasks[i]->duration_ns);
        tasks[i]->metrics->of[metric] =
            metric_table[metric].unit == UNIT_FRACTION ? fmin(value, 1) : value;
    }
    free(sharing.tallies);
}

struct attribution attribute_samples(FILE *samples, struct task *const *tasks, size_t task_count)
{
    struct sample_reader reader = sample_reader_begin(samples);
    struct sharing sharing = share_samples(&reader, tasks, task_count);
    bool *is_sharp = find_sharp_sites(&sharing);
    for (size_t i = 0; i < task_count; i++) {
        bool has_blur = is_blurred(&sharing, i);
        if (!is_covered(&sharing, i) || (has_blur && is_sharp[sharing.tallies[i].group / GRAINS]))
            continue; /* it gets the bytes of its site */
        tasks[i]->read_bytes = known_from_real(sharing.tallies[i].bytes[READ]);
        tasks[i]->write_bytes = known_from_real(sharing.tallies[i].bytes[WRITE]);
        if (has_blur)
            sharing.totals.blurred_bytes += tasks[i]->read_bytes + tasks[i]->write_bytes;
    }
    free(is_sharp);
    /* Weighted by time, so that the many samples of a short burst do not decide it. */
    sharing.totals.interval_ns = llround(sharing.busy_squared_ns / fmax(sharing.busy_ns, 1));
    free(sharing.tallies);
    return sharing.totals;
}

/* Further metrics come in short bursts, so most tasks need not take part in their sharing. */
void attribute_metrics(FILE *samples, struct task *const *tasks, size_t task_count)
{
    struct sample_reader reader = sample_reader_begin(samples);
    if (!reader.further_count)
        return;
    ARRAY(struct task *) sampled = {0};
    bool has_sample = sample_reader_next(&reader);
    for (size_t i = 0; has_sample && i < task_count; i++) {
        while (has_sample && reader.sample.end_ns <= tasks[i]->start_ns)
            has_sample = sample_reader_next(&reader);
        if (has_sample && reader.sample.start_ns < end_of(tasks[i]))
            *ARRAY_PUSH(&sampled) = tasks[i];
    }
    bool *has_blur = allocate(sampled.count, sizeof *has_blur);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (sample_reader_begin_metric(&reader, samples, metric))
            attribute_metric(&reader, metric, sampled.items, sampled.count, has_blur);
    /* A share of its neighbours' activity would give a task the wrong cause. */
    for (size_t i = 0; i < sampled.count; i++) {
        if (has_blur[i]) {
            free(sampled.items[i]->metrics);
            sampled.items[i]->metrics = NULL;
        }
    }
    free(has_blur);
    free(sampled.items);
}

void attribution_store(const struct attribution *totals, int64_t gpu, struct writer *writer)
{
    if (!totals->sampled_bytes)
        return;
    writer_count(writer, COUNTER_SAMPLED_BYTES, totals->sampled_bytes);
    writer_count(writer, COUNTER_OUTSIDE_BYTES, totals->outside_bytes);
    writer_count(writer, COUNTER_SHARED_BYTES, totals->shared_bytes);
    if (totals->interval_ns)
        writer_count_largest(writer, COUNTER_SAMPLE_INTERVAL_NS, totals->interval_ns);
    if (totals->blurred_bytes > totals->sampled_bytes / 2)
        writer_note(writer, NOTE_WARNING,
                    "On GPU %" PRId64
                    " a sample was %s long, and %.0f%% of the bytes belong to shorter tasks. "
                    "Their bytes are blurred with their neighbours'; the totals of a step are not "
                    "affected.",
                    gpu, show_ns((double)totals->interval_ns).text,
                    100.0 * totals->blurred_bytes / totals->sampled_bytes);
}
