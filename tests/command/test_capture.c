/* Capture folders written out line by line: layers and ops from Python, NVTX, and damage. */
#include "tests/support/support.h"

#include "collectors/cupti/capture/capture.h"

#include <stdlib.h>

#define RUN CAPTURE_HEADER "begin\t1\thost\non\t1\nend\t100000\n"
#define CUDA "begin\t\ndevice\t0\t0\nname\t1\tgemm\nend\n"

/* A kernel that thread 5 launched at `time_ns`, and that ran 1000 ns later. */
static const char *kernel_at(int time_ns)
{
    return format(
        "launch\t%d\t5\t%d\nkernel\t%d\t%d\t0\t7\t%d\t0\t0\t1\t1\t1\t1\t32\t1\t1\t16\t0\n", time_ns,
        time_ns, time_ns + 1000, time_ns + 1005, time_ns);
}

static const char *range(int id, int start_ns, int end_ns, int domain_id, const char *name)
{
    return format("name\t%d\t%s\nrange\t5\t%d\t%d\t%d\t%d\n", id, name, start_ns, end_ns, id,
                  domain_id);
}

static struct outcome import(const char *cuda, const char *torch)
{
    scratch_file("c/run", RUN);
    scratch_file("c/9.cuda", format(CUDA "%s", cuda));
    scratch_file("c/9.torch", torch);
    return shell("memprof import $SCRATCH/c");
}

TEST_CASE(source_lines_and_groups_reach_their_ops_layers_and_collectives)
{
    import(format("%sname\t2\tncclDevKernel_AllReduce\nlaunch\t8\t5\t310\n"
                  "kernel\t1310\t1320\t0\t7\t8\t0\t0\t2\t1\t1\t1\t32\t1\t1\t16\t0\n",
                  kernel_at(130)),
           "layer\t1\t0\tNet\tNet\nsource\t1\ts:/a:b/train.py:9\nspan\t5\t100\t400\t1\tf\n"
           "op\t5\t125\t135\taten::neg\ti:0:float16:4:1::0\ts:/net.py:3\tl:/lib.py:7\n"
           "group\t5\t300\t320\t4\t[0, 1, 2, 3]\n"
           "op\t5\t300\t320\tc10d::allreduce_\ti:0:float32:250:1::0\tl:/lib.py:8\n");
    assert_string_equal(sql_text("SELECT shapes, source, library_source, source_kind FROM ops"),
                        "[4]|/net.py:3|/lib.py:7|line\n[250]|/lib.py:8|/lib.py:8|line");
    assert_string_equal(sql_text("SELECT source FROM layers"), "/a:b/train.py:9");
    assert_string_equal(sql_text("SELECT size_bytes, group_ranks, bus_bytes_per_s / 1e9, source"
                                 " FROM collectives"),
                        "1000|[0, 1, 2, 3]|150.0|/lib.py:8");
}

TEST_CASE(a_wait_for_data_is_stored_with_its_rank)
{
    import(kernel_at(130), "load\t10\t120\tIter.__next__\nload\tsoon\t120\tIter\nrank\t3\n");
    assert_string_equal(sql_text("SELECT rank, end_ns - start_ns, name FROM host_wait"),
                        "3|110|Iter.__next__");
}

TEST_CASE(a_slow_op_is_a_call_of_the_host_unless_it_only_waits)
{
    import(format("%swait\t5\t20001000\t29000000\t4\tmemprof\n", kernel_at(130)),
           "op\t5\t100\t200\taten::neg\ti:0:float16:4:1::0\n"
           "op\t5\t1000\t9001000\taten::convolution\ti:0:float16:4:1::0\n"
           "op\t5\t20000000\t30000000\taten::sin\ti:0:float16:4:1::0\n");
    assert_string_equal(sql_text("SELECT name, end_ns - start_ns FROM host_wait ORDER BY start_ns"),
                        "aten::convolution|9000000\nmemprof|8999000");
}

TEST_CASE(tasks_are_kept_when_their_launches_all_have_an_id_from_an_idle_period)
{
    const char *cuda = "launch\t7\t5\t150\n";
    for (int ns = 2000; ns < 2200; ns += 20)
        cuda = format("%slaunch\t7\t5\t%d\n"
                      "kernel\t%d\t%d\t0\t7\t7\t0\t0\t1\t1\t1\t1\t32\t1\t1\t16\t0\n",
                      cuda, ns, ns + 5, ns + 10);
    scratch_file("stuck/run",
                 CAPTURE_HEADER "begin\t1\thost\non\t1\noff\t100\non\t1000\nend\t100000\n");
    scratch_file("stuck/9.cuda", format(CUDA "%s", cuda));
    shell("memprof import $SCRATCH/stuck");
    assert_int_equal(sql_number("SELECT count(*) FROM tasks"), 10);
    assert_contains(shell("memprof report").out, "11 launches no id");
}

TEST_CASE(an_op_that_autograd_tracks_is_marked_and_keeps_its_operands)
{
    import(format("%s%s", kernel_at(130), kernel_at(310)),
           "op\t5\t125\t135\taten::neg\ti:0:float16:4:1::0\tg\ts:/net.py:3\n"
           "op\t5\t300\t320\taten::abs\ti:0:float16:4:1::0\n");
    assert_string_equal(sql_text("SELECT name, shapes FROM ops JOIN autograd_op ON op_id = id"),
                        "aten::neg|[4]");
}

TEST_CASE(a_launch_belongs_to_the_innermost_span_of_its_own_thread)
{
    import(format("%s%s%s%s%s", kernel_at(110), kernel_at(130), kernel_at(150), kernel_at(310),
                  kernel_at(410)),
           "layer\t1\t0\tNet\tNet\nlayer\t2\t1\tLinear\tfc\nlayer\t3\t1\tUnused\tunused\n"
           "span\t5\t120\t140\t2\tf\nspan\t5\t100\t200\t1\tf\npass\t5\t100\t200\t1\t1\n"
           "span\t6\t145\t155\t3\tf\nspan\t5\t300\t320\t2\tb\nspan\t5\t400\t420\t0\to\n"
           "op\t5\t125\t135\taten::mm\ti:0:float16:4,8:8,1::4096\ti:1:float16:8,2:1,8:weight:8192"
           "\tv:2:[1, 2]\to:0:float16:4,2:2,1::512\nrank\t3\n");
    assert_string_equal(sql_text("SELECT path, phase, op_id, rank FROM task JOIN layer ON layer.id "
                                 "= layer_id ORDER BY start_ns"),
                        "Net|1|NULL|3\nfc|1|1|3\nNet|1|NULL|3\nfc|2|NULL|3\n(optimizer)|3|NULL|3");
    assert_string_equal(sql_text("SELECT direction, shape, role, value FROM operand"),
                        "input|[4,8]|NULL|NULL\ninput|[8,2]|weight|NULL\ninput|NULL|NULL|[1, 2]\n"
                        "output|[4,2]|NULL|NULL");
    assert_int_equal(sql_number("SELECT count(*) FROM layer WHERE path = 'unused'"), 0);
}

TEST_CASE(module_ranges_of_serving_engines_are_layers)
{
    import(format("%s%s%s",
                  range(2, 100, 200, 0, "{'Module': 'model.layers.0', 'Inputs': [[4, 8]]}"),
                  range(3, 110, 150, 0, "{'Module': 'model.layers.0.mlp', 'Inputs': [[4, 8]]}"),
                  kernel_at(120)),
           "");
    assert_string_equal(sql_text("SELECT layer FROM tasks"), "model.layers.0.mlp");
}

TEST_CASE(xla_scopes_are_layers_and_its_autotuning_is_left_out)
{
    struct outcome outcome = import(
        format("name\t2\tTSL\n%s%s%s%s%s",
               range(3, 10, 90, 2, "XlaCompile:#module=jit_f,program_id=1#"),
               range(4, 100, 200, 2, "XlaModule:#hlo_module=jit_f,program_id=1#"),
               range(5, 110, 150, 2, "Thunk:#name=jit(f)/dense/dot_general,hlo_op=gemm.1,id=4#"),
               kernel_at(50), kernel_at(120)),
        "");
    assert_contains(outcome.err, "XLA tried out");
    assert_string_equal(sql_text("SELECT layer, op FROM tasks"), "jit(f)/dense|gemm.1");
}

TEST_CASE(impossible_and_cut_off_records_are_counted)
{
    import(format("%skernel\t0\t0\t0\t7\t1\t0\t0\t1\t1\t1\t1\t1\t1\t1\t1\t0\n"
                  "kernel\t90\t80\t0\t7\t1\t0\t0\t1\t1\t1\t1\t1\t1\t1\t1\t0\n"
                  "memset\t80\t90\t0\t7\t1\t0\t0\t77\t64\ndropped\t12\nfuture\tline\nkernel\t70",
                  kernel_at(10)),
           "span\t5\tx\n");
    assert_int_equal(sql_number("SELECT count(*) FROM tasks"), 1);
    assert_string_equal(sql_text("SELECT name, value FROM counters WHERE name LIKE 'lost%%'"),
                        "lost_invalid_records|5\nlost_records|12");
}

TEST_CASE(a_capture_without_tasks_is_refused)
{
    struct outcome outcome = import("", "");
    assert_int_equal(outcome.status, EXIT_FAILURE);
    assert_contains(outcome.err, "holds no GPU work");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(source_lines_and_groups_reach_their_ops_layers_and_collectives),
        TEST(a_wait_for_data_is_stored_with_its_rank),
        TEST(a_slow_op_is_a_call_of_the_host_unless_it_only_waits),
        TEST(tasks_are_kept_when_their_launches_all_have_an_id_from_an_idle_period),
        TEST(an_op_that_autograd_tracks_is_marked_and_keeps_its_operands),
        TEST(a_launch_belongs_to_the_innermost_span_of_its_own_thread),
        TEST(module_ranges_of_serving_engines_are_layers),
        TEST(xla_scopes_are_layers_and_its_autotuning_is_left_out),
        TEST(impossible_and_cut_off_records_are_counted),
        TEST(a_capture_without_tasks_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
