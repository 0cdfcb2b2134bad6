/* What a compiler does besides fusing chains, and the range of its gain. */
#include "tests/support/builder.h"
#include "tests/support/sample.h"
#include "tests/support/script.h"
#include "tests/support/support.h"

/* Far more than L2 holds. */
#define IMAGES ":64,64,256,256"
#define ROWS ":32768,8192"
static const double BIG_BYTES = 2.0 * 64 * 64 * 256 * 256;

/* Two ops that fuse, which saves a write and a read, so that compiling is advised. */
#define CHAIN                                                                                      \
    {"aten::sin", "p" ROWS " > q" ROWS, 400},                                                      \
    {                                                                                              \
        "aten::cos", "q" ROWS " > r" ROWS, 400                                                     \
    }
#define CONVOLUTION(in, out)                                                                       \
    {                                                                                              \
        "aten::convolution", in IMAGES " w" out ":64,64,1,1 > " out IMAGES, 400                    \
    }

static double of_action(const char *remedy, const char *figure)
{
    return sql_number("SELECT total(%s) FROM actions WHERE remedy = '%s'"
                      " AND session_id = (SELECT max(id) FROM sessions)",
                      figure, remedy);
}

static double of_compile(const char *figure)
{
    return of_action("compile", figure);
}

#define RUN(ops, ...) script_run((struct script){SCRIPT_OPS(ops), __VA_ARGS__})

TEST_CASE(the_range_of_a_plain_chain_is_its_margin_and_every_output_shows_it)
{
    const struct script_op ops[] = {CHAIN};
    RUN(ops);
    double margin_bytes = 0.04 * 4 * BIG_BYTES;
    assert_near(of_compile("saved_bytes_low"), 2 * BIG_BYTES - margin_bytes, 3);
    assert_near(of_compile("saved_bytes_high"), 2 * BIG_BYTES + margin_bytes, 3);
    assert_contains(shell_ok("memprof advise"), "Range: Depending on the compiler, it saves 9");
    assert_contains(shell_ok("memprof report"), "(range");

    const struct script_op fused[] = {{"inductor::triton_poi_fused_0", "p" ROWS " > r" ROWS, 400}};
    RUN(fused);
    assert_contains(shell_ok("memprof diff 1 2"), "is within it");
    assert_near(atof(json_at(shell_ok("memprof diff 1 2 --format json"),
                             "$.predictions[0].predicted_bytes_high")),
                margin_bytes - 2 * BIG_BYTES, 3);
}

static double saved_in_squeeze_excite(const char *activation)
{
    const struct script_op ops[] = {
        CHAIN,
        CONVOLUTION("x", "a"),
        {"aten::native_batch_norm", "a" IMAGES " > b" IMAGES, 400},
        {activation, "b" IMAGES " > c" IMAGES, 400},
        {"aten::mean", "c" IMAGES " > m:64,64,1,1", 200},
        {"aten::convolution", "m:64,64,1,1 w:64,64,1,1 > s:64,64,1,1", 5},
        {"aten::mul", "s:64,64,1,1 c" IMAGES " > d" IMAGES, 400},
        CONVOLUTION("d", "e")};
    RUN(ops);
    return of_compile("saved_bytes") - 2 * BIG_BYTES;
}

TEST_CASE(squeeze_excite_reads_its_input_again_and_silu_widens_it)
{
    /* Only BatchNorm's result goes. The mean still reads the activation's. */
    assert_near(saved_in_squeeze_excite("aten::relu"), 2 * BIG_BYTES, 5);
    /* That one is then written and read twice at double the size. */
    assert_near(-saved_in_squeeze_excite("aten::silu"), BIG_BYTES, 10);
}

TEST_CASE(a_reduction_along_rows_joins_its_chain)
{
    const struct script_op ops[] = {{"aten::pow", "x" ROWS " > a" ROWS, 400},
                                    {"aten::mean", "a" ROWS " > m:32768,1", 200}};
    RUN(ops);
    assert_near(of_compile("saved_bytes"), 2 * BIG_BYTES, 3);
}

TEST_CASE(a_lone_op_gains_by_working_in_place_where_one_tensor_fits_in_l2_and_two_do_not)
{
    const struct script_op ops[] = {{"aten::sin", "p:4096,8192 > q:4096,8192", 60},
                                    {"aten::cos", "q:4096,8192 > r:4096,8192", 60},
                                    {"aten::mm", "x:8192,256 w:256,1024 > a:8192,1024", 20},
                                    {"aten::gelu", "a:8192,1024 > b:8192,1024", 20},
                                    {"aten::mm", "b:8192,1024 w2:1024,256 > y:8192,256", 20}};
    RUN(ops, .blocks = 4);
    assert_true(sql_number("SELECT total(saved_bytes) FROM action_places WHERE remedy = 'compile'"
                           " AND summary LIKE '%%other kernels'") > 4 * 4e6);
}

TEST_CASE(a_compilers_kernel_has_none_of_an_ops_temporaries)
{
    const double mb = BIG_BYTES / 1e6;
    const struct script_op ops[] = {
        {"aten::sin", "x" ROWS " > a" ROWS, 400, .read_mb = mb, .write_mb = mb},
        {"aten::_safe_softmax", "a" ROWS " > b" ROWS, 400, .read_mb = mb, .write_mb = mb},
        {"where", SAME_CALL, 400, .read_mb = mb, .write_mb = mb}};
    RUN(ops);
    assert_near(of_compile("saved_bytes"), 4 * BIG_BYTES, 5);
}

TEST_CASE(padding_a_slow_matmul_adds_traffic_and_saves_time)
{
    const struct script_op ops[] = {CHAIN,
                                    {"aten::mm", "x:8192,8192 w:8192,32769 > y:8192,32769", 40000}};
    RUN(ops);
    assert_near(2 * BIG_BYTES - of_compile("saved_bytes"), 2 * BIG_BYTES, 5);
    assert_true(of_compile("saved_ns") > 30e6 && of_compile("saved_bytes_low") < 0);
    assert_contains(shell_ok("memprof advise"), "or adds up to");
    assert_contains(
        sql_text("SELECT summary FROM action_places WHERE remedy = 'compile' ORDER BY id LIMIT 1"),
        "Fuse sin, cos");
}

TEST_CASE(a_matmul_with_few_rows_is_not_padded)
{
    const struct script_op ops[] = {CHAIN, {"aten::mm", "x:8,8192 w:8192,32769 > y:8,32769", 4000}};
    RUN(ops);
    assert_near(of_compile("saved_bytes"), 2 * BIG_BYTES, 5);
}

TEST_CASE(compiling_drops_the_transposes_around_convolutions)
{
    struct builder *b = builder_begin("step");
    *writer_device(b->writer) = *device_find("h100");
    b->task.duration_ns = 1000000;
    b->task.step_mark = 1;
    uint32_t call =
        builder_op(b, "aten::convolution",
                   "float16[64,64,256,256] float16[64,64,3,3] -> float16[64,64,256,256]");
    builder_task(b, "nchwToNhwcKernel", NULL, BIG_BYTES, BIG_BYTES);
    b->task.op_id = call;
    builder_task(b, "fprop", NULL, BIG_BYTES, BIG_BYTES);
    for (int i = 0; i < 2; i++) {
        builder_op(b, "aten::sin", "float16[64,64,256,256]");
        builder_task(b, "sin", NULL, BIG_BYTES, BIG_BYTES);
    }
    builder_end(b);
    assert_near(of_compile("saved_bytes"), 4 * BIG_BYTES, 5);
    assert_true(of_compile("saved_bytes_low") < 2 * BIG_BYTES);
}

static double lowest_with_attention(const char *layer, const char *causal)
{
#define HEADS ":8,16,4096,64"
    const struct script_op ops[] = {
        CHAIN,
        {"aten::_scaled_dot_product_flash_attention",
         format("a" HEADS " k" HEADS " v" HEADS " =0.0 =%s > o" HEADS, causal), 4000, layer}};
    RUN(ops);
    return of_compile("saved_bytes_low");
}

TEST_CASE(the_mask_that_transformers_adds_lowers_the_range)
{
    const double pairs = 8.0 * 4096 * 4096;
    double plain = lowest_with_attention("attn:Attention", "False");
    assert_true(plain > BIG_BYTES);
    assert_near(plain - lowest_with_attention("attn:AnyAttention", "True"), 2 * 2 * pairs, 3);
    assert_near(plain - lowest_with_attention("attn:AnyAttention", "False"), 4 * 4 * 16 * pairs, 5);
    assert_string_equal(sql_text("SELECT group_concat(session_id) FROM actions WHERE risk NOT NULL"
                                 " AND remedy = 'compile'"),
                        "2,3");
}

TEST_CASE(at_best_backward_recomputes_what_forward_saved)
{
    const struct script_op ops[] = {
        {"aten::sin", "x" ROWS " > a" ROWS, 400},
        {"aten::cos", "a" ROWS " > b" ROWS, 400},
        {"aten::mul", "a" ROWS " g" ROWS " > h" ROWS, 600, .phase = PHASE_BACKWARD}};
    RUN(ops);
    assert_near(of_compile("saved_bytes"), BIG_BYTES, 5);
    assert_near(of_compile("saved_bytes_high"), (2 + 0.04 * 7) * BIG_BYTES, 5);
}

TEST_CASE(autotuning_and_other_compilers_may_gain_nothing)
{
    const struct script_op ops[] = {CHAIN,
                                    {"aten::mm", "x" ROWS " w:8192,8192 > a" ROWS, 6000},
                                    {"aten::relu", "a" ROWS " > b" ROWS, 1500}};
    RUN(ops);
    assert_true(of_action("max_autotune", "saved_bytes_low") == of_compile("saved_bytes_low"));
    assert_near(of_action("max_autotune", "saved_bytes_high") - of_compile("saved_bytes_high"),
                2 * BIG_BYTES, 5);

    const struct script_op ascend[] = {{"Sin", "a:64,2048 > b:64,2048", 4},
                                       {"Cos", "b:64,2048 > c:64,2048", 4}};
    RUN(ascend, .device = "910B3");
    assert_true(of_compile("saved_bytes_low = 0") == 1);
    assert_near(of_compile("saved_bytes_high"), 2 * 64 * 2048 * 2, 1);
}

TEST_CASE(folding_batch_norm_alone_leaves_a_pass_for_the_bias)
{
    const struct script_op plain[] = {CONVOLUTION("x", "a"),
                                      {"aten::native_batch_norm", "a" IMAGES " > b" IMAGES, 400}};
    RUN(plain);
    assert_true(of_action("fold_batch_norm", "saved_bytes") < BIG_BYTES / 5);
    assert_near(of_action("fused_epilogue", "saved_bytes"), 2 * BIG_BYTES, 3);

    const struct script_op biased[] = {
        {"aten::convolution", "x" IMAGES " w:64,64,1,1 wb:64 > a" IMAGES, 400},
        {"elementwise_kernel<CUDAFunctor_add>", SAME_CALL, 400},
        plain[1]};
    RUN(biased);
    assert_near(of_action("fold_batch_norm", "saved_bytes"), 2 * BIG_BYTES, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_range_of_a_plain_chain_is_its_margin_and_every_output_shows_it),
        TEST(squeeze_excite_reads_its_input_again_and_silu_widens_it),
        TEST(a_reduction_along_rows_joins_its_chain),
        TEST(a_lone_op_gains_by_working_in_place_where_one_tensor_fits_in_l2_and_two_do_not),
        TEST(a_compilers_kernel_has_none_of_an_ops_temporaries),
        TEST(padding_a_slow_matmul_adds_traffic_and_saves_time),
        TEST(a_matmul_with_few_rows_is_not_padded),
        TEST(compiling_drops_the_transposes_around_convolutions),
        TEST(the_mask_that_transformers_adds_lowers_the_range),
        TEST(at_best_backward_recomputes_what_forward_saved),
        TEST(autotuning_and_other_compilers_may_gain_nothing),
        TEST(folding_batch_norm_alone_leaves_a_pass_for_the_bias),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
