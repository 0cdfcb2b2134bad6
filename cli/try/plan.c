#include "cli/try/plan.h"

#include "analyzers/results/actions.h"
#include "analyzers/results/summary.h"
#include "cli/try/remedies.h"
#include "cli/try/run.h"

/* The advice for a kind of step counts if such steps take this much of the run. */
static const double least_run_share = 0.05;

/* Where the advice names no batch size. */
enum { BATCH_FACTOR = 2 };

struct planner {
    const struct try_options *options;
    const struct run_log *baseline;
    struct experiment *experiment;
};

static struct trial *find_trial(struct experiment *experiment, const char *remedy)
{
    ARRAY_EACH (trial, &experiment->trials)
        if (text_is(trial->remedy, remedy))
            return trial;
    return NULL;
}

static void set_aside(struct trial *trial, enum trial_status status, const char *reason)
{
    trial->is_planned = false;
    trial->status = status;
    trial->reason = reason;
}

static void add_remedy(const struct planner *planner, const char *remedy, bool is_asked_for)
{
    struct experiment *experiment = planner->experiment;
    if (find_trial(experiment, remedy))
        return;
    struct trial *trial = experiment_add(experiment, remedy);
    struct offer offer = run_log_offer(planner->baseline, remedy);
    bool is_batch = text_is(remedy, REMEDY_BATCH);
    if (!try_has_remedy(remedy))
        set_aside(trial, TRIAL_MANUAL, NULL);
    else if (is_batch && !is_known(trial->batch))
        set_aside(trial, TRIAL_NOT_TRIED,
                  "Put " BATCH_PLACEHOLDER " in the command, in place of the batch size.");
    else if (is_batch)
        trial->batch *= BATCH_FACTOR;
    else if (!offer.applies)
        set_aside(trial, TRIAL_NOT_APPLICABLE, offer.text);
    else if (text_is(offer.group, "precision") && !is_asked_for)
        set_aside(trial, TRIAL_NOT_TRIED,
                  "Lower precision is tried only when asked for, with --only.");
}

static void take_prediction(struct experiment *experiment, const struct action_summary *action)
{
    struct trial *trial = find_trial(experiment, action->remedy);
    if (!trial || trial->layers)
        return;
    trial->predicted_saved_bytes = action->saved_bytes;
    trial->predicted_saved_bytes_low = action->saved_bytes_low;
    trial->predicted_saved_bytes_high = action->saved_bytes_high;
    trial->predicted_saved_ns = action->saved_ns;
    int64_t batch = known_from_real(action->batch);
    if (trial->is_planned && text_is(trial->remedy, REMEDY_BATCH) && batch > 0 &&
        batch != experiment->baseline.batch)
        trial->batch = batch;
}

/* Compiling some blocks is predicted to give their share of what compiling everything would. */
static bool predict_for_blocks(sqlite3 *db, const struct planner *planner,
                               const struct action_summary *whole, struct error *error)
{
    ARRAY_EACH (trial, &planner->experiment->trials) {
        if (!text_is(trial->remedy, REMEDY_COMPILE_BLOCKS) || !isnan(trial->predicted_saved_bytes))
            continue;
        if (!trial->layers && !planner->baseline->blocks.count)
            continue;
        block_list chosen = {&(struct block){trial->layers}, 1};
        double share;
        if (!blocks_share(db, planner->experiment->baseline.session_id,
                          trial->layers ? &chosen : &planner->baseline->blocks, whole->layers.items,
                          whole->layers.count, &share, error))
            return false;
        trial->predicted_saved_bytes = share * whole->saved_bytes;
        trial->predicted_saved_bytes_low = share * whole->saved_bytes_low;
        trial->predicted_saved_bytes_high = share * whole->saved_bytes_high;
        trial->predicted_saved_ns = share * whole->saved_ns;
    }
    return true;
}

/* A remedy that includes another takes longer to try, so it comes after all the plain ones. */
static void add_advised(const struct planner *planner, const struct actions *actions)
{
    ARRAY_EACH (action, &actions->list)
        add_remedy(planner, action->includes ? action->includes : action->remedy, false);
    ARRAY_EACH (action, &actions->list) {
        add_remedy(planner, action->remedy, false);
        struct trial *trial = find_trial(planner->experiment, action->remedy);
        if (trial->status == TRIAL_MANUAL && !trial->reason)
            trial->reason = intern_keep(&planner->experiment->texts, action->how);
    }
}

static bool predict(sqlite3 *db, const struct planner *planner, const struct actions *actions,
                    struct error *error)
{
    const struct action_summary *compile = NULL;
    ARRAY_EACH (action, &actions->list) {
        take_prediction(planner->experiment, action);
        compile = text_is(action->remedy, REMEDY_COMPILE) ? action : compile;
    }
    /* The advice counts only the launches that graphs save, but their trial compiles too. */
    struct trial *graphs = find_trial(planner->experiment, REMEDY_GRAPHS);
    if (graphs)
        graphs->predicted_saved_bytes = compile ? compile->saved_bytes : NAN;
    return !compile || predict_for_blocks(db, planner, compile, error);
}

static bool add_advised_for_other_kinds(sqlite3 *db, const struct planner *planner,
                                        const struct summary *summary, struct error *error)
{
    bool ok = true;
    ARRAY_EACH (kind, &summary->kinds) {
        if (!ok || kind == summary->kind || !(kind->run_share >= least_run_share))
            continue;
        struct actions actions;
        ok = actions_load(db, summary->id, kind->name, &actions, error);
        add_advised(planner, &actions);
        actions_free(&actions);
    }
    return ok;
}

static struct trial *add_blocks_trial(const struct planner *planner, const char *layers)
{
    struct trial *trial = experiment_add(planner->experiment, REMEDY_COMPILE_BLOCKS);
    trial->layers = layers;
    struct offer offer = run_log_offer(planner->baseline, REMEDY_COMPILE_BLOCKS);
    if (offer.is_in_use)
        set_aside(trial, TRIAL_NOT_APPLICABLE, offer.text);
    return trial;
}

/* Without a session's layers, the Python module's ranking of the repeated blocks stands in. */
static bool add_heaviest_blocks(sqlite3 *db, const struct planner *planner, struct error *error)
{
    const struct try_options *options = planner->options;
    struct experiment *experiment = planner->experiment;
    block_list blocks = {0};
    bool ok = blocks_load(db, experiment->baseline.session_id, options->layers, &blocks,
                          &experiment->texts, error);
    bool has_layers = blocks.count;
    ARRAY_EACH (block, &planner->baseline->blocks)
        if (!has_layers && (!options->layers || layer_matches(block->path, options->layers)))
            *ARRAY_PUSH(&blocks) = *block;
    blocks_sort(&blocks);
    for (size_t i = 0; i < blocks.count && i < (size_t)options->top; i++)
        add_blocks_trial(planner, blocks.items[i].path);
    if (!blocks.count)
        set_aside(add_blocks_trial(planner, options->layers), TRIAL_NOT_APPLICABLE,
                  options->layers ? "No block of the model matches the pattern."
                                  : "No blocks were found in the model.");
    free(blocks.items);
    return ok;
}

static void add_unadvised(const struct planner *planner, const char *remedy, bool is_only_listed)
{
    if (find_trial(planner->experiment, remedy))
        return;
    add_remedy(planner, remedy, false);
    struct trial *trial = find_trial(planner->experiment, remedy);
    if (is_only_listed && trial->is_planned) {
        trial->batch = planner->experiment->baseline.batch;
        set_aside(trial, TRIAL_NOT_TRIED, "Not advised here. Use --only to try anyway.");
    }
}

/* Where the advice names something to try, the rest is only listed, so that the user can ask for
 * it. Where it names nothing, it may be wrong about the host or a compiler, so the rest is tried,
 * except for autotuning, which takes minutes. */
static void add_all_that_apply(const struct planner *planner, bool has_advice)
{
    bool names_trials = has_advice && experiment_count_planned(planner->experiment);
    ARRAY_EACH (offer, &planner->baseline->offers)
        if (offer->applies)
            add_unadvised(planner, offer->remedy,
                          text_is(offer->remedy, REMEDY_AUTOTUNE) ? has_advice : names_trials);
    if (is_known(planner->experiment->baseline.batch))
        add_unadvised(planner, REMEDY_BATCH, names_trials);
}

static bool add_asked_for(sqlite3 *db, const struct planner *planner, struct error *error)
{
    const struct try_options *options = planner->options;
    if (options->top && !add_heaviest_blocks(db, planner, error))
        return false;
    if (options->layers && !options->top)
        add_blocks_trial(planner, intern_keep(&planner->experiment->texts, options->layers));
    ARRAY_EACH (remedy, &options->only)
        if (!(options->top || options->layers) || !text_is(*remedy, REMEDY_COMPILE))
            add_remedy(planner, *remedy, true);
    return true;
}

bool plan_trials(sqlite3 *db, const struct try_options *options, const struct run_log *baseline,
                 bool has_steps, struct experiment *experiment, struct error *error)
{
    struct planner planner = {options, baseline, experiment};
    struct summary summary = {0};
    struct actions actions = {0};
    int64_t session_id = experiment->baseline.session_id;
    bool ok = !has_steps || (summary_load(db, session_id, NULL, &summary, error) &&
                             actions_load(db, session_id, summary.kind->name, &actions, error));
    if (ok && (options->top || options->layers || options->only.count)) {
        ok = add_asked_for(db, &planner, error);
    } else if (ok) {
        add_advised(&planner, &actions);
        ok = add_advised_for_other_kinds(db, &planner, &summary, error);
        add_all_that_apply(&planner, has_steps && summary.kind->has_enough_bytes &&
                                         summary.kind->steady_steps > 0);
    }
    ok = ok && predict(db, &planner, &actions, error);
    for (size_t i = 0; i < experiment->trials.count; i++)
        plan_fallback(options, baseline, i, experiment);
    actions_free(&actions);
    summary_free(&summary);
    return ok;
}

void plan_fallback(const struct try_options *options, const struct run_log *baseline, size_t failed,
                   struct experiment *experiment)
{
    static const struct {
        const char *remedy, *simpler;
    } fallbacks[] = {{REMEDY_GRAPHS, REMEDY_COMPILE},
                     {REMEDY_AUTOTUNE, REMEDY_COMPILE},
                     {REMEDY_COMPILE, REMEDY_COMPILE_BLOCKS}};
    const struct trial *trial = &experiment->trials.items[failed];
    if (options->only.count ||
        (trial->status != TRIAL_NOT_APPLICABLE && trial->status < TRIAL_CHANGES_RESULTS))
        return;
    for (size_t i = 0; i < COUNT_OF(fallbacks); i++) {
        struct trial *simpler = find_trial(experiment, fallbacks[i].simpler);
        if (!text_is(trial->remedy, fallbacks[i].remedy) || !simpler ||
            simpler->status != TRIAL_NOT_TRIED || !run_log_offer(baseline, simpler->remedy).applies)
            continue;
        simpler->is_planned = true;
        simpler->reason = NULL;
    }
}
