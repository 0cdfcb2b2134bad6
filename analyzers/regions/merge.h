/* Merges a step's neighbouring sites into spans, and spans that repeat into regions. */
#pragma once

#include "analyzers/regions/pace.h"

/* Sums over sites, per step. */
struct region_totals {
    double bytes; /* NAN where no site's are known */
    double time_ns;
    double busy_ns;
    double all_duration_ns;
    double duration_ns;           /* of the sites whose least time is known */
    double least_ns;              /* at the peak that percent_of_peak refers to */
    double cause_ns[CAUSE_COUNT]; /* of the sites that have the region's own bound */
    enum basis basis;
};

struct region_span {
    size_t first_site;
    size_t site_count; /* 0 for a stall, which comes before first_site */
    enum bound bound;
    double offset_ns;
    struct region_totals totals;
    size_t region; /* an index */
    int64_t repeat;
};

struct region {
    size_t first_span;
    int64_t repeats;
    struct name_list ops;
    struct region_totals totals;
};

struct step_regions {
    ARRAY(struct region_span) spans; /* stretches whose bound is unknown have none */
    ARRAY(struct region) regions;
};

/* Release them with step_regions_free(). */
struct step_regions merge_regions(const struct run *run, const struct pace *pace);
void step_regions_free(struct step_regions *regions);
