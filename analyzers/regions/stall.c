#include "analyzers/regions/stall.h"

#include "analyzers/regions/gap.h"
#include "analyzers/regions/site.h"
#include "schema/util/sentence.h"

#include <string.h>

struct tally {
    double count, time_ns, longest_ns;
    int64_t steps, last_step_id;
};

/* The stalls of one mean step that have the same cause, call and op. */
struct finding {
    const struct mean_step *step;
    enum stall_cause cause;
    const char *call, *op;
    const struct site *next_site; /* after the longest */
    struct tally tally;
};

struct site_tally {
    enum stall_cause cause; /* of the longest */
    double syncs;
    struct tally tally;
};

struct survey {
    const struct run *run;
    ARRAY(struct finding) findings;
    struct site_tally *sites; /* by id */
    struct intern_table finding_keys, texts;
};

static const char *stall_cause_name(enum stall_cause cause)
{
    static const char *const names[STALL_CAUSE_COUNT] = {
        [STALL_HOST_WORK] = "host_work", [STALL_UNKNOWN] = "unknown",
        [STALL_CALL] = "call",           [STALL_SYNCHRONISE] = "synchronise",
        [STALL_COPY] = "copy",           [STALL_DATA_LOADING] = "data_loading",
        [STALL_PROFILER] = "profiler"};
    return names[cause];
}

/* Says whether the gap is the longest so far. */
static bool tally_add(struct tally *tally, const struct gap *gap)
{
    tally->count++;
    tally->time_ns += gap->time_ns;
    tally->steps += gap->step_id != tally->last_step_id;
    tally->last_step_id = gap->step_id;
    tally->longest_ns = fmax(tally->longest_ns, gap->time_ns);
    return tally->longest_ns == gap->time_ns;
}

/* Where no call is known, the op that follows tells stalls apart. */
static void add_finding(struct survey *survey, const struct gap *gap)
{
    const char *next = !gap->call && gap->cause != STALL_PROFILER
                           ? site_op_or_kernel(survey->run, gap->next_site)
                           : NULL;
    struct finding found = {.step = gap->step,
                            .cause = gap->cause,
                            .call = intern_keep(&survey->texts, gap->call),
                            .op = intern_keep(&survey->texts, gap->op)};
    const void *key[] = {found.step, stall_cause_name(found.cause), found.call, found.op,
                         intern_keep(&survey->texts, next)};
    bool added;
    uint32_t id = intern(&survey->finding_keys, key, sizeof key, &added);
    if (added)
        *ARRAY_PUSH(&survey->findings) = found;
    struct finding *finding = &survey->findings.items[id - 1];
    if (tally_add(&finding->tally, gap))
        finding->next_site = gap->next_site;
}

static void add_gap(void *context, const struct gap *gap)
{
    struct survey *survey = context;
    add_finding(survey, gap);
    struct site_tally *site = &survey->sites[gap->step->sites.items[gap->position].id];
    site->syncs += gap->follows_sync;
    if (tally_add(&site->tally, gap))
        site->cause = gap->cause;
}

/* A step's time reaches to the next step if that is steady. */
static double total_time_ns(const struct step_list *steps)
{
    double time_ns = 0;
    ARRAY_EACH (item, steps) {
        const struct step *step = *item;
        if (!isnan(step->time_ns))
            time_ns +=
                fmax(step->time_ns, step->period_ns > 0 && step[1].steady ? step->period_ns : 0);
    }
    return time_ns;
}

/* A clause that follows "the device waits while". The caller frees it. */
static char *describe(const struct run *run, const struct finding *finding)
{
    if (finding->cause == STALL_PROFILER)
        return text_copy("memprof holds the program back");
    if (finding->cause == STALL_HOST_WORK)
        return text_format("the host is busy before it launches %s",
                           site_op_or_kernel(run, finding->next_site));
    if (finding->cause == STALL_UNKNOWN)
        return text_format("the profile shows no activity before %s",
                           site_op_or_kernel(run, finding->next_site));
    struct sentence text = {0};
    sentence_add(&text, "the host %s %s",
                 finding->cause == STALL_DATA_LOADING ? "loads data in"
                 : finding->cause == STALL_COPY       ? "is blocked by a copy,"
                                                      : "is in",
                 finding->call);
    if (finding->op && strcmp(finding->op, finding->call) != 0)
        sentence_add(&text, ", called by %s", finding->op);
    return text.text;
}

static void store_findings(const struct survey *survey, const struct step_list *lists)
{
    const struct run *run = survey->run;
    double *times_ns = allocate(run->mean_steps.count, sizeof *times_ns);
    for (size_t i = 0; i < run->mean_steps.count; i++)
        times_ns[i] = total_time_ns(&lists[i]);
    int64_t id = 0;
    ARRAY_EACH (finding, &survey->findings) {
        size_t index = finding->step - run->mean_steps.items;
        const struct tally *tally = &finding->tally;
        char *summary = describe(run, finding);
        ROW_INSERT(run->rows, "derived_stall", SET(id, ++id),
                   SET(step_kind, run->kinds.items[finding->step->kind_id].name),
                   SET(rank, finding->step->rank), SET(cause, stall_cause_name(finding->cause)),
                   SET(call, finding->call), SET(op, finding->op),
                   SET(next_op, site_op_or_kernel(run, finding->next_site)),
                   SET_ID(layer_id, finding->next_site->layer_id), SET(count, tally->count),
                   SET(steps, tally->steps), SET(all_steps, lists[index].count),
                   SET(total_ns, round(tally->time_ns)), SET(longest_ns, round(tally->longest_ns)),
                   SET(percent, fmin(100, 100 * tally->time_ns / times_ns[index])),
                   SET(summary, summary));
        free(summary);
    }
    free(times_ns);
}

static void set_site_stalls(struct mean_step *step, const struct site_tally *tallies,
                            double step_count)
{
    step->stalls = allocate(step->sites.count, sizeof *step->stalls);
    for (size_t i = 0; i < step->sites.count; i++) {
        const struct site_tally *site = &tallies[step->sites.items[i].id];
        /* There is one gap fewer between steps than there are steps. */
        double steps = fmax(1, step_count - (i == 0));
        if (site->tally.count)
            step->stalls[i] =
                (struct site_stall){.time_ns = site->tally.time_ns / steps,
                                    .length_ns = site->tally.time_ns / site->tally.steps,
                                    .cause = site->cause,
                                    .is_usual = site->tally.steps >= steps / 2,
                                    .follows_sync = site->syncs >= steps / 2};
    }
}

void find_stalls(struct run *run, const struct step_set *set)
{
    struct survey survey = {.run = run, .sites = allocate(set->site_count, sizeof *survey.sites)};
    visit_stalls(run, set, add_gap, &survey);
    store_findings(&survey, set->of_mean_step.items);
    for (size_t i = 0; i < run->mean_steps.count; i++)
        set_site_stalls(&run->mean_steps.items[i], survey.sites, set->of_mean_step.items[i].count);
    free(survey.findings.items);
    free(survey.sites);
    intern_free(&survey.finding_keys);
    intern_free(&survey.texts);
}
