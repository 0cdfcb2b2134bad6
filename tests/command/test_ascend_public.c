/* Other people's real Ascend dumps, read where they lie. */
#include "tests/support/support.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

static void import(const char *input)
{
    shell_ok("rm -f $MEMPROF_DB; memprof import %s/%s", shared_path("public"), input);
}

TEST_CASE(every_folder_with_tasks_imports)
{
    glob_t folders;
    assert_int_equal(glob(format("%s/*", shared_path("public/ascend")), 0, NULL, &folders), 0);
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        struct outcome outcome = shell("memprof import %s && memprof report", folders.gl_pathv[i]);
        if (strcmp(basename(folders.gl_pathv[i]), "hbm") == 0)
            assert_contains(outcome.err, "holds no tasks");
        else if (outcome.status != 0)
            fail_msg("%s", outcome.err);
    }
    assert_int_equal(sql_number("SELECT count(*) FROM sessions"), folders.gl_pathc - 1);
    /* That copy has only the first 6 of its 72 rows of cores. */
    assert_string_equal(sql_text("SELECT name FROM sessions WHERE NOT complete"),
                        "opprof-mix-matmul");
    globfree(&folders);
}

/* An empty cell expects nothing. */
static void check_total(const char *expression, const char *expected, double percent)
{
    if (*expected)
        assert_near(sql_number("SELECT %s FROM tasks", expression), strtod(expected, NULL),
                    percent);
}

TEST_CASE(totals_equal_those_of_the_files)
{
    char *rows = (char *)format("%s", read_file(shared_path("public/expected.csv")));
    int checked = 0;
    for (char *row; (row = strsep(&rows, "\r\n"));) {
        if (strncmp(row, "ascend/", strlen("ascend/")) != 0)
            continue;
        import(strsep(&row, ","));
        check_total("sum(kind IN ('kernel', 'collective'))", strsep(&row, ","), 0);
        check_total("sum(duration_ns) / 1e3", strsep(&row, ","), 0.1);
        check_total("sum(read_bytes) FILTER (WHERE basis = 'measured')", strsep(&row, ","), 0);
        check_total("sum(write_bytes) FILTER (WHERE basis = 'measured')", strsep(&row, ","), 0);
        checked++;
    }
    assert_true(checked > 0);
}

TEST_CASE(the_same_tasks_in_two_files_count_once)
{
    import("ascend/memoryl0");
    assert_int_equal(sql_number("SELECT count(*) FROM tasks"), 21);
}

TEST_CASE(flows_give_layers_both_ways)
{
    import("ascend/pt-text-l1");
    assert_true(sql_number("SELECT count(*) FROM tasks WHERE layer LIKE '%%AlexNet_0%%'") >= 140);
    assert_true(sql_number("SELECT count(layer) FROM tasks WHERE phase = 'backward'") >= 90);
}

TEST_CASE(a_database_gives_every_task_its_framework_op)
{
    import("ascend/pt-db-l1");
    assert_int_equal(
        sql_number("SELECT count(*) FROM tasks WHERE kind = 'kernel' AND op LIKE '%%::%%'"), 187);
}

TEST_CASE(the_slow_kernel_moves_ten_times_the_bytes)
{
    const char *per_call = "SELECT (read_bytes + write_bytes) / calls FROM layers"
                           " WHERE basis = 'measured' AND tensor_bytes > 0";
    import("ascend/memaccess-gmm2");
    double fast_bytes = sql_number("%s", per_call);
    import("ascend/memaccess-gmm2-slow");
    assert_near(sql_number("%s", per_call) / fast_bytes, 10, 10);
    const char *report = shell_ok("memprof report");
    assert_contains(report, "measured");
    assert_contains(report, "TENSORS");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_folder_with_tasks_imports),
        TEST(totals_equal_those_of_the_files),
        TEST(the_same_tasks_in_two_files_count_once),
        TEST(flows_give_layers_both_ways),
        TEST(a_database_gives_every_task_its_framework_op),
        TEST(the_slow_kernel_moves_ten_times_the_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
