#include "tests/support/builder.h"
#include "tests/support/script.h"
#include "tests/support/support.h"

/* The tensors are of 268 MB, which an H100 moves in 80 microseconds. */
#define MATMUL                                                                                     \
    {                                                                                              \
        "aten::mm", "x:16384,8192 w:8192,8192 > y:16384,8192", 3000, "linear"                      \
    }
#define RELU                                                                                       \
    {                                                                                              \
        "aten::relu", "y:16384,8192 > z:16384,8192", 190, "act"                                    \
    }
#define TINY_ADD(wait)                                                                             \
    {                                                                                              \
        "aten::add", "a:64 b:64 > c:64", 2, "bias", .wait_us = (wait)                              \
    }

static const char *bound_of(const char *op)
{
    return sql_text("SELECT DISTINCT bound FROM sites s JOIN site_bounds b"
                    " ON b.session_id = s.session_id AND b.site_id = s.id WHERE name = '%s'",
                    op);
}

TEST_CASE(places_tasks_on_the_roofline)
{
    const struct script_op ops[] = {
        MATMUL, RELU, TINY_ADD(0), {"all_reduce", NULL, 500, .kind = TASK_COLLECTIVE}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_string_equal(bound_of("aten::mm"), "compute");
    assert_string_equal(bound_of("aten::relu"), "memory");
    assert_string_equal(bound_of("aten::add"), "latency");
    assert_string_equal(bound_of("all_reduce"), "communication");
    assert_near(sql_number("SELECT memory_percent FROM step_bounds"), 100 * 190 / 3692.0, 1);
    assert_near(sql_number("SELECT percent_of_peak FROM regions WHERE bound = 'compute'"), 74, 2);
}

TEST_CASE(judges_measured_tasks_without_shapes_by_their_bandwidth)
{
    const struct script_op ops[] = {{"fast", NULL, 100, .read_mb = 280},
                                    {"slow", NULL, 100, .read_mb = 20},
                                    {"sgemm", NULL, 100, .read_mb = 40},
                                    {"hgemm", NULL, 100, .read_mb = 120},
                                    {"scale", NULL, 100, .read_mb = 120}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_string_equal(bound_of("fast"), "memory");
    assert_string_equal(bound_of("slow"), "latency");
    assert_string_equal(bound_of("hgemm"), "");
    assert_string_equal(bound_of("sgemm"), "compute");
    assert_string_equal(bound_of("scale"), "memory");
}

TEST_CASE(the_floor_takes_each_ops_flops_or_the_bytes_that_it_needs)
{
    struct script_op ops[] = {MATMUL, RELU, {"gamma_convert", NULL, 810, .read_mb = 1000}};
    ops[1].read_mb = 900;
    script_run((struct script){SCRIPT_OPS(ops)});
    double matmul_ns = 2.0 * 16384 * 8192 * 8192 / 989e3, relu_ns = 4.0 * 16384 * 8192 / 3350;
    assert_near(sql_number("SELECT floor_ns FROM step_floors"), matmul_ns + relu_ns, 0.5);
    assert_near(sql_number("SELECT mfu_percent FROM step_floors"), 100 * matmul_ns / 4e6, 0.5);
    assert_string_equal(sql_text("SELECT floor_bound, round(floor_coverage, 2), flops_coverage"
                                 " FROM step_floors"),
                        "compute|0.8|1.0");
}

TEST_CASE(a_step_without_shapes_has_no_floor_and_no_mfu)
{
    const struct script_op ops[] = {{"sgemm", NULL, 100, .read_mb = 67}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_string_equal(sql_text("SELECT round(bandwidth_percent), mfu_percent, floor_ns,"
                                 " floor_coverage FROM step_floors"),
                        "20.0|NULL|NULL|0.0");
}

TEST_CASE(gives_no_bound_where_only_the_time_is_known)
{
    const struct script_op ops[] = {{"mystery", NULL, 100}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_string_equal(sql_text("SELECT count(*) FROM regions"), "0");
    assert_string_equal(sql_text("SELECT bound, memory_percent FROM step_bounds"), "NULL|NULL");
    assert_contains(sql_text("SELECT verdict FROM verdicts"), "Too little is known");
}

TEST_CASE(reads_ascend_pipes)
{
    const struct script_op ops[] = {{"Loads", NULL, 100, .load_us = 90, .compute_us = 20},
                                    {"Computes", NULL, 100, .load_us = 85, .compute_us = 80}};
    script_run((struct script){SCRIPT_OPS(ops), .device = "910B3"});
    assert_string_equal(bound_of("Loads"), "memory");
    assert_string_equal(bound_of("Computes"), "compute");
}

TEST_CASE(keeps_a_gm_rate_above_the_peak)
{
    const struct script_op ops[] = {{"HitsL2", NULL, 100, .read_mb = 400}};
    script_run((struct script){SCRIPT_OPS(ops), .device = "910B3"});
    assert_string_equal(sql_text("SELECT bound, percent_of_peak > 200, level FROM regions"),
                        "memory|1|gm");
}

TEST_CASE(reports_a_repeated_pattern_once)
{
    const struct script_op ops[] = {MATMUL, TINY_ADD(0), RELU};
    script_run((struct script){SCRIPT_OPS(ops), .blocks = 12});
    assert_string_equal(sql_text("SELECT bound, repeats, tasks, ops, first_layer, last_layer,"
                                 " time_ns FROM regions ORDER BY id"),
                        "compute|12|1|mm|net.0.linear|net.0.linear|36000000\n"
                        "memory|12|2|relu|net.0.bias|net.0.act|2304000");
    assert_near(sql_number("SELECT sum(bytes) FROM regions"),
                sql_number("SELECT read_bytes + write_bytes FROM step_kinds WHERE is_main"), 0.01);
    assert_string_equal(
        sql_text("SELECT offset_ns FROM region_spans WHERE region_id = 2 AND repeat = 2"),
        "6192000");
}

TEST_CASE(gives_a_layer_the_bound_that_takes_most_of_its_time)
{
    const struct script_op ops[] = {MATMUL, RELU};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_string_equal(
        sql_text("SELECT layer, bound, subtree_bound FROM layer_bounds ORDER BY layer"),
        "net|NULL|compute\nnet.0|NULL|compute\nnet.0.act|memory|memory\n"
        "net.0.linear|compute|compute");
}

TEST_CASE(finds_a_device_that_waits_for_the_host)
{
    const struct script_op ops[] = {TINY_ADD(18)};
    script_run((struct script){SCRIPT_OPS(ops), .blocks = 51});
    assert_string_equal(sql_text("SELECT bound, time_ns, busy_ns FROM regions"),
                        "launch|1022000|102000");
    assert_contains(sql_text("SELECT remedy FROM actions WHERE priority = 1"), "cuda_graphs");
}

TEST_CASE(is_not_misled_by_one_long_pause)
{
    const struct script_op ops[] = {RELU};
    script_run(
        (struct script){SCRIPT_OPS(ops), .blocks = 10, .hiccup_us = 50000, .untraced_us = 1900});
    assert_near(sql_number("SELECT busy_ns FROM regions WHERE bound = 'memory'"), 1900e3, 1);
    assert_true(sql_number("SELECT memory_percent FROM step_bounds") > 99);
}

/* Two kernels of 100 microseconds at 90% of an H100's bandwidth, 10 ms apart. */
static void add_step_with_gap(bool is_recording, bool launched_in_time)
{
    struct builder *b = builder_begin("gap");
    *writer_device(b->writer) = *device_find("H100");
    b->task.stretch = is_recording;
    b->task.duration_ns = 100000;
    b->task.launch_ns = 0;
    builder_task(b, "first", NULL, 300e6, 0);
    b->gap_ns = 10000000;
    b->task.launch_ns = launched_in_time ? -b->gap_ns : b->task.start_ns + b->gap_ns;
    builder_task(b, "second", NULL, 300e6, 0);
    if (is_recording)
        writer_recorded(b->writer);
    builder_end(b);
}

TEST_CASE(a_gap_before_a_launched_task_is_not_its_work)
{
    add_step_with_gap(false, true);
    assert_string_equal(sql_text("SELECT bound, time_ns FROM regions"), "memory|200000");
    assert_near(sql_number("SELECT memory_percent FROM step_bounds"), 2, 5);
}

TEST_CASE(one_long_pause_is_a_stall_that_may_not_recur)
{
    add_step_with_gap(true, false);
    assert_string_equal(sql_text("SELECT bound FROM step_bounds"), "host");
    assert_contains(sql_text("SELECT verdict FROM verdicts"), "may not recur");
}

/* A deep queue of kernels, and a copy that starts on another stream as soon as it is launched. */
TEST_CASE(a_side_stream_does_not_hide_a_saving)
{
    struct builder *b = builder_begin("prefetch");
    *writer_device(b->writer) = *device_find("H100");
    for (int step = 1; step <= 6; step++) {
        b->task.step_mark = b->task.pass = step;
        for (int i = 0; i < 5; i++) {
            bool is_copy = i == 4;
            b->task.stream = is_copy;
            b->task.duration_ns = is_copy ? 1000 : 1000000;
            b->task.launch_ns = b->task.start_ns - (is_copy ? 5000 : 50000000);
            if (!is_copy)
                builder_op(b, "aten::sin", "float16[32768,16384] -> float16[32768,16384]");
            builder_task(b, is_copy ? COPY_TO_DEVICE : "sin", "net", NAN, NAN);
        }
    }
    writer_untraced_period(b->writer, 0, builder_layer(b, "net"), 20, 4001000);
    builder_end(b);
    assert_near(sql_number("SELECT saved_ns FROM advice WHERE kind = 'fusion'"), 3e6, 5);
}

static const struct script_op slowed_ops[] = {
    {"aten::relu", "y:16384,8192 > z:16384,8192", 190, .wait_us = 150}};

TEST_CASE(does_not_blame_the_program_for_the_tracer)
{
    script_run((struct script){SCRIPT_OPS(slowed_ops), .blocks = 10, .untraced_us = 1900});
    assert_string_equal(sql_text("SELECT bound, time_ns FROM regions"), "memory|1900000");
}

TEST_CASE(keeps_the_waits_that_an_untraced_step_has_too)
{
    script_run((struct script){SCRIPT_OPS(slowed_ops), .blocks = 10, .untraced_us = 3000});
    assert_string_equal(sql_text("SELECT bound, time_ns FROM regions"), "launch|3000000");
}

TEST_CASE(does_not_call_a_step_launch_bound_if_its_profiler_may_be_the_cause)
{
    script_run((struct script){SCRIPT_OPS(slowed_ops), .blocks = 10, .is_import = true});
    assert_string_equal(sql_text("SELECT bound, time_ns, round(launch_percent) FROM step_bounds"),
                        "memory|3400000|44.0");
    const char *verdict = sql_text("SELECT verdict FROM verdicts");
    assert_contains(verdict, "may be the whole cause");
    assert_lacks(verdict, "launch-bound");
}

TEST_CASE(a_kernel_of_which_nothing_is_known_has_no_bound)
{
    const struct script_op ops[] = {{"opaque", NULL, 8}, {"tiny", NULL, 2}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_string_equal(bound_of("opaque"), "");
    assert_string_equal(bound_of("tiny"), "latency");
}

TEST_CASE(the_optimizer_is_a_region_of_its_own)
{
    const struct script_op ops[] = {
        {"aten::relu", "a:16384,4096 > b:16384,4096", 100, .phase = PHASE_BACKWARD},
        {"aten::sin", "c:16384,4096 > d:16384,4096", 100, .phase = PHASE_OPTIMIZER}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_string_equal(sql_text("SELECT ops FROM regions WHERE bound = 'memory' ORDER BY id"),
                        "relu\nsin");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_kernel_of_which_nothing_is_known_has_no_bound),
        TEST(the_optimizer_is_a_region_of_its_own),
        TEST(places_tasks_on_the_roofline),
        TEST(judges_measured_tasks_without_shapes_by_their_bandwidth),
        TEST(the_floor_takes_each_ops_flops_or_the_bytes_that_it_needs),
        TEST(a_step_without_shapes_has_no_floor_and_no_mfu),
        TEST(gives_no_bound_where_only_the_time_is_known),
        TEST(reads_ascend_pipes),
        TEST(keeps_a_gm_rate_above_the_peak),
        TEST(reports_a_repeated_pattern_once),
        TEST(gives_a_layer_the_bound_that_takes_most_of_its_time),
        TEST(finds_a_device_that_waits_for_the_host),
        TEST(is_not_misled_by_one_long_pause),
        TEST(a_gap_before_a_launched_task_is_not_its_work),
        TEST(one_long_pause_is_a_stall_that_may_not_recur),
        TEST(a_side_stream_does_not_hide_a_saving),
        TEST(does_not_blame_the_program_for_the_tracer),
        TEST(keeps_the_waits_that_an_untraced_step_has_too),
        TEST(does_not_call_a_step_launch_bound_if_its_profiler_may_be_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
