/* A rank that knows only its times must leave every other figure as it is without that rank. */
#include "tests/support/sample.h"
#include "tests/support/tmux.h"

static void open_job(const char *keys)
{
    struct metric_values metrics = metric_values_unknown();
    metrics.of[METRIC_L2_HIT_RATE] = 0.5;
    metrics.of[METRIC_GM_TO_L1_BYTES] = 30e6;
    metrics.of[METRIC_MTE2_NS] = 8000;

    struct builder *b = sample_begin("job");
    writer_source(b->writer, "test", LEVEL_GM);
    builder_op(b, "MatMul", "");
    builder_task(b, "gemm", NULL, NAN, NAN);
    b->task.rank = 1;
    b->task.metrics = &metrics;
    builder_op(b, "MatMul", "float16[1000,1000] float16[1000,1000] -> float16[1000,1000]");
    builder_task(b, "gemm", NULL, 40e6, 10e6);
    builder_end(b);
    tmux_start(120, 40, "memprof report");
    expect("50.0 MB GM traffic");
    press(keys);
}

TEST_CASE(a_session_with_collectives_offers_their_table)
{
    struct builder *b = builder_begin("job");
    builder_kernels(b, "gemm");
    b->task.kind = TASK_COLLECTIVE;
    b->task.copy_bytes = 1000000;
    b->task.collective_id = writer_collective(b->writer, &(struct collective){.group_size = 4});
    builder_kernels(b, "ncclDevKernel_AllReduce");
    builder_end(b);
    tmux_start(80, 24, "memprof report");
    expect("c collectives");
    press("c");
    expect_line("all_reduce +1.00 MB +4 .* 100 +150");
}

TEST_CASE(the_roofline_has_the_flops_of_the_ranks_with_shapes)
{
    open_job("4");
    expect_line("MatMul +50.0 MB +40(.0)? ");
}

TEST_CASE(paths_have_the_bytes_and_pipes_of_the_ranks_with_counters)
{
    open_job("5");
    expect_line("─ 40.0 MB ─");
    expect_line("─ 10.0 MB ─");
    expect_line("─ 30.0 MB ─");
    expect("Busy MTE2 80%");
    assert_string_equal(sql_text("SELECT calls, time_ns, gm_to_l1_bytes, mte2_ns FROM layer_units"),
                        "1.0|10000.0|30000000.0|8000.0");
}

TEST_CASE(details_agree_with_the_ranking)
{
    open_job("Enter");
    expect("100.0% of the step's bytes · 50.0 MB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TERMINAL_TEST(a_session_with_collectives_offers_their_table),
        TERMINAL_TEST(the_roofline_has_the_flops_of_the_ranks_with_shapes),
        TERMINAL_TEST(paths_have_the_bytes_and_pipes_of_the_ranks_with_counters),
        TERMINAL_TEST(details_agree_with_the_ranking),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
