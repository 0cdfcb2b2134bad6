/* Paths, intermediates and matmul tiles, against figures worked out from the chips' sizes. */
#include "tests/support/builder.h"
#include "tests/support/support.h"
#include "tests/support/tmux.h"

#define ASCEND_COLUMNS                                                                             \
    "Name,Type,Accelerator Core,Start Time(us),Duration(us),Input Shapes,Input Data Types,Output " \
    "Shapes,Output Data Types,"

static void import_ascend(const char *table, const char *options)
{
    shell_ok("memprof import --device 910B4 %s %s", options,
             scratch_file("kernel_details.csv", table));
}

/* The MLP of a language model, on 4096 tokens, and then a long collective. */
static void import_mlp(const char *options)
{
    import_ascend(
        ASCEND_COLUMNS
        "aic_mte2_time(us),aic_mac_time(us),aiv_mte2_time(us),aiv_vec_time(us)\n"
        "up,MatMulV3,AI_CORE,0,240,\"4096,1024;6144,1024\",DT_BF16;DT_BF16,\"4096,6144\",DT_BF16,"
        "200,180,0,0\n"
        "gate,SwiGlu,AI_VECTOR_CORE,240,100,\"4096,6144\",DT_BF16,\"4096,3072\",DT_BF16,0,0,90,40\n"
        "down,MatMulV3,AI_CORE,340,160,\"4096,3072;1024,3072\",DT_BF16;DT_BF16,\"4096,1024\",DT_"
        "BF16,110,120,0,0\n"
        "hcom_allReduce_,hcom_allReduce_,HCCL,500,9000,N/A,N/A,N/A,N/A,N/A,N/A,N/A,N/A\n",
        options);
}

/* Four samples of 32 rows each. */
static void build_gpu_mlp(const char *device)
{
    struct builder *b = builder_begin("mlp");
    *writer_device(b->writer) = *device_find(device);
    b->task.duration_ns = 200000;
    builder_op(b, "aten::linear",
               "float16[4,32,4096] float16[16384,4096]:weight -> float16[4,32,16384]");
    builder_task(b, "gemm", "up", 140e6, 4e6);
    builder_op(b, "aten::gelu", "float16[4,32,16384] -> float16[4,32,16384]");
    builder_task(b, "gelu", "act", 1e6, 4e6);
    builder_end(b);
}

TEST_CASE(sets_an_intermediate_against_ub_and_l2)
{
    import_mlp("");
    assert_string_equal(sql_text("SELECT op, next_op, bytes, ub_ratio, l1_ratio, l0c_ratio, "
                                 "l2_ratio, batch_in_l2 FROM intermediates ORDER BY bytes DESC"),
                        "MatMulV3|SwiGlu|50331648|256.0|96.0|384.0|0.5|8192\n"
                        "SwiGlu|MatMulV3|25165824|128.0|48.0|192.0|0.25|16384");
    assert_contains(shell_ok("memprof report"), "0.50 times L2, 256 times a core's UB");
}

TEST_CASE(gives_the_batch_at_which_an_intermediate_fits)
{
    import_mlp("--batch 4");
    assert_string_equal(
        sql_text("SELECT batch_in_l2, batch_in_ub FROM intermediates ORDER BY bytes DESC"),
        "8|0\n16|0");
}

TEST_CASE(a_real_dump_of_unknown_batch_has_the_same_figures)
{
    shell_ok("memprof import %s", shared_path("public/ascend/pt-llm-train"));
    assert_string_equal(sql_text("SELECT DISTINCT bytes, ub_ratio, l2_ratio, batch_in_l2 FROM "
                                 "intermediates WHERE next_op = 'SwiGlu'"),
                        "50331648|256.0|0.5|NULL");
    assert_near(sql_number("SELECT tiled_read_bytes FROM matmuls WHERE n = 6144"), 570e6, 0.2);
    assert_contains(shell_ok("memprof report --show intermediates"), "--batch");
}

TEST_CASE(estimates_the_reads_of_a_tiled_matmul)
{
    import_mlp("");
    const char *up = "FROM matmuls WHERE n = 6144";
    assert_string_equal(sql_text("SELECT tile_m, tile_n, input_bytes, measured_read_bytes %s", up),
                        "181|181|20971520|NULL");
    assert_near(sql_number("SELECT tiled_read_bytes %s", up), 570e6, 0.2);
    assert_near(sql_number("SELECT left_reads %s", up), 6144 / 181.0, 0.01);
    assert_near(sql_number("SELECT right_reads %s", up), 4096 / 181.0, 0.01);
    assert_near(sql_number("SELECT flops_per_byte %s", up),
                2.0 * 4096 * 6144 * 1024 / (20971520 + 50331648), 0.01);
    const char *text = shell_ok("memprof report --show matmuls");
    assert_contains(text, "4096x6144x1024");
    assert_contains(text, "estimates");
}

TEST_CASE(shares_of_pipes_leave_out_collectives)
{
    import_mlp("");
    assert_contains(shell_ok("memprof report"), "pipes busy: MTE2 80%, Cube 60%, Vector 8%");
    assert_contains(shell_ok("memprof report --show paths --format csv"), "GM to UB,,,");
}

TEST_CASE(names_the_paths_that_carry_the_bytes)
{
    import_ascend(ASCEND_COLUMNS "aic_read_main_memory_datas(KB),aic_write_main_memory_datas(KB),"
                                 "aic_GM_to_L1_datas(KB),aic_L0C_to_GM_datas(KB),"
                                 "aiv_read_main_memory_datas(KB),aiv_write_main_memory_datas(KB),"
                                 "aiv_GM_to_UB_datas(KB),aiv_UB_to_GM_datas(KB)\n"
                                 "mixed,Custom,MIX_AIC,0,800,N/A,N/A,N/A,N/"
                                 "A,125000,1000,125000,1000,265000,263000,265000,263000\n",
                  "");
    assert_contains(shell_ok("memprof report"),
                    "GM to L1 128 MB, GM to UB 271 MB, UB to GM 269 MB, L0C to GM 1.02 MB");
    assert_contains(shell_ok("memprof report --show paths --format csv"),
                    "UB to GM,269312000,measured,\"MTE3, vector\"");
    assert_contains(shell_ok("memprof report --show hierarchy --format json"),
                    "\"l2_hit_rate\": null");
    assert_contains(shell_ok("memprof export --to html"), "GM to UB");
    assert_int_equal(shell("memprof report --show hierarchy --format csv").status, 2);
}

TEST_CASE(weights_the_l2_hit_rate_by_time)
{
    import_ascend(ASCEND_COLUMNS "aiv_r0_read_cache_hit,aiv_r0_read_cache_miss_allocate,aiv_r1_"
                                 "read_cache_hit,aiv_r1_read_cache_miss_allocate,"
                                 "aiv_write_cache_hit,aiv_write_cache_miss_allocate\n"
                                 "hot,Add,AI_VECTOR_CORE,0,30,N/A,N/A,N/A,N/A,400,100,400,100,0,0\n"
                                 "cold,Mul,AI_VECTOR_CORE,30,10,N/A,N/A,N/A,N/A,0,500,0,500,0,0\n",
                  "");
    assert_contains(shell_ok("memprof report"), "L2 hit rate 60.0%");
}

TEST_CASE(nsight_compute_gives_l2_bytes_and_hits)
{
    shell_ok("memprof import %s",
             scratch_file("ncu.csv", "ID,Process ID,Kernel "
                                     "Name,gpu__time_duration.sum,dram__bytes_read.sum,dram__bytes_"
                                     "write.sum,lts__t_bytes.sum,lts__t_sector_hit_rate.pct\n"
                                     ",,,us,Mbyte,Mbyte,Mbyte,%\n"
                                     "0,7,gemm,30,10,2,120,90\n"
                                     "1,7,scale,10,8,8,24,50\n"));
    const char *text = shell_ok("memprof report");
    assert_contains(text, "through L2 144 MB; L2 hit rate 80.0%");
}

TEST_CASE(a_gpu_has_l2_and_registers_but_no_ub)
{
    build_gpu_mlp("H100");
    assert_string_equal(
        sql_text("SELECT layer, bytes, batch_in_l2, ub_ratio, batch_in_ub FROM intermediates"),
        "up|4194304|31|NULL|NULL");
    assert_string_equal(sql_text("SELECT tile_m, tile_n, left_reads, right_reads, batch_in_tile, "
                                 "measured_read_bytes FROM matmuls"),
                        "128|256|64.0|1.0|5|140000000.0");
    assert_lacks(shell_ok("memprof report"), "On the chip");
    assert_contains(shell_ok("memprof report --show hierarchy"), "The L2 hit rate is unknown");
    assert_contains(shell_ok("memprof report --show intermediates --format json"),
                    "\"batch_in_l2\": 31");
}

TEST_CASE(an_unknown_accumulator_gives_no_tile)
{
    build_gpu_mlp("MI300X");
    assert_string_equal(sql_text("SELECT m, tile_m, left_reads, tiled_read_bytes FROM matmuls"),
                        "128.0|NULL|NULL|NULL");
    assert_contains(shell_ok("memprof report --show matmuls"), "Tiles are unknown");
}

TEST_CASE(the_interface_shows_both_tables)
{
    import_mlp("--batch 4");
    tmux_start(80, 24, "memprof report");
    expect("Heaviest");
    press("m");
    expect_line("MatMulV3 +SwiGlu +50.3 MB +0.50 +8 +256");
    press("m");
    expect_line("4096x6144x1024 .* 181x181 +33.9x +22.6x +~569 MB");
}

TEST_CASE(plots_show_bytes_that_are_known_only_as_a_sum)
{
    struct builder *b = builder_begin("sums");
    *writer_device(b->writer) = *device_find("H100");
    b->task.total_bytes = 20000000;
    builder_task(b, "scale", "net", NAN, NAN);
    builder_end(b);
    assert_contains(shell_ok("memprof export --to perfetto"), "\"read + write GB/s\":2000");
    const char *page = shell_ok("memprof export --to html");
    assert_contains(page, "GB/s along the step");
    assert_contains(page, "read + written");
    assert_contains(shell_ok("memprof report --show paths --format csv"),
                    "DRAM and L2,20000000,measured");
    tmux_start(80, 24, "memprof report");
    expect_line("net .*20.0 MB .*████");
    press("3");
    expect("read + write");
    expect("████████████████████████████████");
    press("5");
    expect_line("◀.* 20.0 MB .*▶");
}

TEST_CASE(names_the_infinity_cache_and_shows_no_tensor_as_empty)
{
    struct builder *b = builder_begin("tiny");
    *writer_device(b->writer) = *device_find("MI300X");
    builder_op(b, "aten::linear", "float16[4,64] float16[512,64]:weight -> float16[4,512]");
    builder_task(b, "gemm", "up", NAN, NAN);
    builder_op(b, "aten::gelu", "float16[4,512] -> float16[4,512]");
    builder_task(b, "gelu", "act", NAN, NAN);
    builder_end(b);
    const char *text = shell_ok("memprof report --show intermediates");
    assert_contains(text, "The Infinity Cache holds 256 MiB");
    assert_contains(text, "<0.01");
    assert_lacks(text, "L2");
}

/* Ten steps of an upload, a matmul and an add. Only the fifth has metrics, and not for the add. */
static void build_burst(double l2_peak_bytes_per_s)
{
    struct builder *b = builder_begin("burst");
    struct device *device = writer_device(b->writer);
    *device = (struct device){"GPU", .bandwidth_bytes_per_s = 2e12,
                              .l2_bandwidth_bytes_per_s = l2_peak_bytes_per_s,
                              .l2_request_bandwidth_bytes_per_s = l2_peak_bytes_per_s / 2,
                              .pcie_bandwidth_bytes_per_s = 64e9};
    struct metric_values copy = metric_values_unknown(), matmul = copy;
    copy.of[METRIC_L2_BYTES] = copy.of[METRIC_SM_ACTIVE] = 0;
    matmul.of[METRIC_L2_BYTES] = 40e6;
    matmul.of[METRIC_L2_REQUEST_BYTES] = 20e6;
    matmul.of[METRIC_SM_ACTIVE] = 0.9;
    for (int step = 1; step <= 10; step++) {
        b->task.pass++;
        b->task.metrics = step == 5 ? &copy : NULL;
        b->task.copy_bytes = 480000;
        builder_task(b, COPY_TO_DEVICE, "net", 0, 0);
        b->task.copy_bytes = UNKNOWN;
        b->task.metrics = step == 5 ? &matmul : NULL;
        builder_task(b, "gemm", "net", 10e6, 0);
        b->task.metrics = NULL;
        builder_task(b, "add", "net", 5e6, 3e6);
    }
    builder_end(b);
}

TEST_CASE(one_step_gives_its_metrics_to_the_others)
{
    build_burst(0);
    assert_string_equal(sql_text("SELECT metrics_basis, count(*), sum(l2_bytes) FROM tasks"
                                 " WHERE kind = 'kernel' GROUP BY 1"),
                        "NULL|10|NULL\nextrapolated|9|360000000\nmeasured|1|40000000");
    assert_string_equal(sql_text("SELECT l2_bytes, round(metrics_coverage, 2) FROM layers"),
                        "40000000|0.67");
    assert_contains(shell_ok("memprof report --show paths --format csv"),
                    "hits included\",2000000000000,\n");
}

TEST_CASE(each_link_of_a_gpu_has_its_share_of_the_peak)
{
    build_burst(5e12);
    assert_contains(shell_ok("memprof report --show paths"), "only 66.7% of");
    tmux_start(80, 24, "memprof report");
    expect("net");
    press("5");
    expect_line("to GPU 75%% .* read 25%% .* requests 40%%");
    expect_line("│ 40.0%% │");
    expect("45.0%");
    expect("L2 and SMs cover 67% of the time");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(sets_an_intermediate_against_ub_and_l2),
        TEST(gives_the_batch_at_which_an_intermediate_fits),
        TEST(a_real_dump_of_unknown_batch_has_the_same_figures),
        TEST(estimates_the_reads_of_a_tiled_matmul),
        TEST(shares_of_pipes_leave_out_collectives),
        TEST(names_the_paths_that_carry_the_bytes),
        TEST(weights_the_l2_hit_rate_by_time),
        TEST(nsight_compute_gives_l2_bytes_and_hits),
        TEST(a_gpu_has_l2_and_registers_but_no_ub),
        TEST(an_unknown_accumulator_gives_no_tile),
        TERMINAL_TEST(the_interface_shows_both_tables),
        TERMINAL_TEST(plots_show_bytes_that_are_known_only_as_a_sum),
        TEST(one_step_gives_its_metrics_to_the_others),
        TERMINAL_TEST(each_link_of_a_gpu_has_its_share_of_the_peak),
        TEST(names_the_infinity_cache_and_shows_no_tensor_as_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
