/* Each session has 12 steps of 10 memory-bound kernels of 100 us, and one kind of idle period. */
#include "tests/support/builder.h"
#include "tests/support/support.h"

enum { STEPS = 12, KERNELS = 10, KERNEL_NS = 100000, LAUNCH_LATENCY_NS = 5000 };

struct pause {
    int before; /* the kernel; 0 puts it between steps */
    int every;  /* steps */
    bool moves; /* to the next kernel in each step */
    int64_t time_ns;
    const char *call, *op; /* no host wait is stored if `call` is NULL */
    enum wait_kind kind;
    bool ends_at_once; /* the call returns as soon as the device is idle */
    bool follows_copy; /* the task before it is a copy to the host */
    bool was_launched; /* the kernel was in the queue all along */
    bool is_in_launch; /* the launch call begins at once, and takes all the time */
    bool is_instrumented;
    int64_t untraced_ns;
};

static void add_pause(struct builder *b, const struct pause *pause)
{
    int64_t idle_ns = b->task.start_ns;
    b->task.start_ns += pause->time_ns;
    if (!pause->was_launched)
        b->task.launch_ns = pause->is_in_launch ? idle_ns : b->task.start_ns - LAUNCH_LATENCY_NS;
    if (pause->call)
        writer_host_wait(
            b->writer,
            &(struct host_wait){.start_ns = idle_ns - KERNEL_NS,
                                .end_ns = pause->ends_at_once ? idle_ns + 2000 : b->task.launch_ns,
                                .kind = pause->kind,
                                .name = pause->call,
                                .op = pause->op});
}

static void run_with(struct pause pause)
{
    struct builder *b = builder_begin("stalls");
    *writer_device(b->writer) = *device_find("H100");
    b->task.duration_ns = KERNEL_NS;
    b->task.launch_ns = -10 * (int64_t)KERNEL_NS * KERNELS;
    b->task.instrumented = pause.is_instrumented;
    for (int step = 0; step < STEPS; step++) {
        b->task.step_mark = b->task.pass = step + 1;
        int before = pause.moves ? 1 + step % (KERNELS - 1) : pause.before;
        for (int i = 0; i < KERNELS; i++) {
            b->task.launch_ns =
                pause.was_launched ? b->task.launch_ns + 10 : b->task.start_ns - LAUNCH_LATENCY_NS;
            if (i == before && step % pause.every == pause.every - 1)
                add_pause(b, &pause);
            builder_op(b, format("lib::op%d", i), "");
            bool is_copy = pause.follows_copy && i == before - 1;
            builder_task(b, is_copy ? COPY_TO_HOST : format("kernel%d", i), "net", 200e6, 100e6);
        }
    }
    if (pause.untraced_ns)
        writer_untraced_period(b->writer, 0, builder_layer(b, "net"), STEPS, pause.untraced_ns);
    builder_end(b);
}

static double region_ns(const char *bound)
{
    return sql_number("SELECT total(time_ns) FROM regions WHERE bound = '%s'", bound);
}

static const char *stalls(void)
{
    return sql_text("SELECT DISTINCT cause, call, op FROM stalls");
}

static const char *verdict(void)
{
    return sql_text("SELECT verdict FROM verdicts");
}

static const char *loading_remedy(void)
{
    return sql_text("SELECT remedy FROM advice WHERE rule = 'data_loading'");
}

TEST_CASE(finds_data_loading_between_steps)
{
    run_with((struct pause){
        .every = 1, .time_ns = 9000000, .call = "DataLoader", .kind = WAIT_DATA_LOADING});
    assert_string_equal(stalls(), "data_loading|DataLoader|NULL");
    assert_near(region_ns("host"), 9e6, 0.1);
    assert_near(region_ns("memory"), 1e6, 0.1);
    assert_near(sql_number("SELECT idle_percent FROM step_bounds"), 90, 0.1);
    assert_string_equal(sql_text("SELECT remedy FROM actions WHERE priority = 1"),
                        "faster_loading");
    assert_near(sql_number("SELECT saved_ns FROM actions WHERE priority = 1"), 9e6, 0.1);
    assert_contains(loading_remedy(), "more workers");
}

TEST_CASE(batches_that_come_in_bursts_get_an_action_with_the_mean_wait)
{
    run_with(
        (struct pause){.every = 4, .time_ns = 9000000, .call = "next", .kind = WAIT_DATA_LOADING});
    assert_string_equal(sql_text("SELECT remedy, saved_ns FROM actions WHERE priority = 1"),
                        "faster_loading|0");
    assert_contains(sql_text("SELECT evidence FROM advice WHERE rule = 'data_loading'"),
                    "a step on average");
}

TEST_CASE(one_wait_for_data_gets_no_action)
{
    run_with((struct pause){3, 8, .time_ns = 90000000, .call = "next", .kind = WAIT_DATA_LOADING});
    assert_string_equal(stalls(), "data_loading|next|NULL");
    assert_int_equal(sql_number("SELECT count(*) FROM actions WHERE remedy = 'faster_loading'"), 0);
}

TEST_CASE(blames_a_blocking_call_for_the_gap_after_it)
{
    run_with((struct pause){5, 1, .time_ns = 400000, .call = "cudaStreamSynchronize",
                            .op = "aten::item", .kind = WAIT_SYNCHRONISE, .ends_at_once = true});
    assert_string_equal(stalls(), "synchronise|cudaStreamSynchronize|aten::item");
    assert_contains(verdict(), "called by aten::item");
    assert_true(region_ns("launch") == 0);
}

TEST_CASE(does_not_blame_a_blocking_call_for_long_work_after_it)
{
    run_with((struct pause){5, 1, .time_ns = 30000000, .call = "cudaStreamSynchronize",
                            .kind = WAIT_SYNCHRONISE, .ends_at_once = true});
    assert_string_equal(sql_text("SELECT cause, next_op FROM stalls"), "host_work|lib::op5");
}

TEST_CASE(takes_a_copy_to_the_host_for_blocking_where_no_calls_are_stored)
{
    run_with((struct pause){5, 1, .time_ns = 400000, .follows_copy = true});
    assert_string_equal(stalls(), "copy|Memcpy DtoH|lib::op4");
}

TEST_CASE(a_short_gap_with_no_call_is_launch_overhead)
{
    run_with((struct pause){5, 1, .time_ns = 400000});
    assert_string_equal(stalls(), "");
    assert_true(region_ns("host") == 0);
}

TEST_CASE(a_stall_in_every_fourth_step_is_a_finding_but_no_part_of_the_typical_step)
{
    run_with((struct pause){3, 4, .time_ns = 20000000});
    assert_string_equal(sql_text("SELECT next_op, count, longest_ns FROM stalls"),
                        "lib::op3|3|20000000");
    assert_near(sql_number("SELECT memory_percent FROM step_bounds"), 100, 0.1);
    assert_contains(verdict(), "The step time leaves out stalls in 3 of");
}

TEST_CASE(a_stall_in_every_second_step_is_never_taken_for_launch_overhead)
{
    run_with((struct pause){3, 2, .time_ns = 5000000, .call = "cudaFree"});
    assert_true(region_ns("host") > 2e6);
    assert_true(sql_number("SELECT launch_percent FROM step_bounds") < 1);
}

TEST_CASE(two_long_stalls_are_named_in_the_verdict)
{
    run_with((struct pause){3, 6, .time_ns = 20000000, .call = "next", .kind = WAIT_DATA_LOADING});
    assert_contains(verdict(), "stalls in 2 of");
    assert_contains(verdict(), "loads data");
    assert_contains(loading_remedy(), "DataLoader");
}

TEST_CASE(a_stall_that_moves_about_is_part_of_the_typical_step)
{
    run_with((struct pause){.every = 1, .moves = true, .time_ns = 5000000, .call = "gc.collect"});
    assert_string_equal(stalls(), "call|gc.collect|NULL");
    assert_near(region_ns("host"), 5e6, 1);
    assert_near(region_ns("memory"), 1e6, 1);
}

TEST_CASE(does_not_blame_the_host_for_a_task_that_it_had_launched)
{
    run_with((struct pause){5, 1, .time_ns = 5000000, .was_launched = true});
    assert_string_equal(stalls(), "");
    assert_true(region_ns("host") + region_ns("launch") == 0);
    assert_contains(verdict(), "no reason that this session shows");
}

TEST_CASE(a_slow_launch_is_a_stall_only_if_it_is_very_slow)
{
    run_with((struct pause){5, 1, .time_ns = 1500000, .is_in_launch = true});
    assert_string_equal(stalls(), "");
    run_with((struct pause){5, 1, .time_ns = 80000000, .is_in_launch = true});
    assert_string_equal(stalls(), "call|a slow launch|NULL");
}

TEST_CASE(does_not_blame_the_program_for_the_logging_of_ops)
{
    run_with((struct pause){5, 1, .time_ns = 5000000, .is_instrumented = true});
    assert_string_equal(stalls(), "profiler|NULL|NULL");
    assert_contains(verdict(), "memprof's own cost");
}

TEST_CASE(a_long_call_is_the_programs_even_while_ops_are_logged)
{
    run_with((struct pause){5, 1, .time_ns = 50000000, .is_instrumented = true,
                            .call = "aten::convolution"});
    assert_string_equal(stalls(), "call|aten::convolution|NULL");
    assert_lacks(verdict(), "memprof");
}

TEST_CASE(a_stall_shrinks_to_what_the_untraced_step_leaves)
{
    run_with((struct pause){5, 1, .time_ns = 5000000, .untraced_ns = 3000000});
    assert_near(region_ns("host"), 2e6, 0.1);
    assert_near(region_ns("memory"), 1e6, 0.1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(finds_data_loading_between_steps),
        TEST(batches_that_come_in_bursts_get_an_action_with_the_mean_wait),
        TEST(one_wait_for_data_gets_no_action),
        TEST(blames_a_blocking_call_for_the_gap_after_it),
        TEST(does_not_blame_a_blocking_call_for_long_work_after_it),
        TEST(takes_a_copy_to_the_host_for_blocking_where_no_calls_are_stored),
        TEST(a_short_gap_with_no_call_is_launch_overhead),
        TEST(a_stall_in_every_fourth_step_is_a_finding_but_no_part_of_the_typical_step),
        TEST(a_stall_in_every_second_step_is_never_taken_for_launch_overhead),
        TEST(two_long_stalls_are_named_in_the_verdict),
        TEST(a_stall_that_moves_about_is_part_of_the_typical_step),
        TEST(does_not_blame_the_host_for_a_task_that_it_had_launched),
        TEST(a_slow_launch_is_a_stall_only_if_it_is_very_slow),
        TEST(does_not_blame_the_program_for_the_logging_of_ops),
        TEST(a_long_call_is_the_programs_even_while_ops_are_logged),
        TEST(a_stall_shrinks_to_what_the_untraced_step_leaves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
