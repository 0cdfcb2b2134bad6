/* One rank's mean step, laid out in time, and what happens in equal slices of it. */
#pragma once

#include "analyzers/summary.h"
#include "cli/tui/looks.h"

struct traced_site {
    double id;
    double start_ns, duration_ns;
    double read_bytes, write_bytes;
    const char *place; /* its layer, or where the step has none its op or kernel */
    int bound;
};

struct step_trace {
    ARRAY(struct traced_site) sites; /* by start */
    double time_ns;
    bool has_times; /* otherwise the source gave no starts, and sites lie end to end */
    struct intern_table texts;
};

/* Free the trace whether or not this succeeds. */
bool step_trace_load(sqlite3 *db, const struct summary *summary, int64_t rank,
                     struct step_trace *trace, struct error *error);
void step_trace_free(struct step_trace *trace);

/* The site that runs at that time, or else the closest. There must be one. */
size_t step_trace_find(const struct step_trace *trace, double time_ns);

struct slice {
    double read_bytes_per_s, write_bytes_per_s;
    double bound_ns[BOUND_COUNT + 1];
    const struct traced_site *longest; /* NULL where nothing ran */
    double longest_ns;
};

/* A site's bytes are spread evenly over its time. The caller frees the `count` slices. */
struct slice *step_trace_slice(const struct step_trace *trace, double start_ns, double end_ns,
                               int count);
