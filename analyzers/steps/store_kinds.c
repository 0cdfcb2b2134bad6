/* Stores the figures of each kind of step, for each rank and as the mean over ranks. */
#include "analyzers/steps/step_times.h"

/* What the sites of a kind add up to. */
struct site_figures {
    struct totals all;
    double no_layer_bytes;
    double unknown_op_bytes;
    double basis_bytes[BASIS_MEASURED + 1];
    double averaged_ns; /* on the ranks that the mean of bytes is over */
    double no_bytes_ns; /* of that */
    double collective_ns;
};

static struct site_figures sum_sites(struct kind_ranks ranks)
{
    struct site_figures figures = {.all = totals_empty()};
    struct rank_counts counts = count_ranks(ranks);
    ARRAY_EACH (mean_step, &ranks) {
        if (!is_in_mean(ranks, mean_step))
            continue;
        struct rank_counts own = count_ranks((struct kind_ranks){mean_step, 1});
        bool has_bytes = own.reads || own.writes || !(counts.reads || counts.writes);
        ARRAY_EACH (site, &mean_step->sites) {
            struct totals part = site_share(site, &counts);
            double bytes = traffic_bytes(&part.traffic);
            totals_add(&figures.all, &part);
            figures.basis_bytes[part.traffic.basis] += or_zero(bytes);
            if (!site->layer_id)
                figures.no_layer_bytes = sum_known(figures.no_layer_bytes, bytes);
            if (site->rests_on_unknown_op && part.traffic.basis == BASIS_ESTIMATED)
                figures.unknown_op_bytes = sum_known(figures.unknown_op_bytes, bytes);
            if (has_bytes)
                figures.averaged_ns = sum_known(figures.averaged_ns, part.time_ns);
            if (has_bytes && isnan(bytes))
                figures.no_bytes_ns = sum_known(figures.no_bytes_ns, part.time_ns);
            if (site->kind == TASK_COLLECTIVE)
                figures.collective_ns = sum_known(figures.collective_ns, part.time_ns);
        }
    }
    return figures;
}

/* A step that comes once, such as the prefill that fills a cache, does not stand for a run in
 * which another goes on repeating. */
static int64_t least_steps_of_main_kind(const struct run *run)
{
    enum { PLAINLY_REPEATS = 8 };
    ARRAY_EACH (kind, &run->kinds)
        if (kind->steady_steps >= PLAINLY_REPEATS)
            return 2;
    return 1;
}

/* The kind whose steady steps move most bytes in all; failing bytes, take most time or tasks. */
static uint32_t find_main_kind(const struct run *run)
{
    enum { BYTES, TIME, TASKS, MEASURES };
    uint32_t leaders[MEASURES] = {0};
    double most[MEASURES] = {0};
    int64_t least_steps = least_steps_of_main_kind(run);
    for (struct kind_ranks ranks = {0}; next_kind(run, &ranks);) {
        if (run->kinds.items[ranks.items->kind_id].steady_steps < least_steps)
            continue;
        struct totals step = sum_sites(ranks).all;
        double steps = (double)run->kinds.items[ranks.items->kind_id].steady_steps * ranks.count;
        double measures[MEASURES] = {traffic_bytes(&step.traffic), step.time_ns, step.calls};
        for (int i = 0; i < MEASURES; i++) {
            if (steps * measures[i] > most[i]) {
                most[i] = steps * measures[i];
                leaders[i] = ranks.items->kind_id;
            }
        }
    }
    return leaders[BYTES] ? leaders[BYTES] : leaders[TIME] ? leaders[TIME] : leaders[TASKS];
}

static void insert_kind(struct run *run, struct kind_ranks ranks, const struct step_list *steps,
                        bool is_main, double joules)
{
    struct step_kind *kind = &run->kinds.items[ranks.items->kind_id];
    struct scatter step_bytes = {0}, step_times = {0};
    ARRAY_EACH (step, steps) {
        scatter_add(&step_times, (*step)->time_ns);
        if ((*step)->traffic.basis == BASIS_MEASURED || kind->varies_in_size)
            scatter_add(&step_bytes, traffic_bytes(&(*step)->traffic));
    }
    struct rank_counts counts = count_ranks(ranks);
    struct site_figures sites = sum_sites(ranks);
    double bytes = kind->bytes = traffic_bytes(&sites.all.traffic);
    kind->ranks = (int64_t)ranks.count;
    ROW_INSERT(run->rows, "derived_kind", SET(id, ranks.items->kind_id), SET(name, kind->name),
               SET(is_main, is_main), SET(is_graph, kind->is_graph),
               SET(has_graphs, kind->has_graphs), SET(steady_steps, kind->steady_steps),
               SET(samples, kind->samples), SET(tokens, kind->tokens),
               SET(micro_steps, kind->micro_steps), SET(varies_in_size, kind->varies_in_size),
               SET(energy_joules, joules),
               /* The sum of its sites. */
               SET(tasks, rounded_calls(&sites.all)), SET_TRAFFIC(sites.all.traffic),
               SET_ROUNDED(tensor_bytes, sites.all.tensor_bytes),
               SET_ROUNDED(weight_bytes, sites.all.weight_bytes), SET(flops, sites.all.flops),
               SET(estimated_share, sites.basis_bytes[BASIS_ESTIMATED] / bytes),
               SET(extrapolated_share, sites.basis_bytes[BASIS_EXTRAPOLATED] / bytes),
               SET(no_layer_share, sites.no_layer_bytes / bytes),
               SET(unknown_op_share, sites.unknown_op_bytes / bytes),
               SET(no_bytes_share, sites.no_bytes_ns / sites.averaged_ns),
               /* Its typical step, and how much the steps differ. */
               SET_ROUNDED(time_ns, kind->time_ns),
               SET_ROUNDED(period_ns, typical_time_ns(kind, steps, STEP_PERIOD)),
               SET_ROUNDED(busy_ns, typical_time_ns(kind, steps, STEP_BUSY)),
               SET_ROUNDED(traced_time_ns, kind->traced_time_ns),
               SET_ROUNDED(untraced_time_ns, kind->untraced_time_ns),
               SET(run_share, kind->run_share), SET(bytes_spread, scatter_spread(&step_bytes)),
               SET(time_spread, scatter_spread(&step_times)),
               /* The ranks that each mean is over. */
               SET(ranks, ranks.count), SET(mean_ranks, counts.all), SET(read_ranks, counts.reads),
               SET(write_ranks, counts.writes), SET(time_ranks, counts.times),
               SET(tensor_ranks, counts.tensors), SET(unit_ranks, counts.cores),
               SET(path_ranks, counts.paths), SET(pipe_ranks, counts.pipes));
}

static void insert_rank(const struct run *run, const struct mean_step *mean_step,
                        const struct step_list *steps)
{
    const struct step_kind *kind = &run->kinds.items[mean_step->kind_id];
    struct site_figures sites = sum_sites((struct kind_ranks){mean_step, 1});
    ROW_INSERT(run->rows, "derived_rank", SET(kind_id, mean_step->kind_id),
               SET(rank, mean_step->rank), SET(in_mean, !mean_step->is_other_stage),
               SET(steady_steps, kind->steady_steps ? steps->count : 0),
               SET_ROUNDED(time_ns, typical_time_ns(kind, steps, STEP_SPAN)),
               SET_ROUNDED(busy_ns, mean_step->busy_ns),
               SET_ROUNDED(collective_ns, isnan(sites.all.time_ns) ? NAN : sites.collective_ns),
               SET(tasks, rounded_calls(&sites.all)), SET_TRAFFIC(sites.all.traffic),
               SET_ROUNDED(tensor_bytes, sites.all.tensor_bytes));
}

void store_kinds(struct run *run, const struct step_set *set)
{
    double *joules = allocate(run->kinds.count, sizeof *joules);
    measure_energy(run, set, joules);
    uint32_t main_id = find_main_kind(run);
    for (struct kind_ranks ranks = {0}; next_kind(run, &ranks);) {
        uint32_t id = ranks.items->kind_id;
        insert_kind(run, ranks, &set->of_kind.items[id], id == main_id, joules[id]);
        ARRAY_EACH (mean_step, &ranks)
            insert_rank(run, mean_step,
                        &set->of_mean_step.items[mean_step - run->mean_steps.items]);
    }
    free(joules);
}
