#include "analyzers/steps/sums.h"

/* Welford's method, which stays exact where the values are large and nearly equal. */
void scatter_add(struct scatter *scatter, double value)
{
    if (isnan(value))
        return;
    double deviation = value - scatter->mean;
    scatter->mean += deviation / ++scatter->count;
    scatter->squared_deviations += deviation * (value - scatter->mean);
}

double scatter_spread(const struct scatter *scatter)
{
    if (scatter->count < 2)
        return NAN;
    double deviation = sqrt(scatter->squared_deviations / (scatter->count - 1));
    return deviation > 0 ? deviation / scatter->mean : 0;
}

void traffic_add(struct traffic *sum, struct traffic part)
{
    sum->read_bytes = sum_known(sum->read_bytes, part.read_bytes);
    sum->write_bytes = sum_known(sum->write_bytes, part.write_bytes);
    sum->unsplit_bytes = sum_known(sum->unsplit_bytes, part.unsplit_bytes);
    sum->basis = weaker_basis(sum->basis, part.basis);
    if (!isnan(sum->unsplit_bytes))
        *sum = (struct traffic){NAN, NAN, traffic_bytes(sum), sum->basis};
}

struct totals totals_empty(void)
{
    return (struct totals){.traffic = traffic_unknown(),
                           .time_ns = NAN,
                           .tensor_bytes = NAN,
                           .weight_bytes = NAN,
                           .flops = NAN};
}

struct rank_counts count_ranks(struct kind_ranks ranks)
{
    struct rank_counts counts = {0};
    ARRAY_EACH (mean_step, &ranks) {
        if (!is_in_mean(ranks, mean_step))
            continue;
        struct rank_counts own = {0};
        ARRAY_EACH (site, &mean_step->sites) {
            own.reads |= !isnan(site->read_bytes) || !isnan(site->unsplit_bytes);
            own.writes |= !isnan(site->write_bytes) || !isnan(site->unsplit_bytes);
            own.times |= !isnan(site->duration_ns);
            own.tensors |= !isnan(site->tensor_bytes);
            if (!site->metrics)
                continue;
            own.cores |= site_has_core_metrics(site);
            own.paths |=
                metric_values_any(site->metrics, METRIC_GM_TO_L1_BYTES, METRIC_UB_TO_GM_BYTES);
            own.pipes |= metric_values_any(site->metrics, METRIC_CUBE_NS, METRIC_FIXPIPE_NS);
            for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
                own.metrics[metric] |= !isnan(site->metrics->of[metric]);
        }
        counts.all++;
        counts.reads += own.reads;
        counts.writes += own.writes;
        counts.times += own.times;
        counts.tensors += own.tensors;
        counts.cores += own.cores;
        counts.paths += own.paths;
        counts.pipes += own.pipes;
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            counts.metrics[metric] += own.metrics[metric];
    }
    return counts;
}

struct totals site_share(const struct site *site, const struct rank_counts *counts)
{
    double calls = site->calls, shaped_calls = calls / counts->tensors;
    return (struct totals){.traffic = {.read_bytes = calls / counts->reads * site->read_bytes,
                                       .write_bytes = calls / counts->writes * site->write_bytes,
                                       .unsplit_bytes = calls / counts->reads * site->unsplit_bytes,
                                       .basis = weaker_basis(site->read_basis, site->write_basis)},
                           .calls = calls / counts->all,
                           .time_ns = calls / counts->times * site->duration_ns,
                           .tensor_bytes = shaped_calls * site->tensor_bytes,
                           .weight_bytes = shaped_calls * site->weight_bytes,
                           .flops = shaped_calls * site->flops};
}

void totals_add(struct totals *sum, const struct totals *part)
{
    traffic_add(&sum->traffic, part->traffic);
    sum->calls += part->calls;
    sum->time_ns = sum_known(sum->time_ns, part->time_ns);
    sum->tensor_bytes = sum_known(sum->tensor_bytes, part->tensor_bytes);
    sum->weight_bytes = sum_known(sum->weight_bytes, part->weight_bytes);
    sum->flops = sum_known(sum->flops, part->flops);
}

void metric_sums_add(struct metric_sums *sums, const struct site *site,
                     const struct rank_counts *counts)
{
    double time_ns = or_zero(site->calls * site->duration_ns);
    sums->coverage.sum += site->metrics ? time_ns : 0;
    sums->coverage.count += time_ns;
    for (enum metric metric = 0; site->metrics && metric < METRIC_COUNT; metric++) {
        bool is_fraction = metric_table[metric].unit == UNIT_FRACTION;
        double weight =
            is_fraction ? site->calls * site->duration_ns : site->calls / counts->metrics[metric];
        double part = weight * site->metrics->of[metric];
        struct mean *sum = &sums->of[metric];
        if (!isnan(part))
            *sum = (struct mean){sum->sum + part, is_fraction ? sum->count + weight : 1};
    }
}

struct metric_values metric_sums_values(const struct metric_sums *sums)
{
    struct metric_values values;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        values.of[metric] = mean_value(&sums->of[metric]);
    return values;
}

bool next_kind(const struct run *run, struct kind_ranks *ranks)
{
    const struct mean_step *all = run->mean_steps.items;
    size_t first = ranks->items ? (size_t)(ranks->items - all) + ranks->count : 0;
    size_t end = first;
    while (end < run->mean_steps.count && all[end].kind_id == all[first].kind_id)
        end++;
    if (end > first)
        *ranks = (struct kind_ranks){.items = all + first, .count = end - first};
    return end > first;
}
