#include "cli/try/order.h"

#include "analyzers/results/trials.h"
#include "analyzers/trials/judge.h"
#include "cli/message.h"
#include "cli/record.h"
#include "cli/try/conductor.h"
#include "schema/util/sentence.h"

/* Runs of one side, beyond which its spread is taken as it is. */
enum { MOST_RUNS_IN_DOUBT = 2, MOST_BASELINE_RUNS = 4, MOST_WINNER_RUNS = 3 };
enum { MOST_RUNS_TO_DECIDE = 5 }; /* of each, while the trial to recommend is in doubt */

static void repeat_trial(struct conductor *conductor, struct trial *trial)
{
    char *label = conductor_label(conductor->experiment, trial),
         *title = text_format("%s again", label);
    struct run run;
    conductor_run(conductor, trial, (struct run_request){.title = title}, &run);
    run_log_close(&run.log);
    free(title);
    free(label);
    conductor_store(conductor);
}

/* A repeat finds the compiler's caches filled, so it takes about as long as the baseline. */
static bool has_time_for_runs(const struct conductor *conductor, int runs)
{
    return conductor_may_go_on(conductor) &&
           conductor_time_left_ns(conductor) > runs * conductor->run_ns;
}

/* What it takes to combine the winners so far, and to confirm the result. */
static double time_to_finish_ns(const struct conductor *conductor)
{
    double longest_ns = 0;
    int winners = 0;
    ARRAY_EACH (trial, &conductor->experiment->trials) {
        if (trial_is_winner(conductor->experiment, trial)) {
            winners++;
            longest_ns = fmax(longest_ns, trial->wall_ns);
        }
    }
    return (winners ? 2 * conductor->run_ns : 0) + (winners > 1 ? longest_ns : 0);
}

/* Under a budget, up to half of what is left is kept back to finish, and so is half from a pause.
 */
static void share_budget(const struct conductor *conductor, struct run_request *request,
                         bool is_combination)
{
    if (!conductor->deadline_ns)
        return;
    double half_ns = conductor_time_left_ns(conductor) / 2;
    double kept_ns = is_combination ? 0 : fmin(time_to_finish_ns(conductor), half_ns);
    request->deadline_ns = conductor->deadline_ns - llround(kept_ns);
    request->longest_pause_ns = llround(fmax(half_ns, 2 * conductor->run_ns));
    request->has_others_waiting = experiment_count_planned(conductor->experiment);
}

static void run_trial(struct conductor *conductor, struct trial *trial)
{
    struct experiment *experiment = conductor->experiment;
    trial->is_planned = false;
    if (!has_time_for_runs(conductor, trials_best(experiment) ? 2 : 1)) {
        trial->reason = conductor_may_go_on(conductor) ? "The budget did not leave time for it."
                                                       : "memprof was interrupted before its turn.";
        return;
    }
    size_t done = 0;
    ARRAY_EACH (other, &experiment->trials)
        done += !isnan(other->wall_ns);
    char *label = conductor_label(experiment, trial);
    char *name = text_format("%s+%s", conductor->name, label);
    char *title = trial->is_combination
                      ? text_copy(label)
                      : text_format("%s (%zu of %zu)", label, done + 1,
                                    done + 1 + experiment_count_planned(experiment));
    struct run_request request = {.title = title, .session_name = name};
    share_budget(conductor, &request, trial->is_combination);
    struct run run;
    conductor_run(conductor, trial, request, &run);
    run_log_close(&run.log);
    free(title);
    free(name);
    free(label);
    conductor_store(conductor);
}

static void announce_plan(const struct experiment *experiment)
{
    struct sentence labels = {0};
    ARRAY_EACH (trial, &experiment->trials) {
        char *label = conductor_label(experiment, trial);
        if (trial->is_planned)
            sentence_list(&labels, ", ", "%s", label);
        free(label);
    }
    if (labels.text)
        message("to try: %s", labels.text);
    free(labels.text);
}

static void run_planned_trials(struct conductor *conductor)
{
    struct experiment *experiment = conductor->experiment;
    for (size_t i = 0; experiment_count_planned(experiment);
         i = (i + 1) % experiment->trials.count) {
        if (!experiment->trials.items[i].is_planned)
            continue;
        run_trial(conductor, &experiment->trials.items[i]);
        plan_fallback(conductor->options, &conductor->first_run.log, i, experiment);
    }
}

/* Shows whether the machine has changed its pace since the trials began. */
static void repeat_baseline_late(struct conductor *conductor)
{
    conductor->has_late_baseline = true;
    baseline_repeat(conductor, NULL);
    conductor_store(conductor);
}

/* One stray run among two would hide every gain, and only more runs can outvote it. */
static void settle_baseline(struct conductor *conductor)
{
    const struct trial *baseline = &conductor->experiment->baseline;
    bool has_timed_trial = false;
    ARRAY_EACH (trial, &conductor->experiment->trials)
        has_timed_trial |= trial->times.count > 0;
    while (has_timed_trial && baseline->times.count > 1 &&
           baseline->times.count < MOST_BASELINE_RUNS &&
           100 * trial_spread(baseline) > UNSTEADY_PERCENT && !conductor->has_late_failure &&
           has_time_for_runs(conductor, 3))
        repeat_baseline_late(conductor);
}

static void settle_doubts(struct conductor *conductor)
{
    ARRAY_EACH (trial, &conductor->experiment->trials) {
        if (trial_is_in_doubt(trial) && !conductor->has_late_baseline &&
            has_time_for_runs(conductor, 3))
            repeat_baseline_late(conductor);
        while (trial_is_in_doubt(trial) && trial->times.count < MOST_RUNS_IN_DOUBT &&
               has_time_for_runs(conductor, 2))
            repeat_trial(conductor, trial);
    }
}

/* Where all winners together are no better than one, they get another chance without the least. */
static void combine_winners(struct conductor *conductor)
{
    struct experiment *experiment = conductor->experiment;
    for (size_t left_out = 0; left_out < 2 && conductor_may_go_on(conductor); left_out++) {
        if (!plan_combination(&conductor->first_run.log, left_out, experiment))
            return;
        run_planned_trials(conductor);
        const struct trial *combination = &experiment->trials.items[experiment->trials.count - 1];
        if (combination == trials_best(experiment) || combination->status == TRIAL_NOT_TRIED)
            return;
    }
}

/* The winner, the baseline, or NULL once it is confirmed. */
static struct trial *next_to_confirm(const struct conductor *conductor, struct trial *best)
{
    struct trial *baseline = &conductor->experiment->baseline;
    if (best->times.count < 2)
        return best;
    if (!conductor->has_late_baseline)
        return baseline;
    if (conductor->has_late_failure)
        return NULL;
    struct trial *next = trial_to_repeat(baseline, best);
    size_t most_runs = trial_is_in_doubt(best) || !best->is_recommended ? MOST_RUNS_TO_DECIDE
                       : next == baseline                               ? MOST_BASELINE_RUNS
                                                                        : MOST_WINNER_RUNS;
    return next && next->times.count < most_runs ? next : NULL;
}

/* The best of many trials owes something to luck, so it runs again, with no profiler near. If that
 * dethrones it, the next best is confirmed in turn. */
static void confirm(struct conductor *conductor, struct trial *(*choose)(struct experiment *))
{
    struct trial *best, *next;
    while ((best = choose(conductor->experiment)) && has_time_for_runs(conductor, 1) &&
           (next = next_to_confirm(conductor, best))) {
        if (next == best)
            repeat_trial(conductor, best);
        else
            repeat_baseline_late(conductor);
    }
}

/* Also finds a script inside `sh -c`, and the module of `python -m`. */
static char *name_of_program(char **program)
{
    char *line = command_text(program), *rest;
    ARRAY(char *) words = {0};
    *ARRAY_PUSH(&words) = program[0];
    for (char *word = strtok_r(line, " '\";", &rest); word; word = strtok_r(NULL, " '\";", &rest))
        *ARRAY_PUSH(&words) = word;
    *ARRAY_PUSH(&words) = NULL;
    char *name = default_session_name(program), *own = basename(program[0]);
    if (text_is(name, own)) {
        free(name);
        name = default_session_name(words.items);
    }
    bool has_script = !text_is(name, own);
    for (char **word = words.items + 1; !has_script && *word; word++) {
        if (text_is(word[-1], "-m")) {
            free(name);
            name = text_copy(*word);
        }
    }
    free(words.items);
    free(line);
    return name;
}

bool conduct_experiment(struct runner *runner, const struct try_options *options,
                        struct experiment *experiment, struct error *error)
{
    struct conductor conductor = {
        runner,
        options,
        experiment,
        .name = name_of_program(runner->program),
        .deadline_ns = options->budget_ns ? clock_ns(CLOCK_MONOTONIC) + options->budget_ns : 0,
        .run_ns = INFINITY,
        .error = error};
    experiment->baseline = trial_new("baseline");
    experiment->baseline.batch = options->batch;
    baseline_measure(&conductor);
    if (!conductor.has_failed)
        conductor_check(&conductor, plan_trials(runner->db, options, &conductor.first_run.log,
                                                runner->recorder, experiment, error));
    conductor_store(&conductor);
    if (conductor_may_go_on(&conductor))
        announce_plan(experiment);
    /* The second run shows how much times and outputs differ with no change at all. */
    if (experiment_count_planned(experiment) && experiment->baseline.times.count < 2 &&
        has_time_for_runs(&conductor, 2))
        baseline_repeat(&conductor, NULL);
    run_planned_trials(&conductor);
    settle_baseline(&conductor);
    settle_doubts(&conductor);
    combine_winners(&conductor);
    confirm(&conductor, trials_best);
    confirm(&conductor, trials_recommended); /* another one, if the best stayed too uncertain */
    conductor_store(&conductor);
    run_log_close(&conductor.first_run.log);
    free(conductor.name);
    return !conductor.has_failed;
}
