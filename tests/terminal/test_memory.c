/* The view of what is in memory, on real captures. */
#include "tests/support/tmux.h"

static void open_capture(const char *name, int width, int height)
{
    shell_ok("tar -xJf tests/data/memory/%s.tar.xz -C $SCRATCH && memprof import $SCRATCH/%s", name,
             name);
    tmux_start(width, height, "memprof report");
}

TEST_CASE(draws_the_step_and_lists_tensors_and_layers)
{
    open_capture("cnn", 80, 24);
    expect("M memory");
    press("M");
    expect("The peak is 918 MB");
    expect("activation 690 MB");
    expect_line("forward +backward");
    expect_line("^ conv1 +activation +103 MB .*\\[32,64,112,112\\]");
    press("M");
    expect_line("^ \\(no layer\\) +reserved");
    press("q");
    expect_no("The peak is");
}

TEST_CASE(opens_on_it_after_a_failure)
{
    open_capture("oom_first", 80, 24);
    expect("Out of memory in the forward pass");
}

TEST_CASE(a_small_screen_keeps_the_legend_and_the_table)
{
    open_capture("prefill", 60, 14);
    expect("help");
    press("M");
    expect("temporary 638 MB");
    expect_line("self_attn +temporary +226 MB");
}

TEST_CASE(stays_on_a_rank_that_failed_while_loading)
{
    shell_ok("for name in cnn oom_load; do tar -xJf tests/data/memory/$name.tar.xz -C $SCRATCH &&"
             " memprof import --db $SCRATCH/$name.db $SCRATCH/$name; done;"
             " memprof import $SCRATCH/cnn.db $SCRATCH/oom_load.db");
    tmux_start(80, 24, "memprof report");
    expect("Out of memory on rank 1");
    press("M");
    expect("BASIS");
    expect("Out of memory on rank 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TERMINAL_TEST(draws_the_step_and_lists_tensors_and_layers),
        TERMINAL_TEST(opens_on_it_after_a_failure),
        TERMINAL_TEST(a_small_screen_keeps_the_legend_and_the_table),
        TERMINAL_TEST(stays_on_a_rank_that_failed_while_loading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
