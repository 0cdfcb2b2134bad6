#include "tests/support/support.h"

#define LONG_FILE "tests/data/traces/ncu_long.csv"
#define WIDE_FILE "tests/data/traces/ncu_wide.csv"

#define FIGURES "25170176|1536|89728\n4096|0|2048\n1048576|524288|10240"

static const char *newest_figures(void)
{
    return sql_text("SELECT read_bytes, write_bytes, duration_ns FROM task"
                    " WHERE session_id = (SELECT max(id) FROM session) ORDER BY id");
}

static const char *newest_totals(void)
{
    return sql_text("SELECT sum(total_bytes), sum(duration_ns) FROM tasks"
                    " WHERE session_id = (SELECT max(id) FROM session)");
}

static struct outcome import_metrics(const char *rows)
{
    const char *text = format("ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n%s", rows);
    return shell("memprof import %s", scratch_file("metrics.csv", text));
}

TEST_CASE(long_and_wide_files_give_the_same_tasks)
{
    shell_ok("memprof import " LONG_FILE);
    assert_string_equal(newest_figures(), FIGURES);
    shell_ok("gzip -c " WIDE_FILE " > $SCRATCH/wide.gz && memprof import $SCRATCH/wide.gz");
    assert_string_equal(newest_figures(), FIGURES);
    assert_string_equal(sql_text("SELECT name, assumed FROM devices"),
                        "NVIDIA H100 SXM|1\nNVIDIA H200|0");
    assert_string_equal(sql_text("SELECT DISTINCT grid_x, grid_y, block_x FROM kernel"),
                        "16|2|128");
}

TEST_CASE(ranges_give_layers_ops_and_backward_work)
{
    shell_ok("memprof import " LONG_FILE);
    assert_string_equal(sql_text("SELECT l.path, p.path, phase, s.name FROM task t"
                                 " JOIN layer l ON l.id = t.layer_id"
                                 " JOIN layer p ON p.id = l.parent_id"
                                 " LEFT JOIN op_call c ON c.id = t.op_id"
                                 " LEFT JOIN signature s ON s.id = c.signature_id ORDER BY t.id"),
                        "body.fc|body|1|aten::mm\nhead|Net|NULL|NULL\nbody.fc|body|2|NULL");
}

TEST_CASE(every_locale_gives_the_same_figures)
{
    static const char *const edits[] = {
        "s/\\([0-9]\\),\\([0-9]\\)/\\1.\\2/g", "s/\\([0-9]\\),\\([0-9]\\)/\\1 \\2/g",
        "s/\\([0-9]\\),\\([0-9]\\)/\\1'\\2/g", "s/\\([0-9]\\),\\([0-9]\\)/\\1\\2/g",
        "s/25,170,176/2,51,70,176/",
    };
    for (size_t i = 0; i < sizeof edits / sizeof *edits; i++) {
        shell_ok("sed \"%s\" " LONG_FILE " > $SCRATCH/l.csv && memprof import $SCRATCH/l.csv",
                 edits[i]);
        assert_string_equal(newest_figures(), FIGURES);
    }
}

TEST_CASE(reads_scaled_units_and_sectors)
{
    struct outcome outcome = import_metrics("0,k,dram__bytes_read.sum,Mbyte,\"2,33\"\n"
                                            "0,k,dram__sectors_write.sum,sector,10\n"
                                            "0,k,Duration,usecond,\"6,75\"\n");
    assert_string_equal(newest_figures(), "2330000|320|6750");
    assert_contains(outcome.err, "--print-units base");
}

TEST_CASE(section_tables_and_totals_give_total_bytes)
{
    static const char *const files[] = {"sections", "total-only", "units-in-header"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        shell_ok("memprof import tests/data/cases/04-ncu-%s.csv", files[i]);
        assert_string_equal(newest_totals(), "323000000|310000");
    }
    assert_string_equal(sql_text("SELECT count(*), sum(read_bytes), sum(write_bytes), min(basis)"
                                 " FROM tasks GROUP BY session_id"),
                        "3|NULL|NULL|measured\n3|NULL|NULL|measured\n"
                        "3|213000000|110000000|measured");
    assert_string_equal(sql_text("SELECT name, assumed FROM devices WHERE session_id = 3"),
                        "NVIDIA H100 80GB HBM3|0");
}

TEST_CASE(rates_come_in_any_unit_and_totals_complete_one_direction)
{
    import_metrics(
        "0,a,Duration,msecond,2\n0,a,Memory Throughput,byte/second,\"1,500,000.50\"\n"
        "1,b,dram__bytes_read.sum.per_second,GB/s,1.5\n1,b,Duration,us,2\n"
        "1,b,dram__bytes_write.sum.per_second,byte/nsecond,0.5\n"
        "2,c,dram__bytes.sum,Kbyte,5\n2,c,dram__sectors_read.sum,sector,100\n"
        "3,d,dram__bytes.sum,byte,7\n3,d,Memory Throughput,Tbyte/s,1\n3,d,Duration,s,1\n");
    assert_string_equal(sql_text("SELECT read_bytes, write_bytes, total_bytes FROM task"),
                        "NULL|NULL|3000\n3000|1000|NULL\n3200|1800|NULL\nNULL|NULL|7");
}

TEST_CASE(a_header_may_hold_units_and_a_percentage_of_the_same_name)
{
    shell_ok("memprof import %s",
             scratch_file("gui.csv", "ID,Demangled Name,Duration (ms),Memory Throughput [%],"
                                     "Memory Throughput [Gbyte/second],Block Size [block]\n"
                                     "0,k(int),0.50,80.00,4.00,\"256,    1,    1\"\n"));
    assert_string_equal(newest_totals(), "2000000|500000");
    assert_int_equal(sql_number("SELECT block_x FROM kernel"), 256);
}

TEST_CASE(rows_may_be_sorted_and_mixed_with_other_output)
{
    struct outcome outcome = import_metrics("1,b,dram__bytes_read.sum,byte,2\n"
                                            "==PROF== Disconnected\n"
                                            "0,a,dram__bytes_read.sum,byte,1\n"
                                            "1,b,dram__bytes_write.sum,byte,4\n"
                                            "0,a,dram__bytes_write.sum,byte,n/a\n");
    assert_string_equal(newest_figures(), "1|NULL|NULL\n2|4|NULL");
    assert_contains(outcome.err, "2 have bytes read, 1 bytes written and 0 a duration");
}

TEST_CASE(refuses_what_it_cannot_be_sure_of)
{
    static const char *const cases[][2] = {
        {"0,k,dram__bytes_read.sum,Mbyte,1.234\n", "line 2: \"1.234\""},
        {"0,k,dram__bytes_read.sum,parsec,1\n", "line 2: dram__bytes_read.sum has the unit"},
        {"0,k,dram__bytes_read.sum,byte,-5\n", "cannot be -5"},
        {"0,k,dram__bytes_read.sum,byte,9,216\n", "more cells than the header"},
        {"0,k,dram__bytes_read.sum,byte,\"10,24\"\n", "line 2: \"10,24\" in column"},
        {"0,k,Duration,ns,\"89,728\"\n1,k,Duration,ns,\"2,5\"\n", "must be a whole number"},
        {"0,k,Duration,us,6.75\n", "no DRAM bytes; run ncu again with --csv --nvtx --metrics dram"},
        {"0,k,Memory Throughput,%,50\n0,k,Duration,us,6.75\n", "no DRAM bytes"},
        {"0,k,Memory Throughput,Gbyte,50\n", "has the unit \"Gbyte\""},
        {"", "no kernels"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct outcome outcome = import_metrics(cases[i][0]);
        assert_int_equal(outcome.status, 1);
        assert_contains(outcome.err, cases[i][1]);
    }
}

TEST_CASE(output_that_is_no_csv_gets_the_options_to_use)
{
    const char *path =
        scratch_file("ncu.txt", "==PROF== Connected to process 1\n  Duration us 6\n");
    assert_contains(shell("memprof import %s", path).err, "run ncu again with --csv");
}

TEST_CASE(each_file_is_a_rank_even_where_pids_repeat)
{
    struct outcome outcome = shell("sed s/89,728/89,760/ " WIDE_FILE " > $SCRATCH/b.csv &&"
                                   " memprof import " LONG_FILE " " WIDE_FILE " $SCRATCH/b.csv");
    assert_contains(outcome.err, "ncu_wide.csv repeats another file");
    assert_contains(outcome.err, "averaged as ranks");
    assert_string_equal(sql_text("SELECT rank, count(*) FROM task GROUP BY rank"), "0|3\n1|3");
}

TEST_CASE(a_cut_off_file_keeps_its_whole_rows)
{
    assert_contains(shell_ok("head -c -4 " LONG_FILE " > $SCRATCH/cut.csv &&"
                             " memprof import $SCRATCH/cut.csv"),
                    "incomplete");
    assert_contains(newest_figures(), "1048576|524288|NULL");
}

TEST_CASE(public_files_import_or_say_what_they_lack)
{
    const char *folder = shared_path("public/ncu");
    shell_ok("memprof import %s/kernel_0001.details.csv", folder);
    assert_string_equal(newest_figures(), "2330000|0|6750");
    shell_ok("memprof import %s/kernel_0002.details.csv", folder);
    shell_ok("memprof import %s/output1.csv", folder);
    assert_string_equal(newest_totals(), "516327794816|NULL");
    assert_contains(shell("memprof import %s/swiss-locale-no-dram-bytes.csv", folder).err,
                    "only the total");
    assert_near(sql_number("SELECT total_bytes FROM task WHERE session_id = 4 AND id = 1"),
                92.95e9 * 13.92e-6, 0.01);
}

TEST_CASE(the_reference_decode_step_ranks_lm_head_first)
{
    shell_ok("memprof import %s", shared_path("reference/ncu/decode.csv.gz"));
    assert_string_equal(sql_text("SELECT count(*), sum(read_bytes), min(basis) FROM tasks"),
                        "653|2477930496|measured");
    assert_string_equal(
        sql_text("SELECT layer FROM layers ORDER BY read_bytes + write_bytes DESC LIMIT 1"),
        "lm_head");
}

TEST_CASE(a_copy_is_not_a_rank)
{
    struct outcome outcome = shell(
        "gzip -c " LONG_FILE " > $SCRATCH/l.gz && memprof import " LONG_FILE " $SCRATCH/l.gz");
    assert_lacks(outcome.err, "warning");
    assert_string_equal(newest_figures(), FIGURES);
}

TEST_CASE(a_kernel_without_a_name_keeps_its_bytes)
{
    shell_ok("sed s/softmax// " WIDE_FILE " > $SCRATCH/w.csv && memprof import $SCRATCH/w.csv");
    assert_string_equal(newest_figures(), FIGURES);
    assert_string_equal(sql_text("SELECT name FROM tasks WHERE id = 2"), "(unnamed kernel)");
}

#define CACHE_AND_SMS "l2_bytes, round(sm_active, 3), round(tensor_active, 3)"
#define OF_ELAPSED ".avg.pct_of_peak_sustained_elapsed"

TEST_CASE(l2_bytes_add_up_in_a_layer_and_activity_is_weighted_by_time)
{
    struct outcome outcome = import_metrics(
        "0,gemm,dram__bytes.sum,byte,100\n0,gemm,gpu__time_duration.sum,us,30\n"
        "0,gemm,lts__t_bytes.sum,Mbyte,2.50\n0,gemm,sm__cycles_active" OF_ELAPSED ",%,90\n"
        "0,gemm,sm__pipe_tensor_cycles_active" OF_ELAPSED ",%,\"80,125\"\n"
        "1,add,dram__bytes.sum,byte,100\n1,add,gpu__time_duration.sum,us,10\n"
        "1,add,lts__t_sectors.sum,sector,\"1,000\"\n1,add,Elapsed Cycles,cycle,\"2,001\"\n"
        "1,add,SM Active Cycles,cycle,\"1,000.50\"\n"
        "2,fill,dram__bytes.sum,byte,100\n2,fill,gpu__time_duration.sum,us,60\n"
        "2,fill,lts__t_bytes.sum,byte,(!) n/a\n2,fill,SM Active Cycles,cycle,5\n");
    assert_int_equal(outcome.status, 0);
    assert_string_equal(sql_text("SELECT " CACHE_AND_SMS " FROM tasks ORDER BY id"),
                        "2500000|0.9|0.801\n32000|0.5|NULL\nNULL|NULL|NULL");
    assert_string_equal(sql_text("SELECT " CACHE_AND_SMS " FROM layers"), "2532000|0.8|0.801");
    assert_string_equal(
        sql_text("SELECT unit_ranks, (SELECT count(*) FROM task_units) FROM step_kinds"), "0|0");
}

TEST_CASE(requests_issue_and_pcie_bytes_reach_every_view)
{
    import_metrics("0,gemm,dram__bytes.sum,byte,100\n0,gemm,gpu__time_duration.sum,us,30\n"
                   "0,gemm,lts__t_sectors_srcunit_tex.sum,sector,10\n"
                   "0,gemm,sm__issue_active" OF_ELAPSED ",%,25\n"
                   "0,gemm,pcie__read_bytes.sum,Kbyte,2\n0,gemm,pcie__write_bytes.sum,Kbyte,1\n");
    const char *const views[] = {"tasks", "sites", "layers", "layers_by_kind"};
    for (size_t i = 0; i < sizeof views / sizeof *views; i++)
        assert_int_equal(
            sql_number(
                "SELECT count(*) FROM %s WHERE l2_request_bytes = 320 AND issue_active = 0.25"
                " AND pcie_read_bytes = 2000 AND pcie_write_bytes = 1000",
                views[i]),
            1);
}

TEST_CASE(a_metric_is_the_mean_over_the_ranks_that_have_it_and_survives_a_merge)
{
    scratch_file("wide.csv",
                 "ID,Process ID,Kernel Name,dram__bytes.sum,lts__t_bytes.sum\n,,,byte,Kbyte\n"
                 "0,7,add,100,3\n0,8,add,100,5\n0,9,add,100,\n");
    shell_ok("memprof import --db $SCRATCH/first.db $SCRATCH/wide.csv && memprof import "
             "$SCRATCH/first.db");
    assert_string_equal(sql_text("SELECT " CACHE_AND_SMS " FROM layers"), "4000|NULL|NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(long_and_wide_files_give_the_same_tasks),
        TEST(ranges_give_layers_ops_and_backward_work),
        TEST(every_locale_gives_the_same_figures),
        TEST(reads_scaled_units_and_sectors),
        TEST(section_tables_and_totals_give_total_bytes),
        TEST(rates_come_in_any_unit_and_totals_complete_one_direction),
        TEST(a_header_may_hold_units_and_a_percentage_of_the_same_name),
        TEST(rows_may_be_sorted_and_mixed_with_other_output),
        TEST(refuses_what_it_cannot_be_sure_of),
        TEST(output_that_is_no_csv_gets_the_options_to_use),
        TEST(each_file_is_a_rank_even_where_pids_repeat),
        TEST(a_cut_off_file_keeps_its_whole_rows),
        TEST(public_files_import_or_say_what_they_lack),
        TEST(the_reference_decode_step_ranks_lm_head_first),
        TEST(l2_bytes_add_up_in_a_layer_and_activity_is_weighted_by_time),
        TEST(requests_issue_and_pcie_bytes_reach_every_view),
        TEST(a_metric_is_the_mean_over_the_ranks_that_have_it_and_survives_a_merge),
        TEST(a_copy_is_not_a_rank),
        TEST(a_kernel_without_a_name_keeps_its_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
