/* Stores sites and steps, once estimation has filled in what was not measured. */
#include "analyzers/steps/steps.h"
#include "schema/metric_columns.h"

static void insert_site(const struct run *run, const struct mean_step *mean_step,
                        const struct site *site)
{
    ROW_INSERT(run->rows, "derived_site", SET(id, site->id), SET(kind_id, mean_step->kind_id),
               SET(rank, mean_step->rank), SET(in_mean, !mean_step->is_other_stage),
               SET(position, site - mean_step->sites.items + 1), SET(kernel_id, site->kernel_id),
               SET_ID(op_id, site->op_id), SET_ID(layer_id, site->layer_id), SET(kind, site->kind),
               SET_ID(phase, site->phase), SET(stream, site->stream), SET(calls, site->calls),
               SET_ROUNDED(offset_ns, site->offset_ns), SET(duration_ns, site->duration_ns),
               SET_ROUNDED(idle_before_ns, site->idle_before_ns),
               SET_ROUNDED(queued_ns, site->queued_ns), SET(copy_bytes, site->copy_bytes),
               SET(read_bytes, site->read_bytes), SET(write_bytes, site->write_bytes),
               SET(unsplit_bytes, site->unsplit_bytes), SET_ID(read_basis, site->read_basis),
               SET_ID(write_basis, site->write_basis), SET(spread, site->spread),
               SET(varies, site->varies), SET(mixes_sizes, site->mixes_sizes),
               SET(tensor_bytes, site->tensor_bytes), SET(weight_bytes, site->weight_bytes),
               SET(flops, site->flops), SET(rests_on_unknown_op, site->rests_on_unknown_op));
}

void store_sites(const struct run *run)
{
    ARRAY_EACH (mean_step, &run->mean_steps) {
        ARRAY_EACH (site, &mean_step->sites) {
            insert_site(run, mean_step, site);
            if (site->metrics)
                METRICS_INSERT(run->rows, "derived_site_metric", site->metrics,
                               SET(site_id, site->id), SET(basis, basis_name(site->metrics_basis)));
        }
    }
}

/* What a site's mean counts as for a task that was not measured. View `tasks` does the same. */
static enum basis borrowed_basis(enum basis basis)
{
    return basis == BASIS_MEASURED ? BASIS_EXTRAPOLATED : basis;
}

/* The estimate for a site of mixed sizes is shared out among its tasks by their durations.
 * View `tasks` does the same. */
static double borrowed_bytes(const struct site *site, const struct placement *task, double bytes,
                             enum basis basis)
{
    double scale = task->duration_ns / site->duration_ns;
    return site->mixes_sizes && basis == BASIS_ESTIMATED && isfinite(scale) ? scale * bytes : bytes;
}

/* Adds to each step the bytes of its tasks that were not measured. A step that lacks those of a
 * varying site has no total, as the others would pass for the whole. */
static void complete_traffic(struct step_set *set)
{
    bool *has_gap = allocate(set->steps.count, sizeof *has_gap);
    for (size_t i = 0; i < set->task_count; i++) {
        const struct placement *task = &set->placements[i];
        const struct site *site = set->sites[task->site_id];
        if (!site)
            continue;
        struct step *step = &set->steps.items[task->step_index];
        double read_bytes = borrowed_bytes(site, task, site->read_bytes, site->read_basis);
        double write_bytes = borrowed_bytes(site, task, site->write_bytes, site->write_basis);
        if (!task->read_measured)
            traffic_add(&step->traffic, (struct traffic){read_bytes, NAN, site->unsplit_bytes,
                                                         borrowed_basis(site->read_basis)});
        if (!task->write_measured)
            traffic_add(&step->traffic,
                        (struct traffic){NAN, write_bytes, NAN, borrowed_basis(site->write_basis)});
        has_gap[task->step_index] |=
            site->varies && ((!task->read_measured && site->read_basis > BASIS_ESTIMATED) ||
                             (!task->write_measured && site->write_basis > BASIS_ESTIMATED));
    }
    for (size_t i = 0; i < set->steps.count; i++)
        if (has_gap[i])
            set->steps.items[i].traffic = traffic_unknown();
    free(has_gap);
}

void store_steps(const struct run *run, struct step_set *set)
{
    complete_traffic(set);
    int64_t id = 0, number = 0;
    ARRAY_EACH (step, &set->steps) {
        number = id++ > 0 && step[-1].rank == step->rank ? number + 1 : 1;
        ROW_INSERT(run->rows, "derived_step", SET(id, id), SET(rank, step->rank), SET(step, number),
                   SET(mark, step->mark), SET(kind_id, step->kind_id), SET(steady, step->steady),
                   SET(start_ns, step->start_ns), SET_ROUNDED(time_ns, step->time_ns),
                   SET_ROUNDED(period_ns, step->period_ns), SET_ROUNDED(busy_ns, step->busy_ns),
                   SET(tasks, step->count), SET_ROUNDED(tokens, step->tokens),
                   SET_TRAFFIC(step->traffic));
    }
}
