#include "tests/support/trace_text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRAINING "tests/data/traces/training.json"

static const char *operands_of(const char *kernel_name)
{
    return sql_text(
        "SELECT argument, dtype, shape, strides, value FROM operand WHERE signature_id ="
        " (SELECT s.id" TASKS "WHERE k.name = '%s') ORDER BY position",
        kernel_name);
}

TEST_CASE(gives_each_task_its_op_layer_phase_and_step)
{
    assert_contains(shell("memprof import " TRAINING).err, "1 of 10 tasks have no launch");
    assert_string_equal(
        sql_text("SELECT k.name, kind, s.name, l.path, phase, step_mark, pass NOT NULL,"
                 " copy_bytes" TASKS "ORDER BY start_ns"),
        "Memcpy HtoD|1|aten::copy_|NULL|NULL|7|0|1024\n"
        "gemm|0|aten::mm|Net_0/Linear_0|1|7|1|NULL\n"
        "lost_launch|0|NULL|NULL|NULL|7|0|NULL\n"
        "cat|0|aten::cat|Net_0/Head_0|1|7|1|NULL\n"
        "abs|0|aten::abs|Net_0/Head_0|1|7|1|NULL\n"
        "add|0|aten::add_|Net_0/Head_0|2|7|0|NULL\n"       /* by flow */
        "abs_again|0|aten::abs|Net_0/Head_0|2|7|0|NULL\n"  /* recomputed */
        "gemm_grad|0|aten::mm|Net_0/Linear_0|2|7|0|NULL\n" /* by sequence number */
        "ncclDevKernel_AllReduce|3|c10d::allreduce_|NULL|2|7|0|4096\n"
        "Memset|2|aten::zero_|(optimizer)|3|7|0|4096");
    assert_string_equal(sql_text("SELECT full_name FROM kernels WHERE name = 'Memcpy HtoD'"),
                        "Memcpy HtoD (pinned)");
    assert_string_equal(sql_text("SELECT l.class, p.path FROM layer l JOIN layer p"
                                 " ON p.id = l.parent_id WHERE l.path = 'Net_0/Linear_0'"),
                        "Linear|Net_0");
}

TEST_CASE(keeps_times_exact_and_operands_in_their_places)
{
    shell_ok("memprof import " TRAINING);
    assert_string_equal(sql_text("SELECT start_ns, duration_ns, launch_ns, grid_x, registers" TASKS
                                 "WHERE k.name = 'gemm'"),
                        "1790000000000620251|3500|1790000000000120001|4|32");
    assert_string_equal(operands_of("gemm"),
                        "0|float16|[8,64]|[64,1]|NULL\n1|float16|[64,32]|[1,64]|NULL");
    assert_string_equal(operands_of("cat"),
                        "0|NULL|[8,32]|NULL|NULL\n0|NULL|[8,16]|NULL|NULL\n1|NULL|NULL|NULL|1");
    assert_string_equal(operands_of("abs"), "0|float16|[8,48]|NULL|NULL");
}

TEST_CASE(takes_ranges_as_layers_where_there_are_no_modules)
{
    IMPORT_EVENTS(
        span("user_annotation", "step 3", 1, 99, ""), span("user_annotation", "block0", 10, 20, ""),
        span("user_annotation", "attn", 11, 9, ""), launched_kernel("a", 12),
        span("user_annotation", "block1", 40, 20, ""), span("user_annotation", "attn", 41, 9, ""),
        launched_kernel("b", 42), launched_kernel("c", 55));
    assert_string_equal(sql_text("SELECT l.path, step_mark" TASKS "ORDER BY start_ns"),
                        "block0/attn|3\nblock1/attn|3\nblock1|3");
}

TEST_CASE(prefers_attribute_paths_to_class_names)
{
    IMPORT_EVENTS(span("python_function", "nn.Module: Mlp_0", 1, 50, ""),
                  span("user_annotation", "{'Module': 'model.mlp', 'Inputs': [[2]]}", 2, 40, ""),
                  launched_kernel("a", 12));
    assert_string_equal(sql_text("SELECT l.path" TASKS), "model.mlp");
}

TEST_CASE(a_gradient_is_accumulated_on_the_layer_that_made_it)
{
    const char *engine = "autograd::engine::evaluate_function: ";
    IMPORT_EVENTS(span("python_function", "nn.Module: Linear_0", 1, 9, ""),
                  span("cpu_op", "aten::t", 2, 1, "\"Sequence number\":4"),
                  span("cpu_op", format("%sTBackward0", engine), 20, 5, "\"Sequence number\":4"),
                  span("cpu_op", format("%storch::autograd::AccumulateGrad", engine), 30, 9, ""),
                  launched_kernel("add", 32));
    assert_string_equal(sql_text("SELECT l.path, phase" TASKS), "Linear_0|2");
}

TEST_CASE(a_closure_inside_the_optimizers_step_is_not_its_work)
{
    IMPORT_EVENTS(span("user_annotation", "Optimizer.step#AdamW.step", 1, 90, ""),
                  span("cpu_op", "aten::mm", 5, 10, "\"Sequence number\":4"),
                  launched_kernel("forward", 7),
                  span("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 20, 10, ""),
                  launched_kernel("backward", 22), launched_kernel("adam", 50));
    assert_string_equal(sql_text("SELECT name, phase, layer FROM tasks"),
                        "forward|forward|NULL\nbackward|backward|NULL\nadam|optimizer|(optimizer)");
}

TEST_CASE(tells_graphs_and_their_replays_apart)
{
    struct outcome outcome =
        IMPORT_EVENTS(launch("cudaGraphLaunch", 10), kernel("a", 10), kernel("b", 10),
                      launch("cudaGraphLaunch", 20), kernel("a", 20), kernel("b", 20),
                      launch("cudaGraphLaunch", 30), kernel("a", 30), kernel("c", 30));
    assert_contains(outcome.err, "6 of 6 tasks were replayed");
    assert_string_equal(sql_text("SELECT count(*), count(DISTINCT pass) FROM task GROUP BY graph"),
                        "4|2\n2|1");
}

TEST_CASE(finds_the_op_of_a_lost_launch_by_external_id)
{
    IMPORT_EVENTS(span("cpu_op", "aten::neg", 10, 5, "\"External id\":4"),
                  span("kernel", "neg", 50, 1, "\"External id\":4,\"correlation\":9"));
    assert_string_equal(sql_text("SELECT s.name" TASKS), "aten::neg");
}

TEST_CASE(says_when_tasks_were_launched_before_the_trace_began)
{
    const char *notes = IMPORT_EVENTS(kernel("early", 5), launched_kernel("a", 10)).err;
    assert_contains(notes, "1 of 2 tasks were launched before profiling began");
    assert_lacks(notes, "no launch");
}

TEST_CASE(external_ids_overrule_a_launch_clock_that_is_late)
{
    shell_ok("memprof import " CASES "14-launch-clock.json.gz");
    assert_string_equal(sql_text("SELECT count(*), count(DISTINCT name) FROM tasks GROUP BY op"),
                        "12|1\n12|1\n12|1");
    assert_near(sql_number("SELECT sum(tensor_bytes) / 3 FROM ops"), 3.77e9, 0.5);
}

TEST_CASE(an_external_id_names_the_op_and_time_the_module_inside_it)
{
    IMPORT_EVENTS(
        span("cpu_op", "outer", 100, 50, "\"External id\":1"),
        span("python_function", "nn.Module: Norm_0", 110, 20, ""),
        span("cpu_op", "inner", 115, 10, "\"External id\":2"),
        span("cpu_op", "next", 150, 10, "\"External id\":3"),
        span("cuda_runtime", "cudaLaunchKernel", 118, 1, "\"correlation\":7"),
        span("kernel", "in_child", 900, 1, "\"correlation\":7,\"External id\":1"),
        span("cuda_runtime", "cudaLaunchKernel", 140, 1, "\"correlation\":8,\"External id\":3"),
        span("kernel", "early", 901, 1, "\"correlation\":8"),
        span("cuda_runtime", "cudaLaunchKernel", 155, 1, "\"correlation\":2"),
        span("kernel", "repeats_correlation", 902, 1, "\"correlation\":2,\"External id\":2"));
    assert_string_equal(sql_text("SELECT k.name, s.name, l.path" TASKS "ORDER BY start_ns"),
                        "in_child|outer|Norm_0\nearly|next|NULL\nrepeats_correlation|next|NULL");
}

/* Ten samples of 100 us from 1000 us on, of which the seventh is lost. */
static struct outcome import_samples(const char *form, const char *metrics)
{
    const char *events = "";
    for (int i = 0; i < 10; i++)
        if (i != 6)
            events = format("%s{%s,\"cat\":\"hardware_counters\",\"name\":\"CUPTI PM Sampling\","
                            "\"pid\":0,\"tid\":0,\"ts\":%d,\"args\":{%s}},",
                            events, form, 1000 + 100 * i, metrics);
    return IMPORT_EVENTS(events, span("kernel", "long", 1010, 380, "\"device\":0"),
                         span("kernel", "brief", 1420, 30, "\"device\":0"),
                         span("kernel", "with_gap", 1510, 400, "\"device\":0"));
}

TEST_CASE(counter_samples_measure_the_kernels_that_they_resolve)
{
    const char *both = "\"dram__bytes_read.sum\":2e+06,\"dram__bytes_write.sum\":500";
    assert_contains(import_samples("\"ph\":\"C\"", both).err, "measured bytes for 1 of 3 tasks");
    import_samples("\"ph\":\"X\",\"dur\":100", both);
    import_samples("\"ph\":\"C\"", "\"dram__bytes.sum\":70");
    assert_lacks(import_samples("\"ph\":\"C\"", "\"sm__cycles_active.avg\":9").err, "counters");
    assert_string_equal(sql_text("SELECT session_id, name, read_bytes, write_bytes, total_bytes"
                                 " FROM tasks WHERE basis = 'measured'"),
                        "1|long|8000000|2000|8002000\n2|long|8000000|2000|8002000\n"
                        "3|long|NULL|NULL|280");
}

TEST_CASE(reads_dram_counters_from_counter_mode)
{
    IMPORT_EVENTS(span("cpu_op", "aten::neg", 10, 5, ""), launch("cudaLaunchKernel", 11),
                  span("cuda_profiler_range", "neg", 50, 999,
                       "\"dram__bytes_read.sum\":640,\"dram__bytes_write.sum\":32"));
    assert_string_equal(sql_text("SELECT s.name, read_bytes, write_bytes, duration_ns" TASKS),
                        "aten::neg|640|32|NULL");
}

TEST_CASE(sets_impossible_times_aside_and_takes_any_bytes_in_a_name)
{
    struct outcome outcome =
        IMPORT_EVENTS(span("kernel", "zero", 0, 5, ""), span("kernel", "backwards", 9, -5, ""),
                      kernel("bad\xff\\u001b", 1));
    assert_int_equal(outcome.status, 0);
    assert_string_equal(sql_text("SELECT hex(full_name) FROM kernel"), "626164EFBFBD1B");
    assert_int_equal(sql_number("SELECT value FROM counters WHERE name = 'lost_invalid_records'"),
                     2);
}

TEST_CASE(keeps_what_precedes_a_cut_or_a_syntax_error)
{
    const char *text = read_file(TRAINING);
    long offset = strstr(text, "\"lost_launch\"") - text;
    struct outcome cut = shell("head -c %ld " TRAINING " > $SCRATCH/cut.json &&"
                               " memprof import $SCRATCH/cut.json",
                               offset);
    assert_contains(cut.err, format("cut.json: byte %ld: the file is cut off", offset));
    assert_contains(cut.out, "2 tasks, incomplete");

    struct outcome broken = shell("sed 's/\"lost_launch\"/?/' " TRAINING " > $SCRATCH/bad.json &&"
                                  " memprof import $SCRATCH/bad.json");
    assert_contains(broken.err, format("bad.json: byte %ld: not valid JSON", offset + 1));
    assert_contains(shell_ok("gzip -c " TRAINING " | head -c -4 > $SCRATCH/cut.gz &&"
                             " memprof import $SCRATCH/cut.gz"),
                    "10 tasks, incomplete");
    assert_int_equal(sql_number("SELECT max(complete) FROM sessions"), 0);
}

TEST_CASE(reads_a_file_that_an_editor_saved_with_a_byte_order_mark)
{
    const char *path = scratch_file("bom.json", format("\xef\xbb\xbf%s", read_file(TRAINING)));
    assert_contains(shell_ok("memprof import %s", path), "10 tasks;");
}

TEST_CASE(makes_one_session_of_a_folder_of_ranks_and_cycles)
{
    shell_ok("mkdir $SCRATCH/run && cp " TRAINING " $SCRATCH/run/a.json && cd $SCRATCH/run &&"
             " gzip -k a.json && sed 's/\"rank\": 0/\"rank\": 5/' a.json > b.json &&"
             " sed 's/1790/1791/' a.json > c.json && echo '{\"traceEvents\":[]}' > host.json &&"
             " echo notes > README && memprof import .");
    assert_string_equal(sql_text("SELECT rank, stretch, count(*) FROM task GROUP BY 1, 2"),
                        "0|0|10\n0|1|10\n5|0|10");
    assert_string_equal(sql_text("SELECT name FROM sessions"), "run");
    assert_contains(sql_text("SELECT text FROM notes"), "host.json has no GPU kernels");
}

TEST_CASE(public_traces_have_the_expected_totals)
{
    char *rows = strdup(read_file(shared_path("public/expected.csv"))), *rest = rows;
    int checked = 0;
    for (const char *row; (row = strsep(&rest, "\n"));) {
        const char *figures = strchr(row, ',');
        if (strncmp(row, "kineto/", strlen("kineto/")) != 0)
            continue;
        shell_ok("memprof import %s/%.*s", shared_path("public"), (int)(figures - row), row);
        const char *kernels =
            format("FROM task WHERE kind IN (0, 3) AND session_id = %d", ++checked);
        char *end;
        assert_int_equal(sql_number("SELECT count(*) %s", kernels), strtol(figures + 1, &end, 10));
        assert_near(sql_number("SELECT sum(duration_ns) / 1e3 %s", kernels), strtod(end + 1, NULL),
                    0.1);
    }
    free(rows);
    assert_true(checked >= 7);
    assert_contains(
        shell("memprof import %s", shared_path("public/kineto/cupti_range_profiler.json.gz")).err,
        "no DRAM bytes");
}

TEST_CASE(nearly_all_backward_work_of_a_real_trace_has_a_layer)
{
    shell_ok("memprof import %s", shared_path("reference/traces/train.pt.trace.json.gz"));
    assert_true(sql_number("SELECT avg(layer_id NOT NULL) FROM task WHERE phase = 2") > 0.95);
    assert_int_equal(sql_number("SELECT count(*) FROM task WHERE op_id IS NULL"), 0);
}

TEST_CASE(an_empty_trace_among_ranks_is_noticed)
{
    scratch_file("job/rank1.pt.trace.json", "");
    scratch_file("job/config.json", "");
    struct outcome outcome = shell("cp " TRAINING " $SCRATCH/job && memprof import $SCRATCH/job");
    assert_contains(outcome.err, "rank1.pt.trace.json is empty");
    assert_lacks(outcome.err, "config.json");
    assert_contains(outcome.out, "incomplete");
}

TEST_CASE(an_unknown_cache_size_gets_a_warning)
{
    shell_ok("sed 's/NVIDIA H100 80GB HBM3/Abacus 9/' " TRAINING " > $SCRATCH/t.json");
    assert_contains(shell("memprof import $SCRATCH/t.json").err, "--l2-mib");
    assert_lacks(shell("memprof import --l2-mib 32 $SCRATCH/t.json").err, "--l2-mib");
    assert_lacks(shell("memprof import --device H100 $SCRATCH/t.json").err, "--l2-mib");
    assert_lacks(shell("memprof import " TRAINING).err, "--l2-mib");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(gives_each_task_its_op_layer_phase_and_step),
        TEST(keeps_times_exact_and_operands_in_their_places),
        TEST(takes_ranges_as_layers_where_there_are_no_modules),
        TEST(prefers_attribute_paths_to_class_names),
        TEST(a_gradient_is_accumulated_on_the_layer_that_made_it),
        TEST(a_closure_inside_the_optimizers_step_is_not_its_work),
        TEST(tells_graphs_and_their_replays_apart),
        TEST(finds_the_op_of_a_lost_launch_by_external_id),
        TEST(says_when_tasks_were_launched_before_the_trace_began),
        TEST(external_ids_overrule_a_launch_clock_that_is_late),
        TEST(an_external_id_names_the_op_and_time_the_module_inside_it),
        TEST(counter_samples_measure_the_kernels_that_they_resolve),
        TEST(reads_dram_counters_from_counter_mode),
        TEST(sets_impossible_times_aside_and_takes_any_bytes_in_a_name),
        TEST(keeps_what_precedes_a_cut_or_a_syntax_error),
        TEST(reads_a_file_that_an_editor_saved_with_a_byte_order_mark),
        TEST(makes_one_session_of_a_folder_of_ranks_and_cycles),
        TEST(public_traces_have_the_expected_totals),
        TEST(nearly_all_backward_work_of_a_real_trace_has_a_layer),
        TEST(an_empty_trace_among_ranks_is_noticed),
        TEST(an_unknown_cache_size_gets_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
