/* Other sessions and kinds of step, the diff, and the SQL prompt. */
#include "tests/terminal/toy_model.h"

static void build_two_runs(void)
{
    build_toy_model("slow", 1);
    build_toy_model("fast", 0.5);
}

static void run_query(const char *sql)
{
    press(":");
    type(sql);
    press("Enter");
}

TEST_CASE(the_picker_changes_session)
{
    build_two_runs();
    tmux_start(80, 24, "memprof report");
    expect("391 MB DRAM traffic");
    press("s");
    expect_line("1 +slow +test +571 MB");
    press("Down Enter");
    expect("#1 slow");
    expect("571 MB DRAM traffic");
}

TEST_CASE(diff_opens_on_the_comparison_at_both_sizes)
{
    build_two_runs();
    for (int wide = 0; wide < 2; wide++) {
        tmux_start(wide ? 200 : 80, wide ? 50 : 24, "memprof diff slow fast");
        expect_line("traffic a step +571 MB +▶ +391 MB +-31.5%%");
        expect_line("BEFORE[^\n]*\n net.blocks.2.mlp +180 MB +90.0 MB +-90.0 MB +-50.0%%");
        press("b");
        expect_line("Linear +360 MB +180 MB");
        press("Enter");
        expect("46.0% of the step's bytes · 180 MB");
    }
}

TEST_CASE(a_report_can_start_a_diff)
{
    build_two_runs();
    tmux_start(80, 24, "memprof report");
    assert_lacks(expect("6 Advice"), "7 Diff");
    press("d");
    expect("Compare fast with which earlier run?");
    press("Enter");
    expect("7 Diff");
    expect("-31.5%");
}

TEST_CASE(a_lone_session_is_told_how_to_get_a_diff)
{
    build_toy_model("toy", 1);
    tmux_start(80, 24, "memprof report");
    expect("Heaviest layers");
    press("7");
    expect("There is no other session to compare with");
    press("Enter Down q");
    expect("Heaviest layers");
}

TEST_CASE(kinds_of_step_and_ranks_are_shown_apart)
{
    struct builder *b = builder_begin("serve");
    for (int rank = 0; rank < 2; rank++) {
        b->task.rank = rank;
        for (int step = 0; step < 8; step++) {
            b->task.pass++;
            if (step < 4)
                builder_task(b, "wide", "net.prompt", 90e6 + rank * 20e6, 0);
            else
                builder_task(b, "narrow", "net.token", 7e6, 0);
        }
    }
    builder_end(b);
    tmux_start(100, 24, "memprof report");
    expect("100 MB DRAM traffic");
    expect("mean of 2 ranks");
    press("3");
    expect("of rank 0");
    expect("90.0 MB read");
    press("R");
    expect("110 MB read");
    press("1 K");
    assert_lacks(expect_line("net.token +7.00 MB"), "net.prompt");
}

TEST_CASE(details_of_a_very_large_job_say_that_they_are_one_ranks)
{
    struct builder *b = builder_begin("large");
    for (b->task.rank = 0; b->task.rank < 2; b->task.rank++)
        for (int i = 0; i < 6000; i++)
            builder_task(b, format("k%d", i), "net.all", (b->task.rank + 1) * 1e3, 0);
    builder_end(b);
    tmux_start(100, 24, "memprof report");
    expect("9.00 MB DRAM traffic");
    press("Enter");
    expect_line("6.00 MB .* rank 0 only");
    press("R");
    expect_line("12.0 MB .* rank 1 only");
}

TEST_CASE(each_row_is_marked_with_its_own_basis)
{
    build_toy_model("toy", 1);
    sql_text("UPDATE derived_layer SET basis = CASE read_bytes WHEN 30e6 THEN 'estimated'"
             " WHEN 80e6 THEN 'extrapolated' ELSE basis END");
    tmux_start(80, 24, "NO_COLOR=1 memprof report --by layer");
    expect_line("net.blocks.2.mlp .* 120 MB +60.0 MB");
    expect_line("net.head +~30.0 MB +~100 MB");
    expect_line("net.blocks.1.mlp .* \\*80.0 MB +\\*40.0 MB");
    press("r");
    expect_line("mlp ×3 .* \\*240 MB");
}

TEST_CASE(a_session_without_bytes_says_so_in_every_view)
{
    struct builder *b = builder_begin("bare");
    builder_kernels(b, "first second third");
    builder_end(b);
    tmux_start(80, 24, "memprof report");
    expect("Bytes unknown");
    expect("Slowest kernels");
    press("2");
    expect_line("first +1 +10.0 us +33.3%%");
    press("3");
    expect("n/a read, n/a written");
    press("4");
    expect("A roofline needs bytes, times and FLOPs");
    press("5");
    expect_line("─ n/a ─+▶");
    press("i");
    expect("Rows are ranked by time");
}

TEST_CASE(a_query_shows_as_a_table_that_scrolls_sideways)
{
    build_toy_model("toy", 1);
    tmux_start(80, 24, "memprof report");
    expect("Heaviest layers");
    run_query("SELECT layer, read_bytes, NULL AS gap FROM layers ORDER BY 2 DESC LIMIT 2");
    expect("2 rows");
    expect_line("net.blocks.2.mlp +120000000 +n/a");
    press(": Up BSpace 1 Enter");
    expect("1 row ");
    run_query("SELECT * FROM layers");
    expect_no("tensor_bytes");
    press("Right Right Right Right Right Right");
    expect("tensor_bytes");
    press("q");
    expect("Heaviest layers");
}

TEST_CASE(a_query_cannot_change_or_make_files)
{
    build_toy_model("toy", 1);
    tmux_start(80, 24, "cd \"$SCRATCH\"; memprof report");
    expect("Heaviest layers");
    const char *const queries[] = {"DELETE FROM session", "VACUUM INTO 'copy.db'",
                                   "ATTACH 'copy.db' AS other"};
    for (int i = 0; i < 3; i++) {
        run_query(queries[i]);
        expect("only reads");
        run_query("SELECT nonsense");
        expect("no such column: nonsense");
    }
    run_query("-- nothing but a comment");
    expect("0 rows");
    press("q 3");
    expect("The mean step");
    assert_int_equal(sql_number("SELECT count(*) FROM sessions"), 1);
    assert_int_not_equal(shell("test -e \"$SCRATCH/copy.db\"").status, 0);
}

TEST_CASE(an_endless_query_is_cut_or_cancelled)
{
#define NUMBERS "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
    build_toy_model("toy", 1);
    tmux_start(80, 24, "memprof report");
    expect("Heaviest layers");
    run_query(NUMBERS "SELECT i FROM n");
    expect("The first 10000 rows");
    run_query(NUMBERS "SELECT max(i) FROM n");
    expect("Ctrl-C cancels");
    press("C-c");
    expect("interrupted");
    press("q");
    expect("Heaviest layers");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TERMINAL_TEST(the_picker_changes_session),
        TERMINAL_TEST(diff_opens_on_the_comparison_at_both_sizes),
        TERMINAL_TEST(a_report_can_start_a_diff),
        TERMINAL_TEST(a_lone_session_is_told_how_to_get_a_diff),
        TERMINAL_TEST(kinds_of_step_and_ranks_are_shown_apart),
        TERMINAL_TEST(details_of_a_very_large_job_say_that_they_are_one_ranks),
        TERMINAL_TEST(each_row_is_marked_with_its_own_basis),
        TERMINAL_TEST(a_session_without_bytes_says_so_in_every_view),
        TERMINAL_TEST(a_query_shows_as_a_table_that_scrolls_sideways),
        TERMINAL_TEST(a_query_cannot_change_or_make_files),
        TERMINAL_TEST(an_endless_query_is_cut_or_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
