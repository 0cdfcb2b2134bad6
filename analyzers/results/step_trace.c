#include "analyzers/results/step_trace.h"

ORDER_BY(compare_starts, struct traced_site, RISING(start_ns), RISING(id));

/* Whatever the file says, times are finite and not negative afterwards. */
static double sane_ns(double ns)
{
    return fmin(fmax(ns, 0), (double)INT64_MAX);
}

bool step_trace_load(sqlite3 *db, const struct summary *summary, int64_t rank, bool end_to_end,
                     struct step_trace *trace, struct error *error)
{
    typedef struct traced_site row;
    const struct field fields[] = {
        GET(row, id),
        GET_AS(row, start_ns, end_to_end ? "NULL" : "offset_ns"),
        GET_AS(row, duration_ns, end_to_end ? "time_ns" : "duration_ns"),
        GET(row, read_bytes),
        GET(row, write_bytes),
        GET(row, total_bytes),
        GET_AS(row, place, summary->has_layers ? "layer" : "coalesce(op, name)"),
        GET_AS(row, bound_name, "bound"),
        {0}};
    const struct selection selection = {db, summary, {.one_rank = true, .rank = rank}};
    bool ok = QUERY_ROWS(select_from(&selection, fields, SELECTED_SITES_WITH_BOUNDS " ORDER BY id"),
                         &trace->sites, &trace->texts, error);
    ARRAY_EACH (site, &trace->sites) {
        site->bound = bound_from_name(site->bound_name);
        trace->is_unsplit |=
            !isnan(site->total_bytes) && isnan(sum_known(site->read_bytes, site->write_bytes));
        trace->has_times |= !isnan(site->start_ns);
        site->start_ns = isnan(site->start_ns) ? trace->time_ns : sane_ns(site->start_ns);
        site->duration_ns = sane_ns(site->duration_ns);
        trace->time_ns = fmax(trace->time_ns, site->start_ns + site->duration_ns);
    }
    ARRAY_SORT(&trace->sites, compare_starts);
    return ok;
}

struct query select_site_call(sqlite3 *db, int64_t session_id, int64_t site_id)
{
    typedef struct site_call row;
    static const struct field fields[] = {
        GET(row, op),
        GET(row, phase),
        GET_AS(row, figures.cause,
               "(SELECT cause FROM site_bounds WHERE session_id = ?1 AND site_id = ?2)"),
        GET_AS(row, kernel, "name"),
        GET_AS(row, figures.name, "layer"),
        GET_AS(row, figures.basis, "basis"),
        GET_AS(row, figures.time_ns, "duration_ns"),
        GET_AS(row, figures.read_bytes, "read_bytes / calls"),
        GET_AS(row, figures.write_bytes, "write_bytes / calls"),
        GET_AS(row, figures.bytes, "total_bytes / calls"),
        GET_AS(row, figures.tensor_bytes, "tensor_bytes / calls"),
        {0}};
    return query_select(db, fields, "FROM sites WHERE session_id = ?1 AND id = ?2", "ii",
                        session_id, site_id);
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

static void add_overlap(const struct step_trace *trace, struct slice *slice,
                        const struct traced_site *site, double overlap_ns, double slice_ns)
{
    double per_s = 1e9 * overlap_ns / site->duration_ns / slice_ns;
    slice->read_bytes_per_s +=
        fmax(trace->is_unsplit ? site->total_bytes : site->read_bytes, 0) * per_s;
    slice->write_bytes_per_s += trace->is_unsplit ? 0 : fmax(site->write_bytes, 0) * per_s;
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
            add_overlap(trace, &slices[i], site, (fmin(to, i + 1) - fmax(from, i)) * slice_ns,
                        slice_ns);
    }
    return slices;
}

double highest_bytes_per_s(const struct slice *slices, int count)
{
    double highest = 0;
    for (int i = 0; i < count; i++)
        highest = fmax(highest, slices[i].read_bytes_per_s + slices[i].write_bytes_per_s);
    return highest;
}
