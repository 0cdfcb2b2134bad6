/* Averages what was measured of each task into its site. The history has been freed by now, so
 * the tasks are read a second time, for their other columns. */
#include "analyzers/steps/steps.h"

/* A site varies when its bytes deviate by more than both. Write-backs that a neighbour left in the
 * cache move a small kernel's bytes by a megabyte or so. */
static const double VARYING_SPREAD = 0.2;
static const double VARYING_BYTES = 2e6;

/* Index 1 is for the steps that are averaged, and 0 for the others. */
struct tally {
    struct mean duration_ns, queued_ns, copy_bytes;
    struct mean read_bytes[2], write_bytes[2];
    struct scatter bytes;
};

struct unit_tally {
    struct mean values[UNIT_FIGURE_COUNT];
    struct mean l2_hit_rate;
};

static double amount(const struct query *row, int column)
{
    double value = query_real(row, column);
    return value >= 0 ? value : NAN;
}

static void measure_task(const struct run *run, struct step_set *set, struct placement *placement,
                         const struct query *row, struct tally *tally)
{
    struct step *step = &set->steps.items[placement->step_index];
    struct traffic measured = {amount(row, 1), amount(row, 2), BASIS_MEASURED};
    placement->read_measured = !isnan(measured.read_bytes);
    placement->write_measured = !isnan(measured.write_bytes);
    if (placement->read_measured || placement->write_measured)
        traffic_add(&step->traffic, measured);
    int64_t device = query_integer(row, 3);
    if (device >= 0 && device < 64)
        step->devices |= UINT64_C(1) << device;
    if (!placement->site_id)
        return;

    bool is_averaged = step_is_averaged(run, step);
    mean_add(&tally->read_bytes[is_averaged], measured.read_bytes);
    mean_add(&tally->write_bytes[is_averaged], measured.write_bytes);
    if (!is_averaged)
        return;
    scatter_add(&tally->bytes, traffic_bytes(&measured));
    mean_add(&tally->duration_ns, amount(row, 4));
    mean_add(&tally->queued_ns, amount(row, 5));
    mean_add(&tally->copy_bytes, amount(row, 6));
    struct site *site = set->sites[placement->site_id];
    if (!is_known(site->stream))
        site->stream = query_integer(row, 7);
}

static double mean_bytes(const struct mean bytes[2], enum basis *basis)
{
    *basis = bytes[1].count ? BASIS_MEASURED : bytes[0].count ? BASIS_EXTRAPOLATED : BASIS_NONE;
    return mean_value(&bytes[bytes[1].count > 0]);
}

static void settle_site(struct site *site, const struct tally *tally)
{
    site->duration_ns = mean_value(&tally->duration_ns);
    site->queued_ns = mean_value(&tally->queued_ns);
    site->copy_bytes = mean_value(&tally->copy_bytes);
    site->read_bytes = mean_bytes(tally->read_bytes, &site->read_basis);
    site->write_bytes = mean_bytes(tally->write_bytes, &site->write_basis);
    site->spread = scatter_spread(&tally->bytes);
    site->varies =
        site->spread > VARYING_SPREAD && site->spread * tally->bytes.mean > VARYING_BYTES;
}

/* Walks table task_unit alongside the tasks, as both are in the order of ids. */
struct unit_reader {
    struct query query;
    bool has_row;
    struct unit_tally **tallies; /* by site; NULL where it has none */
};

static void measure_units(struct unit_reader *reader, int64_t task_id, uint32_t site_id)
{
    while (reader->has_row && query_integer(&reader->query, 0) < task_id)
        reader->has_row = query_next(&reader->query);
    if (!reader->has_row || query_integer(&reader->query, 0) != task_id)
        return;
    if (!reader->tallies[site_id])
        reader->tallies[site_id] = allocate(1, sizeof(struct unit_tally));
    struct unit_tally *tally = reader->tallies[site_id];
    for (int i = 0; i < UNIT_FIGURE_COUNT; i++)
        mean_add(&tally->values[i], amount(&reader->query, 1 + i));
    mean_add(&tally->l2_hit_rate, amount(&reader->query, 1 + UNIT_FIGURE_COUNT));
}

static struct unit_figures *mean_units(const struct unit_tally *tally)
{
    struct unit_figures *units = allocate(1, sizeof *units);
    for (int i = 0; i < UNIT_FIGURE_COUNT; i++)
        units->values[i] = known_from_real(mean_value(&tally->values[i]));
    units->l2_hit_rate = mean_value(&tally->l2_hit_rate);
    return units;
}

static bool continues(const struct placement *before, const struct placement *task)
{
    return task->step_index == before->step_index &&
           task->site_id == (before->site_id ? before->site_id + 1 : 0);
}

static bool read_tasks(const struct run *run, struct step_set *set, struct tally *tallies,
                       struct unit_reader *units, struct error *error)
{
    struct query tasks = query_begin(run->db,
                                     "SELECT id, read_bytes, write_bytes, device, duration_ns,"
                                     " start_ns - launch_ns, copy_bytes, stream"
                                     " FROM task WHERE session_id = ? ORDER BY id",
                                     "i", run->session_id);
    struct query insert =
        query_begin(run->db, "INSERT INTO derived_placement VALUES (?,?,?,?)", "");
    int64_t previous_id = 0;
    for (size_t row = 0; row < set->task_count && query_next(&tasks); row++) {
        struct placement *placement = &set->placements[row];
        int64_t id = query_integer(&tasks, 0);
        measure_task(run, set, placement, &tasks, &tallies[placement->site_id]);
        if (placement->site_id && step_is_averaged(run, &set->steps.items[placement->step_index]))
            measure_units(units, id, placement->site_id);
        if (row == 0 || id != previous_id + 1 || !continues(placement - 1, placement))
            query_repeat(&insert, "iirr", run->session_id, id, placement->step_index + 1,
                         placement->site_id);
        previous_id = id;
    }
    bool inserted = query_end(&insert, error);
    return query_end(&tasks, error) && inserted;
}

bool measure_sites(struct run *run, struct step_set *set, struct error *error)
{
    struct tally *tallies = allocate(set->site_count, sizeof *tallies);
    struct unit_reader units = {
        .query = query_begin(run->db,
                             "SELECT task_id, gm_to_l1_bytes, gm_to_ub_bytes, l0c_to_gm_bytes,"
                             " l0c_to_l1_bytes, ub_to_gm_bytes, cube_ns, vector_ns, scalar_ns,"
                             " mte1_ns, mte2_ns, mte3_ns, fixpipe_ns, l2_hit_rate"
                             " FROM task_unit WHERE session_id = ? ORDER BY task_id",
                             "i", run->session_id),
        .tallies = allocate(set->site_count, sizeof(struct unit_tally *))};
    units.has_row = query_next(&units.query);
    bool ok = read_tasks(run, set, tallies, &units, error);
    for (size_t id = 1; id < set->site_count; id++) {
        settle_site(set->sites[id], &tallies[id]);
        if (units.tallies[id])
            set->sites[id]->units = mean_units(units.tallies[id]);
        free(units.tallies[id]);
    }
    free(units.tallies);
    free(tallies);
    return query_end(&units.query, error) && ok;
}
