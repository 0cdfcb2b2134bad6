/* The bundled recording. */
#include "tests/support/support.h"

TEST_CASE(reports_and_leaves_no_file)
{
    const char *report = shell_ok("cd $SCRATCH && TMPDIR=$SCRATCH memprof demo");
    assert_contains(report, "H100");
    assert_contains(report, "measured");
    assert_string_equal(shell_ok("ls $SCRATCH"), "");
    assert_contains(shell_ok("memprof demo --format json"), "\"rows\"");
    assert_lacks(shell("memprof demo").err, "analysing");
}

TEST_CASE(keeps_a_copy_for_other_commands)
{
    const char *report = shell_ok("memprof demo --db $MEMPROF_DB");
    assert_string_equal(shell_ok("memprof report"), report);
}

TEST_CASE(never_overwrites_a_file)
{
    const char *path = scratch_file("mine.db", "my results");
    struct outcome outcome = shell("memprof demo --db %s", path);
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "File exists");
    assert_string_equal(read_file(path), "my results");
}

TEST_CASE(says_so_where_the_binary_was_copied_alone)
{
    struct outcome outcome =
        shell("cd $SCRATCH && cp \"$(command -v memprof)\" alone && ./alone demo --db kept.db");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "demo.db");
    assert_string_equal(shell_ok("ls $SCRATCH"), "alone\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(reports_and_leaves_no_file),
        TEST(keeps_a_copy_for_other_commands),
        TEST(never_overwrites_a_file),
        TEST(says_so_where_the_binary_was_copied_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
