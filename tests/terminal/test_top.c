#include "tests/support/mock_gpus.h"
#include "tests/support/tmux.h"

TEST_CASE(draws_each_gpu_survives_a_tiny_screen_and_quits)
{
    scratch_file(
        "top.sh",
        format(
            "%s program steps:60000 & memprof top --interval 0.1; status=$?; kill $!; exit $status",
            mock_gpus()));
    tmux_start(80, 24, "sh $SCRATCH/top.sh");
    expect("GPU 1  Mock GPU");
    expect_line("read +[1-9][0-9.]* +write +[1-9][0-9.]* GB/s +[0-9.]+%% of 1000");
    expect_line("read +0.0 +write +0.0 GB/s");
    expect("seconds");
    tmux_resize(5, 2);
    tmux_resize(80, 24);
    expect("GPU 1  Mock GPU");
    press("q");
    expect("status 0");
    assert_string_equal(tmux_value("#{alternate_on}"), "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TERMINAL_TEST(draws_each_gpu_survives_a_tiny_screen_and_quits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
