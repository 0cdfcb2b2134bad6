#include "tests/support/script.h"
#include "tests/support/support.h"

#include <sqlite3.h>

static void make_session(void)
{
    const struct script_op ops[] = {
        {"aten::sin", "x:64,8388608 > a:64,8388608", 750, "\033[31mred"},
        {"aten::cos", "a:64,8388608 > b:64,8388608", 750, "\033[31mred"}};
    script_run((struct script){SCRIPT_OPS(ops), .blocks = 2, .batch = 64});
}

TEST_CASE(text_has_every_part_and_no_control_characters)
{
    make_session();
    const char *out = shell_ok("memprof advise");
    assert_contains(out, "100% of the step is memory-bound, limited mostly by DRAM bandwidth.");
    assert_contains(out, "1 Compile the model, to fuse its small ops [compile]");
    assert_contains(out, "Where: sin, cos in 2 places, e.g. net.0.");
    assert_contains(out, "(50%) and 1.50 ms a step");
    assert_contains(out, "memprof record --name after -- COMMAND && memprof diff 1 after");
    assert_contains(out, "Regions that take most time");
    assert_contains(out, "this run");
    assert_lacks(out, "\033");
}

TEST_CASE(csv_holds_one_part)
{
    make_session();
    assert_contains(shell_ok("memprof advise --format csv"), "priority,kind,layer,places,summary,");
    const char *curve = shell_ok("memprof advise script --show curve --format csv");
    assert_contains(curve, "batch,bytes,bytes_per_sample,");
    assert_contains(curve, format("\n64,%s,", sql_text("SELECT bytes FROM batch_curve"
                                                       " WHERE batch = 64")));
    assert_lacks(curve, "fusion");
}

TEST_CASE(json_agrees_with_the_views)
{
    make_session();
    char *quoted = sqlite3_mprintf("%Q", shell_ok("memprof advise --format json"));
    const char *json = format("%s", quoted);
    sqlite3_free(quoted);
    assert_string_equal(
        sql_text("SELECT json_extract(j, '$.advice[0].saved_bytes'), json_extract(j, '$.verdict'),"
                 " json_array_length(j, '$.regions'), json_array_length(j, '$.batch_curve')"
                 " FROM (SELECT %s AS j)",
                 json),
        sql_text("SELECT saved_bytes, verdict, 1, 9 FROM advice, verdicts WHERE kind = 'fusion'"));
}

TEST_CASE(names_what_it_cannot_find)
{
    assert_int_equal(shell("memprof advise").status, 1);
    make_session();
    struct outcome outcome = shell("memprof advise --kind nonesuch");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "nonesuch");
    assert_int_equal(shell("memprof advise --show everything").status, 2);
}

TEST_CASE(a_larger_batch_saves_for_each_sample_and_never_everything)
{
    const struct script_op ops[] = {{"aten::mm", "x:2,65536 w:65536,65536 > y:2,65536", 3000}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 2});
    const char *text = shell_ok("memprof advise");
    assert_contains(text, "about 4.26 GB (99%) and 1.4");
    assert_contains(text, "ms for each sample");
    assert_contains(text, "Times beyond batch 16 are rough");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(text_has_every_part_and_no_control_characters),
        TEST(csv_holds_one_part),
        TEST(json_agrees_with_the_views),
        TEST(names_what_it_cannot_find),
        TEST(a_larger_batch_saves_for_each_sample_and_never_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
