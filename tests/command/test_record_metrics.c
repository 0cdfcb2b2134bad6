/* The bursts in which a recording samples more than DRAM bytes, on the mock GPUs of tests/mock. */
#include "tests/support/mock_gpus.h"
#include "tests/support/support.h"

#define OF_BIG "SELECT %s FROM layers WHERE layer = 'big'"

/* Long kernels make a burst long enough for a busy host. */
static void record(const char *settings, const char *program)
{
    shell_ok("%s MOCK_LONG_KERNELS=1 %s memprof record -- program %s", mock_gpus(), settings,
             program);
    assert_near(sql_number(OF_BIG, "read_bytes"), 400e6, 1);
}

static void assert_has_l2_and_sms(void)
{
    assert_near(sql_number(OF_BIG, "l2_bytes"), 1200e6, 1);
    assert_near(sql_number(OF_BIG, "l2_request_bytes"), 800e6, 1);
    assert_near(sql_number(OF_BIG, "sm_active / tensor_active"), 2, 1);
}

TEST_CASE(a_model_that_repeats_gets_every_metric)
{
    record("", "calls:12");
    assert_has_l2_and_sms();
    assert_string_equal(sql_text(OF_BIG, "pcie_read_bytes, pcie_write_bytes"), "0|0");
    assert_near(sql_number("SELECT l2_bandwidth_bytes_per_s FROM devices"), 6e12, 0.01);
}

TEST_CASE(a_set_that_gives_no_samples_is_narrowed)
{
    record("MOCK_FAULT=silent_pcie", "calls:12");
    assert_has_l2_and_sms();
    assert_string_equal(sql_text(OF_BIG, "pcie_read_bytes"), "NULL");
}

TEST_CASE(dram_bytes_are_measured_when_no_wider_set_gives_samples)
{
    record("MOCK_FAULT=silent_wide", "calls:12");
    assert_string_equal(sql_text("SELECT DISTINCT basis, l2_bytes FROM tasks"), "measured|NULL");
}

TEST_CASE(metrics_that_the_chip_lacks_are_null)
{
    record("MOCK_THROUGHPUT=1", "calls:12");
    assert_string_equal(sql_text(OF_BIG, "l2_bytes, sm_active > 0"), "NULL|1");
}

TEST_CASE(a_kernel_that_runs_once_gets_every_metric)
{
    record("", "steps:1");
    assert_has_l2_and_sms();
}

/* Prints how the sampler chose its sets. */
static const char *choices(const char *program)
{
    return shell_ok(
        "%s rm -rf $SCRATCH/kept; memprof record --keep-capture $SCRATCH/kept -- sh -c '%s';"
        " grep -o '^review\\|^wide-burst' $SCRATCH/kept/0.device | xargs",
        mock_gpus(), program);
}

TEST_CASE(long_kernels_keep_the_coarse_samples_and_short_ones_get_a_burst)
{
    assert_string_equal(choices("MOCK_LONG_KERNELS=1 program steps:16"), "review review\n");
    assert_string_equal(choices("program empty:40 steps:2"), "review wide-burst\n");
    assert_string_equal(sql_text("SELECT DISTINCT basis FROM tasks WHERE name = 'relu'"),
                        "measured");
}

TEST_CASE(loading_a_model_costs_no_change_of_set)
{
    assert_string_equal(
        choices("touch $MEMPROF_CAPTURE/model; MOCK_LONG_KERNELS=1 program empty:300 calls:12"),
        "wide-burst\n");
}

TEST_CASE(a_burst_that_overflows_is_counted_and_taken_again)
{
    shell_ok("%s MOCK_LONG_KERNELS=1 MOCK_FAULT=overflow memprof record --all -- sh -c 'touch "
             "$MEMPROF_CAPTURE/model; "
             "program calls:40'",
             mock_gpus());
    assert_has_l2_and_sms();
    assert_true(sql_number("SELECT value FROM counters WHERE name = 'lost_samples'") > 0);
}

TEST_CASE(the_environment_can_choose_the_set)
{
    record("MEMPROF_COUNTERS=dram", "calls:5");
    assert_string_equal(sql_text(OF_BIG, "l2_bytes"), "NULL");
    shell_ok("%s rm $MEMPROF_DB; MEMPROF_COUNTERS=all memprof record -- program calls:5",
             mock_gpus());
    assert_string_equal(sql_text("SELECT DISTINCT metrics_basis FROM tasks"), "measured");
    assert_contains(shell("%s MEMPROF_COUNTERS=wide memprof record -- true", mock_gpus()).err,
                    "auto, dram or all");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_model_that_repeats_gets_every_metric),
        TEST(a_set_that_gives_no_samples_is_narrowed),
        TEST(dram_bytes_are_measured_when_no_wider_set_gives_samples),
        TEST(metrics_that_the_chip_lacks_are_null),
        TEST(a_kernel_that_runs_once_gets_every_metric),
        TEST(long_kernels_keep_the_coarse_samples_and_short_ones_get_a_burst),
        TEST(loading_a_model_costs_no_change_of_set),
        TEST(a_burst_that_overflows_is_counted_and_taken_again),
        TEST(the_environment_can_choose_the_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
