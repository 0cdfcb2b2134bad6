#include "analyzers/advice/verdict.h"

#include "schema/util/sentence.h"

/* A step is near its limit when it takes no more than its roofline time divided by this. */
static const double NEAR_LIMIT = 0.6;

/* Waits are worth a remedy from this share of the step on. */
static const double NOTABLE_WAIT = 0.25;

static void say_pace(struct sentence *out, const struct study *study)
{
    static const char *const phrases[BOUND_COUNT] = {
        [BOUND_MEMORY] = "is memory-bound",
        [BOUND_COMPUTE] = "is compute-bound",
        [BOUND_LATENCY] = "goes to tasks that come near neither peak, most often for being small",
        [BOUND_LAUNCH] = "is launch-bound: the device waits for the host",
        [BOUND_COMMUNICATION] = "goes to communication"};
    double time_ns[BOUND_COUNT];
    pace_time_by_bound(&study->pace, time_ns);
    enum bound bound = dominant_bound(time_ns);
    if (bound == BOUND_UNKNOWN) {
        sentence_add(
            out, "Too little is known of the tasks or the device to say what limits this step.");
        return;
    }
    sentence_add(out, "%.0f%% of the step %s.", 100 * time_ns[bound] / study->pace.time_ns,
                 phrases[bound]);
    if (time_ns[BOUND_LAUNCH] < NOTABLE_WAIT * study->pace.time_ns)
        return;
    if (study->pace.assumed_slowdown > 0)
        sentence_add(out, " Tracing is assumed to have slowed the host %g times.",
                     study->pace.assumed_slowdown);
    if (bound == BOUND_LAUNCH && !study->kind->is_graph)
        sentence_add(
            out, " Moving fewer bytes will save little time until launches are cut, as by %s.",
            study_is_ascend(study) ? "graph mode"
                                   : "CUDA graphs (torch.compile's mode=\"reduce-overhead\")");
}

static double roofline_share(const struct study *study)
{
    double least_ns = 0;
    ARRAY_EACH (site, &study->pace.step->sites)
        least_ns += site->calls * or_zero(fmax(least_ns_under(study->run, site, BOUND_MEMORY),
                                               least_ns_under(study->run, site, BOUND_COMPUTE)));
    return least_ns / study->pace.time_ns;
}

static void say_why_no_advice(struct sentence *out, const struct study *study)
{
    if (study->step_bytes == 0 && study->basis != BASIS_NONE)
        sentence_add(out, " It has no traffic to save.");
    else if (!study_is_known(study) || !(study->shaped_bytes > study->step_bytes / 2))
        sentence_add(out, " Advice needs the ops' shapes, which this session mostly lacks.");
    else if (roofline_share(study) >= NEAR_LIMIT)
        sentence_add(
            out, " It runs near the device's limit, and no change to its traffic would gain much.");
    else
        sentence_add(out, " No change to its traffic was found that would gain much.");
}

char *verdict_of(const struct study *study, bool has_advice)
{
    struct sentence verdict = {0};
    say_pace(&verdict, study);
    if (study->pace.is_cold)
        sentence_add(&verdict,
                     " The step ran only once, so its long pauses are taken for start-up.");
    if (!study_is_known(study) && has_advice)
        sentence_add(&verdict,
                     " Advice leaves out the %.0f%% of the tasks' time that has unknown bytes.",
                     100 * (1 - study->known_share));
    if (study_is_known(study) && study->weight_share >= RULING_SHARE)
        sentence_add(&verdict, " Reading weights makes %.0f%% of its traffic.",
                     100 * study->weight_share);
    if (!has_advice)
        say_why_no_advice(&verdict, study);
    if (!study_is_whole(study))
        sentence_add(&verdict, " Advice covers only the first %zu of its %zu tasks.",
                     study->flow.end_site, study->pace.step->sites.count);
    return verdict.text;
}
