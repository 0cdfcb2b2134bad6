/* What is in memory, in the real captures and traces that tests/data/memory/README.md lists. */
#include "tests/support/support.h"

#define OF_NEWEST " session_id = (SELECT max(id) FROM sessions)"

/* Of the workloads' Llama and ResNet-18. */
static const double LLAMA_PARAMETERS = 2 * 16000 * 768 + 4 * (4 * 768 * 768 + 3 * 768 * 2048);
static const double RESNET_PARAMETERS = 11689512;

static void unpack(const char *name)
{
    shell_ok("tar -xJf tests/data/memory/%s.tar.xz -C $SCRATCH", name);
}

static const char *import(const char *name)
{
    unpack(name);
    return shell_ok("memprof import $SCRATCH/%s 2>&1", name);
}

static double bytes_where(const char *condition)
{
    return sql_number("SELECT total(bytes) FROM memory WHERE %s AND" OF_NEWEST, condition);
}

static double bytes_of(const char *category)
{
    return bytes_where(format("category = '%s'", category));
}

static void check_peak(double true_bytes)
{
    assert_near(bytes_where("category != 'reserved'"), true_bytes, 0.01);
    assert_near(sql_number("SELECT peak_bytes FROM sessions ORDER BY id DESC"), true_bytes, 0);
    assert_near(sql_number("SELECT bytes FROM memory_timeline WHERE is_peak AND" OF_NEWEST),
                true_bytes, 0.01);
}

static void check_largest_batch(double true_batch)
{
    assert_near(sql_number("SELECT largest_batch FROM memory_peaks WHERE" OF_NEWEST), true_batch,
                10);
}

/* On one line, as the tests spell sentences. */
static const char *text_of(const char *command)
{
    return shell_ok("memprof %s | tr -s ' \\n' ' '", command);
}

TEST_CASE(training_with_autocast_has_weight_copies_moments_and_logits)
{
    import("train");
    check_peak(1938451456);
    check_largest_batch(26);
    assert_near(bytes_of("optimizer"), 2 * 4 * LLAMA_PARAMETERS, 2);
    assert_near(bytes_of("weight"), 4 * LLAMA_PARAMETERS + 2 * (LLAMA_PARAMETERS - 16000 * 768), 4);
    assert_near(bytes_where("layer = 'lm_head' AND category = 'optimizer'"), 8 * 16000 * 768, 2);
    assert_near(sql_number("SELECT max(gradient_bytes) FROM memory_timeline"), 4 * LLAMA_PARAMETERS,
                5);
    assert_string_equal(sql_text("SELECT kind, layer, shape FROM oversized_tensors"),
                        "logits|lm_head|[3072,16000]");
    assert_string_equal(sql_text("SELECT phase, higher_peak, keeps_activations FROM memory_peaks"),
                        "backward|NULL|0");
    assert_contains(text_of("report"), "The peak is 1.94 GB in the backward pass");
    assert_contains(shell_ok("memprof report --format json | tr -d ' \\n'"),
                    "\"memory\":{\"rank\":0,\"step_kind\":\"train\",\"bytes\":1938451456,");
    assert_contains(shell_ok("memprof report --show memory --format csv"), "\nlm_head,optimizer,");
}

TEST_CASE(generation_peaks_in_its_prefill_with_the_whole_cache)
{
    import("decode");
    check_peak(462439424);
    check_largest_batch(432);
    assert_near(bytes_of("kv_cache"), 2.0 * 4 * 32 * 320 * 768 * 2, 1);
    assert_near(bytes_of("weight"), 2 * LLAMA_PARAMETERS, 4);
    assert_near(bytes_where("category IN ('activation', 'gradient', 'optimizer')"), 0, 0);
    assert_string_equal(sql_text("SELECT count(*) FROM oversized_tensors"), "0");
}

TEST_CASE(the_curve_of_a_cnn_stops_where_memory_ends)
{
    import("cnn");
    check_peak(917964800);
    check_largest_batch(208);
    assert_near(bytes_of("optimizer"), 4 * RESNET_PARAMETERS, 3);
    assert_near(bytes_where("layer = 'conv1' AND category = 'activation'"), 32 * 64 * 112 * 112 * 4,
                1);
    assert_string_equal(sql_text("SELECT count(*) FROM oversized_tensors"), "0");
    assert_string_equal(sql_text("SELECT batch, fits FROM batch_curve WHERE batch >= 128"),
                        "128|1\n256|0");
    assert_near(sql_number("SELECT memory_bytes FROM batch_curve WHERE is_current"), 917964800,
                0.01);
    const char *curve = text_of("advise --show curve");
    assert_contains(curve, "The curve stops where memory ends: batch 256 would need");
    assert_lacks(curve, "does not fit");
    assert_lacks(curve, " 0 B");
}

TEST_CASE(attention_scores_and_unread_logits_are_named)
{
    import("prefill");
    check_peak(717599232);
    check_largest_batch(13);
    assert_string_equal(sql_text("SELECT kind, places, needed_bytes FROM oversized_tensors"),
                        "attention_scores|2|4718592\nlogits|1|64000");
}

TEST_CASE(a_higher_peak_outside_the_steps_is_explained)
{
    unpack("decode");
    shell_ok(
        "cd $SCRATCH; for log in decode/*.torch; do printf 'memory\\t600000000\\n' >> $log; done;"
        " memprof import decode");
    check_peak(600000000);
    assert_string_equal(sql_text("SELECT DISTINCT higher_peak, category FROM memory_peaks, memory"
                                 " WHERE basis = 'estimated'"),
                        "kv_cache|kv_cache");

    shell_ok("cd $SCRATCH; sed -i 's/^before.*/before\\t600000000/' decode/*.memory; memprof "
             "import decode");
    assert_near(bytes_where("category != 'reserved'"), 462439424, 0.01);
    assert_contains(text_of("report"), "own peak is 600 MB, while loading or in a step before");
}

TEST_CASE(a_step_that_was_given_up_is_not_the_peak)
{
    unpack("decode");
    shell_ok(
        "cd $SCRATCH; sed -i '0,/^end/s//abandoned\\nend/' decode/*.memory; memprof import decode");
    assert_string_equal(sql_text("SELECT higher_peak, bytes < 400e6 FROM memory_peaks"),
                        "warm-up|1");
}

TEST_CASE(the_buckets_of_data_parallel_training_are_gradients)
{
    import("ddp");
    check_peak(361883136);
    assert_near(bytes_where("category = 'gradient' AND basis = 'estimated'"),
                2 * 3 * 2049 * 2048 * 4, 1);
}

TEST_CASE(a_run_that_fails_shows_what_filled_it)
{
    assert_contains(import("oom_first"), "asked for 151 MB at layer model.layers.2.mlp");
    assert_true(bytes_of("activation") > 0.9 * bytes_where("1"));
    assert_contains(text_of("report"), "Activations take most");
    assert_contains(text_of("export --to html"), "activation</td><td>4.70 GB");
    assert_contains(text_of("report --by layer"), "DRAM traffic");
    assert_string_equal(sql_text("SELECT count(*) FROM batch_curve"), "0");

    import("oom_leak");
    assert_true(bytes_where("category = 'activation' AND basis = 'estimated'") > 3.9e9);
    assert_contains(text_of("report"), "Activations pile up from step to step");

    import("oom_load");
    assert_near(bytes_of("weight"), 4 * 4097 * 4096 * 4, 0);
    assert_contains(text_of("report"), "asked for 67.1 MB with 269 MB allocated, of 300 MB");

    import("oom_nothing");
    assert_contains(text_of("report"), "asked for 67.1 MB with 0 B allocated, of 30.0 MB");
}

TEST_CASE(a_trace_estimates_what_came_before_it)
{
    shell_ok("memprof import tests/data/memory/trace_mlp.json.gz");
    check_peak(487679488);
    assert_near(bytes_where("category = 'weight' AND basis = 'estimated'"), 3 * 2049 * 2048 * 4, 1);
    assert_near(bytes_of("optimizer"), bytes_of("weight"), 1);
    assert_near(bytes_where("category = 'activation' AND basis = 'measured'"),
                5.0 * 4096 * 2048 * 4, 1);

    shell_ok("memprof import tests/data/memory/trace_oom.json.gz");
    check_peak(4196712448);
    assert_contains(text_of("report --show memory"), "asked for 1.34 GB with 4.20 GB allocated.");
    assert_near(bytes_of("optimizer"), bytes_of("weight"), 1);
    assert_contains(text_of("report --show memory"), "gradient 0 B 0.0% estimated");

    shell_ok("memprof import tests/data/cases/00-control-shapes.json.gz");
    assert_contains(text_of("report --show memory"), "profile_memory=True");
    assert_string_equal(sql_text("SELECT peak_bytes FROM sessions WHERE id = 3"), "NULL");
}

TEST_CASE(ranks_keep_their_own_figures_through_a_merge)
{
    unpack("cnn");
    unpack("oom_load");
    shell_ok("cd $SCRATCH; memprof import --db a.db cnn && memprof import --db b.db oom_load &&"
             " memprof import a.db b.db");
    assert_string_equal(sql_text("SELECT rank, bytes, failed_bytes FROM memory_peaks"),
                        "0|917964800|NULL\n1|268500992|67108864");
    assert_contains(text_of("report --show memory"), "Out of memory on rank 1");
    assert_contains(text_of("report --show memory --rank 0"), "The peak on rank 0 is 918 MB");
    shell_ok("memprof rm 1");
    assert_string_equal(sql_text("SELECT count(*) FROM memory_block"), "0");
}

TEST_CASE(a_damaged_history_is_counted_and_a_cut_one_left_out)
{
    unpack("cnn");
    shell_ok("cd $SCRATCH; sed -i '/^segment/d; /^a/s/[0-9]*00$/99999999999999999/' cnn/*.memory;"
             " memprof import cnn && memprof report");
    assert_true(sql_number("SELECT value FROM counters WHERE name = 'lost_invalid_records'") > 0);
    assert_contains(text_of("report --show memory 2>&1"), "tensors may be missing");

    unpack("cnn");
    assert_contains(shell_ok("cd $SCRATCH; sed -i '/^end/d' cnn/*.memory; memprof import cnn 2>&1"),
                    "cut off or damaged");
    const char *text = text_of("report --show memory 2>&1");
    assert_contains(text, "What is in memory is unknown");
    assert_contains(text, "cut off or damaged");
    assert_lacks(text, "profile_memory");
}

TEST_CASE(a_failure_whose_record_is_cut_off_leaves_no_batch_that_fits)
{
    unpack("oom_first");
    shell_ok("cd $SCRATCH; sed -i '500,$d' oom_first/*.oom; memprof import oom_first");
    assert_string_equal(sql_text("SELECT failed_bytes, largest_batch FROM memory_peaks"),
                        "NULL|NULL");
    assert_contains(text_of("report"), "Rank 0 ran out of device memory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(training_with_autocast_has_weight_copies_moments_and_logits),
        TEST(generation_peaks_in_its_prefill_with_the_whole_cache),
        TEST(the_curve_of_a_cnn_stops_where_memory_ends),
        TEST(attention_scores_and_unread_logits_are_named),
        TEST(a_higher_peak_outside_the_steps_is_explained),
        TEST(a_step_that_was_given_up_is_not_the_peak),
        TEST(the_buckets_of_data_parallel_training_are_gradients),
        TEST(a_run_that_fails_shows_what_filled_it),
        TEST(a_trace_estimates_what_came_before_it),
        TEST(ranks_keep_their_own_figures_through_a_merge),
        TEST(a_damaged_history_is_counted_and_a_cut_one_left_out),
        TEST(a_failure_whose_record_is_cut_off_leaves_no_batch_that_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
