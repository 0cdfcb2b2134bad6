/* Whether a trial's gain is real, and which trial to recommend. memprof-try(1) gives the method. */
#pragma once

#include "analyzers/trials/trial.h"

/* Works out every step time, spread and verdict from the runs so far, and marks the one trial to
 * recommend, if any. A trial that has failed keeps its status. */
void trials_judge(struct experiment *experiment);

/* It gains more than the noise, with the same results and the same job. Its status is "faster" only
 * if even a single run of each side should show that. */
bool trial_is_winner(const struct experiment *experiment, const struct trial *trial);

/* The best winner, and the best whose status is "faster". Either may be NULL. */
struct trial *trials_best(struct experiment *experiment);
struct trial *trials_recommended(struct experiment *experiment);

/* Whether one more run might well turn it into a winner, or the other way. */
bool trial_is_in_doubt(const struct trial *trial);

/* The side whose next run would narrow the trial's speed-up most, or NULL if it is narrow enough
 * and its range does not just fall short of a clear gain. */
struct trial *trial_to_repeat(struct trial *baseline, struct trial *trial);

/* Holds the speed-up between one more run of each side, 19 times in 20. */
struct speedup_range {
    double low, high;
};

struct speedup_range trial_speedup_range(const struct trial *baseline, const struct trial *trial);

/* Of its step time from run to run, for both sides in one figure. */
double trial_spread(const struct trial *trial);
