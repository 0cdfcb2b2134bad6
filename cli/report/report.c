#include "cli/report/report.h"

#include "cli/output/text.h"
#include "schema/facts.h"
#include "schema/util/sentence.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { REGION_OPS_WIDTH = 80, NOTABLE_LAUNCH_PERCENT = 20 };

static bool check_rank(const struct summary *summary, struct ranking_filter filter,
                       struct error *error)
{
    if (!filter.one_rank)
        return true;
    struct sentence ranks = {0};
    bool found = false;
    ARRAY_EACH (rank, &summary->ranks) {
        found |= rank->rank == filter.rank;
        sentence_list(&ranks, ", ", "%.0f", rank->rank);
    }
    if (!found)
        error_set(error, "session %" PRId64 " has no rank %" PRId64 "; its ranks are %s",
                  summary->id, filter.rank, ranks.text ? ranks.text : "unknown");
    free(ranks.text);
    return found;
}

static bool load_rankings(sqlite3 *db, struct report *report, struct error *error)
{
    const struct report_request *request = &report->request;
    const struct summary *summary = &report->summary;
    bool ok =
        request->grouping_given
            ? ranking_load(db, summary, request->grouping, request->filter, &report->ranking, error)
            : ranking_load_best(db, summary, request->filter, &report->ranking, error);
    if (ok && report->ranking.grouping == BY_LAYER && summary->has_layers)
        ok = ranking_load(db, summary, BY_CLASS, request->filter, &report->classes, error);
    return ok;
}

bool report_load(sqlite3 *db, const struct report_request *request, struct report *report,
                 struct error *error)
{
    *report = (struct report){.request = *request};
    if (!summary_load(db, request->session_id, request->step_kind, &report->summary, error) ||
        !check_rank(&report->summary, request->filter, error) || !load_rankings(db, report, error))
        return false;
    ARRAY_EACH (row, &report->ranking.rows)
        report->ranked_rows += row->calls > 0;
    if (!report->ranked_rows && request->filter.phase)
        return FAIL(error, "the '%s' steps of session %" PRId64 " have no %s work",
                    report->summary.kind->name, request->session_id, request->filter.phase);
    report->shown_rows = MIN(report->ranked_rows, request->top ? request->top : SIZE_MAX);
    report_find_caveats(report);
    return true;
}

void report_free(struct report *report)
{
    ARRAY_EACH (caveat, &report->caveats)
        free(caveat->text);
    free(report->caveats.items);
    ranking_free(&report->classes);
    ranking_free(&report->ranking);
    summary_free(&report->summary);
}

const char *report_traffic_name(const char *level)
{
    return strcmp(level, level_name(LEVEL_GM)) == 0 ? "GM traffic" : "DRAM traffic";
}

static size_t steady_kind_count(const struct summary *summary)
{
    size_t count = 0;
    ARRAY_EACH (kind, &summary->kinds)
        count += kind->steady_steps > 0;
    return count;
}

char *report_describe_run(const struct summary *summary)
{
    const struct kind_summary *kind = summary->kind;
    struct sentence line = {0};
    sentence_add(&line, "%s (session %" PRId64 ")", summary->name, summary->id);
    if (summary->device)
        sentence_add(&line, " on %s", summary->device);
    if (kind->steady_steps > 1)
        sentence_add(&line, ": %.0f steady steps", kind->steady_steps);
    else
        sentence_add(&line, ": %s", kind->steady_steps == 1 ? "one step" : "no steady steps");
    if (steady_kind_count(summary) > 1 || !kind->is_main)
        sentence_add(&line, " of kind '%s'", kind->name);
    if (kind->samples > 0)
        sentence_add(&line, ", batch %.0f", kind->samples);
    if (kind->ranks > 1)
        sentence_add(&line, ", mean of %.0f ranks", kind->ranks);
    return line.text;
}

char *report_describe_step(const struct summary *summary)
{
    const struct kind_summary *kind = summary->kind;
    struct sentence line = {0};
    if (isnan(kind->bytes))
        sentence_add(&line, "Bytes unknown");
    else
        sentence_add(&line, "%s of %s a step, %s", show_bytes(kind->bytes).text,
                     report_traffic_name(summary->level), kind->basis ? kind->basis : UNKNOWN_TEXT);
    if (kind->untraced_time_ns > 0)
        sentence_add(&line, "; a step takes %s (%s while traced)",
                     show_ns(kind->untraced_time_ns).text, show_ns(kind->time_ns).text);
    else if (!isnan(kind->assumed_time_ns))
        sentence_add(&line, "; a step takes an estimated %s (%s while traced)",
                     show_ns(kind->assumed_time_ns).text, show_ns(kind->time_ns).text);
    else if (!isnan(kind->time_ns))
        sentence_add(&line, "; a step takes %s", show_ns(kind->time_ns).text);
    if (!isnan(kind->bytes) && !isnan(kind->memory_percent))
        sentence_list(&line, ", ", "%.0f%% of it memory-bound", kind->memory_percent);
    if (report_waits_for_launches(summary))
        sentence_list(&line, ", ", "%.0f%% waiting for launches", kind->launch_percent);
    return line.text;
}

char *report_describe_region(const struct region_summary *region)
{
    struct sentence line = {0};
    sentence_add(&line, "%s", show_ns(region->time_ns).text);
    if (!isnan(region->bytes))
        sentence_add(&line, ", %s", show_bytes(region->bytes).text);
    if (!isnan(region->percent_of_peak))
        sentence_add(&line, " at %.0f%% of peak", region->percent_of_peak);
    if (region->first_layer)
        sentence_add(&line, ", from %s", region->first_layer);
    if (region->repeats > 1)
        sentence_add(&line, " (%.0f places)", region->repeats);
    if (region->ops) {
        char *ops = text_elide(region->ops, REGION_OPS_WIDTH);
        sentence_add(&line, ": %s", ops);
        free(ops);
    }
    return line.text;
}

char *report_describe_gain(const struct advice_summary *item)
{
    struct sentence gain = {0};
    if (item->saved_bytes > 0)
        sentence_add(&gain, "about %s (%.0f%%)", show_bytes(item->saved_bytes).text,
                     item->saved_percent);
    if (item->saved_ns >= 1)
        sentence_add(&gain, "%s %s", gain.text ? " and" : "about", show_ns(item->saved_ns).text);
    if (!gain.text)
        return NULL;
    bool is_batch = item->kind && strcmp(item->kind, "batch") == 0;
    sentence_add(&gain, "%s", is_batch ? " on the samples that are now one step" : " a step");
    if (item->saved_ns < 1)
        sentence_add(&gain, ", but no time");
    if (item->saved_bytes < 0)
        sentence_add(&gain, ", but moves %s more", show_bytes(-item->saved_bytes).text);
    return gain.text;
}

char *report_describe_advice(const struct advice_summary *item)
{
    char *gain = report_describe_gain(item);
    char *line =
        gain ? text_format("%s: saves %s", item->summary, gain) : text_format("%s", item->summary);
    free(gain);
    return line;
}

bool report_waits_for_launches(const struct summary *summary)
{
    return summary->kind->launch_percent >= NOTABLE_LAUNCH_PERCENT;
}
