/* How much device memory a step would need at another batch size. */
#pragma once

#include "analyzers/memory/contents.h"

/* Of the fullest rank. */
struct memory_demand {
    ARRAY(struct demand_point) points; /* the moments that can be the peak */
    double capacity_bytes;             /* NAN if unknown */
    bool has_failed;                   /* an allocation did, at the batch that ran */
};

void demand_add(struct memory_demand *demand, const struct contents *contents);

/* Takes it that a step which was not seen reached this peak because of larger inputs. */
void demand_raise_to(struct memory_demand *demand, double peak_bytes);

/* The allocated peak, with a batch `ratio` times the one that ran. */
double demand_bytes(const struct memory_demand *demand, double ratio);

/* To three digits. UNKNOWN if the capacity or the batch is, if nothing grows with the batch, or
 * after a failure. */
int64_t demand_largest_batch(const struct memory_demand *demand, int64_t samples);

void demand_free(struct memory_demand *demand);
