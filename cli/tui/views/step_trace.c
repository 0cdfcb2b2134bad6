#include "cli/tui/views/step_trace.h"

static int compare_starts(const void *left, const void *right)
{
    const struct traced_site *a = left, *b = right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(a->id, b->id);
}

/* Whatever the file says, times are finite and not negative afterwards. */
static double sane_ns(double ns)
{
    return fmin(fmax(ns, 0), (double)INT64_MAX);
}

bool step_trace_load(sqlite3 *db, const struct summary *summary, int64_t rank,
                     struct step_trace *trace, struct error *error)
{
    struct query query = query_begin(
        db,
        "SELECT id, offset_ns, duration_ns, read_bytes, write_bytes,"
        " CASE WHEN ?4 THEN layer ELSE coalesce(op, name) END, bound"
        " FROM sites s LEFT JOIN site_bounds b ON b.session_id = s.session_id AND site_id = id"
        " WHERE s.session_id = ?1 AND step_kind = ?2 AND rank = ?3 ORDER BY id",
        "itin", summary->id, summary->kind->name, rank, summary->has_layers);
    while (query_next(&query)) {
        struct traced_site *site = ARRAY_PUSH(&trace->sites);
        rows_scan(&query, &trace->texts, "dddddt", &site->id, &site->start_ns, &site->duration_ns,
                  &site->read_bytes, &site->write_bytes, &site->place);
        site->bound = bound_index(query_text(&query, 6));
        trace->has_times |= !isnan(site->start_ns);
        site->start_ns = isnan(site->start_ns) ? trace->time_ns : sane_ns(site->start_ns);
        site->duration_ns = sane_ns(site->duration_ns);
        trace->time_ns = fmax(trace->time_ns, site->start_ns + site->duration_ns);
    }
    ARRAY_SORT(&trace->sites, compare_starts);
    return query_end(&query, error);
}

void step_trace_free(struct step_trace *trace)
{
    free(trace->sites.items);
    intern_free(&trace->texts);
    *trace = (struct step_trace){0};
}

size_t step_trace_find(const struct step_trace *trace, double time_ns)
{
    size_t best = 0;
    double least_ns = INFINITY;
    ARRAY_EACH (site, &trace->sites) {
        double away_ns =
            fmax(fmax(site->start_ns - time_ns, time_ns - site->start_ns - site->duration_ns), 0);
        if (away_ns <= least_ns) {
            least_ns = away_ns;
            best = site - trace->sites.items;
        }
    }
    return best;
}

static void add_overlap(struct slice *slice, const struct traced_site *site, double overlap_ns,
                        double slice_ns)
{
    double per_s = 1e9 * overlap_ns / site->duration_ns / slice_ns;
    slice->read_bytes_per_s += fmax(site->read_bytes, 0) * per_s;
    slice->write_bytes_per_s += fmax(site->write_bytes, 0) * per_s;
    slice->bound_ns[site->bound] += overlap_ns;
    if (overlap_ns > slice->longest_ns) {
        slice->longest = site;
        slice->longest_ns = overlap_ns;
    }
}

struct slice *step_trace_slice(const struct step_trace *trace, double start_ns, double end_ns,
                               int count)
{
    struct slice *slices = allocate(count, sizeof *slices);
    double slice_ns = (end_ns - start_ns) / count;
    ARRAY_EACH (site, &trace->sites) {
        double from = fmax((site->start_ns - start_ns) / slice_ns, 0);
        double to = fmin((site->start_ns + site->duration_ns - start_ns) / slice_ns, count);
        if (!(from < to && site->duration_ns > 0))
            continue;
        for (int i = from; i < to; i++)
            add_overlap(&slices[i], site, (fmin(to, i + 1) - fmax(from, i)) * slice_ns, slice_ns);
    }
    return slices;
}
