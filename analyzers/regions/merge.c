#include "analyzers/regions/merge.h"

#include "analyzers/regions/cause.h"
#include "schema/util/intern.h"

#include <ctype.h>
#include <string.h>

/* A run of tasks that takes less than this share of a neighbour's time does not interrupt it. */
static const double MINOR_SHARE = 0.2;

static double site_time_ns(const struct pace *pace, size_t index)
{
    return pace->sites[index].wait_ns + pace->sites[index].busy_ns;
}

/* Memory-bound and compute-bound work is what the reader came for, however short. */
static bool is_minor_beside(const struct region_span *span, const struct region_span *neighbour)
{
    return span->bound != BOUND_MEMORY && span->bound != BOUND_COMPUTE &&
           span->bound != BOUND_SCALAR && span->bound != BOUND_COMMUNICATION &&
           neighbour->bound != BOUND_UNKNOWN &&
           span->totals.time_ns < MINOR_SHARE * neighbour->totals.time_ns;
}

/* A stall, or the start of the optimizer, comes between a site and the one before it. */
static bool starts_anew(const struct pace *pace, size_t index)
{
    const struct site *site = &pace->step->sites.items[index];
    return pace->sites[index].host_stall_ns > 0 ||
           (index && site->phase == PHASE_OPTIMIZER && site[-1].phase == PHASE_BACKWARD);
}

static struct region_span next_run(const struct pace *pace, size_t first_site)
{
    struct region_span span = {.first_site = first_site, .bound = pace->sites[first_site].bound};
    for (size_t i = first_site; i < pace->step->sites.count && pace->sites[i].bound == span.bound;
         i++) {
        if (i > first_site && starts_anew(pace, i))
            break;
        span.site_count++;
        span.totals.time_ns += site_time_ns(pace, i);
    }
    return span;
}

static struct region_span joined(const struct region_span *first, const struct region_span *second,
                                 enum bound bound)
{
    return (struct region_span){.first_site = first->first_site,
                                .site_count = first->site_count + second->site_count,
                                .bound = bound,
                                .totals.time_ns = first->totals.time_ns + second->totals.time_ns};
}

/* A minor run joins the work after it, which it mostly prepares, or else the work before. A stall
 * is a span with no sites, and nothing joins across it. */
static void find_spans(const struct pace *pace, struct step_regions *result)
{
    size_t count = pace->step->sites.count;
    for (size_t first = 0; first < count;) {
        double stall_ns = pace->sites[first].host_stall_ns;
        if (stall_ns > 0)
            *ARRAY_PUSH(&result->spans) = (struct region_span){
                .first_site = first, .bound = BOUND_HOST, .totals.time_ns = stall_ns};
        struct region_span span = next_run(pace, first);
        if (first + span.site_count < count && !starts_anew(pace, first + span.site_count)) {
            struct region_span after = next_run(pace, first + span.site_count);
            if (is_minor_beside(&span, &after))
                span = joined(&span, &after, after.bound);
        }
        first += span.site_count;
        struct region_span *before =
            result->spans.count ? &result->spans.items[result->spans.count - 1] : NULL;
        if (before && !starts_anew(pace, span.first_site) &&
            (before->bound == span.bound || is_minor_beside(&span, before)))
            *before = joined(before, &span, before->bound);
        else
            *ARRAY_PUSH(&result->spans) = span;
    }
}

static void add_span(const struct run *run, const struct pace *pace, const struct region_span *span,
                     struct region_totals *totals)
{
    if (span->bound == BOUND_HOST)
        totals->time_ns += pace->sites[span->first_site].host_stall_ns;
    for (size_t i = span->first_site; i < span->first_site + span->site_count; i++) {
        const struct site *site = &pace->step->sites.items[i];
        totals->time_ns += site_time_ns(pace, i);
        totals->busy_ns += pace->sites[i].busy_ns;
        if (pace->sites[i].bound == span->bound)
            totals->cause_ns[pace->sites[i].cause] += pace->sites[i].busy_ns;
        totals->basis = site_weaken_basis(site, totals->basis);
        totals->bytes = sum_known(totals->bytes, site->calls * site_bytes(site));
        totals->all_duration_ns += site->calls * or_zero(site->duration_ns);
        double least_ns = least_ns_for_cause(run, site, span->bound, pace->sites[i].cause);
        if (!isnan(least_ns) && site->duration_ns > 0) {
            totals->least_ns += site->calls * least_ns;
            totals->duration_ns += site->calls * site->duration_ns;
        }
    }
}

/* Spans are alike if they have one bound, run the same ops, and begin in layers whose paths differ
 * only in their numbers. The caller frees the key. */
static char *describe_span(const struct run *run, const struct pace *pace,
                           const struct region_span *span, struct name_list *ops)
{
    const struct site *leader = NULL;
    if (span->bound == BOUND_HOST) {
        leader = &pace->step->sites.items[span->first_site];
        name_list_add(ops, site_label(run, leader));
    }
    for (size_t i = span->first_site; i < span->first_site + span->site_count; i++) {
        if (pace->sites[i].bound != span->bound)
            continue;
        name_list_add(ops, site_label(run, &pace->step->sites.items[i]));
        leader = leader ? leader : &pace->step->sites.items[i];
    }
    const char *path = leader && leader->layer_id ? run->layers.items[leader->layer_id].path : "";
    char *key = text_format("%s\n%s\n%s", bound_name(span->bound), ops->text, path);
    char *kept = key + strlen(key) - strlen(path);
    for (const char *c = path; *c; c++)
        if (!isdigit((unsigned char)*c))
            *kept++ = *c;
    *kept = '\0';
    return key;
}

static void place_span(const struct run *run, const struct pace *pace, struct intern_table *keys,
                       struct step_regions *result, size_t index)
{
    struct region_span *span = &result->spans.items[index];
    struct name_list ops = {0};
    char *key = describe_span(run, pace, span, &ops);
    bool added;
    span->region = intern_text(keys, key, &added) - 1;
    free(key);
    if (added)
        *ARRAY_PUSH(&result->regions) =
            (struct region){.first_span = index, .ops = ops, .totals.bytes = NAN};

    struct region *region = &result->regions.items[span->region];
    span->repeat = ++region->repeats;
    span->totals = (struct region_totals){.bytes = NAN};
    add_span(run, pace, span, &span->totals);
    add_span(run, pace, span, &region->totals);
}

struct step_regions merge_regions(const struct run *run, const struct pace *pace)
{
    struct step_regions result = {0};
    find_spans(pace, &result);

    struct intern_table keys = {0};
    size_t kept = 0;
    double offset_ns = 0;
    for (size_t i = 0; i < result.spans.count; i++) {
        struct region_span span = result.spans.items[i];
        span.offset_ns = offset_ns;
        offset_ns += span.totals.time_ns;
        for (size_t site = span.first_site; site < span.first_site + span.site_count; site++)
            offset_ns += pace->sites[site].unexplained_ns;
        if (span.bound == BOUND_UNKNOWN)
            continue;
        result.spans.items[kept] = span;
        place_span(run, pace, &keys, &result, kept++);
    }
    result.spans.count = kept;
    intern_free(&keys);
    return result;
}

void step_regions_free(struct step_regions *regions)
{
    free(regions->spans.items);
    free(regions->regions.items);
}
