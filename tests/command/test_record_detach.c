/* Whether CUPTI is detached from a program between capture windows. The mock aborts where the real
 * CUPTI would fault or hang. */
#include "tests/support/mock_gpus.h"
#include "tests/support/support.h"

#define EAGER "pytorch signal steps:2 "
#define GRAPH "pytorch capture signal replay:2 "
#define WINDOW_ENDS " pause sync replay cupti "

static const char *record_paused(const char *script)
{
    return shell_ok("%s memprof record --paused -- program %s", mock_gpus(), script);
}

static void assert_stays(const char *script)
{
    assert_string_equal(record_paused(script), "stayed\n");
}

static void assert_all_on_layers(int tasks)
{
    assert_string_equal(sql_text("SELECT count(*), count(layer) FROM tasks"),
                        format("%d|%d", tasks, tasks));
}

TEST_CASE(leaves_after_each_capture_window_and_keeps_the_windows_apart)
{
    assert_string_equal(record_paused(GRAPH WINDOW_ENDS "signal replay:3" WINDOW_ENDS),
                        "left\nleft\n");
    assert_all_on_layers(10);
    assert_int_equal(sql_number("SELECT count(*) FROM steps"), 5);
    assert_near(sql_number("SELECT read_bytes FROM layers WHERE layer = 'big'"), 400e6, 0.1);
    assert_int_equal(sql_number("SELECT complete FROM sessions"), 1);
}

TEST_CASE(leaves_for_a_pause_that_the_program_requests_and_comes_back)
{
    assert_string_equal(shell_ok("%s memprof record -- program pytorch capture replay:2"
                                 " request_pause replay sync cupti replay:3 resume replay",
                                 mock_gpus()),
                        "left\n");
    assert_all_on_layers(6);
}

TEST_CASE(stays_out_of_a_trial_until_its_steps_have_been_timed)
{
    assert_string_equal(shell_ok("%s MEMPROF_TRIAL=folder memprof record --all -- program pytorch"
                                 " steps:5 tracing begin_tracing tracing steps:2",
                                 mock_gpus()),
                        "off\non\n");
    assert_all_on_layers(4);
    assert_near(sql_number("SELECT read_bytes FROM layers WHERE layer = 'big'"), 400e6, 0.1);
}

TEST_CASE(traces_graphs_on_until_the_program_synchronises)
{
    assert_string_equal(record_paused(GRAPH "pause replay:3 sync replay cupti"), "left\n");
    assert_all_on_layers(4);
}

TEST_CASE(stops_tracing_graphs_in_a_program_that_never_synchronises_and_then_stays)
{
    assert_stays(GRAPH "pause outlast sync replay cupti");
}

TEST_CASE(stops_tracing_an_eager_program_at_once_and_leaves_later)
{
    assert_string_equal(record_paused(EAGER "signal thread:sync cupti signal steps"), "left\n");
    assert_all_on_layers(6);
}

TEST_CASE(comes_back_for_the_layers_of_a_graph_captured_between_windows)
{
    record_paused(GRAPH WINDOW_ENDS "capture signal replay");
    assert_all_on_layers(6);
}

TEST_CASE(stays_from_the_warning_of_a_capture_until_the_graph_is_instantiated)
{
    assert_stays(EAGER "signal warn sync cupti");
    assert_string_equal(record_paused(EAGER "signal discard sync cupti instantiate sync cupti"),
                        "stayed\nleft\n");
}

TEST_CASE(stays_where_nobody_would_warn_of_a_capture)
{
    assert_stays("signal steps:2" WINDOW_ENDS);
    assert_stays("capture signal replay:2" WINDOW_ENDS);
}

TEST_CASE(stays_where_another_thread_may_replay)
{
    assert_stays(GRAPH "thread:register" WINDOW_ENDS);
    assert_stays(GRAPH "thread:unannounced" WINDOW_ENDS);
    assert_stays(GRAPH "pause thread:sync cupti");
}

TEST_CASE(stays_where_a_graph_may_have_run_untraced_during_a_capture)
{
    assert_stays(GRAPH "begin replay end instantiate" WINDOW_ENDS);
    assert_stays(GRAPH "thread:capture" WINDOW_ENDS);
}

TEST_CASE(stays_while_a_kernel_runs_even_one_that_it_never_saw)
{
    assert_stays("endless " EAGER WINDOW_ENDS);
}

TEST_CASE(stays_in_a_process_with_two_contexts)
{
    assert_stays(EAGER "context" WINDOW_ENDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(leaves_after_each_capture_window_and_keeps_the_windows_apart),
        TEST(leaves_for_a_pause_that_the_program_requests_and_comes_back),
        TEST(stays_out_of_a_trial_until_its_steps_have_been_timed),
        TEST(traces_graphs_on_until_the_program_synchronises),
        TEST(stops_tracing_graphs_in_a_program_that_never_synchronises_and_then_stays),
        TEST(stops_tracing_an_eager_program_at_once_and_leaves_later),
        TEST(comes_back_for_the_layers_of_a_graph_captured_between_windows),
        TEST(stays_from_the_warning_of_a_capture_until_the_graph_is_instantiated),
        TEST(stays_where_nobody_would_warn_of_a_capture),
        TEST(stays_where_another_thread_may_replay),
        TEST(stays_where_a_graph_may_have_run_untraced_during_a_capture),
        TEST(stays_while_a_kernel_runs_even_one_that_it_never_saw),
        TEST(stays_in_a_process_with_two_contexts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
