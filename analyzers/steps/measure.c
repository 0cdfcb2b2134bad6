/* Averages what was measured of each task into its site. The history has been freed by now, so
 * the tasks are read a second time, for their other columns. */
#include "analyzers/steps/steps.h"
#include "schema/metric_columns.h"

/* A site varies when its bytes deviate by more than both. */
static const double VARYING_SPREAD = 0.2;
static const double VARYING_BYTES = 2e6;

/* L2 writes a neighbour's results back sooner or later, which moves a kernel's writes by up to this
 * share of its size. */
static const double WRITE_BACK_SHARE = 0.25;

/* Index 1 is for the steps that are averaged, and 0 for the others. */
struct tally {
    struct mean duration_ns, queued_ns, copy_bytes;
    struct mean read_bytes[2], write_bytes[2], unsplit_bytes[2];
    struct scatter bytes, bytes_read;
    struct metric_tally {
        double calls;
        struct mean duration_ns;
        struct mean of[METRIC_COUNT];
    } metrics[2];
};

/* A site has a tally only from its first task to its last, so ranks take turns with the memory. */
struct open_site {
    struct tally *tally;
    size_t tasks_left;
};

typedef struct {
    int64_t id, device, stream;
    double read_bytes, write_bytes, total_bytes, duration_ns, queued_ns, copy_bytes;
} task_row;

static const struct field task_fields[] = {
    GET(task_row, id),          GET(task_row, device),
    GET(task_row, stream),      GET(task_row, read_bytes),
    GET(task_row, write_bytes), GET(task_row, total_bytes),
    GET(task_row, duration_ns), GET_AS(task_row, queued_ns, "start_ns - launch_ns"),
    GET(task_row, copy_bytes),  {0}};

struct reader {
    const struct run *run;
    struct step_set *set;
    struct query tasks;
    task_row task;
    struct metric_cursor metrics;
    struct open_site *open_sites; /* by id */
};

static double amount(double value)
{
    return value >= 0 ? value : NAN;
}

static void tally_metrics(struct reader *reader, struct metric_tally *tally)
{
    const struct metric_values *values = metric_cursor_find(&reader->metrics, reader->task.id);
    if (!values)
        return;
    tally->calls++;
    mean_add(&tally->duration_ns, amount(reader->task.duration_ns));
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        mean_add(&tally->of[metric], values->of[metric]);
}

static void tally_task(struct reader *reader, const struct traffic *measured, bool is_averaged,
                       struct tally *tally)
{
    mean_add(&tally->read_bytes[is_averaged], measured->read_bytes);
    mean_add(&tally->write_bytes[is_averaged], measured->write_bytes);
    mean_add(&tally->unsplit_bytes[is_averaged], measured->unsplit_bytes);
    tally_metrics(reader, &tally->metrics[is_averaged]);
    if (!is_averaged)
        return;
    scatter_add(&tally->bytes, traffic_bytes(measured));
    scatter_add(&tally->bytes_read, measured->read_bytes);
    mean_add(&tally->duration_ns, amount(reader->task.duration_ns));
    mean_add(&tally->queued_ns, amount(reader->task.queued_ns));
    mean_add(&tally->copy_bytes, amount(reader->task.copy_bytes));
}

static double mean_bytes(const struct mean bytes[2], enum basis *basis)
{
    *basis = bytes[1].count ? BASIS_MEASURED : bytes[0].count ? BASIS_EXTRAPOLATED : BASIS_NONE;
    return mean_value(&bytes[bytes[1].count > 0]);
}

/* A recording has metrics for a few steps only. Where a site's calls differ in size, those few are
 * no fair sample, so their amounts are scaled to the mean duration of all. */
static void settle_metrics(struct site *site, const struct tally *tally)
{
    bool has_averaged = tally->metrics[1].calls > 0;
    const struct metric_tally *known = &tally->metrics[has_averaged];
    if (!known->calls)
        return;
    double scale = site->duration_ns / mean_value(&known->duration_ns);
    if (!(site->varies || site->mixes_sizes) || !isfinite(scale))
        scale = 1;
    site->metrics_basis = has_averaged && scale == 1 ? BASIS_MEASURED : BASIS_EXTRAPOLATED;
    site->metrics = allocate(1, sizeof *site->metrics);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        double factor = metric_table[metric].unit == UNIT_FRACTION ? 1 : scale;
        site->metrics->of[metric] = metric_rounded(metric, factor * mean_value(&known->of[metric]));
    }
}

static bool varies(const struct run *run, const struct tally *tally)
{
    double spread = scatter_spread(&tally->bytes);
    bool reads_are_steady =
        scatter_spread(&tally->bytes_read) * tally->bytes_read.mean <= VARYING_BYTES;
    double write_back_bytes = reads_are_steady && run->level == LEVEL_DRAM
                                  ? WRITE_BACK_SHARE * (double)run->device.l2_bytes
                                  : 0;
    return spread > VARYING_SPREAD &&
           spread * tally->bytes.mean > fmax(VARYING_BYTES, write_back_bytes);
}

static void settle_site(const struct run *run, struct site *site, const struct tally *tally)
{
    site->duration_ns = mean_value(&tally->duration_ns);
    site->queued_ns = mean_value(&tally->queued_ns);
    site->copy_bytes = mean_value(&tally->copy_bytes);
    site->read_bytes = mean_bytes(tally->read_bytes, &site->read_basis);
    site->write_bytes = mean_bytes(tally->write_bytes, &site->write_basis);
    site->unsplit_bytes = NAN;
    if (site->read_basis == BASIS_NONE && site->write_basis == BASIS_NONE) {
        site->unsplit_bytes = mean_bytes(tally->unsplit_bytes, &site->read_basis);
        site->write_basis = site->read_basis;
    }
    site->spread = scatter_spread(&tally->bytes);
    site->varies = varies(run, tally);
    settle_metrics(site, tally);
}

static void measure_task(struct reader *reader, struct placement *placement)
{
    const task_row *row = &reader->task;
    struct step *step = &reader->set->steps.items[placement->step_index];
    struct traffic measured = {amount(row->read_bytes), amount(row->write_bytes), NAN,
                               BASIS_MEASURED};
    if (isnan(traffic_bytes(&measured)))
        measured.unsplit_bytes = amount(row->total_bytes);
    placement->read_measured = !isnan(measured.read_bytes) || !isnan(measured.unsplit_bytes);
    placement->write_measured = !isnan(measured.write_bytes) || !isnan(measured.unsplit_bytes);
    if (placement->read_measured || placement->write_measured)
        traffic_add(&step->traffic, measured);
    if (row->device >= 0 && row->device < 64)
        step->devices |= UINT64_C(1) << row->device;
    if (!placement->site_id)
        return;

    struct site *site = reader->set->sites[placement->site_id];
    struct open_site *open = &reader->open_sites[placement->site_id];
    if (!open->tally) {
        open->tally = allocate(1, sizeof *open->tally);
        site->stream = row->stream;
    }
    tally_task(reader, &measured, step_is_averaged(reader->run, step), open->tally);
    if (--open->tasks_left == 0) {
        settle_site(reader->run, site, open->tally);
        free(open->tally);
        open->tally = NULL;
    }
}

static bool continues(const struct placement *before, const struct placement *task)
{
    return task->step_index == before->step_index &&
           task->site_id == (before->site_id ? before->site_id + 1 : 0);
}

static void measure_and_place_tasks(struct reader *reader)
{
    const struct run *run = reader->run;
    int64_t previous_id = 0;
    for (size_t row = 0; row < reader->set->task_count && query_next(&reader->tasks); row++) {
        struct placement *placement = &reader->set->placements[row];
        query_read(&reader->tasks, &reader->task, NULL);
        int64_t id = reader->task.id;
        measure_task(reader, placement);
        if (row == 0 || id != add_known(previous_id, 1) || !continues(placement - 1, placement))
            ROW_INSERT(run->rows, "derived_placement", SET(task_id, id),
                       SET(step_id, placement->step_index + 1),
                       SET_ID(site_id, placement->site_id));
        previous_id = id;
    }
}

void measure_sites(struct run *run, struct step_set *set)
{
    struct reader reader = {.run = run,
                            .set = set,
                            .tasks = query_select(run->db, task_fields,
                                                  "FROM task WHERE session_id = ? ORDER BY id", "i",
                                                  run->session_id),
                            .metrics = metric_cursor_begin(run->db, run->session_id),
                            .open_sites = allocate(set->site_count, sizeof *reader.open_sites)};
    for (size_t row = 0; row < set->task_count; row++)
        reader.open_sites[set->placements[row].site_id].tasks_left++;

    measure_and_place_tasks(&reader);
    rows_end_query(run->rows, &reader.tasks);
    rows_end_query(run->rows, &reader.metrics.query);
    for (size_t id = 1; id < set->site_count; id++)
        free(reader.open_sites[id].tally);
    free(reader.open_sites);
}
