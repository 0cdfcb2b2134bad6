#include "cli/report/report.h"

#include "cli/output/text.h"
#include "schema/facts.h"
#include "schema/util/sentence.h"
#include "schema/util/shell.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { REGION_OPS_WIDTH = 80, NOTABLE_COMMUNICATION_PERCENT = 20 };

/* A report that stands for less of the run than this says so. */
static const double NOTABLE_RUN_SHARE = 0.9;

/* A floor for less of the tasks' time than this says little about the step. */
static const double LEAST_FLOOR_COVERAGE = 0.5;

/* Where the longest stall is this many times the mean, the mean alone would mislead. */
static const double UNEVEN_STALLS = 3;

/* The mean step time is given too where it is this many times the median. */
static const double NOTABLE_MEAN = 1.1;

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
    return ok && collectives_load(&(struct selection){db, summary, request->filter},
                                  &report->collectives, error);
}

static void add_database(struct report *report, const char **command)
{
    char *whole = report_check_command(*command, report->request.database);
    *command = intern_keep(&report->summary.texts, whole);
    free(whole);
}

bool report_load_findings(sqlite3 *db, const struct report_request *request, struct report *report,
                          struct error *error)
{
    *report = (struct report){.request = *request};
    if (!summary_load(db, request->session_id, request->step_kind, &report->summary, error))
        return false;
    report_find_caveats(report);
    ARRAY_EACH (item, &report->summary.advice)
        add_database(report, &item->check_command);
    ARRAY_EACH (action, &report->summary.actions.list) {
        char *command = action_try_command(report->summary.kind, action);
        action->try_command = command;
        add_database(report, &action->try_command);
        add_database(report, &action->check_command);
        free(command);
    }
    return true;
}

bool report_load(sqlite3 *db, const struct report_request *request, struct report *report,
                 struct error *error)
{
    if (!report_load_findings(db, request, report, error) ||
        !check_rank(&report->summary, request->filter, error) || !load_rankings(db, report, error))
        return false;
    int64_t rank = request->filter.one_rank ? request->filter.rank : UNKNOWN;
    if (!memory_use_load(db, request->session_id, rank, &report->memory, error))
        return false;
    ARRAY_EACH (row, &report->ranking.rows)
        report->ranked_rows += row->calls > 0;
    if (!report->ranked_rows && request->filter.phase)
        return FAIL(error, "the '%s' steps of session %" PRId64 " have no %s work",
                    report->summary.kind->name, request->session_id, request->filter.phase);
    report->shown_rows = MIN(report->ranked_rows, request->top ? request->top : SIZE_MAX);
    return true;
}

void report_free(struct report *report)
{
    ARRAY_EACH (caveat, &report->caveats)
        free(caveat->text);
    free(report->caveats.items);
    collectives_free(&report->collectives);
    memory_use_free(&report->memory);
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
    if (kind->mean_ranks < kind->ranks)
        sentence_add(&line, ", the busiest stage (%.0f of %.0f ranks)", kind->mean_ranks,
                     kind->ranks);
    else if (kind->ranks > 1)
        sentence_add(&line, ", mean of %.0f ranks", kind->ranks);
    if (kind->run_share < NOTABLE_RUN_SHARE)
        sentence_add(&line, "; %s of the run's time", show_percent(100 * kind->run_share).text);
    return line.text;
}

/* Some counters were collected for one direction only. */
static const char *counted_traffic(const struct summary *summary)
{
    const struct kind_summary *kind = summary->kind;
    if (isnan(kind->read_bytes) == isnan(kind->write_bytes) ||
        kind->bytes > fmax(kind->read_bytes, kind->write_bytes) ||
        strcmp(summary->level, level_name(LEVEL_DRAM)) != 0)
        return report_traffic_name(summary->level);
    return isnan(kind->write_bytes) ? "DRAM reads" : "DRAM writes";
}

void report_say_basis(struct sentence *line, const struct kind_summary *kind)
{
    const double percents[] = {[BASIS_ESTIMATED] = kind->estimated_percent,
                               [BASIS_EXTRAPOLATED] = kind->extrapolated_percent,
                               [BASIS_MEASURED] =
                                   100 - kind->estimated_percent - kind->extrapolated_percent};
    enum basis most = basis_from_name(kind->basis);
    for (enum basis basis = BASIS_ESTIMATED; basis <= BASIS_MEASURED; basis++)
        most = percents[basis] > percents[most] ? basis : most;
    struct sentence weaker = {0};
    for (enum basis basis = BASIS_ESTIMATED; basis < BASIS_MEASURED; basis++)
        if (basis < most && percents[basis] > 0)
            sentence_list(&weaker, ", ", "%s %s", show_percent(percents[basis]).text,
                          basis_name(basis));
    sentence_add(line, "%s", most ? basis_name(most) : UNKNOWN_TEXT);
    if (weaker.text)
        sentence_add(line, " (%s)", weaker.text);
    free(weaker.text);
}

static void describe_traffic(struct sentence *line, const struct summary *summary)
{
    const struct kind_summary *kind = summary->kind;
    if (isnan(kind->bytes)) {
        sentence_add(line, "Bytes unknown");
    } else if (!kind->has_enough_bytes) {
        sentence_add(line, "Bytes are known for only %s of the tasks' time",
                     show_percent(100 * kind->coverage).text);
    } else {
        sentence_add(line, "%s of %s a step, ", show_bytes(kind->bytes).text,
                     counted_traffic(summary));
        report_say_basis(line, kind);
        if (kind_lacks_kernels(kind))
            sentence_add(line, " for %s of the tasks' time",
                         show_percent(report_covered_percent(kind)).text);
        if (kind_lacks_collectives(kind))
            sentence_add(line, " outside collectives");
    }
}

/* A step that comes once may be the very one whose ops were logged. */
static void describe_own_cost(struct sentence *line, const struct summary *summary)
{
    ARRAY_EACH (stall, &summary->stalls)
        if (text_is(stall->cause, "profiler") && 2 * stall->steps > stall->all_steps)
            sentence_add(line, " (memprof itself took %.0f%%)", stall->percent);
}

static void describe_time(struct sentence *line, const struct summary *summary)
{
    const struct kind_summary *kind = summary->kind;
    if (isnan(kind->step_time_ns))
        return;
    /* Nsight Compute replays each kernel by itself, and times no step. */
    if (strcmp(summary->source, "ncu") == 0) {
        sentence_add(line, "; its kernels take %s in all", show_ns(kind->step_time_ns).text);
        return;
    }
    sentence_add(line, "; a step takes %s", show_ns(kind->step_time_ns).text);
    if (kind_is_traced(kind)) {
        sentence_add(line, " while traced");
        describe_own_cost(line, summary);
    } else if (fabs(kind->traced_time_ns - kind->step_time_ns) > kind->step_time_ns / 200) {
        sentence_add(line, " (%s while traced)", show_ns(kind->traced_time_ns).text);
    }
}

/* Without all bytes or the chip's peak, a share near 0 only shows that little is known. */
static void describe_memory_share(struct sentence *line, const struct summary *summary)
{
    const struct kind_summary *kind = summary->kind;
    if (!report_has_memory_percent(kind))
        return;
    if (kind->memory_percent > 0.5)
        sentence_add(line, ", %s%.0f%% of it memory-bound",
                     kind_lacks_kernels(kind) ? "at least " : "", kind->memory_percent);
    else if (!kind_lacks_kernels(kind) && !isnan(summary->peak_bytes_per_s))
        sentence_add(line, ", %s of it memory-bound",
                     kind->memory_percent > 0 ? "under 1%" : "none");
}

char *report_describe_step(const struct summary *summary)
{
    const struct kind_summary *kind = summary->kind;
    struct sentence line = {0};
    describe_traffic(&line, summary);
    describe_time(&line, summary);
    describe_memory_share(&line, summary);
    if (kind->communication_percent >= NOTABLE_COMMUNICATION_PERCENT)
        sentence_add(&line, ", %.0f%% communication", kind->communication_percent);
    if (kind->idle_percent >= NOTABLE_IDLE_PERCENT)
        sentence_add(&line, ", %.0f%% idle", kind->idle_percent);
    if (summary->mean_time_ns > NOTABLE_MEAN * kind->traced_time_ns)
        sentence_add(&line, "; with recurring stalls, the mean traced step takes %s",
                     show_ns(summary->mean_time_ns).text);
    return line.text;
}

static bool is_partial(double coverage)
{
    return 100 * (1 - coverage) >= PARTIAL_PERCENT;
}

char *report_describe_peaks(const struct summary *summary)
{
    const struct kind_summary *kind = summary->kind;
    struct sentence line = {0};
    if (!isnan(kind->bandwidth_percent))
        sentence_add(&line, "%s%s of peak bandwidth", kind_lacks_kernels(kind) ? "at least " : "",
                     show_percent(kind->bandwidth_percent).text);
    if (!isnan(kind->mfu_percent))
        sentence_list(&line, ", ", "%s%s of peak FLOP/s (MFU)",
                      is_partial(kind->flops_coverage) ? "at least " : "",
                      show_percent(kind->mfu_percent).text);
    if (!line.text)
        return NULL;
    line.text[0] = (char)toupper((unsigned char)line.text[0]);
    if (!(kind->floor_coverage >= LEAST_FLOOR_COVERAGE)) {
        sentence_add(&line, "; too few shapes for a floor");
        return line.text;
    }
    if (kind->floor_ns == 0)
        return line.text;
    sentence_add(&line, "; estimated floor %s", show_ns(kind->floor_ns).text);
    if (is_partial(kind->floor_coverage))
        sentence_add(&line, " for %s of the tasks' time",
                     show_percent(100 * kind->floor_coverage).text);
    if (kind->communication_percent >= PARTIAL_PERCENT)
        sentence_add(&line, " without communication");
    return line.text;
}

char *report_describe_stall(const struct stall_summary *stall)
{
    struct sentence line = {0};
    if (stall->count > 1)
        sentence_add(&line, "%.0f times for %s on average", stall->count,
                     show_ns(stall->total_ns / stall->count).text);
    else
        sentence_add(&line, "Once for %s", show_ns(stall->total_ns).text);
    if (stall->longest_ns > UNEVEN_STALLS * stall->total_ns / stall->count)
        sentence_add(&line, " and %s at most", show_ns(stall->longest_ns).text);
    if (stall->all_steps > 1)
        sentence_add(&line, ", in %.0f of %.0f steps", stall->steps, stall->all_steps);
    sentence_add(&line, " (%s of the traced time): %s", show_percent(stall->percent).text,
                 stall->summary);
    return line.text;
}

char *report_describe_region(const struct region_summary *region)
{
    struct sentence line = {0};
    sentence_add(&line, "%s", show_ns(region->busy_ns).text);
    if (!isnan(region->bytes))
        sentence_add(&line, ", %s", show_bytes(region->bytes).text);
    if (!isnan(region->percent_of_peak))
        sentence_add(&line, " at %.0f%% of peak", region->percent_of_peak);
    if (region->cause)
        sentence_add(&line, " (limited by %s)", cause_phrase(cause_from_name(region->cause)));
    if (region->first_layer)
        sentence_add(&line, ", from %s", region->first_layer);
    if (region->repeats > 1)
        sentence_add(&line, " (%.0f places)", region->repeats);
    if (region->ops) {
        char *ops = text_cut_list(region->ops, REGION_OPS_WIDTH);
        sentence_add(&line, ": %s", ops);
        free(ops);
    }
    return line.text;
}

char *report_check_command(const char *command, const char *database)
{
    if (!command || !database)
        return text_copy(command);
    char *word = shell_word(database);
    struct sentence line = {0};
    for (const char *next; (next = strstr(command, "memprof "));) {
        const char *verb = next + strlen("memprof "), *end = verb + strcspn(verb, " ");
        sentence_add(&line, "%.*s --db %s", (int)(end - command), command, word);
        command = end;
    }
    sentence_add(&line, "%s", command);
    free(word);
    return line.text;
}

bool report_has_memory_percent(const struct kind_summary *kind)
{
    return kind->has_enough_bytes && !isnan(kind->memory_percent);
}

double report_covered_percent(const struct kind_summary *kind)
{
    return 100 * (kind_lacks_collectives(kind) ? kind->kernel_coverage : kind->coverage);
}

bool report_waits_for_host(const struct summary *summary)
{
    return summary->kind->idle_percent >= NOTABLE_IDLE_PERCENT || summary->stalls.count > 0;
}
