#include "analyzers/trials/judge.h"

#include "schema/util/series.h"

/* Spreads between processes that are assumed until runs show otherwise. A step that keeps the
 * device busy repeats closely; one whose pace the host sets does not. */
static const double device_paced_spread = 0.02, host_paced_spread = 0.14, unknown_spread = 0.1;
static const double device_paced_busy_share = 0.95, host_paced_busy_share = 0.75;

/* The assumed spread weighs as much as this many runs. */
enum { ASSUMED_RUNS = 2 };

/* With fewer runs, a trial is expected to be as unsettled as the baseline has been. */
enum { RUNS_FOR_OWN_SPREAD = 3 };

/* A smaller gain is not worth a change of code, however certain. */
static const double least_gain = 0.02;

static const double narrow_enough_noise = 0.04;

static double assumed_spread(const struct trial *trial)
{
    if (isnan(trial->busy_share))
        return unknown_spread;
    double host_share = (device_paced_busy_share - trial->busy_share) /
                        (device_paced_busy_share - host_paced_busy_share);
    return device_paced_spread +
           (host_paced_spread - device_paced_spread) * fmin(fmax(host_share, 0), 1);
}

static double median_step_ns(const struct trial *trial)
{
    struct series steps_ns = {0};
    ARRAY_EACH (time, &trial->times)
        series_add(&steps_ns, time->step_ns);
    return series_take_median(&steps_ns);
}

/* Two standard deviations, as if the runs on that side of the median were mirrored on the other. */
static double spread_between_runs(const struct trial *trial, enum pace pace, double expected)
{
    double squares = ASSUMED_RUNS * pow(expected, 2);
    ARRAY_EACH (time, &trial->times)
        if ((time->step_ns > trial->step_ns) == (pace == SLOW))
            squares += 2 * pow(2 * log(time->step_ns / trial->step_ns), 2);
    return sqrt(squares / (double)(ASSUMED_RUNS + trial->times.count - 1));
}

/* What unsettles the baseline, such as another job on the machine, unsettles a trial too. */
static double expected_spread(const struct trial *baseline, const struct trial *trial,
                              enum pace pace)
{
    double assumed = assumed_spread(trial);
    if (trial == baseline || trial->times.count >= RUNS_FOR_OWN_SPREAD)
        return assumed;
    double seen = spread_between_runs(baseline, pace, assumed_spread(baseline));
    return fmax(assumed, fmin(seen, assumed * seen / assumed_spread(baseline)));
}

static void sum_up_runs(const struct trial *baseline, struct trial *trial)
{
    trial->step_ns = median_step_ns(trial);
    double within_run = NAN;
    ARRAY_EACH (time, &trial->times)
        within_run = fmin(within_run, log1p(time->spread_ns / time->step_ns));
    for (enum pace pace = 0; pace < PACE_COUNT; pace++)
        trial->spreads[pace] = fmax(
            spread_between_runs(trial, pace, expected_spread(baseline, trial, pace)), within_run);
}

double trial_spread(const struct trial *trial)
{
    return (expm1(trial->spreads[SLOW]) - expm1(-trial->spreads[FAST])) / 2;
}

static enum pace opposite(enum pace pace)
{
    return pace == FAST ? SLOW : FAST;
}

static double squared_error(const struct trial *trial, enum pace pace, size_t more_runs)
{
    return pow(trial->spreads[pace], 2) / (double)(trial->times.count + more_runs);
}

/* By how much the trial may really be more of that pace, set against the baseline. */
static double noise_towards(const struct trial *baseline, const struct trial *trial, enum pace pace)
{
    return fmax(sqrt(squared_error(baseline, opposite(pace), 0) + squared_error(trial, pace, 0)),
                least_gain);
}

static bool has_verdict(const struct trial *trial)
{
    return trial->status == TRIAL_FASTER || trial->status == TRIAL_NO_CHANGE ||
           trial->status == TRIAL_SLOWER;
}

static void judge(const struct trial *baseline, struct trial *trial)
{
    double samples =
        trial->batch == baseline->batch ? 1 : (double)trial->batch / (double)baseline->batch;
    trial->speedup = samples * baseline->step_ns / trial->step_ns;
    trial->noise = noise_towards(baseline, trial, trial->speedup >= 1 ? SLOW : FAST);
    if (trial->status != TRIAL_NOT_TRIED && !has_verdict(trial))
        return;
    struct speedup_range range = trial_speedup_range(baseline, trial);
    trial->status = trial->outputs.match == OUTPUTS_DIFFER ? TRIAL_CHANGES_RESULTS
                    : range.low > 1                        ? TRIAL_FASTER
                    : range.high < 1                       ? TRIAL_SLOWER
                                                           : TRIAL_NO_CHANGE;
}

static bool keeps_results(const struct trial *trial)
{
    return trial->outputs.match == OUTPUTS_SAME || trial->outputs.match == OUTPUTS_SIMILAR;
}

bool trial_is_winner(const struct experiment *experiment, const struct trial *trial)
{
    return has_verdict(trial) && log(trial->speedup) > trial->noise && keeps_results(trial) &&
           trial->batch == experiment->baseline.batch;
}

/* A combination has to earn its further lines. */
static double merit(const struct trial *trial)
{
    return log(trial->speedup) - (trial->is_combination ? least_gain : 0);
}

static struct trial *best_of(struct experiment *experiment, bool needs_clear_gain)
{
    struct trial *best = NULL;
    ARRAY_EACH (trial, &experiment->trials)
        if (trial_is_winner(experiment, trial) && (!best || merit(trial) > merit(best)) &&
            (!needs_clear_gain || trial->status == TRIAL_FASTER))
            best = trial;
    return best;
}

struct trial *trials_best(struct experiment *experiment)
{
    return best_of(experiment, false);
}

struct trial *trials_recommended(struct experiment *experiment)
{
    return best_of(experiment, true);
}

void trials_judge(struct experiment *experiment)
{
    struct trial *baseline = &experiment->baseline;
    if (!baseline->times.count)
        return;
    sum_up_runs(baseline, baseline);
    ARRAY_EACH (trial, &experiment->trials) {
        if (!trial->times.count)
            continue;
        sum_up_runs(baseline, trial);
        judge(baseline, trial);
    }
    const struct trial *recommended = trials_recommended(experiment);
    ARRAY_EACH (trial, &experiment->trials)
        trial->is_recommended = trial == recommended;
}

bool trial_is_in_doubt(const struct trial *trial)
{
    double gain = log(trial->speedup);
    return has_verdict(trial) && keeps_results(trial) &&
           gain > fmax(trial->noise / 2, least_gain) && gain < 1.5 * trial->noise;
}

struct trial *trial_to_repeat(struct trial *baseline, struct trial *trial)
{
    double low = trial_speedup_range(baseline, trial).low;
    bool is_nearly_clear = low <= 1 && low > 1 - least_gain;
    if (trial->noise <= narrow_enough_noise && !is_nearly_clear)
        return NULL;
    return squared_error(baseline, FAST, 0) - squared_error(baseline, FAST, 1) >
                   squared_error(trial, SLOW, 0) - squared_error(trial, SLOW, 1)
               ? baseline
               : trial;
}

static double reach_towards(const struct trial *baseline, const struct trial *trial, enum pace pace)
{
    return exp(hypot(hypot(baseline->spreads[opposite(pace)], trial->spreads[pace]),
                     noise_towards(baseline, trial, pace)));
}

struct speedup_range trial_speedup_range(const struct trial *baseline, const struct trial *trial)
{
    return (struct speedup_range){trial->speedup / reach_towards(baseline, trial, SLOW),
                                  trial->speedup * reach_towards(baseline, trial, FAST)};
}
