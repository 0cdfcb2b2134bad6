/* One rank's mean step, laid out in time, and what happens in equal slices of it. */
#pragma once

#include "analyzers/results/sums.h"

struct traced_site {
    int64_t id;
    double start_ns, duration_ns;
    double read_bytes, write_bytes, total_bytes;
    const char *place; /* its layer, or where the step has none its op or kernel */
    const char *bound_name;
    enum bound bound;
};

struct step_trace {
    ARRAY(struct traced_site) sites; /* by start */
    double time_ns;
    bool is_unsplit; /* some sites know only their total, so slices count all bytes as read */
    bool has_times;  /* otherwise the source gave no starts, and sites lie end to end */
    struct intern_table texts;
};

/* With `end_to_end` idle time is left out. Free the trace whether or not this succeeds. */
bool step_trace_load(sqlite3 *db, const struct summary *summary, int64_t rank, bool end_to_end,
                     struct step_trace *trace, struct error *error);
void step_trace_free(struct step_trace *trace);

/* One call of a site. The row is named after its layer. */
struct site_call {
    struct ranking_row figures;
    const char *op, *kernel, *phase;
};

struct query select_site_call(sqlite3 *db, int64_t session_id, int64_t site_id);

/* The site that runs at that time, or else the closest. There must be one. */
size_t step_trace_find(const struct step_trace *trace, double time_ns);

struct slice {
    double read_bytes_per_s, write_bytes_per_s;
    double bound_ns[BOUND_COUNT];
    const struct traced_site *longest; /* NULL where nothing ran */
    double longest_ns;
};

/* A site's bytes are spread evenly over its time. The caller frees the `count` slices. */
struct slice *step_trace_slice(const struct step_trace *trace, double start_ns, double end_ns,
                               int count);
double highest_bytes_per_s(const struct slice *slices, int count);
