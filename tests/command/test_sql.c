#include "tests/support/sample.h"
#include "tests/support/support.h"

#include "schema/util/memory.h"

#define HEAVIEST                                                                                   \
    "SELECT layer, read_bytes + write_bytes AS bytes FROM layers ORDER BY 2 DESC LIMIT 2"
#define ENDLESS "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"

TEST_CASE(prints_each_format)
{
    sample_session("tiny", 1);
    assert_string_equal(shell_ok("memprof sql '" HEAVIEST "'"), "layer              bytes\n"
                                                                "net.block.conv  40000000\n"
                                                                "net.block.norm  25000000\n");
    assert_string_equal(shell_ok("memprof sql --format csv '" HEAVIEST "'"),
                        "layer,bytes\nnet.block.conv,40000000\nnet.block.norm,25000000\n");
    assert_string_equal(memprof_json("sql --format json '" HEAVIEST "'", "$[1].bytes"), "25000000");
    assert_string_equal(memprof_json("sql --format json 'SELECT 1 WHERE 0'", "$"), "[]");
}

TEST_CASE(keeps_values_exact)
{
    sample_session("tiny", 1);
    assert_string_equal(
        shell_ok("memprof sql --format csv \"SELECT 9007199254740993, -0.1, NULL, '',"
                 " x'00ff', -9223372036854775808\" | tail -1"),
        "9007199254740993,-0.1,,\"\",00ff,-9223372036854775808\n");
}

TEST_CASE(reads_a_query_file_as_an_editor_saves_it)
{
    sample_session("tiny", 1);
    const char *path =
        scratch_file("q.sql", "\xef\xbb\xbf-- title\r\nselect name\r\nfrom SESSIONS;\r\n-- end");
    assert_string_equal(shell_ok("memprof sql < %s", path), "name\ntiny\n");
    assert_contains(shell("printf 's\\0e\\0' | memprof sql").err, "save it as UTF-8");
    assert_contains(shell("yes | memprof sql").err, "limit of 1 MB");
}

TEST_CASE(changes_nothing_and_writes_no_file)
{
    sample_session("tiny", 1);
    shell_ok("cp $MEMPROF_DB $SCRATCH/before");
    const char *const statements[] = {
        "DELETE FROM session",
        "DROP VIEW layers",
        "CREATE TEMP TABLE t (a)",
        "VACUUM",
        "BEGIN",
        "UPDATE session SET name = 'x' RETURNING id",
        "ATTACH '$SCRATCH/new' AS other",
        "VACUUM INTO '$SCRATCH/new'",
        "PRAGMA journal_mode = wal",
        "PRAGMA user_version = 9",
    };
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        struct outcome outcome = shell("memprof sql \"%s\"", statements[i]);
        assert_int_equal(outcome.status, 1);
        assert_contains(outcome.err, "only reads");
    }
    assert_int_equal(shell("memprof sql 'SELECT 1; DELETE FROM session'").status, 1);
    shell_ok("cmp $MEMPROF_DB $SCRATCH/before && test ! -e $SCRATCH/new");
}

TEST_CASE(allows_looking_at_the_schema_and_table_valued_functions)
{
    sample_session("tiny", 1);
    assert_contains(shell_ok("memprof sql 'PRAGMA table_info(layers)'"), "subtree_bytes");
    assert_contains(shell_ok("memprof sql \"SELECT name FROM pragma_table_info('steps')\""),
                    "steady");
    assert_contains(shell_ok("memprof sql \"SELECT sum(value) FROM json_each('[40,2]')\""), "42");
}

TEST_CASE(streams_a_result_that_never_ends)
{
    sample_session("tiny", 1);
    assert_string_equal(shell_ok("memprof sql '" ENDLESS "' | sed -n '5001{p;q}'"), "5000\n");
    assert_contains(shell("memprof sql --format json '" ENDLESS "' > /dev/full").err,
                    "cannot write");
}

TEST_CASE(explains_a_bad_query)
{
    sample_session("tiny", 1);
    assert_contains(shell("memprof sql 'SELECT * FROM layerz'").err, "layerz; `man memprof-views`");
    assert_contains(shell("memprof sql 'SELECT 1; SELECT 2'").err, "one statement");
    assert_contains(shell("memprof sql ' '").err, "empty");
    struct outcome late = shell("memprof sql \"SELECT json(column1) FROM (VALUES ('1'), ('{'))\"");
    assert_int_equal(late.status, 1);
    assert_contains(late.err, "malformed JSON");
}

TEST_CASE(double_quotes_name_a_column)
{
    sample_session("tiny", 1);
    assert_string_equal(shell_ok("memprof sql 'SELECT \"name\" FROM sessions'"), "name\ntiny\n");
    assert_contains(shell("memprof sql 'SELECT \"read_byte\" FROM tasks'").err, "no such column");
}

TEST_CASE(an_argument_may_start_with_a_comment)
{
    sample_session("tiny", 1);
    assert_string_equal(shell_ok("memprof sql '-- a=b\nSELECT name FROM sessions' --format csv"),
                        "name\ntiny\n");
}

TEST_CASE(a_gzipped_database_is_told_to_be_unpacked)
{
    sample_session("tiny", 1);
    shell_ok("gzip -k $MEMPROF_DB");
    assert_contains(shell("memprof sql --db $MEMPROF_DB.gz 'SELECT 1'").err, "`gunzip` first");
    assert_contains(shell("memprof import $MEMPROF_DB.gz").err, "`gunzip` first");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(prints_each_format),
        TEST(keeps_values_exact),
        TEST(reads_a_query_file_as_an_editor_saves_it),
        TEST(changes_nothing_and_writes_no_file),
        TEST(allows_looking_at_the_schema_and_table_valued_functions),
        TEST(streams_a_result_that_never_ends),
        TEST(explains_a_bad_query),
        TEST(double_quotes_name_a_column),
        TEST(an_argument_may_start_with_a_comment),
        TEST(a_gzipped_database_is_told_to_be_unpacked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
