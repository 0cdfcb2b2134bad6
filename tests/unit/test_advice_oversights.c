/* Rules for common oversights: each fires on a step that has one, and not on its near misses. */
#include "tests/support/script.h"
#include "tests/support/support.h"

#define RUN(ops, ...) script_run((struct script){SCRIPT_OPS(ops), __VA_ARGS__})
#define NEWEST "session_id = (SELECT max(id) FROM sessions)"

static bool advises(const char *remedy)
{
    return sql_number("SELECT count(*) FROM actions WHERE remedy = '%s' AND " NEWEST, remedy) > 0;
}

static double figure(const char *remedy, const char *column)
{
    assert_true(advises(remedy));
    return sql_number("SELECT %s FROM actions WHERE remedy = '%s' AND " NEWEST, column, remedy);
}

static const char *words_of(const char *remedy)
{
    return sql_text("SELECT evidence || remedy FROM advice WHERE remedy_id = '%s' AND " NEWEST,
                    remedy);
}

#define TABLE ":4000000,64"
#define TABLE_BYTES 512e6

TEST_CASE(dense_gradients_of_a_large_table)
{
    struct script_op ops[] = {
        {"aten::embedding", "w" TABLE " i:8192 > x:8192,64", 10, "table"},
        {"aten::mm", "x:8192,64 w2:64,64 > y:8192,64", 10, "top"},
        {"aten::embedding_dense_backward", "dx:8192,64 i:8192 =4000000 > g" TABLE, 200, "table",
         .phase = PHASE_BACKWARD},
        {"aten::_fused_adam_",
         "w" TABLE " g" TABLE " m" TABLE " v" TABLE " > w" TABLE " m" TABLE " v" TABLE, 1400,
         .phase = PHASE_OPTIMIZER}};
    RUN(ops);
    assert_near(figure("sparse_gradients", "saved_bytes"), 8 * TABLE_BYTES, 15);
    assert_int_equal(figure("sparse_gradients", "priority"), 1);
    assert_contains(words_of("sparse_gradients"), "The optimizer then moves");
    assert_contains(words_of("sparse_gradients"), "need another optimizer");

    struct script_op update = ops[3];
    ops[3] = (struct script_op){"aten::add_", "w" TABLE " g" TABLE " > w" TABLE, 600,
                                .phase = PHASE_OPTIMIZER};
    RUN(ops);
    assert_lacks(words_of("sparse_gradients"), "another optimizer");

    ops[3] = update;
    ops[1].tensors = "x:8,64 w:64,4000000 > y:8,4000000"; /* tied to the output layer */
    ops[1].time_us = 300;
    RUN(ops);
    assert_false(advises("sparse_gradients"));

    ops[1].tensors = "x:8192,64 w2:64,64 > y:8192,64";
    ops[2].tensors = "dx:3000000,64 i:3000000 =4000000 > g" TABLE; /* most rows are in use */
    ops[2].time_us = 500;
    RUN(ops);
    assert_false(advises("sparse_gradients"));
}

TEST_CASE(clipping_before_a_fused_optimizer_is_no_work_for_a_compiler)
{
    struct script_op ops[] = {
        {"aten::mm", "x:4000000,8 dy:8,64 > g" TABLE, 300, .phase = PHASE_BACKWARD},
        {"aten::_foreach_mul_", "g" TABLE " > g" TABLE, 400, .phase = PHASE_OPTIMIZER},
        {"aten::_fused_adam_",
         "w" TABLE " g" TABLE " m" TABLE " v" TABLE " > w" TABLE " m" TABLE " v" TABLE, 1400,
         .phase = PHASE_OPTIMIZER}};
    RUN(ops);
    assert_false(advises("compile"));
}

#define WORK                                                                                       \
    {                                                                                              \
        "aten::mm", "x:8192,4096 w:4096,4096 > y:8192,4096", 4000                                  \
    }

TEST_CASE(uploads_from_pageable_memory)
{
    struct script_op ops[] = {
        {COPY_FROM_PAGEABLE, NULL, 5000, .kind = TASK_MEMCPY, .message_mb = 50}, WORK};
    RUN(ops);
    assert_near(figure("pin_memory", "saved_ns"), 4e6, 2); /* 10 GB/s become 50 */
    assert_contains(words_of("pin_memory"), "They come from pageable memory");
    ops[0].name = COPY_FROM_PINNED;
    RUN(ops);
    assert_false(advises("pin_memory"));

    ops[0].name = COPY_TO_DEVICE;
    RUN(ops);
    assert_contains(words_of("pin_memory"), "suggests pageable memory");
    RUN(ops, .device = "T4"); /* whose link gives little more */
    assert_false(advises("pin_memory"));
}

#define ROWS ":32768,2048"
#define COLUMNS ROWS "/4096,1"
#define DENSE ROWS "/2048,1"

TEST_CASE(copies_that_no_reader_needs)
{
    struct script_op ops[] = {{"aten::mm", "x:32768,512 w:512,4096 > a:32768,4096", 300},
                              {"aten::clone", "a" COLUMNS " > b" DENSE, 160},
                              {"aten::silu", "b" DENSE " > c" DENSE, 100}};
    RUN(ops);
    assert_near(figure("drop_copies", "saved_bytes"), 268e6, 15);
    ops[2] = (struct script_op){"gate_kernel", NULL, 100, .read_mb = 134, .write_mb = 134};
    RUN(ops);
    assert_contains(words_of("drop_copies"), "pass the kernel the stride");

    const struct script_op readers_that_need_it[] = {
        {"aten::silu_", "b" DENSE " > b" DENSE, 100},
        {"aten::_softmax", "b" DENSE " > c" DENSE, 100},
        {"aten::silu", "b:67108864/1 > c:67108864/1", 100}};
    for (size_t i = 0; i < sizeof readers_that_need_it / sizeof *readers_that_need_it; i++) {
        ops[2] = readers_that_need_it[i];
        RUN(ops);
        assert_false(advises("drop_copies"));
    }
}

#define IMAGE ":64,256,64,64"
#define FIRST IMAGE "/1048576,4096,64,1"
#define LAST IMAGE "/1048576,1,16384,256"

TEST_CASE(channels_last_only_where_it_is_missing_and_kept)
{
    struct script_op ops[] = {{"aten::convolution", "x" FIRST " w:256,256,3,3 > a" FIRST, 400},
                              {"nhwcToNchwKernel", SAME_CALL, 130},
                              {"aten::native_batch_norm", "a" FIRST " > b" FIRST, 150}};
    RUN(ops);
    assert_near(figure("channels_last", "saved_ns"), 130e3, 5);
    ops[2].name = "aten::native_group_norm";
    RUN(ops);
    assert_false(advises("channels_last"));
    ops[2].name = "aten::native_batch_norm";
    ops[0].tensors = "x" LAST " w:256,256,3,3 > a" LAST;
    RUN(ops);
    assert_false(advises("channels_last"));
    assert_false(advises("default_format"));
}

TEST_CASE(a_layer_gains_what_its_action_does)
{
    struct script_op ops[] = {{"aten::convolution", "x" FIRST " w:256,256,3,3 > a" FIRST, 400},
                              {"nhwcToNchwKernel", SAME_CALL, 130}};
    RUN(ops);
    assert_contains(sql_text("SELECT sentence FROM heaviest_layers"), "about 132 MB of its 538 MB");
}

TEST_CASE(the_report_leads_with_an_action_and_with_the_basis_of_most_bytes)
{
    struct script_op ops[] = {
        {"aten::convolution", "x" FIRST " w:256,256,3,3 > a" FIRST, 400, .read_mb = 990},
        {"nhwcToNchwKernel", SAME_CALL, 130, .read_mb = 990},
        {"Memcpy DtoH", NULL, 20, .kind = TASK_MEMCPY, .message_mb = 20}};
    RUN(ops);
    assert_string_equal(sql_text("SELECT basis FROM step_kinds WHERE is_main"), "estimated");
    assert_contains(shell_ok("memprof report"), "a step, measured (1.0% estimated);");
    assert_contains(shell_ok("memprof report | sed '/LAYER/q'"), "Try first");
}

TEST_CASE(channels_last_that_each_norm_undoes)
{
    const struct script_op ops[] = {{"aten::clone", "x" LAST " > a" FIRST, 1},
                                    {"direct_copy_kernel", SAME_CALL, 420},
                                    {"aten::native_group_norm", "a" FIRST " > b" FIRST, 150},
                                    {"aten::convolution", "b" FIRST " w:256,256,3,3 > c" LAST, 500},
                                    {"direct_copy_kernel", SAME_CALL, 400}};
    RUN(ops);
    assert_contains(words_of("default_format"), "for native_group_norm");
    assert_in_range(figure("default_format", "saved_ns"), 400e3, 600e3);
}

TEST_CASE(experts_that_are_gathered_for_each_token)
{
    struct script_op ops[] = {{"aten::index", "w:8,4096,2048 i:64 > a:64,4096,2048", 600},
                              {"aten::bmm", "a:64,4096,2048 x:64,2048,1 > y:64,4096,1", 400}};
    RUN(ops);
    /* The copy is written and read, and the stack is still read once. */
    assert_near(figure("grouped_experts", "saved_bytes"), 2 * 64 * 4096 * 2048 * 2.0, 10);
    ops[0].tensors = "w:1000000,2048 i:262144 > a:262144,2048"; /* rows of a table */
    ops[0].time_us = 900;
    RUN(ops);
    assert_false(advises("grouped_experts"));
}

#define CACHE ":32,8,2048,128"

TEST_CASE(beams_that_reorder_their_cache_outside_any_module)
{
    struct script_op ops[] = {
        {"aten::_scaled_dot_product_flash_attention",
         "q:32,8,1,128 kv1" CACHE " kv2" CACHE " > y:32,8,1,128", 120},
        {"aten::index_select", "kv1" CACHE " =0 i:32 > k" CACHE, 120, OUTSIDE_MODULES}};
    RUN(ops);
    assert_near(figure("kv_shared_beams", "saved_bytes"), 268e6, 15);
    assert_contains(sql_text("SELECT verdict FROM verdicts"), "% outside any module");
    assert_contains(sql_text("SELECT verdict FROM verdicts"), "index_select");
    ops[1].tensors = "other" CACHE " =0 i:32 > k" CACHE;
    RUN(ops);
    assert_false(advises("kv_shared_beams"));
}

TEST_CASE(beams_are_the_samples_of_a_search)
{
    struct script_op ops[] = {
        {"aten::_scaled_dot_product_flash_attention",
         "q:32,8,1,128 kv1" CACHE " kv2" CACHE " > y:32,8,1,128", 120},
        {"aten::mm", "y:32,1024 w:1024,32000 > logits:32,32000", 30},
        {"aten::add", "logits:8,4,32000 scores:8,4,1 > sums:8,4,32000", 5, OUTSIDE_MODULES}};
    RUN(ops);
    assert_int_equal(sql_number("SELECT samples FROM step_kinds WHERE is_main"), 32);
}

#define PAGES ":32,128,16,1024"

TEST_CASE(pages_of_a_cache_that_are_joined_for_attention)
{
    struct script_op ops[] = {{"aten::index", "pool:8192,16,1024 table:32,128 > k" PAGES, 120},
                              {"aten::_scaled_dot_product_flash_attention",
                               "q:32,8,1,128 k" CACHE " k" CACHE " > y:32,8,1,128", 120}};
    RUN(ops);
    const char *count = "SELECT count(*) FROM advice WHERE rule = 'kv_gather' AND " NEWEST;
    assert_int_equal(sql_number("%s", count), 1);
    ops[1] = (struct script_op){"aten::sum", "k" PAGES " > y:32", 120};
    RUN(ops);
    assert_int_equal(sql_number("%s", count), 0);
}

#define HEADS ":8,16,1024,64"

TEST_CASE(stalls_before_cudnn_attention)
{
    struct script_op ops[] = {WORK,
                              {"aten::_scaled_dot_product_cudnn_attention",
                               "q" HEADS " k" HEADS " v" HEADS " > o" HEADS, 200,
                               .wait_us = 50000}};
    RUN(ops);
    assert_near(figure("static_shapes", "saved_ns"), 50e6, 2);
    assert_int_equal(figure("static_shapes", "priority"), 1);
    ops[1] = (struct script_op){"aten::convolution", "x" FIRST " w3:256,256,3,3 > a" FIRST, 400,
                                .wait_us = 50000}; /* whose shapes never change */
    RUN(ops);
    assert_false(advises("static_shapes"));
}

TEST_CASE(stalls_for_convolutions_and_compiled_kernels_of_new_shapes)
{
    struct script_op ops[] = {
        WORK,
        {"aten::convolution", "i:8,64,9#,96 w3:64,64,3,3 > a:8,64,9#,96", 400, .wait_us = 50000}};
    RUN(ops);
    assert_contains(words_of("static_shapes"), "cudnn.benchmark");
    ops[1].name = "triton_poi_fused_add_0"; /* too short a stall for a compiler */
    RUN(ops);
    assert_false(advises("static_shapes"));
    ops[1].wait_us = 2e6;
    RUN(ops);
    assert_contains(words_of("static_shapes"), "TORCH_LOGS=recompiles");
}

TEST_CASE(a_graph_that_backward_never_uses)
{
    struct script_op ops[] = {
        {"aten::mm", "x:8192,1024 w:1024,1024 > a:8192,1024", 50, .is_tracked = true},
        {"aten::gelu", "a:8192,1024 > b:8192,1024", 20, .is_tracked = true},
        {"aten::mm", "b:8192,1024 w2:1024,1024 > c:8192,1024", 50, .is_tracked = true}};
    RUN(ops);
    assert_contains(words_of("no_grad"), "about 33.6 MB");
    ops[2].phase = PHASE_BACKWARD;
    RUN(ops);
    assert_false(advises("no_grad"));
    ops[2].phase = PHASE_FORWARD;
    ops[0].is_tracked = ops[1].is_tracked = ops[2].is_tracked = false;
    RUN(ops);
    assert_false(advises("no_grad"));
    ops[1] = (struct script_op){"aten::_to_copy", "w3:1024,1024 > w2:1024,1024", 5,
                                .is_tracked = true}; /* as autocast does under no_grad */
    RUN(ops);
    assert_false(advises("no_grad"));
}

TEST_CASE(matmuls_in_32_bits)
{
    struct script_op ops[] = {WORK};
    ops[0].time_us = 6000; /* 46 TFLOP/s */
    RUN(ops, .is_float32 = true);
    assert_in_range(figure("tf32", "saved_ns"), 4.5e6, 5.5e6);
    assert_true(figure("bf16_autocast", "saved_ns") > figure("tf32", "saved_ns"));
    assert_true(figure("tf32", "changes = 'results'"));
    RUN(ops);
    assert_false(advises("tf32") || advises("bf16_autocast"));

    ops[0].time_us = 1200; /* beyond the FP32 peak */
    RUN(ops, .is_float32 = true);
    assert_false(advises("tf32"));
    assert_true(advises("bf16_autocast"));
    ops[0].time_us = 25000;
    RUN(ops, .is_float32 = true, .device = "V100");
    assert_false(advises("tf32") || advises("bf16_autocast"));
    assert_true(advises("fp16_autocast"));
}

TEST_CASE(the_last_token_is_not_enough_for_a_loss)
{
    struct script_op ops[] = {{"aten::mm", "x:4096,1024 w:1024,64000 > a:4096,64000", 900},
                              {"aten::argmax", "a:4,64000/65536000,1 > t:4", 10}};
    RUN(ops, .batch = 4);
    assert_true(advises("last_token_logits"));
    ops[1] = (struct script_op){"aten::_log_softmax", "a:4096,64000 > p:4096,64000", 500};
    RUN(ops, .batch = 4);
    assert_false(advises("last_token_logits"));
    assert_true(advises("fused_loss"));
}

TEST_CASE(a_masked_language_model_needs_more_than_its_last_token)
{
    struct script_op ops[] = {{"aten::mm", "x:4096,1024 w0:1024,1024 > h:4096,1024", 20},
                              {"aten::gelu", "h:4096,1024 > g:4096,1024", 10},
                              {"aten::native_layer_norm", "g:4096,1024 > n:4096,1024", 10},
                              {"aten::mm", "n:4096,1024 w:1024,64000 > a:4096,64000", 900}};
    RUN(ops, .batch = 4);
    assert_false(advises("last_token_logits"));
    ops[1] = (struct script_op){"aten::add", "h:4096,1024 x:4096,1024 > g:4096,1024", 10};
    RUN(ops, .batch = 4);
    assert_true(advises("last_token_logits"));
}

TEST_CASE(max_autotune_must_gain_a_tenth_of_the_step)
{
    struct script_op ops[] = {{"aten::mm", "x:65536,256 w1:256,4096 > a:65536,4096", 400},
                              {"aten::gelu", "a:65536,4096 > b:65536,4096", 400},
                              {"aten::mm", "b:65536,4096 w2:4096,256 > c:65536,256", 400}};
    RUN(ops);
    assert_true(advises("max_autotune"));
    ops[2] = (struct script_op){"aten::mm", "b:65536,4096 w2:4096,4096 > c:65536,4096", 8000};
    RUN(ops);
    assert_false(advises("max_autotune"));
    assert_contains(words_of("max_autotune"), "epilogues"); /* the finding stays */
    assert_contains(sql_text("SELECT verdict FROM verdicts WHERE " NEWEST), "would gain much");
}

#define SCORES ":128,1024,1024"

TEST_CASE(attention_that_fell_back_is_not_told_to_call_itself)
{
    struct script_op ops[] = {{"aten::bmm", "q:128,1024,64 k:128,64,1024 > s" SCORES, 150},
                              {"aten::_softmax", "s" SCORES " > p" SCORES, 250},
                              {"aten::bmm", "p" SCORES " v:128,1024,64 > o:128,1024,64", 150}};
    RUN(ops);
    assert_true(advises("fused_attention"));
    ops[1].name = "aten::_safe_softmax";
    RUN(ops);
    assert_false(advises("fused_attention"));
    assert_true(advises("attention_backend"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(dense_gradients_of_a_large_table),
        TEST(uploads_from_pageable_memory),
        TEST(copies_that_no_reader_needs),
        TEST(channels_last_only_where_it_is_missing_and_kept),
        TEST(channels_last_that_each_norm_undoes),
        TEST(experts_that_are_gathered_for_each_token),
        TEST(beams_that_reorder_their_cache_outside_any_module),
        TEST(stalls_before_cudnn_attention),
        TEST(a_graph_that_backward_never_uses),
        TEST(matmuls_in_32_bits),
        TEST(the_last_token_is_not_enough_for_a_loss),
        TEST(attention_that_fell_back_is_not_told_to_call_itself),
        TEST(a_masked_language_model_needs_more_than_its_last_token),
        TEST(max_autotune_must_gain_a_tenth_of_the_step),
        TEST(clipping_before_a_fused_optimizer_is_no_work_for_a_compiler),
        TEST(a_layer_gains_what_its_action_does),
        TEST(the_report_leads_with_an_action_and_with_the_basis_of_most_bytes),
        TEST(beams_are_the_samples_of_a_search),
        TEST(pages_of_a_cache_that_are_joined_for_attention),
        TEST(stalls_for_convolutions_and_compiled_kernels_of_new_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
