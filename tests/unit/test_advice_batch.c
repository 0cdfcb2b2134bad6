/* What depends on the batch size: the curve, and the rules for weights and the KV cache. */
#include "tests/support/script.h"
#include "tests/support/support.h"

static const double WEIGHT_BYTES = 16384.0 * 16384 * 2;
#define GEMV "aten::mm", "x:3,16384 w:16384,16384 > y:3,16384", 190

static double curve_bytes(int batch)
{
    return sql_number("SELECT bytes FROM batch_curve WHERE batch = %d", batch);
}

static const char *advice_of(const char *kind, const char *columns)
{
    return sql_text("SELECT %s FROM advice WHERE kind = '%s' ORDER BY priority", columns, kind);
}

TEST_CASE(weights_cross_once_whatever_the_batch)
{
    const struct script_op ops[] = {{GEMV}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 3});
    assert_string_equal(sql_text("SELECT group_concat(batch) FROM batch_curve"),
                        "1,2,3,4,8,16,32,64,128,256");
    assert_string_equal(sql_text("SELECT batch, note FROM batch_curve WHERE is_current"),
                        "3|this run");
    assert_near(curve_bytes(1), WEIGHT_BYTES, 1);
    assert_near(curve_bytes(64), WEIGHT_BYTES, 2);
    assert_contains(advice_of("batch", "priority, summary"), "1|Raise the batch from 3 to 256");
    assert_contains(advice_of("batch", "summary"), "times the throughput");
    assert_contains(advice_of("batch", "check_command"), "memprof sweep batch=3,256 --");
}

TEST_CASE(the_curve_passes_through_the_measurement)
{
    const struct script_op ops[] = {{GEMV, .read_mb = 600, .write_mb = 1}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 3});
    assert_string_equal(sql_text("SELECT bytes, basis FROM batch_curve WHERE batch = 3"),
                        "601000000|measured");
    assert_string_equal(sql_text("SELECT DISTINCT basis FROM batch_curve WHERE batch != 3"),
                        "estimated");
}

TEST_CASE(says_nothing_of_a_whole_step_that_is_mostly_unknown)
{
    const struct script_op ops[] = {{GEMV}, {"replayed_kernel", NULL, 5000}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 3});
    assert_string_equal(sql_text("SELECT count(*) FROM batch_curve"), "0");
    assert_string_equal(sql_text("SELECT count(*) FROM advice"), "0");
    assert_lacks(sql_text("SELECT verdict FROM verdicts"), "weights");
}

TEST_CASE(activations_spill_once_they_outgrow_l2)
{
    const struct script_op ops[] = {{"aten::sin", "x:256,1048576 > a:256,1048576", 380},
                                    {"aten::mm", "a:262144,1024 w:1024,1024 > b:262144,1024", 800}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 256});
    assert_near(curve_bytes(128), curve_bytes(256) / 2, 10);
    assert_true(curve_bytes(2) / 2 < curve_bytes(256) / 256 / 2);
}

static double time_growth_of_slow_kernel(int64_t blocks)
{
    const struct script_op ops[] = {
        {"aten::sin", "x:256,1048576 > a:256,1048576", 20000, .blocks = blocks}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 256});
    return sql_number("SELECT time_ns FROM batch_curve WHERE batch = 512") / 20000e3;
}

TEST_CASE(a_slow_kernel_with_few_blocks_takes_a_larger_batch_cheaply)
{
    assert_true(time_growth_of_slow_kernel(64) < 1.2);
    assert_contains(advice_of("batch", "summary"), "Raise the batch");
}

TEST_CASE(a_slow_kernel_that_fills_the_device_gains_nothing_from_a_larger_batch)
{
    assert_near(time_growth_of_slow_kernel(20000), 2, 1);
    assert_lacks(advice_of("batch", "summary"), "Raise the batch");
}

TEST_CASE(no_batch_is_recommended_that_would_not_fit)
{
    const struct script_op ops[] = {{GEMV}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 3, .peak_memory_mb = 10000});
    assert_string_equal(sql_text("SELECT max(batch) FROM batch_curve WHERE fits"), "16");
    assert_contains(advice_of("batch", "summary"), "from 3 to 16");
    assert_contains(advice_of("batch", "evidence"), "until memory is full");
}

TEST_CASE(a_peak_from_loading_the_weights_does_not_grow_with_the_batch)
{
    const struct script_op ops[] = {{GEMV}};
    script_run(
        (struct script){SCRIPT_OPS(ops), .batch = 3, .peak_memory_mb = 2 * WEIGHT_BYTES / 1e6});
    assert_near(sql_number("SELECT memory_bytes FROM batch_curve WHERE batch = 256"),
                2 * WEIGHT_BYTES, 5);
}

TEST_CASE(there_is_no_curve_without_shapes)
{
    const struct script_op ops[] = {{"kernel", NULL, 190, .read_mb = 500}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 3});
    assert_string_equal(sql_text("SELECT count(*) FROM batch_curve"), "0");
    assert_contains(sql_text("SELECT verdict FROM verdicts"), "needs the ops' shapes");
}

TEST_CASE(precision_halves_the_weights)
{
    const struct script_op ops[] = {{GEMV}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 3, .blocks = 4});
    assert_string_equal(advice_of("precision", "summary, saved_bytes / 10000000, saved_ns / 10000"),
                        "Store the weights in 8 bits instead of 16|107|37");
    assert_contains(advice_of("precision", "evidence"), "4 bits would save 1.61 GB");
}

TEST_CASE(fewer_bytes_save_no_time_while_the_host_sets_the_pace)
{
    const struct script_op ops[] = {{GEMV, .wait_us = 300}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 3, .blocks = 50});
    assert_near(sql_number("SELECT saved_percent FROM advice WHERE kind = 'precision'"), 50, 2);
    assert_true(sql_number("SELECT saved_ns FROM advice WHERE kind = 'precision'") < 100e3);
    assert_contains(sql_text("SELECT note FROM batch_curve WHERE batch = 1"), "launch-bound");
}

TEST_CASE(precision_is_silent_in_training)
{
    const struct script_op ops[] = {
        {GEMV}, {"aten::mm", "g:3,16384 w:16384,16384 > h:3,16384", 190, .phase = PHASE_BACKWARD}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 3});
    assert_string_equal(advice_of("precision", "summary"), "");
}

#define CACHE ":16,8,65536,64"
#define GROWN ":16,8,65537,64"
#define TOKEN ":16,8,1,64"
#define ATTEND                                                                                     \
    {                                                                                              \
        "aten::_scaled_dot_product_flash_attention",                                               \
            "q" TOKEN " kvk2" GROWN " kvv2" GROWN " > o" TOKEN, 750                                \
    }
static const double CACHE_BYTES = 2 * 16.0 * 8 * 65536 * 64 * 2;

TEST_CASE(kv_cache_flags_a_copy_in_every_step)
{
    const struct script_op ops[] = {{"aten::cat", "kvk" CACHE " k" TOKEN " > kvk2" GROWN, 750},
                                    {"aten::cat", "kvv" CACHE " v" TOKEN " > kvv2" GROWN, 750},
                                    ATTEND};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 16});
    assert_string_equal(advice_of("kv_cache", "summary"),
                        "Stop copying the KV cache in every step, in 2 places\n"
                        "Store the KV cache in 8 bits instead of 16");
    assert_near(sql_number("SELECT sum(saved_bytes) FROM advice WHERE kind != 'batch'"),
                2.5 * CACHE_BYTES, 3);
    assert_near(curve_bytes(32), 6 * CACHE_BYTES, 3);
}

#define SHARED_CACHE ":16,8,4,65536,64/33554432,4194304,0,64,1"
#define REPEATED ":16,32,65536,64"

TEST_CASE(kv_cache_flags_heads_that_are_repeated_for_attention)
{
    const struct script_op ops[] = {
        {"aten::clone", "kvk" SHARED_CACHE " > k:16,8,4,65536,64", 2000},
        {"aten::clone", "kvv" SHARED_CACHE " > v:16,8,4,65536,64", 2000},
        {"aten::_scaled_dot_product_flash_attention",
         "q:16,32,1,64 k" REPEATED " v" REPEATED " > o:16,32,1,64", 3000}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 16});
    assert_string_equal(advice_of("kv_cache", "summary"),
                        "Stop repeating the KV cache for each query head, in 1 place\n"
                        "Store the KV cache in 8 bits instead of 16");
    assert_contains(advice_of("kv_cache", "evidence"), "4 times over");
    assert_near(sql_number("SELECT max(saved_bytes) FROM advice WHERE kind = 'kv_cache'"),
                8 * CACHE_BYTES, 3);
}

TEST_CASE(kv_cache_is_silent_on_a_small_cache)
{
    const struct script_op ops[] = {{GEMV},
                                    {"aten::_scaled_dot_product_flash_attention",
                                     "q:3,8,1,64 kvk:3,8,512,64 kvv:3,8,512,64 > o:3,8,1,64", 9}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 3});
    assert_string_equal(advice_of("kv_cache", "summary"), "");
}

TEST_CASE(a_far_batch_is_stated_as_rough)
{
    const struct script_op ops[] = {{GEMV}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 3});
    assert_contains(advice_of("batch", "summary"), "for perhaps");
    assert_contains(advice_of("batch", "evidence"), "85 times the batch that ran");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(weights_cross_once_whatever_the_batch),
        TEST(the_curve_passes_through_the_measurement),
        TEST(says_nothing_of_a_whole_step_that_is_mostly_unknown),
        TEST(activations_spill_once_they_outgrow_l2),
        TEST(a_slow_kernel_with_few_blocks_takes_a_larger_batch_cheaply),
        TEST(a_slow_kernel_that_fills_the_device_gains_nothing_from_a_larger_batch),
        TEST(no_batch_is_recommended_that_would_not_fit),
        TEST(a_peak_from_loading_the_weights_does_not_grow_with_the_batch),
        TEST(there_is_no_curve_without_shapes),
        TEST(precision_halves_the_weights),
        TEST(fewer_bytes_save_no_time_while_the_host_sets_the_pace),
        TEST(precision_is_silent_in_training),
        TEST(kv_cache_flags_a_copy_in_every_step),
        TEST(kv_cache_flags_heads_that_are_repeated_for_attention),
        TEST(kv_cache_is_silent_on_a_small_cache),
        TEST(a_far_batch_is_stated_as_rough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
