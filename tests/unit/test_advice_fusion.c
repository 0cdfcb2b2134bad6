/* The rules that keep intermediates on chip: fusion, epilogue, attention and layout. */
#include "tests/support/builder.h"
#include "tests/support/script.h"
#include "tests/support/support.h"

/* Far more than L2 holds. */
#define BIG ":32768,16384"
static const double BIG_BYTES = 32768.0 * 16384 * 2;
#define LINEAR(in, out)                                                                            \
    {                                                                                              \
        "aten::mm", in BIG " w" out ":16384,16384 > " out BIG, 24000, "linear"                     \
    }
#define UNARY(name, in, out) name, in BIG " > " out BIG, 750

static double saved_bytes(const char *kind)
{
    return sql_number("SELECT total(saved_bytes) FROM advice WHERE kind = '%s'", kind);
}

static const struct script_op chain[] = {{UNARY("aten::sin", "x", "a"), "first"},
                                         {UNARY("aten::cos", "a", "b"), "second"},
                                         {UNARY("aten::tanh", "b", "c"), "third"}};

TEST_CASE(fusion_saves_a_write_and_a_read_of_each_intermediate)
{
    script_run((struct script){SCRIPT_OPS(chain), .blocks = 3});
    assert_string_equal(sql_text("SELECT summary, places, basis FROM advice WHERE kind = 'fusion'"),
                        "Fuse sin, cos, tanh in 3 places|3|estimated");
    assert_near(saved_bytes("fusion"), 3 * 4 * BIG_BYTES, 3);
    assert_near(sql_number("SELECT saved_ns FROM advice WHERE kind = 'fusion'"), 3 * 1500e3, 1);
    assert_string_equal(sql_text("SELECT count(*) FROM advice_layers"), "9");
}

TEST_CASE(waiting_for_a_result_is_no_work_of_the_hosts)
{
    /* As with loss.item(), then a short gap or loading, and then the next batch's upload. */
    for (int wait_us = 30; wait_us <= 3000; wait_us *= 10) {
        const struct script_op ops[] = {
            chain[0],
            chain[1],
            chain[2],
            {COPY_TO_HOST, NULL, 2, .kind = TASK_MEMCPY},
            {COPY_TO_DEVICE, NULL, 20, .wait_us = wait_us, .kind = TASK_MEMCPY},
            {COPY_TO_DEVICE, NULL, 20, .wait_us = 30, .kind = TASK_MEMCPY}};
        script_run((struct script){SCRIPT_OPS(ops)});
        assert_near(sql_number("SELECT saved_ns FROM advice WHERE kind = 'fusion'"
                               " ORDER BY session_id DESC LIMIT 1"),
                    1500e3, 2);
    }
}

TEST_CASE(fusion_is_scaled_to_measured_bytes)
{
    const struct script_op ops[] = {
        {UNARY("aten::sin", "x", "a"), .read_mb = 500, .write_mb = 500},
        {UNARY("aten::cos", "a", "b"), .read_mb = 500, .write_mb = 500}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_near(saved_bytes("fusion"), 1000e6, 3);
    assert_string_equal(sql_text("SELECT basis, input_basis FROM advice WHERE kind = 'fusion'"),
                        "estimated|measured");
}

TEST_CASE(fusion_is_silent_where_intermediates_stay_in_l2)
{
    const struct script_op ops[] = {
        {"aten::mm", "x:512,2048 w:2048,2048 > a:512,2048", 20, .read_mb = 10},
        {"aten::sin", "a:512,2048 > b:512,2048", 4, .read_mb = 0.01},
        {"aten::cos", "b:512,2048 > c:512,2048", 4, .read_mb = 0.01}};
    script_run((struct script){SCRIPT_OPS(ops), .blocks = 8});
    assert_true(saved_bytes("fusion") == 0);
}

TEST_CASE(fusion_counts_them_at_level_gm)
{
    const struct script_op ops[] = {{"Sin", "a:64,2048 > b:64,2048", 4},
                                    {"Cos", "b:64,2048 > c:64,2048", 4}};
    script_run((struct script){SCRIPT_OPS(ops), .device = "910B3"});
    assert_near(saved_bytes("fusion"), 2 * 64 * 2048 * 2, 1);
    assert_contains(sql_text("SELECT remedy FROM advice WHERE kind = 'fusion'"), "TorchAir");
}

TEST_CASE(fusion_still_writes_what_backward_needs)
{
    const struct script_op ops[] = {
        {UNARY("aten::sin", "x", "a")},
        {UNARY("aten::cos", "a", "b")},
        {"aten::mul", "a" BIG " g" BIG " > h" BIG, 1100, .phase = PHASE_BACKWARD}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_near(saved_bytes("fusion"), BIG_BYTES, 5);
}

TEST_CASE(fusion_joins_a_custom_transform_to_its_quantisation)
{
    const struct script_op ops[] = {{"CustomRotation", "x" BIG " > a" BIG, 1500},
                                    {"DynamicQuant", "a" BIG " > b" BIG, 1500}};
    script_run((struct script){SCRIPT_OPS(ops), .device = "910B3"});
    assert_near(saved_bytes("fusion"), 2 * BIG_BYTES, 1);
}

TEST_CASE(fusion_finds_the_bias_that_a_convolution_adds_in_a_kernel_of_its_own)
{
    struct builder *b = builder_begin("step");
    *writer_device(b->writer) = *device_find("h100");
    b->task.duration_ns = 1000000;
    b->task.step_mark = 1;
    uint32_t convolution = builder_op(b, "aten::convolution",
                                      "float16[64,128,256,256] float16[128,128,1,1] float16[128]"
                                      " -> float16[64,128,256,256]");
    builder_task(b, "fprop", NULL, NAN, NAN);
    b->task.op_id = convolution;
    builder_task(b, "elementwise_kernel<CUDAFunctor_add>", NULL, NAN, NAN);
    builder_op(b, "aten::relu", "float16[64,128,256,256]");
    builder_task(b, "relu", NULL, NAN, NAN);
    builder_end(b);

    assert_string_equal(sql_text("SELECT summary FROM advice WHERE kind = 'fusion'"),
                        "Fuse bias, relu in 1 place");
    assert_near(saved_bytes("fusion"), 2 * BIG_BYTES, 3);
    assert_near(saved_bytes("epilogue"), 2 * BIG_BYTES, 3);
    assert_lacks(sql_text("SELECT remedy FROM advice WHERE kind = 'epilogue'"), "BatchNorm");
    assert_near(sql_number("SELECT read_bytes + write_bytes FROM steps"), 6 * BIG_BYTES, 3);
    assert_int_equal(sql_number("SELECT count(DISTINCT tensor_id) FROM op_tensors WHERE"
                                " (op_id = 1) = (direction = 'output')"),
                     1);
}

TEST_CASE(fusion_stops_at_a_matmul)
{
    const struct script_op ops[] = {{UNARY("aten::sin", "x", "a")},
                                    LINEAR("a", "b"),
                                    {"aten::add", "a" BIG " b" BIG " > c" BIG, 1100}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_true(saved_bytes("fusion") == 0);
}

TEST_CASE(epilogue_adds_only_what_fusion_leaves)
{
    const struct script_op ops[] = {
        LINEAR("x", "a"), {UNARY("aten::sin", "a", "b")}, {UNARY("aten::cos", "b", "c")}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_near(saved_bytes("fusion"), 2 * BIG_BYTES, 5);
    assert_near(saved_bytes("epilogue"), 2 * BIG_BYTES, 5);
    assert_near(sql_number("SELECT sum(saved_ns) FROM advice WHERE kind != 'batch'"), 1500e3, 1);
}

TEST_CASE(epilogue_is_silent_before_a_reduction_or_a_second_reader)
{
    const struct script_op ops[] = {LINEAR("x", "a"),
                                    {UNARY("aten::_softmax", "a", "b")},
                                    LINEAR("y", "c"),
                                    {UNARY("aten::relu", "c", "d")},
                                    LINEAR("c", "e")};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_true(saved_bytes("epilogue") == 0);
}

#define SCORES ":32,4096,4096"
#define HEADS ":32,4096,64"

TEST_CASE(attention_claims_the_scores_before_fusion)
{
    const struct script_op ops[] = {{"aten::bmm", "q" HEADS " k:32,64,4096 > s" SCORES, 400},
                                    {"aten::mul", "s" SCORES " > t" SCORES, 750},
                                    {"aten::_softmax", "t" SCORES " > p" SCORES, 750},
                                    {"aten::bmm", "p" SCORES " v" HEADS " > o" HEADS, 400}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_string_equal(sql_text("SELECT kind FROM advice WHERE kind != 'batch'"), "attention");
    assert_near(saved_bytes("attention"), 6 * BIG_BYTES, 5);
    assert_contains(sql_text("SELECT evidence FROM advice WHERE kind = 'attention'"),
                    "32 score matrices of 4096 x 4096");
}

TEST_CASE(attention_is_silent_without_a_softmax_or_after_weights)
{
    const struct script_op ops[] = {{"aten::bmm", "q" HEADS " k:32,64,4096 > s" SCORES, 400},
                                    {"aten::relu", "s" SCORES " > p" SCORES, 750},
                                    {"aten::bmm", "p" SCORES " v" HEADS " > o" HEADS, 400},
                                    LINEAR("x", "a"),
                                    {UNARY("aten::_softmax", "a", "b")},
                                    LINEAR("b", "c")};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_true(saved_bytes("attention") == 0);
}

TEST_CASE(names_logits_made_for_every_position)
{
    const struct script_op ops[] = {{"aten::mm", "x:8192,512 w:512,65536 > y:8192,65536", 800}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 8});
    assert_contains(sql_text("SELECT summary FROM advice"), "8192 x 65536 logits");
    assert_near(saved_bytes("epilogue"), BIG_BYTES, 10);
    assert_near(sql_number("SELECT saved_ns FROM advice WHERE kind = 'epilogue'"), 776e3, 1);

    script_run((struct script){SCRIPT_OPS(ops), .batch = 8192});
    assert_lacks(sql_text("SELECT summary FROM advice WHERE session_id = 2"), "logits");
}

TEST_CASE(layout_names_a_copy_between_matmuls)
{
    const struct script_op ops[] = {{"MatMulV2", "x" BIG " wa:16384,16384 > a" BIG, 80000},
                                    {"TransData", "a" BIG " > b" BIG, 1500},
                                    {"MatMulV2", "b" BIG " wc:16384,16384 > c" BIG, 80000}};
    script_run((struct script){SCRIPT_OPS(ops), .device = "910B3"});
    assert_string_equal(sql_text("SELECT saved_ns FROM advice WHERE kind = 'layout'"), "1500000");
    assert_near(saved_bytes("layout"), 2 * BIG_BYTES, 1);
}

TEST_CASE(a_step_at_its_limit_is_told_so)
{
    const struct script_op ops[] = {LINEAR("x", "a"), LINEAR("a", "b")};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_string_equal(sql_text("SELECT count(*) FROM advice"), "0");
    assert_contains(sql_text("SELECT verdict FROM verdicts"), "near the device's limit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(fusion_saves_a_write_and_a_read_of_each_intermediate),
        TEST(waiting_for_a_result_is_no_work_of_the_hosts),
        TEST(fusion_is_scaled_to_measured_bytes),
        TEST(fusion_is_silent_where_intermediates_stay_in_l2),
        TEST(fusion_counts_them_at_level_gm),
        TEST(fusion_still_writes_what_backward_needs),
        TEST(fusion_joins_a_custom_transform_to_its_quantisation),
        TEST(fusion_finds_the_bias_that_a_convolution_adds_in_a_kernel_of_its_own),
        TEST(fusion_stops_at_a_matmul),
        TEST(epilogue_adds_only_what_fusion_leaves),
        TEST(epilogue_is_silent_before_a_reduction_or_a_second_reader),
        TEST(attention_claims_the_scores_before_fusion),
        TEST(attention_is_silent_without_a_softmax_or_after_weights),
        TEST(names_logits_made_for_every_position),
        TEST(layout_names_a_copy_between_matmuls),
        TEST(a_step_at_its_limit_is_told_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
