/* Ascend dumps that were edited, cut off or never exported. */
#include "tests/support/support.h"

#define DATA "tests/data/ascend/"
#define TORCH DATA "worker_ascend_pt"
#define TABLE DATA "memory_access.csv"
#define HEADER "Name,Accelerator Core,Start Time(us),Duration(us),Input Shapes,Input Data Types\n"

static const char *import_text(const char *content)
{
    struct outcome outcome = shell("memprof import %s", scratch_file("table.csv", content));
    if (outcome.status != 0)
        fail_msg("%s", outcome.err);
    return outcome.err;
}

static void assert_refused(const char *paths, const char *cause)
{
    shell_ok("memprof import " TABLE " && cp $MEMPROF_DB $SCRATCH/before");
    struct outcome outcome = shell("memprof import %s", paths);
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, cause);
    shell_ok("cmp $MEMPROF_DB $SCRATCH/before");
}

TEST_CASE(a_spreadsheets_copy_gives_the_same_tasks)
{
    import_text(HEADER "Add,AI_CORE,1750000000000100.001\t,1234.500,\"\"\"8,64;8\"\"\",FLOAT;INT8\n"
                       "Mul,AI_CORE,1750000000002000.002\t,2.125,\"\"\"8\"\"\",FLOAT\n");
    import_text(
        "\xef\xbb\xbfRun of Monday;;\r\n;;\r\n"
        "NAME;accelerator core;Start Time (us);Duration(us);Input Shapes;Input Data Types\r\n"
        "Add;AI_CORE;1750000000000100.001\t;1.234,5;\"\"\"8,64;8\"\"\";\"FLOAT;INT8\"\r\n"
        ";;;;;\r\nMul;AI_CORE;1750000000002000.002\t;2,125;\"\"\"8\"\"\";FLOAT\r\n");
    const char *query = "SELECT start_ns, duration_ns, read_bytes FROM tasks WHERE session_id = %d";
    assert_contains(sql_text(query, 1), "1900001|2125|");
    assert_string_equal(sql_text(query, 2), sql_text(query, 1));
}

TEST_CASE(says_where_precision_was_lost)
{
    assert_contains(import_text(HEADER "a,AI_CORE,1.75E+15,1.5,,\nb,AI_CORE,1.75E+15,2.5,,\n"),
                    "line 2: column \"Start Time(us)\" has lost precision");
    assert_string_equal(sql_text("SELECT start_ns, duration_ns FROM tasks"),
                        "NULL|1500\nNULL|2500");
    assert_contains(import_text(HEADER "a,AI_CORE,1750000000000110,1,,\n"
                                       "b,AI_CORE,1750000000000120,1,,\n"
                                       "c,AI_CORE,1750000000000120,1,,\n"
                                       "d,AI_CORE,1750000000000150,1,,\n"),
                    "15 digits");
}

TEST_CASE(a_cut_off_table_keeps_its_whole_rows)
{
    struct outcome outcome =
        shell("head -c -40 " TABLE " > $SCRATCH/cut.csv && memprof import $SCRATCH/cut.csv");
    assert_contains(outcome.err, "cut.csv is cut off in line 7");
    assert_string_equal(sql_text("SELECT complete, (SELECT count(*) FROM tasks) FROM sessions"),
                        "0|5");
}

TEST_CASE(a_cut_off_trace_keeps_the_tasks)
{
    struct outcome outcome =
        shell("cp -r " TORCH " $SCRATCH/dump && truncate -s -60"
              " $SCRATCH/dump/*/trace_view.json && memprof import $SCRATCH/dump");
    assert_contains(outcome.err, "trace_view.json");
    assert_string_equal(sql_text("SELECT count(*), count(layer) FROM tasks"), "6|5");
    assert_string_equal(sql_text("SELECT complete FROM sessions"), "0");
}

TEST_CASE(impossible_times_are_counted)
{
    assert_contains(import_text(HEADER "a,AI_CORE,0,1,,\nb,AI_CORE,1750000000000001,1,,\n"
                                       "c,AI_CORE,1750000000000005,-1,,\n"),
                    "set aside: 2");
    assert_string_equal(sql_text("SELECT name FROM tasks"), "b");
    assert_int_equal(sql_number("SELECT value FROM counters WHERE name LIKE 'lost_%%'"), 2);
}

TEST_CASE(unusable_figures_are_unknown)
{
    import_text("Name,Accelerator Core,Duration(us),Input Shapes,Input Data Types,aiv_total_cycles,"
                "aiv_read_main_memory_datas(KB),aiv_write_main_memory_datas(KB)\n"
                "Abs,AI_CORE,1,\"9999999999,9999999999\",FLOAT,0,0,0\n"
                "Abs,AI_CORE,1,\"-1,8\",FLOAT,0,0,0\nAbs,AI_CORE,1,what,FLOAT,0,0,0\n");
    assert_string_equal(sql_text("SELECT DISTINCT read_bytes, basis FROM tasks"), "NULL|NULL");
}

TEST_CASE(a_short_row_keeps_only_its_time)
{
    assert_contains(import_text(HEADER "a,AI_CORE,10,1.5,FLOAT\nb,AI_CORE,20,1,8,FLOAT\n"),
                    "line 2 has fewer cells");
    assert_string_equal(sql_text("SELECT shape FROM operand"), "[8]");
}

TEST_CASE(bad_rows_are_refused_by_line)
{
    assert_refused(scratch_file("a.csv", HEADER "a,AI_CORE,10,1,,\nb,AI_CORE,20,slow,,\n"),
                   "a.csv: line 3: \"slow\" in column \"Duration(us)\" is not a number");
    assert_refused(scratch_file("b.csv", HEADER "a,AI_CORE,10,1,5,8,FLOAT\n"),
                   "line 2: the row has more cells");
    assert_refused(scratch_file("c.csv", HEADER "a,AI_CORE,10,1e30,,\n"), "too large");
    assert_refused(scratch_file("d.csv", HEADER "a,AI_CORE,10,1,,\nTotal\n"), "line 3");
    assert_refused(scratch_file("e.csv", HEADER), "holds no whole tasks");
    assert_refused(scratch_file("kernel_details.csv", "Name,Time\na,1\n"), "\"Duration(us)\"");
}

TEST_CASE(a_row_of_totals_is_not_counted)
{
    shell_ok(
        "cp -r " DATA
        "OPPROF_1 $SCRATCH && echo Total,,,,64.25,32,,64, >> $SCRATCH/OPPROF_1/add/0/Memory.csv");
    assert_refused("$SCRATCH/OPPROF_1", "Memory.csv: line 4: column \"sub_block_id\" is empty");
}

TEST_CASE(a_broken_timeline_is_refused_at_its_fault)
{
    assert_refused(scratch_file("t.json", "[{\"ts\": \"1.5\", \"dur\": NaN}]"), "byte ");
}

TEST_CASE(one_bad_rank_fails_the_whole_import)
{
    scratch_file("job/rank0.csv", HEADER "a,AI_CORE,10,1,,\n");
    scratch_file("job/rank1.csv", HEADER "a,AI_CORE,10,x,,\n");
    assert_refused("$SCRATCH/job", "rank1.csv: line 2");
}

TEST_CASE(other_programs_are_not_joined)
{
    shell_ok("sed 's/1024/768/g; s/2048/3072/g' " TABLE " > $SCRATCH/smaller.csv");
    assert_refused(TORCH " $SCRATCH/smaller.csv", "not of one program");
}

TEST_CASE(a_raw_dump_gets_its_export_command)
{
    scratch_file("PROF_7/device_0/data/hwts.data.0.slice_0", "x");
    assert_refused("$SCRATCH/PROF_7", "msprof --export=on --output=");
    shell_ok("mkdir -p \"$SCRATCH/job/it's_ascend_pt/FRAMEWORK\"");
    assert_refused("$SCRATCH/job", "it'\\''s_ascend_pt'");

    struct outcome outcome = shell("cp -r " TORCH " $SCRATCH/job && memprof import $SCRATCH/job");
    assert_contains(outcome.err, "torch_npu.profiler.profiler import analyse");
    assert_contains(outcome.out, "incomplete");
}

TEST_CASE(files_without_tasks_are_told_so)
{
    assert_refused(scratch_file("hbm.csv", "Device_id,Metric,Read(MB/s),Write(MB/s)\n0,1,2,3\n"),
                   "holds no tasks");
    shell_ok("tar -czf $SCRATCH/dump.tgz " TORCH);
    assert_refused("$SCRATCH/dump.tgz", "tar -x");
    shell_ok("head -c 5000 $MEMPROF_DB > $SCRATCH/msprof_1.db");
    assert_refused("$SCRATCH/msprof_1.db", "msprof_1.db: ");
}

TEST_CASE(a_counter_that_a_working_core_lacks_is_not_zero)
{
    static const char *const edits[] = {"sed s/6144.5/N\\\\/A/", "sed s/6144.5//",
                                        "sed s/6144.5/-1/"};
    for (int i = 0; i < 3; i++) {
        struct outcome outcome =
            shell("%s " TABLE " > $SCRATCH/t.csv && memprof import $SCRATCH/t.csv", edits[i]);
        assert_contains(outcome.err, "In 1 of 6 tasks, a core that ran");
        assert_string_equal(sql_text("SELECT read_basis, write_bytes FROM tasks"
                                     " WHERE id = 2 AND session_id = %d",
                                     i + 1),
                            "estimated|2097152");
    }
    assert_contains(
        import_text("Name,Accelerator Core,Duration(us),aiv_read_main_memory_datas(KB)\n"
                    "a,MIX_AIC,1,8\nb,AI_VECTOR_CORE,1,8\n"),
        "In 1 of 2 tasks");
    assert_contains(shell("cp -r " DATA "OPPROF_1/add/0 $SCRATCH/op && sed -i 2s/16.000000/NA/"
                          " $SCRATCH/op/Memory.csv && memprof import $SCRATCH/op")
                        .err,
                    "In 1 of 1 tasks");
    assert_string_equal(sql_text("SELECT read_bytes, write_bytes FROM tasks WHERE session_id = 5"),
                        "65792|NULL");
}

TEST_CASE(missing_rows_of_cores_are_noticed)
{
    assert_lacks(shell_ok("memprof import " DATA "OPPROF_1"), "incomplete");
    struct outcome outcome =
        shell("cp -r " DATA "OPPROF_1 $SCRATCH && sed -i 3d"
              " $SCRATCH/OPPROF_1/*/0/Memory.csv && memprof import $SCRATCH/OPPROF_1");
    assert_contains(outcome.err, "add/0/Memory.csv has rows for 1 of the kernel's 2 cores");
    assert_contains(outcome.err, "mix/0/Memory.csv has rows for 1 of the kernel's 2 cores");
    assert_contains(outcome.out, "incomplete");
}

TEST_CASE(files_without_content_are_noticed)
{
    struct outcome outcome =
        shell("cp -r " DATA "OPPROF_1 $SCRATCH && cd $SCRATCH/OPPROF_1 && : > add/0/Memory.csv &&"
              " sed -i 2d mix/0/OpBasicInfo.csv && memprof import .");
    assert_contains(outcome.err, "add/0/Memory.csv is empty");
    assert_contains(outcome.err, "mix/0/OpBasicInfo.csv has no rows");
    assert_contains(outcome.out, "incomplete");
}

TEST_CASE(a_missing_slice_is_noticed_and_no_older_export_fills_in)
{
    struct outcome outcome =
        shell("cp -r " DATA "PROF_1 $SCRATCH && cd $SCRATCH/PROF_1/m* &&"
              " mv *slice_1* op_summary_slice_2_20260101100002.csv && memprof import ..");
    assert_contains(outcome.err, "1 slice is missing before");
    assert_contains(outcome.out, "2 tasks, incomplete");
    outcome = shell("rm $SCRATCH/PROF_1/m*/*slice_0* && memprof import $SCRATCH/PROF_1");
    assert_contains(outcome.err, "2 slices are missing before");
    assert_string_equal(sql_text("SELECT name FROM tasks WHERE session_id = 2"), "Cast2");
}

TEST_CASE(a_table_that_ends_before_its_timeline_is_incomplete)
{
    struct outcome outcome =
        shell("cp -r " DATA "PROF_1 $SCRATCH && rm $SCRATCH/PROF_1/m*/*slice_1* &&"
              " memprof import $SCRATCH/PROF_1");
    assert_contains(outcome.err, "the timeline beside it has 2 kernels");
    assert_contains(outcome.out, "incomplete");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_spreadsheets_copy_gives_the_same_tasks),
        TEST(says_where_precision_was_lost),
        TEST(a_cut_off_table_keeps_its_whole_rows),
        TEST(a_cut_off_trace_keeps_the_tasks),
        TEST(impossible_times_are_counted),
        TEST(unusable_figures_are_unknown),
        TEST(a_short_row_keeps_only_its_time),
        TEST(bad_rows_are_refused_by_line),
        TEST(a_row_of_totals_is_not_counted),
        TEST(a_broken_timeline_is_refused_at_its_fault),
        TEST(one_bad_rank_fails_the_whole_import),
        TEST(other_programs_are_not_joined),
        TEST(a_raw_dump_gets_its_export_command),
        TEST(files_without_tasks_are_told_so),
        TEST(a_counter_that_a_working_core_lacks_is_not_zero),
        TEST(missing_rows_of_cores_are_noticed),
        TEST(files_without_content_are_noticed),
        TEST(a_missing_slice_is_noticed_and_no_older_export_fills_in),
        TEST(a_table_that_ends_before_its_timeline_is_incomplete),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
