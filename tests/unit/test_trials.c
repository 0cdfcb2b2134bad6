/* Planning trials from a session, and telling a gain from noise. */
#include "tests/support/sample.h"
#include "tests/support/script.h"
#include "tests/support/support.h"

#include "analyzers/trials/judge.h"
#include "cli/try/plan.h"
#include "cli/try/print.h"
#include "schema/store.h"

static sqlite3 *open_database(void)
{
    struct error error;
    sqlite3 *db;
    assert_true(store_open(scratch_path("test.db"), STORE_READ, &db, &error));
    return db;
}

static struct experiment experiment_on(int64_t session_id)
{
    struct experiment experiment = {trial_new("baseline")};
    experiment.baseline.session_id = session_id;
    return experiment;
}

/* The remedy or layers of each trial, with its status unless it is to be run. */
static const char *plan(struct try_options options, struct offer *offers, size_t offer_count,
                        double *predicted_bytes)
{
    struct error error;
    struct experiment experiment = experiment_on(1);
    struct run_log log = {.offers = {offers, offer_count}};
    sqlite3 *db = open_database();
    assert_true(plan_trials(db, &options, &log, true, &experiment, &error));
    const char *text = "";
    ARRAY_EACH (trial, &experiment.trials)
        text = format("%s%s%s%s ", text, trial->layers ? trial->layers : trial->remedy,
                      trial->is_planned ? "" : ":",
                      trial->is_planned ? "" : trial_status_names[trial->status]);
    const struct trial *first = experiment.trials.items;
    assert_true(!predicted_bytes ||
                (first->predicted_saved_bytes_low < first->predicted_saved_bytes &&
                 first->predicted_saved_bytes < first->predicted_saved_bytes_high));
    if (predicted_bytes)
        *predicted_bytes = experiment.trials.items[0].predicted_saved_bytes;
    experiment_free(&experiment);
    sqlite3_close(db);
    return text;
}

#define BIG ":32768,16384"

TEST_CASE(plans_what_is_advised_and_lists_the_rest)
{
    const struct script_op ops[] = {
        {"aten::sin", "x" BIG " > a" BIG, 750, "first"},
        {"aten::cos", "a" BIG " > b" BIG, 750, "second"},
        {"aten::mm", "v:1,65536 w:65536,65536 > y:1,65536", 3000, "fc"}};
    script_run((struct script){SCRIPT_OPS(ops), .blocks = 2});
    struct offer offers[] = {
        {"compile", "compile", .applies = true}, {"channels_last", .applies = true}, {"no_grad"}};
    double predicted_bytes;
    const char *planned = plan((struct try_options){0}, offers, COUNT_OF(offers), &predicted_bytes);
    assert_contains(planned, "compile ");
    assert_contains(planned, "weights_8_bit:manual ");
    assert_contains(planned, "channels_last:not_tried ");
    assert_lacks(planned, "no_grad");
    assert_near(predicted_bytes,
                sql_number("SELECT saved_bytes FROM actions WHERE remedy = 'compile'"), 0);

    double whole_bytes = predicted_bytes;
    plan((struct try_options){.layers = "net.1"}, NULL, 0, &predicted_bytes);
    assert_near(predicted_bytes, whole_bytes / 2, 1);

    char *only[] = {"channels_last", "no_grad"};
    assert_string_equal(plan((struct try_options){{only, 2}}, offers, COUNT_OF(offers), NULL),
                        "channels_last no_grad:not_applicable ");
}

TEST_CASE(points_out_a_better_change_that_it_cannot_make)
{
    sample_session("net", 1);
    struct error error;
    struct experiment experiment = experiment_on(1);
    experiment.baseline.bytes = 44e9;
    struct trial *manual = experiment_add(&experiment, "sparse_gradients");
    manual->status = TRIAL_MANUAL;
    manual->reason = "Pass sparse=True.";
    manual->predicted_saved_bytes = 43e9;
    manual->predicted_saved_ns = 4e6;
    sqlite3 *db = open_database();
    struct trials trials;
    assert_true(experiment_store(db, &experiment, &error) && trials_load(db, 1, &trials, &error));
    FILE *out = fopen(scratch_path("out"), "w");
    trials_print(out, FORMAT_TEXT, &trials);
    fclose(out);
    assert_contains(
        shell_ok("tr '\\n' ' ' < $SCRATCH/out"),
        "may gain more: sparse_gradients is predicted to save 43.0 GB of the step's 44.0 GB.");
    trials_free(&trials);
    experiment_free(&experiment);
    sqlite3_close(db);
}

TEST_CASE(finds_the_heaviest_blocks_of_a_resnet)
{
    shell_ok("cp tests/data/demo.db $MEMPROF_DB && memprof list");
    assert_string_equal(plan((struct try_options){.top = 3}, NULL, 0, NULL),
                        "layer1.0 layer1.1 layer1.2 ");
    assert_string_equal(plan((struct try_options){.top = 5, .layers = "layer[34]*"}, NULL, 0, NULL),
                        "layer3 layer4 ");
    assert_string_equal(plan((struct try_options){.top = 1, .layers = "h.*"}, NULL, 0, NULL),
                        "h.*:not_applicable ");
}

TEST_CASE(saved_bytes_are_for_the_baselines_samples)
{
    sample_session("before", 1);
    sample_session("after", 1.5);
    struct error error;
    struct experiment experiment = experiment_on(1);
    struct trial trial = trial_new("compile");
    trial.session_id = 2;
    sqlite3 *db = open_database();
    double bytes =
        sql_number("SELECT total_bytes FROM step_kinds WHERE session_id = 1 AND is_main");
    assert_true(trial_read_session(db, &experiment, &trial, &error));
    assert_near(-trial.saved_bytes, bytes / 2, 0.1);
    experiment.baseline.batch = 2;
    trial.batch = 6;
    assert_true(trial_read_session(db, &experiment, &trial, &error));
    assert_near(trial.saved_bytes, bytes / 2, 0.1);

    sql_text("UPDATE derived_site SET read_basis = 1 WHERE session_id = 2");
    trial.saved_bytes = NAN;
    assert_true(trial_read_session(db, &experiment, &trial, &error));
    assert_true(isnan(trial.saved_bytes));
    experiment_free(&experiment);
    sqlite3_close(db);
}

static enum trial_status verdict(double busy_share, double first_ms, double second_ms,
                                 double trial_ms)
{
    struct experiment experiment = experiment_on(1);
    struct trial *trial = ARRAY_PUSH(&experiment.trials);
    *trial = trial_new("compile");
    trial->busy_share = experiment.baseline.busy_share = busy_share;
    *ARRAY_PUSH(&experiment.baseline.times) = (struct run_time){first_ms * 1e6, 1000};
    *ARRAY_PUSH(&experiment.baseline.times) = (struct run_time){second_ms * 1e6, 1000};
    *ARRAY_PUSH(&trial->times) = (struct run_time){trial_ms * 1e6, 1000};
    trials_judge(&experiment);
    enum trial_status status = trial->status;
    experiment_free(&experiment);
    return status;
}

TEST_CASE(noise_is_that_between_processes)
{
    assert_int_equal(verdict(0.99, 100, 100, 95), TRIAL_FASTER);
    assert_int_equal(verdict(0.99, 100, 100, 99), TRIAL_NO_CHANGE);
    assert_int_equal(verdict(0.99, 100, 100, 105), TRIAL_SLOWER);
    /* The baseline's own runs differ by more than the gain. */
    assert_int_equal(verdict(0.99, 95, 105, 95), TRIAL_NO_CHANGE);
    /* Launch-bound runs that agree by chance. */
    assert_int_equal(verdict(0.3, 100, 100, 90), TRIAL_NO_CHANGE);
    assert_int_equal(verdict(0.3, 100, 100, 75), TRIAL_FASTER);
}

TEST_CASE(a_slow_baseline_run_hides_no_gain)
{
    const double baseline_ms[] = {2.3, 2.4, 2.9, 3.0, 5.2}, trial_ms[] = {1.5, 1.3, 1.4};
    struct experiment experiment = experiment_on(1);
    struct trial *trial = experiment_add(&experiment, "compile");
    trial->outputs.match = OUTPUTS_SAME;
    for (size_t i = 0; i < COUNT_OF(baseline_ms); i++)
        *ARRAY_PUSH(&experiment.baseline.times) = (struct run_time){baseline_ms[i] * 1e6, NAN};
    for (size_t i = 0; i < COUNT_OF(trial_ms); i++)
        *ARRAY_PUSH(&trial->times) = (struct run_time){trial_ms[i] * 1e6, NAN};
    trials_judge(&experiment);
    assert_true(trial->is_recommended);
    struct speedup_range range = trial_speedup_range(&experiment.baseline, trial);
    assert_true(range.low < 2.3 / 1.5 && range.high > 5.2 / 1.3);
    experiment_free(&experiment);
}

TEST_CASE(a_gain_that_is_nearly_clear_gets_more_runs)
{
    const double baseline_ms[] = {14.1, 13.7, 13.5, 13.8}, trial_ms[] = {12.9, 12.8, 12.8};
    struct experiment experiment = experiment_on(1);
    struct trial *trial = experiment_add(&experiment, "cuda_graphs");
    trial->outputs.match = OUTPUTS_SAME;
    trial->busy_share = 0.895;
    experiment.baseline.busy_share = 0.841;
    for (size_t i = 0; i < COUNT_OF(baseline_ms); i++)
        *ARRAY_PUSH(&experiment.baseline.times) = (struct run_time){baseline_ms[i] * 1e6, NAN};
    for (size_t i = 0; i < COUNT_OF(trial_ms); i++)
        *ARRAY_PUSH(&trial->times) = (struct run_time){trial_ms[i] * 1e6, NAN};
    trials_judge(&experiment);
    assert_true(trial->noise < 0.04 && !trial->is_recommended);
    for (struct trial *next; (next = trial_to_repeat(&experiment.baseline, trial));) {
        assert_true(next->times.count < 5);
        *ARRAY_PUSH(&next->times) = (struct run_time){next->step_ns, NAN};
        trials_judge(&experiment);
    }
    assert_true(trial->is_recommended);
    experiment_free(&experiment);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(plans_what_is_advised_and_lists_the_rest),
        TEST(points_out_a_better_change_that_it_cannot_make),
        TEST(finds_the_heaviest_blocks_of_a_resnet),
        TEST(saved_bytes_are_for_the_baselines_samples),
        TEST(a_slow_baseline_run_hides_no_gain),
        TEST(a_gain_that_is_nearly_clear_gets_more_runs),
        TEST(noise_is_that_between_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
