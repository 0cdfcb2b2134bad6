/* What holds for a remedy whatever the rule, the vendor and the framework. */
#pragma once

#include <stdbool.h>

/* What else a change alters. Actions are ranked in this order. */
enum side_effect { CHANGES_NOTHING, CHANGES_RESULTS, CHANGES_JOB };

struct remedy_kind {
    const char *id;
    const char *title;       /* of an action; NULL to take the summary of its largest place */
    const char *includes;    /* a remedy that comes with this one */
    double discount;         /* the share of its gain that does not count for its rank */
    double least_time_share; /* of the step, that it must save beyond what it includes */
    enum side_effect side_effect;
    bool is_standard_practice; /* so it ranks as if it had no side effect */
    bool is_general;      /* it ranks without the work that the remedies of earlier rules remove */
    bool takes_leftovers; /* even alone, it keeps to the ops that no other remedy deals with */
    bool depends_on_compiler; /* so its gain is a range */
};

/* Never NULL: a remedy that has no row gets one of zeros. */
const struct remedy_kind *remedy_kind(const char *id);
