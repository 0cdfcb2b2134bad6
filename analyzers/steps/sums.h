/* Sums and averages over figures of which any may be unknown (NAN). */
#pragma once

#include "analyzers/run.h"
#include "schema/util/series.h"

/* Empty when zeroed. */
struct mean {
    double sum;
    double count;
};

static inline void mean_add(struct mean *mean, double value)
{
    if (!isnan(value)) {
        mean->sum += value;
        mean->count++;
    }
}

static inline double mean_value(const struct mean *mean)
{
    return mean->count ? mean->sum / mean->count : NAN;
}

/* Empty when zeroed. */
struct scatter {
    double count;
    double mean;
    double squared_deviations;
};

void scatter_add(struct scatter *scatter, double value);

/* The standard deviation over the mean; NAN for fewer than two values. */
double scatter_spread(const struct scatter *scatter);

struct traffic {
    double read_bytes;
    double write_bytes;
    double unsplit_bytes; /* read plus written; where this is known, the two above are not */
    enum basis basis;     /* the weakest among the known parts */
};

static inline struct traffic traffic_unknown(void)
{
    return (struct traffic){NAN, NAN, NAN, BASIS_NONE};
}

static inline double traffic_bytes(const struct traffic *traffic)
{
    return sum_known(sum_known(traffic->read_bytes, traffic->write_bytes), traffic->unsplit_bytes);
}

/* The four columns in which derived tables hold a struct traffic, for ROW_INSERT(). */
#define SET_TRAFFIC(traffic)                                                                       \
    SET_ROUNDED(read_bytes, (traffic).read_bytes),                                                 \
        SET_ROUNDED(write_bytes, (traffic).write_bytes),                                           \
        SET_ROUNDED(total_bytes, traffic_bytes(&(traffic))),                                       \
        SET(basis, basis_name((traffic).basis))

/* A sum with an unsplit part is unsplit as a whole. */
void traffic_add(struct traffic *sum, struct traffic part);

/* What a set of sites does in one step. */
struct totals {
    struct traffic traffic;
    double calls;
    double time_ns;
    double tensor_bytes;
    double weight_bytes;
    double flops;
};

struct totals totals_empty(void);

/* Sums of fractions, such as thirds for three ranks, miss the whole number by a hair. */
static inline double rounded_calls(const struct totals *totals)
{
    return round(totals->calls * 1e6) / 1e6;
}

void totals_add(struct totals *sum, const struct totals *part);

/* The run's mean steps of one kind, which are neighbours: one for each rank. */
struct kind_ranks {
    const struct mean_step *items;
    size_t count;
};

/* A rank that is looked at alone is its own mean. */
static inline bool is_in_mean(struct kind_ranks ranks, const struct mean_step *mean_step)
{
    return ranks.count == 1 || !mean_step->is_other_stage;
}

/* What turns a sum over ranks into a mean: how many of them know the figure for any site. The
 * views carry these, so that no reader has to count ranks. */
struct rank_counts {
    int all, reads, writes, times;
    int tensors;             /* also for weights and FLOPs, which need the same shapes */
    int cores, paths, pipes; /* any metric of an Ascend core; its bytes; its times */
    int metrics[METRIC_COUNT];
};

struct rank_counts count_ranks(struct kind_ranks ranks);

/* The site's part of the mean step over ranks. */
struct totals site_share(const struct site *site, const struct rank_counts *counts);

/* Metrics over a set of sites, for the mean step over ranks. Empty when zeroed. */
struct metric_sums {
    struct mean coverage; /* the share of the time that is of sites with metrics */
    struct mean of[METRIC_COUNT];
};

void metric_sums_add(struct metric_sums *sums, const struct site *site,
                     const struct rank_counts *counts);
struct metric_values metric_sums_values(const struct metric_sums *sums);

/* Start from a zeroed `ranks`. False after the last kind. */
bool next_kind(const struct run *run, struct kind_ranks *ranks);
