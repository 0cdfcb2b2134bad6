/* Bursts of real recordings, through the real attribution, against Nsight Compute. See
 * tests/data/reference/README.md. */
#include "tests/support/support.h"

/* Each step of the capture has one kernel more than Nsight Compute's table. */
#define ERROR_IN                                                                                   \
    "WITH theirs AS (SELECT id - 1 AS place, %s AS figure FROM tasks WHERE session_id = 2),"       \
    " numbered AS (SELECT (row_number() OVER (ORDER BY start_ns) - 1)"                             \
    "  %% (SELECT count(*) + 1 FROM theirs) AS place, * FROM tasks"                                \
    "  WHERE session_id = 1 AND kind = 'kernel'),"                                                 \
    " ours AS (SELECT place, avg(%s) AS figure, avg(%s) AS whole FROM numbered"                    \
    "  WHERE metrics_basis = 'measured' GROUP BY place)"                                           \
    " SELECT sum(abs(coalesce(ours.figure, 0) - theirs.figure)) / sum(whole)"                      \
    " FROM theirs LEFT JOIN ours USING (place)"

/* Activity is compared as busy time, since Nsight Compute makes every kernel about 1 us longer. */
static const char *const figures[][2] = {{"l2_bytes", "l2_bytes"},
                                         {"l2_request_bytes", "l2_request_bytes"},
                                         {"sm_active * duration_ns", "duration_ns"},
                                         {"tensor_active * duration_ns", "duration_ns"}};

static void check_against_ncu(const char *workload)
{
    shell_ok(
        "tar -xzf tests/data/reference/bursts.tar.gz -C $SCRATCH && cd $SCRATCH/%s &&"
        " mv ncu.csv .. && cp 0.metrics 0.samples && memprof import . && memprof import ../ncu.csv",
        workload);
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++) {
        double error = sql_number(ERROR_IN, figures[i][0], figures[i][0], figures[i][1]);
        print_message("%s, %s: %.2f%%\n", workload, figures[i][0], 100 * error);
        assert_true(error > 0 && error <= 0.03);
    }
}

TEST_CASE(ncu_agrees_on_resnet)
{
    check_against_ncu("resnet");
}

TEST_CASE(ncu_agrees_on_decode)
{
    check_against_ncu("decode");
}

TEST_CASE(ncu_agrees_on_train)
{
    check_against_ncu("train");
}

TEST_CASE(a_damaged_file_of_bursts_is_counted_and_dram_bytes_stay)
{
    shell_ok("cp -r tests/data/capture $SCRATCH && cd $SCRATCH/capture && : > 0.metrics &&"
             " memprof import . && echo rubbish > 0.metrics && memprof import .");
    assert_string_equal(
        sql_text("SELECT session_id, value FROM counters WHERE name = 'lost_invalid_records'"),
        "2|1");
    assert_string_equal(sql_text("SELECT DISTINCT basis FROM step_kinds WHERE is_main"),
                        "measured");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ncu_agrees_on_resnet),
        TEST(ncu_agrees_on_decode),
        TEST(ncu_agrees_on_train),
        TEST(a_damaged_file_of_bursts_is_counted_and_dram_bytes_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
