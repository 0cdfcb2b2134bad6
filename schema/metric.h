/* What hardware counters say about a task, beside its DRAM bytes. Collectors, the store and the
 * analyzers all go by the one list in schema/metric_list.h. */
#pragma once

#include "schema/util/unknown.h"

enum metric {
#define METRIC(id, ...) METRIC_##id,
#include "schema/metric_list.h"
#undef METRIC
    METRIC_COUNT
};

/* The unit decides the arithmetic. Bytes and times add up over tasks, and a sample's are divided
 * among the tasks that ran during it. A fraction, from 0 to 1, is averaged over tasks by their
 * durations, and a sample's is divided as the time that it stands for. */
enum metric_unit { UNIT_BYTES, UNIT_NS, UNIT_FRACTION };

enum metric_source {
    FROM_CUPTI, /* PM sampling, in `memprof record` */
    FROM_NCU,
    FROM_NSYS,
    FROM_ASCEND,      /* both kinds of core count it */
    FROM_ASCEND_CUBE, /* only this kind does */
    FROM_ASCEND_VECTOR,
};

/* How a source gives a metric: as `counter`, divided by the counter `per` and multiplied by
 * `scale` where those are set. */
struct spelling {
    enum metric_source source;
    const char *counter;
    const char *per;
    double scale;
    const char *peak; /* the counter that gives the most that `counter` can be in a second */
};

enum { MOST_SPELLINGS = 11 };

struct metric_info {
    const char *name; /* of its column, and in a file of samples */
    enum metric_unit unit;
    struct spelling spellings[MOST_SPELLINGS + 1]; /* of one source's, the best comes first */
};

extern const struct metric_info metric_table[METRIC_COUNT];

#define SPELLINGS_EACH(spelling_, metric)                                                          \
    for (const struct spelling *(spelling_) = metric_table[metric].spellings;                      \
         (spelling_)->counter; (spelling_)++)

/* `per` counts only if the spelling has one. NAN if a counter is unknown or `per` is 0. */
double spelling_value(const struct spelling *spelling, double counter, double per);

/* NAN where unknown. */
struct metric_values {
    double of[METRIC_COUNT];
};

struct metric_values metric_values_unknown(void);

/* Whether any metric from `first` to `last` is known. `values` may be NULL. */
bool metric_values_any(const struct metric_values *values, enum metric first, enum metric last);

/* Rounds all but fractions to whole numbers, as they are stored. */
double metric_rounded(enum metric metric, double value);
