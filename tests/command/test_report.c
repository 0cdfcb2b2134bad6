#include "tests/support/sample.h"
#include "tests/support/support.h"

#include <string.h>

TEST_CASE(opens_with_the_heaviest_layers)
{
    sample_session("tiny", 1);
    const char *out = shell_ok("memprof report --top 3 | tr -s ' '");
    assert_contains(out, "tiny (session 1) on Test chip");
    assert_contains(out, "100 MB of DRAM traffic a step, measured");
    assert_contains(out, "\n1 net.block.conv (conv2d) 30.0 MB 10.0 MB 40.0% 10.0 us 4000 80.0% ");
    assert_contains(out, "\n2 net.block.norm");
    assert_contains(out, "\n3 net.block.act");
    assert_contains(out, "2 more, with 15.0% of the bytes");
    assert_contains(out, "By class: Conv2d 40.0%, BatchNorm 25.0%");
    assert_contains(out, "5.0% of the bytes have no layer");
}

TEST_CASE(every_grouping_sums_to_the_step)
{
    sample_session("tiny", 1);
    const char *const groupings[][3] = {{"layer", "net.block.conv", "(no layer)"},
                                        {"class", "Conv2d", "(no layer)"},
                                        {"op", "aten::conv2d", "(no op)"},
                                        {"kernel", "conv_kernel", "stray_kernel"}};
    for (size_t i = 0; i < 4; i++) {
        const char *json = shell_ok("memprof report --by %s --format json", groupings[i][0]);
        assert_string_equal(json_at(json, "$.total.bytes"), "100000000");
        assert_string_equal(json_at(json, format("$.rows[0].%s", groupings[i][0])),
                            groupings[i][1]);
        assert_string_equal(json_at(json, format("$.rows[#-1].%s", groupings[i][0])),
                            groupings[i][2]);
    }
}

TEST_CASE(csv_agrees_with_the_layers_view_and_keeps_notes_apart)
{
    sample_session("tiny", 1);
    struct outcome csv = shell("memprof report --format csv | cut -d, -f1-3 | tr , '|'");
    assert_string_equal(
        csv.out,
        format(
            "layer|read_bytes|write_bytes\n%s\n",
            sql_text(
                "SELECT layer, read_bytes, write_bytes FROM layers WHERE calls ORDER BY 2 DESC")));
    assert_contains(csv.err, "have no layer");
}

TEST_CASE(says_what_is_missing_from_a_recording)
{
    struct builder *b = sample_begin("lossy");
    sample_steps(b, 1);
    writer_incomplete(b->writer);
    writer_device(b->writer)->assumed = true;
    writer_count(b->writer, COUNTER_INVALID_RECORDS, 7);
    writer_count(b->writer, COUNTER_LOST_SAMPLES, 0);
    writer_count(b->writer, COUNTER_SAMPLED_BYTES, 1000000000);
    writer_count(b->writer, COUNTER_OUTSIDE_BYTES, 20000000);
    writer_count(b->writer, COUNTER_SHARED_BYTES, 300000000);
    writer_count(b->writer, COUNTER_RUN_NS, 60000000000);
    writer_count(b->writer, COUNTER_TRACED_NS, 2000000000);
    writer_note(b->writer, NOTE_WARNING, "The counters were busy.");
    builder_end(b);
    const char *out = shell_ok("memprof report | tr -s ' \\n' ' '");
    assert_contains(out, "Warning: This session is incomplete");
    assert_contains(out, "Warning: Lost or set aside: 7 invalid records.");
    assert_contains(out, "Warning: The counters were busy.");
    assert_contains(out, "20.0 MB (2.0%) fell outside any task, and 30.0% was shared out");
    assert_contains(out, "Recorded 2.00 s of a run of 60.0 s");
    assert_contains(out, "The chip is assumed");
}

static const char *report_with_lost_samples(double bytes_of_second_task, int64_t copy_bytes,
                                            const char *warning)
{
    struct builder *b = builder_begin("lossy");
    builder_task(b, "first", NULL, 1e6, 1e6);
    builder_task(b, "second", NULL, bytes_of_second_task, bytes_of_second_task);
    b->task.copy_bytes = copy_bytes;
    builder_task(b, COPY_TO_DEVICE, NULL, NAN, NAN);
    writer_count(b->writer, COUNTER_LOST_SAMPLES, 105000);
    if (warning)
        writer_note(b->writer, NOTE_WARNING, "%s", warning);
    builder_end(b);
    return shell_ok("memprof report");
}

TEST_CASE(warns_of_lost_samples_once_and_only_if_a_figure_is_affected)
{
    assert_lacks(report_with_lost_samples(1e6, 1000, NULL), "Warning");
    assert_contains(report_with_lost_samples(1e6, 1000000, NULL),
                    "Warning: 105000 counter samples");
    assert_contains(report_with_lost_samples(NAN, 1000, NULL), "Warning: 105000 counter samples");
    assert_lacks(report_with_lost_samples(NAN, 1000, "Some tasks have no samples."), "105000");
}

TEST_CASE(says_what_partial_bytes_cover)
{
    struct builder *b = builder_begin("partial");
    *writer_device(b->writer) = *device_find("H100");
    b->task.duration_ns = 300000;
    builder_task(b, "known", NULL, 800e6, 0);
    b->task.duration_ns = 100000;
    builder_task(b, "unknown", NULL, NAN, NAN);
    b->task.kind = TASK_COLLECTIVE;
    b->task.duration_ns = 600000;
    builder_task(b, "all_reduce", NULL, NAN, NAN);
    builder_end(b);
    assert_contains(
        shell_ok("memprof report | tr -s ' \\n' ' '"),
        "measured for 75.0% of the tasks' time outside collectives; a step takes 1.00 ms "
        "while traced, at least 30% of it memory-bound, 60% communication");
    assert_near(sql_number("SELECT coverage FROM sessions"), 0.3, 0.1);
}

TEST_CASE(ranks_kernels_by_time_where_nothing_else_is_known)
{
    struct builder *b = builder_begin("bare");
    builder_kernels(b, "quick");
    b->task.duration_ns = 30000;
    builder_kernels(b, "slow");
    builder_end(b);
    const char *out = shell_ok("memprof report | tr -s ' '");
    assert_contains(out, "KERNEL TIME OF TIME TASKS\n1 slow 30.0 us 75.0% 1\n2 quick");
    assert_contains(out, "ranked by time");
    assert_contains(out, "no layer names");
    assert_string_equal(memprof_json("report --format json", "$.rows[0].bytes"), "NULL");
}

TEST_CASE(ranks_ops_where_there_are_no_layers)
{
    struct builder *b = builder_begin("ops");
    writer_source(b->writer, "test", LEVEL_GM);
    builder_op(b, "MatMul", "");
    builder_task(b, "gemm", NULL, 5e6, 1e6);
    builder_end(b);
    assert_string_equal(memprof_json("report --format json", "$.rows[0].op"), "MatMul");
    assert_contains(shell_ok("memprof report"), "6.00 MB of GM traffic");
}

TEST_CASE(averages_ranks_or_picks_one)
{
    struct builder *b = sample_begin("pair");
    sample_steps(b, 1);
    b->task.rank = 1;
    sample_steps(b, 3);
    builder_end(b);
    assert_string_equal(memprof_json("report --format json", "$.total.bytes"), "200000000");
    assert_string_equal(memprof_json("report --by op --format json", "$.total.bytes"), "200000000");
    assert_string_equal(memprof_json("report --rank 1 --format json", "$.total.bytes"),
                        "300000000");
    assert_contains(shell_ok("memprof report"), "from 100 MB (rank 0) to 300 MB (rank 1)");
    assert_contains(shell("memprof report --rank 2").err, "no rank 2; its ranks are 0, 1");
}

TEST_CASE(picks_a_phase)
{
    struct builder *b = sample_begin("train");
    b->task.phase = PHASE_FORWARD;
    builder_task(b, "gemm", "fc", 1e6, 0);
    b->task.phase = PHASE_BACKWARD;
    builder_task(b, "gemm_grad", "fc", 2e6, 0);
    builder_end(b);
    assert_contains(shell_ok("memprof report --phase backward"),
                    "backward phase is ranked: 2.00 MB");
    assert_contains(shell("memprof report --phase optimizer").err, "have no optimizer work");
}

TEST_CASE(names_other_kinds_of_step_and_keeps_them_apart)
{
    struct builder *b = sample_begin("mixed");
    sample_steps(b, 1);
    for (int step = 0; step < SAMPLE_STEPS; step++) {
        b->task.step_mark++;
        builder_task(b, "eval_a", "net.head", 1e6, 0);
        builder_task(b, "eval_b", "net.head", 1e6, 0);
    }
    builder_end(b);
    const char *other = sql_text("SELECT name FROM step_kinds WHERE steady_steps AND NOT is_main");
    assert_contains(shell_ok("memprof report"), format("for --kind: '%s'", other));
    assert_contains(shell_ok("memprof report --kind '%s'", other), "2.00 MB of DRAM traffic");
    assert_contains(shell("memprof report --kind none").err, format("'%s'", other));
}

TEST_CASE(names_stay_text_in_every_format)
{
    struct builder *b = sample_begin("\033]0;x\a");
    builder_task(b, "k", "=cmd\033[2J\xff:\xc2\x9b", 1e6, 0);
    writer_note(b->writer, NOTE_INFO, "\033[2J");
    builder_end(b);
    const char *const formats[] = {"text", "csv", "json"};
    for (size_t i = 0; i < 3; i++)
        assert_null(
            strpbrk(shell_ok("memprof report --format %s 2>&1", formats[i]), "\033\a\xff\x9b"));
    assert_contains(shell_ok("memprof report --format csv"), "\n'=cmd");
}

TEST_CASE(refuses_bad_requests)
{
    assert_contains(shell("memprof report").err, "no such database");
    sample_session("tiny", 1);
    assert_int_equal(shell("memprof report other").status, 1);
    assert_int_equal(shell("memprof report --top -1").status, 2);
    assert_contains(shell("memprof report > /dev/full").err, "cannot write");
}

static const char *report_with_stalls(int stalled_steps)
{
    struct builder *b = builder_begin("stalls");
    b->task.duration_ns = 1000000;
    for (b->task.step_mark = 1; b->task.step_mark <= 6; b->task.step_mark++) {
        b->gap_ns = 0;
        builder_kernels(b, "first");
        b->gap_ns = b->task.step_mark % 2 == 0 && stalled_steps-- > 0 ? 9000000 : 0;
        builder_kernels(b, "second");
    }
    builder_end(b);
    return shell_ok("memprof report | tr '\\n' ' '");
}

TEST_CASE(gives_the_mean_step_time_where_recurring_stalls_move_it)
{
    assert_lacks(report_with_stalls(1), "mean traced step");
    const char *text = report_with_stalls(2);
    assert_contains(text, "a step takes 2.00 ms");
    assert_contains(text, "the mean traced step takes 5.00 ms");
}

TEST_CASE(bytes_of_copies_are_not_said_to_come_from_shapes)
{
    struct builder *b = builder_begin("copies");
    b->task.copy_bytes = 1000000;
    builder_task(b, COPY_ON_DEVICE, NULL, NAN, NAN);
    builder_end(b);
    const char *text = shell_ok("memprof report");
    assert_contains(text, "the sizes of copies");
    assert_lacks(text, "come from tensor shapes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(opens_with_the_heaviest_layers),
        TEST(every_grouping_sums_to_the_step),
        TEST(csv_agrees_with_the_layers_view_and_keeps_notes_apart),
        TEST(says_what_is_missing_from_a_recording),
        TEST(warns_of_lost_samples_once_and_only_if_a_figure_is_affected),
        TEST(says_what_partial_bytes_cover),
        TEST(ranks_kernels_by_time_where_nothing_else_is_known),
        TEST(ranks_ops_where_there_are_no_layers),
        TEST(averages_ranks_or_picks_one),
        TEST(picks_a_phase),
        TEST(names_other_kinds_of_step_and_keeps_them_apart),
        TEST(names_stay_text_in_every_format),
        TEST(refuses_bad_requests),
        TEST(gives_the_mean_step_time_where_recurring_stalls_move_it),
        TEST(bytes_of_copies_are_not_said_to_come_from_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
