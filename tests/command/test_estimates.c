/* Estimates from real traces and dumps, against counters and against another tool. */
#include "collectors/input/csv.h"
#include "schema/util/memory.h"
#include "tests/support/support.h"
#include "tests/support/truth.h"

static void import(const char *name)
{
    shell_ok("memprof import '%s'", shared_path(name));
}

static double newest_step(const char *figure)
{
    return sql_number("SELECT %s FROM step_kinds WHERE is_main ORDER BY session_id DESC", figure);
}

TEST_CASE(reference_traces_come_within_15_percent_of_the_counters)
{
    static const struct {
        const char *name;
        int batch;
    } workloads[] = {{"resnet", 128}, {"decode", 1}, {"decode_cached", 16},
                     {"prefill", 4},  {"train", 64}, {"prefill_plain_attention", 4}};
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        import(format("reference/traces/%s.pt.trace.json.gz", workloads[i].name));
        assert_near(newest_step("read_bytes + write_bytes"),
                    true_bytes(workloads[i].name, workloads[i].batch, "eager"), 15);
        assert_int_equal(newest_step("samples"), workloads[i].batch);
        assert_int_equal(newest_step("basis = 'estimated' AND unknown_op_share = 0"), 1);
    }
}

TEST_CASE(finds_the_weights_and_the_kv_cache_of_a_decode_step)
{
    import("reference/traces/decode_cached.pt.trace.json.gz");
    assert_near(newest_step("weight_bytes"), 2.47e9, 1);
    assert_near(sql_number("SELECT sum(bytes) FROM op_tensors WHERE role = 'kv_cache'"),
                3 * 1.074e9, 1);
}

enum { NAME, M, N, K, BATCH, GFLOP, MIB };

static const struct csv_column gemm_columns[] = {
    [NAME] = {{"name"}, true},
    [M] = {{"param: M"}, true},
    [N] = {{"param: N"}, true},
    [K] = {{"param: K"}, true},
    [BATCH] = {{"param: B"}, true},
    [GFLOP] = {{"GFLOPS_first"}, true},
    [MIB] = {{"Data Moved (MB)_first"}, true},
};

static void check_gemm(const struct csv *row)
{
    const char *where = format("FROM ops WHERE name = '%s' AND matmul_m = %s AND matmul_n = %s"
                               " AND matmul_k = %s AND matmul_batch = %s",
                               csv_text(row, NAME), csv_text(row, M), csv_text(row, N),
                               csv_text(row, K), csv_text(row, BATCH));
    assert_near(sql_number("SELECT avg(flops) %s", where), strtod(csv_text(row, GFLOP), NULL) * 1e9,
                1);
    assert_near(sql_number("SELECT avg(tensor_bytes) %s", where),
                strtod(csv_text(row, MIB), NULL) * (1 << 20), 1);
}

TEST_CASE(gemm_figures_agree_with_tracelens)
{
    static const char *const traces[] = {"bert_small_h100", "compile_triton_mi300", "qwen05b_h100"};
    for (size_t i = 0; i < COUNT_OF(traces); i++) {
        import(format("public/kineto/%s.json.gz", traces[i]));
        const struct csv_layout layout = {gemm_columns, COUNT_OF(gemm_columns)};
        struct csv *csv =
            csv_open(shared_path(format("public/kineto/tracelens-expected/%s.GEMM.csv", traces[i])),
                     &layout, NULL);
        int rows = 0;
        for (; csv_next(csv); rows++)
            check_gemm(csv);
        struct error error;
        assert_true(csv_close(csv, NULL, &error));
        assert_true(rows >= 3);
    }
}

TEST_CASE(an_ascend_dump_is_estimated_op_by_op)
{
    import("public/ascend/pt-llm-train");
    assert_int_equal(newest_step("unknown_op_share = 0 AND level = 'gm'"), 1);
    assert_near(sql_number("SELECT max(read_bytes) FROM tasks WHERE name LIKE '%%GatherV2'"),
                4096 * 1024 * 2, 1);
    assert_int_equal(sql_number("SELECT max(read_bytes) FROM tasks WHERE name LIKE '%%ZerosLike'"),
                     0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(reference_traces_come_within_15_percent_of_the_counters),
        TEST(finds_the_weights_and_the_kv_cache_of_a_decode_step),
        TEST(gemm_figures_agree_with_tracelens),
        TEST(an_ascend_dump_is_estimated_op_by_op),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
