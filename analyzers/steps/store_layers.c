/* Sums the sites of mean steps by layer and by subtree. */
#include "analyzers/steps/steps.h"
#include "schema/metric_columns.h"

enum { ANY_PHASE = -1 };

struct layer_sum {
    struct totals own;
    struct totals subtree;
    struct metric_sums metrics; /* of its own tasks */
    int64_t position;           /* of the subtree's first site; 0 while the layer has no row */
    int depth;
};

struct rollup {
    const struct run *run;
    struct layer_sum *sums; /* by layer id */
    ARRAY(uint32_t) used;
};

static int compare_descending(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)b, *(const uint32_t *)a);
}

/* Opens rows for a layer and its ancestors. */
static void use_layer(struct rollup *rollup, uint32_t id, int64_t position)
{
    while (!rollup->sums[id].position) {
        struct layer_sum *sum = &rollup->sums[id];
        *sum = (struct layer_sum){totals_empty(), totals_empty(), .position = position,
                                  .depth = sum->depth};
        *ARRAY_PUSH(&rollup->used) = id;
        if (rollup->run->layers.items[id].parent_id)
            id = rollup->run->layers.items[id].parent_id;
    }
}

static double zero_if_known(double value)
{
    return isnan(value) ? NAN : 0;
}

/* A layer with no tasks moves nothing, which is as well known as what its children move. */
static struct totals nothing_of(const struct totals *subtree)
{
    return (struct totals){.traffic = {zero_if_known(subtree->traffic.read_bytes),
                                       zero_if_known(subtree->traffic.write_bytes),
                                       zero_if_known(subtree->traffic.unsplit_bytes),
                                       subtree->traffic.basis},
                           .time_ns = zero_if_known(subtree->time_ns),
                           .tensor_bytes = zero_if_known(subtree->tensor_bytes),
                           .weight_bytes = zero_if_known(subtree->weight_bytes),
                           .flops = zero_if_known(subtree->flops)};
}

static void insert_layer(struct rollup *rollup, const struct mean_step *mean_step, int phase,
                         uint32_t id)
{
    const struct layer_sum *sum = &rollup->sums[id];
    const struct totals *own = &sum->own, *subtree = &sum->subtree;
    struct metric_values metrics = metric_sums_values(&sum->metrics);
    bool is_detail = phase != ANY_PHASE;
    METRICS_INSERT(
        rollup->run->rows, "derived_layer", &metrics, SET(is_detail, is_detail),
        SET(kind_id, mean_step->kind_id), SET(rank, is_detail ? mean_step->rank : 0),
        SET(phase, is_detail ? phase : 0), SET(layer_id, id), SET(depth, sum->depth),
        SET(position, sum->position), SET_ID(source_id, rollup->run->layers.items[id].source_id),
        SET(metrics_coverage, mean_value(&sum->metrics.coverage)), SET(calls, rounded_calls(own)),
        SET_TRAFFIC(own->traffic), SET_ROUNDED(tensor_bytes, own->tensor_bytes),
        SET_ROUNDED(weight_bytes, own->weight_bytes), SET(flops, own->flops),
        SET_ROUNDED(time_ns, own->time_ns), SET(subtree_calls, rounded_calls(subtree)),
        SET_ROUNDED(subtree_read_bytes, subtree->traffic.read_bytes),
        SET_ROUNDED(subtree_write_bytes, subtree->traffic.write_bytes),
        SET_ROUNDED(subtree_bytes, traffic_bytes(&subtree->traffic)),
        SET(subtree_basis, basis_name(subtree->traffic.basis)),
        SET_ROUNDED(subtree_tensor_bytes, subtree->tensor_bytes),
        SET_ROUNDED(subtree_weight_bytes, subtree->weight_bytes),
        SET(subtree_flops, subtree->flops), SET_ROUNDED(subtree_time_ns, subtree->time_ns));
}

static void roll_up(struct rollup *rollup, struct kind_ranks ranks, int phase)
{
    struct rank_counts counts = count_ranks(ranks);
    ARRAY_EACH (mean_step, &ranks) {
        ARRAY_EACH (site, &mean_step->sites) {
            if (!is_in_mean(ranks, mean_step) || (phase != ANY_PHASE && (int)site->phase != phase))
                continue;
            struct totals part = site_share(site, &counts);
            use_layer(rollup, site->layer_id, site - mean_step->sites.items + 1);
            totals_add(&rollup->sums[site->layer_id].own, &part);
            metric_sums_add(&rollup->sums[site->layer_id].metrics, site, &counts);
        }
    }

    ARRAY_SORT(&rollup->used, compare_descending); /* children before their parents */
    ARRAY_EACH (id, &rollup->used) {
        struct layer_sum *sum = &rollup->sums[*id];
        uint32_t parent_id = rollup->run->layers.items[*id].parent_id;
        totals_add(&sum->subtree, &sum->own);
        if (parent_id)
            totals_add(&rollup->sums[parent_id].subtree, &sum->subtree);
        if (sum->own.calls == 0)
            sum->own = nothing_of(&sum->subtree);
        insert_layer(rollup, ranks.items, phase, *id);
        sum->position = 0;
    }
    rollup->used.count = 0;
}

void store_layers(const struct run *run)
{
    struct rollup rollup = {.run = run, .sums = allocate(run->layers.count, sizeof *rollup.sums)};
    for (size_t id = 1; id < run->layers.count; id++) {
        uint32_t parent_id = run->layers.items[id].parent_id;
        rollup.sums[id].depth = parent_id ? rollup.sums[parent_id].depth + 1 : 0;
    }
    for (struct kind_ranks ranks = {0}; next_kind(run, &ranks);) {
        roll_up(&rollup, ranks, ANY_PHASE);
        if (run->kinds.items[ranks.items->kind_id].steady_steps == 0)
            continue;
        ARRAY_EACH (mean_step, &ranks)
            for (int phase = PHASE_NONE; phase <= PHASE_OPTIMIZER; phase++)
                roll_up(&rollup, (struct kind_ranks){mean_step, 1}, phase);
    }
    free(rollup.sums);
    free(rollup.used.items);
}
