#include "tests/support/sample.h"
#include "tests/support/support.h"

/* The sample model with the block's three layers in one kernel, on the block itself. */
static void add_fused_session(void)
{
    struct builder *b = sample_begin("fused");
    for (int step = 0; step < SAMPLE_STEPS; step++) {
        b->task.step_mark = step;
        builder_task(b, "fused_kernel", "net.block", 30e6, 10e6);
        builder_task(b, "gemm_kernel", "net.head:Linear", 8e6, 2e6);
        builder_task(b, "stray_kernel", NULL, 5e6, 0);
    }
    builder_end(b);
}

static void add_pair(const char *first_layer, const char *second_layer)
{
    struct builder *b = sample_begin("pair");
    builder_task(b, "a", first_layer, 9e6, 0);
    builder_task(b, "b", second_layer, 1e6, 0);
    builder_end(b);
}

TEST_CASE(compares_steps_and_layers)
{
    sample_session("small", 1);
    sample_session("large", 1.5);
    const char *out = shell_ok("memprof diff small large --top 1 | tr -s ' '");
    assert_contains(out, "traffic a step 100 MB 150 MB +50.0%\n");
    assert_contains(out, "net.block.conv 40.0 MB 60.0 MB 20.0 MB +50.0% ");
    assert_contains(out, "4 more; together they change by 30.0 MB");
    assert_lacks(out, "Warning");
    assert_contains(shell_ok("memprof diff 2 1 --by op --format csv"),
                    "\naten::conv2d,60000000,40000000,-20000000,");
}

TEST_CASE(compares_fused_layers_at_their_parent)
{
    sample_session("eager", 1);
    add_fused_session();
    const char *json = shell_ok("memprof diff eager fused --format json");
    assert_string_equal(json_at(json, "$.rows[0].layer"), "net.block");
    assert_string_equal(json_at(json, "$.rows[0].merged_layers"), "3");
    assert_string_equal(json_at(json, "$.rows[0].change_bytes"), "-45000000");
    assert_lacks(json, "vanished");
    assert_string_equal(memprof_json("diff fused eager --format json", "$.rows[0].change_bytes"),
                        "45000000");
}

TEST_CASE(looks_past_a_container_for_the_layer_that_took_work_over)
{
    add_pair("net.block.branch.norm", "net.block.branch.conv");
    add_pair("net.block", "net.block.branch.conv");
    const char *out = shell_ok("memprof diff 1 2 | tr -s ' '");
    assert_contains(out, "net.block 9.00 MB 9.00 MB ");
    assert_lacks(out, "vanished");
}

TEST_CASE(marks_new_and_vanished_layers)
{
    add_pair("net.kept", "net.old");
    add_pair("net.kept", "net.young");
    const char *out = shell_ok("memprof diff 1 2 | tr -s ' '");
    assert_contains(out, "net.old 1.00 MB 0 B -1.00 MB -100.0% 10.0 us 0 ns -100.0% vanished\n");
    assert_contains(out, "net.young 0 B 1.00 MB 1.00 MB n/a 0 ns 10.0 us n/a new\n");
}

TEST_CASE(marks_a_change_inside_the_noise)
{
    for (int session = 0; session < 2; session++) {
        struct builder *b = sample_begin("noisy");
        for (int step = 0; step < 12; step++) {
            b->task.step_mark = step;
            builder_task(b, "a", "jittery", 100e6 + 2e6 * (step % 2) + 1e6 * session, 0);
            builder_task(b, "b", "steady", 1e6 + 0.5e6 * session, 0);
        }
        builder_end(b);
    }
    const char *json = shell_ok("memprof diff 1 2 --format json");
    assert_string_equal(json_at(json, "$.totals.bytes.within_noise"), "1");
    assert_string_equal(json_at(json, "$.rows[0].status"), "noise");
    assert_string_equal(json_at(json, "$.rows[1].status"), "NULL");
}

TEST_CASE(a_rank_without_bytes_leaves_the_noise_as_it_is)
{
    for (int ranks = 1; ranks <= 2; ranks++) {
        struct builder *b = sample_begin("noisy");
        for (int i = 0; i < 12 * ranks; i++) {
            b->task.rank = i / 12;
            b->task.step_mark = i % 12;
            builder_task(b, "a", "jittery", b->task.rank ? NAN : 100e6 + 2e6 * (i % 2),
                         b->task.rank ? NAN : 0);
        }
        builder_end(b);
    }
    assert_string_equal(memprof_json("diff 1 1 --format json", "$.rows[0].noise_bytes"), "2954196");
    assert_string_equal(memprof_json("diff 2 2 --format json", "$.rows[0].noise_bytes"), "2954196");
}

TEST_CASE(one_stalled_step_does_not_hide_a_change_in_time)
{
    for (int session = 1; session <= 2; session++) {
        struct builder *b = sample_begin("stalled");
        for (int step = 0; step < 12; step++) {
            b->task.step_mark = step;
            b->task.duration_ns = step == 6 ? 900000 : 10000 * session + 10 * step;
            builder_kernels(b, "a b");
        }
        builder_end(b);
    }
    assert_string_equal(memprof_json("diff 1 2 --format json", "$.totals.time_ns.within_noise"),
                        "0");
    assert_string_equal(memprof_json("diff 1 1 --format json", "$.totals.time_ns.within_noise"),
                        "1");
}

TEST_CASE(never_compares_traffic_across_levels)
{
    const char *const layers[] = {"gpu.fc:Linear", "npu.dense:Linear"};
    for (enum level level = LEVEL_DRAM; level <= LEVEL_GM; level++) {
        struct builder *b = builder_begin(level_name(level));
        writer_source(b->writer, "test", level);
        *writer_device(b->writer) = (struct device){.name = {(char)('A' + level)}};
        builder_op(b, "aten::relu", "float32[1000] -> float32[1000]");
        builder_task(b, "k", layers[level], 1e6 * (level + 1), 0);
        builder_end(b);
    }
    const char *json = shell_ok("memprof diff dram gm --format json");
    assert_string_equal(json_at(json, "$.by"), "class");
    assert_string_equal(json_at(json, "$.measure"), "tensor_bytes");
    assert_string_equal(json_at(json, "$.rows[0].after_tensor_bytes"), "8000");
    assert_string_equal(json_at(json, "$.rows[0].change_bytes"), "NULL");
    assert_string_equal(json_at(json, "$.totals.bytes.change_percent"), "NULL");
    assert_contains(json, "levels differ");
    assert_contains(json, "devices differ (A and B)");
    struct outcome gate = shell("memprof diff dram gm --fail-above 1000");
    assert_int_equal(gate.status, 1);
    assert_contains(gate.err, "same level");
}

TEST_CASE(goes_by_the_sample_when_the_batch_changes)
{
    sample_session("one", 1);
    sample_session("four", 2);
    sql_text("UPDATE derived_kind SET samples = session_id * session_id, energy_joules = 2");
    const char *out = shell_ok("memprof diff 1 2 | tr -s ' '");
    assert_contains(out, "batch sizes differ (1 and 4)");
    assert_contains(out, "traffic a sample 100 MB 50.0 MB -50.0%");
    assert_contains(out, "energy a sample 2.00 J 500 mJ -75.0%");
}

TEST_CASE(sets_the_prediction_beside_the_result)
{
    struct builder *b = sample_begin("eager");
    for (int i = 0; i < 3; i++) {
        const char *const ops[] = {"aten::sigmoid", "aten::relu", "aten::tanh"};
        b->task.duration_ns = 200000;
        builder_op(b, ops[i], "float32[100000000] -> float32[100000000]");
        builder_task(b, ops[i], format("net.block.act%d", i), 400e6, 400e6);
    }
    builder_end(b);
    b = sample_begin("fused");
    builder_task(b, "fused_kernel", "net.block", 400e6, 400e6);
    builder_end(b);
    const char *json = shell_ok("memprof diff 1 2 --format json");
    assert_string_equal(json_at(json, "$.predictions[0].predicted_bytes"),
                        format("%.0f", -sql_number("SELECT sum(saved_bytes) FROM advice WHERE "
                                                   "session_id = 1 AND kind = 'fusion'")));
    assert_string_equal(json_at(json, "$.predictions[0].actual_bytes"), "-1600000000");
    assert_contains(shell_ok("memprof diff 1 2"), "actual     -1.60 GB (-66.7% of the step)");
    assert_contains(shell_ok("memprof diff 1 2 --by class"), "the change in the whole step");

    assert_lacks(shell_ok("memprof diff 1 2"), "Predicted times are");
    sql_text("UPDATE derived_step_bound SET idle_percent = 60");
    assert_contains(shell_ok("memprof diff 1 2 | tr -s ' \\n' ' '"),
                    "60% idle: the step changed by");
}

static void add_two_kinds(double scale, double other_bytes)
{
    struct builder *b = sample_begin("mixed");
    sample_steps(b, scale);
    for (int step = 0; step < SAMPLE_STEPS; step++) {
        b->task.step_mark++;
        builder_task(b, "eval_a", "other.a", other_bytes / 2, 0);
        builder_task(b, "eval_b", "other.b", other_bytes / 2, 0);
    }
    builder_end(b);
}

TEST_CASE(keeps_to_one_kind_when_another_becomes_the_heaviest)
{
    add_two_kinds(1, 60e6);
    add_two_kinds(0.5, 60e6);
    sample_session("plain", 1);
    assert_string_equal(memprof_json("diff 1 2 --format json", "$.totals.bytes.after"), "50000000");
    assert_string_equal(memprof_json("diff 3 2 --format json", "$.totals.bytes.after"), "60000000");
}

TEST_CASE(fails_only_above_the_limit)
{
    sample_session("base", 1);
    sample_session("worse", 1.25);
    assert_int_equal(shell("memprof diff base worse --fail-above 25").status, 0);
    assert_int_equal(shell("memprof diff worse base --fail-above 0").status, 0);
    struct outcome outcome = shell("memprof diff base worse --fail-above 24.9");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "from 100 MB to 125 MB (+25.0%)");
    assert_contains(outcome.out, "net.block.conv");
    assert_int_equal(shell("memprof diff base worse --fail-above much").status, 2);
}

TEST_CASE(puts_fused_attention_on_the_attention_layers)
{
    const char *traces = shared_path("reference/traces");
    shell_ok("memprof import %s/prefill_plain_attention.pt.trace.json.gz", traces);
    shell_ok("memprof import %s/prefill.pt.trace.json.gz", traces);
    const char *json = shell_ok("memprof diff 1 2 --by class --format json");
    assert_string_equal(json_at(json, "$.rows[0].class"), "LlamaAttention");
    assert_near(sql_number("SELECT %s", json_at(json, "$.rows[0].change_bytes")),
                sql_number("SELECT %s - %s", json_at(json, "$.totals.bytes.after"),
                           json_at(json, "$.totals.bytes.before")),
                10);
    json = shell_ok("memprof diff 1 2 --format json --top 1");
    assert_contains(json_at(json, "$.rows[0].layer"), "Attention");
    assert_string_equal(json_at(json, "$.predictions[0].kind"), "attention");
    assert_string_equal(json_at(json, "$.predictions[0].applied"), "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(compares_steps_and_layers),
        TEST(compares_fused_layers_at_their_parent),
        TEST(looks_past_a_container_for_the_layer_that_took_work_over),
        TEST(marks_new_and_vanished_layers),
        TEST(marks_a_change_inside_the_noise),
        TEST(a_rank_without_bytes_leaves_the_noise_as_it_is),
        TEST(one_stalled_step_does_not_hide_a_change_in_time),
        TEST(never_compares_traffic_across_levels),
        TEST(goes_by_the_sample_when_the_batch_changes),
        TEST(sets_the_prediction_beside_the_result),
        TEST(keeps_to_one_kind_when_another_becomes_the_heaviest),
        TEST(fails_only_above_the_limit),
        TEST(puts_fused_attention_on_the_attention_layers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
