/* Every view, on a real GPU recording and an Ascend dump, at 80x24 and 200x50. What the screen
 * must show is asked of the SQL views. */
#include "schema/util/units.h"
#include "tests/support/tmux.h"

#include <stdlib.h>

#define OF_SESSION " WHERE session_id = 1 "
#define OF_MAIN_KIND                                                                               \
    OF_SESSION "AND step_kind = (SELECT name FROM step_kinds" OF_SESSION "AND is_main) "

/* The start of a text, as a pattern. */
#define START_OF(column)                                                                           \
    "substr(replace(replace(replace(" column ", '(', '.'), ')', '.'), '+', '.'), 1, 20)"

static const char *bytes(const char *sql)
{
    return format("%s", show_bytes(sql_number("%s", sql)).text);
}

/* `key` is the column of `sites` that the session is ranked by. */
static const char *heaviest(const char *key, const char *wanted, int place)
{
    return sql_text("SELECT %s FROM sites" OF_MAIN_KIND "GROUP BY %s"
                    " ORDER BY total(read_bytes + write_bytes) DESC LIMIT 1 OFFSET %d",
                    wanted, key, place);
}

static void expect_ranked_row(const char *key, int place)
{
    expect_line("^ %s .* %s +%s ", heaviest(key, key, place),
                show_bytes(atof(heaviest(key, "sum(read_bytes)", place))).text,
                show_bytes(atof(heaviest(key, "sum(write_bytes)", place))).text);
}

static void check_overview(const char *key)
{
    expect_line("%s (DRAM|GM) traffic +~?%s a step.* %.0f%% memory-bound",
                bytes("SELECT read_bytes + write_bytes FROM step_kinds" OF_SESSION "AND is_main"),
                show_ns(sql_number("SELECT time_ns FROM step_bounds" OF_MAIN_KIND)).text,
                sql_number("SELECT memory_percent FROM step_bounds" OF_MAIN_KIND));
    for (int place = 0; place < 3; place++)
        expect_ranked_row(key, place);
    int items = sql_number("SELECT min(count(*), 3) FROM actions" OF_MAIN_KIND);
    for (int priority = 1; priority <= items; priority++)
        expect_line("^ %d %s", priority,
                    sql_text("SELECT " START_OF("summary") " FROM actions" OF_MAIN_KIND
                                                           "AND priority = %d",
                             priority));
}

static void check_layers_and_details(const char *key)
{
    press("Tab");
    expect(format("By %s", key));
    expect_ranked_row(key, 0);
    press("Enter");
    expect_line("%s +%s", heaviest(key, "op", 0), heaviest(key, "'.' || substr(shapes, 2, 3)", 0));
    expect_line("of the step's bytes · %s .* measured",
                show_bytes(atof(heaviest(key, "sum(read_bytes + write_bytes)", 0))).text);
}

static void check_timeline(void)
{
    press("Tab");
    expect("■ memory");
    expect(
        format("peak %s", show(AS_BYTES_PER_S,
                               sql_number("SELECT bandwidth_bytes_per_s FROM devices" OF_SESSION))
                              .text));
    expect_line("┤.*█");
    press("Home");
    expect_line(
        "At 0 ns +%s",
        sql_text("SELECT coalesce(layer, '.no layer') FROM sites" OF_MAIN_KIND "AND position = 1"));
    press("+");
    expect("zoom 2x");
}

static void check_roofline(const char *key)
{
    press("Tab");
    expect("FLOP/byte");
    expect("◆");
    expect("⠤");
    const char *name =
        sql_text("SELECT %s FROM sites" OF_MAIN_KIND "GROUP BY 1 HAVING sum(flops) > 0"
                 " ORDER BY sum(read_bytes + write_bytes) DESC LIMIT 1",
                 key);
    double flops_per_byte = sql_number(
        "SELECT sum(flops) / sum(read_bytes + write_bytes) FROM sites" OF_MAIN_KIND "AND %s = '%s'",
        key, name);
    expect_line(" %s .* %s ", name, show(AS_NUMBER, flops_per_byte).text);
}

static void expect_link(const char *column)
{
    expect_line("─ %s ─", bytes(format("SELECT sum(%s) FROM sites" OF_MAIN_KIND, column)));
}

static void open_paths(void)
{
    press("Tab Home");
    expect("Memory paths of the whole step");
    expect_link("read_bytes");
    expect_link("write_bytes");
}

static void check_advice(void)
{
    press("Tab");
    expect_line("How +%s", sql_text("SELECT " START_OF("how") " FROM actions" OF_MAIN_KIND
                                                              "AND priority = 1"));
    expect_line("Why +%s",
                sql_text("SELECT " START_OF("evidence") " FROM action_places" OF_MAIN_KIND
                                                        "ORDER BY id LIMIT 1"));
    press("Enter End");
    expect("q back");
    press("q End");
    expect("bytes a sample");
    expect(format("◆ ran at %s",
                  sql_text("SELECT batch FROM batch_curve" OF_MAIN_KIND "AND is_current")));
}

static void check_views_up_to_paths(int width, int height, const char *key)
{
    tmux_start(width, height, "memprof report 1");
    check_overview(key);
    check_layers_and_details(key);
    check_timeline();
    check_roofline(key);
    open_paths();
}

static void check_gpu_recording(int width, int height, bool has_l2_counters)
{
    shell_ok("cp tests/data/demo.db \"$MEMPROF_DB\"");
    if (!has_l2_counters)
        shell_ok("sqlite3 \"$MEMPROF_DB\" 'DELETE FROM task_metric; UPDATE session SET "
                 "analysis_version = 0'");
    shell_ok("memprof list");
    check_views_up_to_paths(width, height, "layer");
    expect_line("│ +DRAM +│");
    if (has_l2_counters)
        expect_link("l2_request_bytes");
    expect_link("weight_bytes");
    expect_link("tensor_bytes - weight_bytes");
    check_advice();
}

static void check_ascend_dump(int width, int height)
{
    shell_ok("memprof import --device 910B3 tests/data/ascend/memory_access.csv");
    check_views_up_to_paths(width, height, "op");
    expect_line("│ GM │.*│ +L2 +│");
    expect_link("gm_to_l1_bytes");
    expect_link("gm_to_ub_bytes");
    expect_link("l0c_to_gm_bytes");
    expect_link("ub_to_gm_bytes");
    check_advice();
}

TEST_CASE(a_gpu_recording_on_a_small_screen)
{
    check_gpu_recording(80, 24, true);
}

TEST_CASE(a_gpu_recording_of_dram_bytes_alone)
{
    check_gpu_recording(80, 24, false);
}

TEST_CASE(a_gpu_recording_on_a_large_screen)
{
    check_gpu_recording(200, 50, true);
}

TEST_CASE(an_ascend_dump_on_a_small_screen)
{
    check_ascend_dump(80, 24);
}

TEST_CASE(an_ascend_dump_on_a_large_screen)
{
    check_ascend_dump(200, 50);
}

TEST_CASE(estimates_are_marked_and_pipes_are_shown)
{
    shell_ok("memprof import tests/data/ascend/worker_ascend_pt");
    tmux_start(80, 24, "NO_COLOR=1 memprof report");
    expect("gm, ~ estimated");
    expect_line("~[0-9.]+ .B GM traffic");
    expect_line(" ~[0-9.]+ .B +~[0-9.]+ .B ");
    press("4");
    expect("○ estimated");
    press("5");
    expect(format("Busy MTE2 %.0f%%",
                  sql_number("SELECT 100.0 * sum(mte2_ns) / sum(time_ns) FROM sites" OF_MAIN_KIND
                             " AND kind <> 'collective'")));
}

TEST_CASE(the_screenshot_script_prints_a_screen)
{
    if (shell("command -v tmux").status != 0)
        skip_because("tmux is not installed");
    assert_contains(shell_ok("tests/terminal/screenshot.sh"), "Try first");
    assert_contains(shell_ok("tests/terminal/screenshot.sh 100 30 3"), "The mean step");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TERMINAL_TEST(a_gpu_recording_on_a_small_screen),
        TERMINAL_TEST(a_gpu_recording_of_dram_bytes_alone),
        TERMINAL_TEST(a_gpu_recording_on_a_large_screen),
        TERMINAL_TEST(an_ascend_dump_on_a_small_screen),
        TERMINAL_TEST(an_ascend_dump_on_a_large_screen),
        TERMINAL_TEST(estimates_are_marked_and_pipes_are_shown),
        TEST(the_screenshot_script_prints_a_screen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
