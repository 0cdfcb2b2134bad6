#include "analyzers/advice/verdict.h"

#include "analyzers/advice/actions.h"
#include "analyzers/advice/missing_bytes.h"
#include "analyzers/advice/remedies.h"
#include "analyzers/coverage.h"
#include "analyzers/results/summary.h"
#include "schema/util/sentence.h"
#include "schema/util/units.h"

#include <string.h>

/* A step is near its limit when it takes no more than its roofline time divided by this. */
static const double NEAR_LIMIT = 0.6;

/* Stalls of one cause are named from this share of the traced steps' time on. */
static const double NOTABLE_STALL_PERCENT = 10;

/* With less of the typical step in stalls than this, they are said to lie outside it. */
static const double LEAST_TYPICAL_STALL = 0.05;

/* Waits in collectives are named from this share of the step on. */
static const double NOTABLE_COMMUNICATION = 0.1;

/* Fewer stalls than this may be chance, unless two take as much of the traced time as below. */
enum { RECURRING_STALLS = 3 };
static const double COSTLY_STALL_PERCENT = 20;

/* A step is called launch-bound, or stalled, only where that takes most of it. */
static enum bound bound_to_name(const struct pace *pace, double time_ns[BOUND_COUNT])
{
    pace_time_by_bound(pace, time_ns);
    enum bound bound = step_bound(pace);
    if (bound != BOUND_LAUNCH && bound != BOUND_HOST)
        return bound;
    if (time_ns[BOUND_LAUNCH] + time_ns[BOUND_HOST] > pace->time_ns / 2 &&
        !(bound == BOUND_LAUNCH && pace->waits_may_be_tracing))
        return bound;
    time_ns[BOUND_LAUNCH] = time_ns[BOUND_HOST] = 0;
    return can_tell_bounds(pace->step) ? dominant_bound(time_ns) : BOUND_UNKNOWN;
}

static void say_bound(struct sentence *out, enum bound bound, enum cause cause, double percent)
{
    static const char *const phrases[BOUND_COUNT] = {
        [BOUND_MEMORY] = "is memory-bound",
        [BOUND_COMPUTE] = "is compute-bound",
        [BOUND_SCALAR] = "is scalar-bound",
        [BOUND_LATENCY] = "goes to tasks that come near neither peak, most often for being small",
        [BOUND_COMMUNICATION] = "goes to communication"};
    if (bound == BOUND_LAUNCH)
        sentence_add(out, "The step is launch-bound.");
    else if (bound == BOUND_HOST)
        sentence_add(out, "Stalls set the pace of this step.");
    else if (bound == BOUND_LATENCY && cause == CAUSE_PARALLELISM)
        sentence_add(out,
                     "%.0f%% of the step goes to tasks that come near neither peak, mostly for too "
                     "little parallel work.",
                     percent);
    else if ((bound == BOUND_MEMORY || bound == BOUND_COMPUTE) && cause != CAUSE_UNKNOWN)
        sentence_add(out, "%.0f%% of the step %s, limited mostly by %s.", percent, phrases[bound],
                     cause_phrase(cause));
    else if (bound != BOUND_UNKNOWN)
        sentence_add(out, "%.0f%% of the step %s.", percent, phrases[bound]);
    else
        sentence_add(out, "Too little is known of the tasks or the device to say what limits "
                          "this step.");
}

/* Without FLOPs or pipe times, a matmul is taken to be compute-bound if it leaves DRAM idle. */
static bool compute_rests_on_names(const struct step_model *model)
{
    double by_name_ns = 0, all_ns = 0;
    for (size_t i = 0; i < model->pace.step->sites.count; i++) {
        const struct site_pace *paced = &model->pace.sites[i];
        if (paced->bound != BOUND_COMPUTE)
            continue;
        const struct site *site = &model->pace.step->sites.items[i];
        all_ns += paced->busy_ns;
        if (isnan(least_compute_ns(model->run, site)) && !site_has_core_metrics(site) &&
            paced->cause == CAUSE_UNKNOWN)
            by_name_ns += paced->busy_ns;
    }
    return by_name_ns > all_ns / 2;
}

/* Copies to and from the host have the same bound as collectives, but other remedies. */
static void say_host_copies(struct sentence *out, const struct step_model *model, double all_ns,
                            bool has_action)
{
    double time_ns = 0, bytes = 0;
    for (size_t i = 0; i < model->pace.step->sites.count; i++) {
        const struct site *site = &model->pace.step->sites.items[i];
        if (site->kind != TASK_MEMCPY || model->pace.sites[i].bound != BOUND_COMMUNICATION)
            continue;
        time_ns += model->pace.sites[i].busy_ns;
        bytes += site->calls * site->copy_bytes;
    }
    if (!(time_ns > all_ns / 2))
        return;
    sentence_add(out, " Most of that is copies to or from the host or another device");
    if (bytes > 0)
        sentence_add(out, ", which move %s", show_bytes(bytes).text);
    sentence_add(out, ".");
    if (!has_action)
        sentence_add(out, " %s", remedy_find(model, "host_copies", NULL)->text);
}

static bool has_launch_times(const struct mean_step *step)
{
    ARRAY_EACH (site, &step->sites)
        if (!isnan(site->queued_ns))
            return true;
    return false;
}

static void say_idle_time(struct sentence *out, const struct step_model *model, enum bound bound)
{
    const struct pace *pace = &model->pace;
    if (!(100 * pace->idle_share >= NOTABLE_IDLE_PERCENT))
        return;
    struct site_pace sum = pace_sum(pace);
    double half_ns = pace->idle_share * pace->time_ns / 2;
    sentence_add(
        out, " The device is idle for %.0f%% of it%s.", 100 * pace->idle_share,
        sum.wait_ns > half_ns ? ", mostly waiting for the next launch"
        : sum.host_stall_ns > half_ns && bound != BOUND_HOST ? ", mostly in stalls"
        : sum.unexplained_ns > half_ns
            ? ", mostly for no reason that this session shows; some work may not have been traced"
            : "");
    if (sum.wait_ns > half_ns && !has_launch_times(pace->step))
        sentence_add(
            out, " That cause is inferred from the gaps, since the profile has no launch times.");
    if (sum.wait_ns > half_ns && pace->waits_may_be_tracing)
        sentence_add(out, " Tracing slows the host, and may be the whole cause.");
    else if (sum.wait_ns > half_ns && isnan(model->kind->untraced_time_ns))
        sentence_add(out, " Tracing slows the host, so the device is less idle without it.");
    if (bound == BOUND_LAUNCH && !model->kind->is_graph)
        sentence_add(out, " Moving fewer bytes will save little time until launches are cut.");
}

static void say_stall(struct sentence *out, const struct step_model *model,
                      const struct stall_summary *stall, const struct items *items)
{
    bool is_typical =
        pace_sum(&model->pace).host_stall_ns >= LEAST_TYPICAL_STALL * model->pace.time_ns;
    if (stall->steps > 1 && !is_typical)
        sentence_add(out, " The step time leaves out stalls in %.0f of %.0f steps, in which %s.",
                     stall->steps, stall->all_steps, stall->summary);
    else if (stall->steps > 1)
        sentence_add(out, " In %.0f of %.0f steps the device waits while %s.", stall->steps,
                     stall->all_steps, stall->summary);
    else
        sentence_add(out,
                     " The device waits while %s. That was seen in one step, and may not recur.",
                     stall->summary);
    bool has_action = items_have_rule(
        items, text_is(stall->cause, "data_loading") ? &data_loading_rule : &shapes_rule);
    const char *remedy = has_action ? NULL : remedy_find(model, "stall", stall->cause)->text;
    if (remedy)
        sentence_add(out, " %s", remedy);
}

static bool is_recurring(const struct stall_summary *stall)
{
    return stall->steps >= RECURRING_STALLS || 2 * stall->steps >= stall->all_steps ||
           (stall->steps > 1 && stall->percent >= COSTLY_STALL_PERCENT);
}

/* One stall in many steps is no part of the typical step, so only the list of stalls has it. */
static void say_main_stall(struct sentence *out, const struct step_model *model,
                           const struct items *items)
{
    typedef struct stall_summary row;
    static const struct field fields[] = {GET(row, cause),
                                          GET(row, next_op),
                                          GET(row, summary),
                                          GET(row, steps),
                                          GET(row, all_steps),
                                          GET(row, percent),
                                          {0}};
    struct query query =
        query_select(model->run->db, fields,
                     "FROM derived_stall WHERE session_id = ? AND step_kind = ? AND rank = ? ORDER "
                     "BY total_ns DESC",
                     "iti", model->run->session_id, model->kind->name, model->pace.step->rank);
    double least_percent = step_bound(&model->pace) == BOUND_HOST ? 0 : NOTABLE_STALL_PERCENT;
    for (row stall; query_read_next(&query, &stall, NULL);) {
        if (stall.percent >= least_percent && is_recurring(&stall)) {
            say_stall(out, model, &stall, items);
            break;
        }
    }
    rows_end_query(model->run->rows, &query);
}

static double collective_ns(const struct mean_step *step)
{
    double time_ns = 0;
    ARRAY_EACH (site, &step->sites)
        time_ns += site->kind == TASK_COLLECTIVE ? site->calls * or_zero(site->duration_ns) : 0;
    return time_ns;
}

/* The step is that of the busiest rank. What the others spend in collectives beyond its own time
 * there, they spend waiting for it. With one rank, only the messages' sizes can show a wait. */
static void say_waiting_ranks(struct sentence *out, const struct step_model *model)
{
    const struct mean_step *own = model->pace.step, *idlest = own;
    int ranks = 0;
    ARRAY_EACH (step, &model->run->mean_steps) {
        if (step->kind_id != own->kind_id || step->is_other_stage)
            continue;
        ranks++;
        idlest = collective_ns(step) > collective_ns(idlest) ? step : idlest;
    }
    double unsized_ns = 0, wait_ns = collective_ns(idlest) - collective_ns(own);
    const struct site *longest = NULL;
    ARRAY_EACH (site, &own->sites) {
        if (site->kind != TASK_COLLECTIVE || !isnan(site->copy_bytes))
            continue;
        unsized_ns += model->pace.sites[site - own->sites.items].busy_ns;
        longest = !longest || site->duration_ns > longest->duration_ns ? site : longest;
    }
    if (wait_ns > NOTABLE_COMMUNICATION * model->pace.time_ns)
        sentence_add(out,
                     " Rank %lld computes longest, and rank %lld spends %s more in collectives, "
                     "waiting for it.",
                     (long long)own->rank, (long long)idlest->rank, show_ns(wait_ns).text);
    else if (ranks == 1 && longest && unsized_ns > NOTABLE_COMMUNICATION * model->pace.time_ns)
        sentence_add(
            out,
            " Collectives hold the step up for %s; the longest, %s, takes %s. Their sizes are "
            "unknown, so import all ranks together to tell a wait for a slow rank from a transfer.",
            show_ns(unsized_ns).text, site_label(model->run, longest),
            show_ns(longest->duration_ns).text);
}

static double roofline_share(const struct step_model *model)
{
    double least_ns = 0;
    ARRAY_EACH (site, &model->pace.step->sites)
        least_ns += site->calls * or_zero(fmax(least_ns_under(model->run, site, BOUND_MEMORY),
                                               least_ns_under(model->run, site, BOUND_COMPUTE)));
    return least_ns / model->pace.time_ns;
}

static void say_why_no_advice(struct sentence *out, const struct step_model *model)
{
    if (model->step_bytes == 0 && model->basis != BASIS_NONE)
        sentence_add(out, " Its tensors stay in the cache, so it has no traffic to save.");
    else if (!(model->shaped_bytes > model->step_bytes / 2))
        sentence_add(out, " Advice needs the ops' shapes, which this session mostly lacks. %s",
                     remedy_find(model, "missing_shapes", NULL)->text);
    else if (!step_is_known(model))
        sentence_add(out, " No change was found among the tasks whose bytes are known.");
    else if (roofline_share(model) >= NEAR_LIMIT)
        sentence_add(
            out, " It runs near the device's limit, and no change to its traffic would gain much.");
    else
        sentence_add(out, " No change to its traffic was found that would gain much.");
}

static void say_traffic(struct sentence *out, const struct step_model *model, bool has_advice)
{
    if (step_is_known(model) && model->weight_share >= DOMINANT_SHARE)
        sentence_add(out, " Reading weights makes %.0f%% of its traffic.",
                     100 * model->weight_share);
    if (!has_advice)
        say_why_no_advice(out, model);
    else if (!step_is_known(model))
        sentence_add(out, " Advice leaves out the tasks whose bytes are unknown.");
    if (!step_is_whole(model))
        sentence_add(out, " Advice covers only the first %zu of its %zu tasks.",
                     model->flow.end_site, model->pace.step->sites.count);
}

void store_verdict(const struct step_model *model, const struct items *items, const char *remark)
{
    bool has_advice = false;
    ARRAY_EACH (item, &items->list)
        has_advice |= item->rule != &launches_rule && item->rule != &data_loading_rule &&
                      (item->saved_bytes > 0 || item->saved_ns > 0) &&
                      is_worth_its_cost(model, items, item->remedy->id);
    struct sentence verdict = {0};
    double time_ns[BOUND_COUNT];
    enum bound bound = bound_to_name(&model->pace, time_ns);
    say_bound(&verdict, bound, pace_cause(&model->pace, bound),
              100 * time_ns[bound] / model->pace.time_ns);
    if (bound == BOUND_COMPUTE && compute_rests_on_names(model))
        sentence_add(&verdict, " That is inferred from the kernels' names and low bandwidth, since "
                               "their FLOPs are unknown.");
    if (bound == BOUND_COMMUNICATION)
        say_host_copies(&verdict, model, time_ns[bound], items_have_rule(items, &uploads_rule));
    say_idle_time(&verdict, model, bound);
    say_waiting_ranks(&verdict, model);
    say_main_stall(&verdict, model, items);
    if (has_enough_bytes(model->pace.step))
        say_traffic(&verdict, model, has_advice);
    else
        sentence_add(
            &verdict,
            " There is no advice on traffic, because most of the tasks' time has unknown bytes. %s",
            missing_bytes_remedy(model));
    if (remark)
        sentence_add(&verdict, "%s", remark);
    ROW_INSERT(model->run->rows, "derived_verdict", SET(step_kind, model->kind->name),
               SET(verdict, verdict.text));
    free(verdict.text);
}
