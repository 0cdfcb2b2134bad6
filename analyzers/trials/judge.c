#include "analyzers/trials/judge.h"

#include "schema/util/series.h"

/* Spreads between processes that are assumed until runs show otherwise. A step that keeps the
 * device busy repeats closely; one whose pace the host sets does not. */
static const double device_paced_spread = 0.02, host_paced_spread = 0.14, unknown_spread = 0.1;
static const double device_paced_busy_share = 0.95, host_paced_busy_share = 0.75;

/* The assumed spread weighs as much as this many runs. */
enum { ASSUMED_RUNS = 2 };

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

/* Gives the spread between processes alone, of which `expected_spread` is assumed. */
static double sum_up_runs(struct trial *trial, double expected_spread)
{
    size_t count = trial->times.count;
    if (!count)
        return NAN;
    struct series steps_ns = {0};
    double mean = 0, within_run = NAN, squares = ASSUMED_RUNS * pow(expected_spread, 2);
    ARRAY_EACH (time, &trial->times) {
        series_add(&steps_ns, time->step_ns);
        mean += log(time->step_ns) / (double)count;
        within_run = fmin(within_run, log1p(time->spread_ns / time->step_ns));
    }
    ARRAY_EACH (time, &trial->times)
        squares += pow(2 * (log(time->step_ns) - mean), 2);
    double between_runs = sqrt(squares / (double)(ASSUMED_RUNS + count - 1));
    trial->step_ns = series_take_median(&steps_ns);
    trial->spread = fmax(between_runs, within_run);
    return between_runs;
}

static double squared_error(const struct trial *trial, size_t more_runs)
{
    return pow(trial->spread, 2) / (double)(trial->times.count + more_runs);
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
    trial->noise = fmax(sqrt(squared_error(baseline, 0) + squared_error(trial, 0)), least_gain);
    if (trial->status != TRIAL_NOT_TRIED && !has_verdict(trial))
        return;
    double gain = log(trial->speedup);
    trial->status = trial->outputs.match == OUTPUTS_DIFFER ? TRIAL_CHANGES_RESULTS
                    : gain > trial->noise                  ? TRIAL_FASTER
                    : gain < -trial->noise                 ? TRIAL_SLOWER
                                                           : TRIAL_NO_CHANGE;
}

static bool keeps_results(const struct trial *trial)
{
    return trial->outputs.match == OUTPUTS_SAME || trial->outputs.match == OUTPUTS_SIMILAR;
}

bool trial_is_winner(const struct experiment *experiment, const struct trial *trial)
{
    return trial->status == TRIAL_FASTER && keeps_results(trial) &&
           trial->batch == experiment->baseline.batch;
}

/* A combination has to earn its further lines. */
static double merit(const struct trial *trial)
{
    return log(trial->speedup) - (trial->is_combination ? least_gain : 0);
}

/* Even a single run of each side should show it. */
static bool is_clear_gain(const struct trial *baseline, const struct trial *trial)
{
    return trial_speedup_range(baseline, trial).low > 1;
}

static struct trial *best_of(struct experiment *experiment, bool needs_clear_gain)
{
    struct trial *best = NULL;
    ARRAY_EACH (trial, &experiment->trials)
        if (trial_is_winner(experiment, trial) && (!best || merit(trial) > merit(best)) &&
            (!needs_clear_gain || is_clear_gain(&experiment->baseline, trial)))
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
    double seen = sum_up_runs(baseline, assumed_spread(baseline));
    /* What unsettles the baseline, such as another job on the machine, unsettles the trials too. */
    double unrest = seen / assumed_spread(baseline);
    ARRAY_EACH (trial, &experiment->trials) {
        double assumed = assumed_spread(trial);
        sum_up_runs(trial, fmax(assumed, fmin(unrest * assumed, seen)));
        if (trial->times.count)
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
    if (trial->noise <= narrow_enough_noise)
        return NULL;
    return squared_error(baseline, 0) - squared_error(baseline, 1) >
                   squared_error(trial, 0) - squared_error(trial, 1)
               ? baseline
               : trial;
}

struct speedup_range trial_speedup_range(const struct trial *baseline, const struct trial *trial)
{
    double factor = exp(hypot(hypot(baseline->spread, trial->spread), trial->noise));
    return (struct speedup_range){trial->speedup / factor, trial->speedup * factor};
}
