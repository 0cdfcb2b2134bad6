/* Databases that someone else made, and changed with care or with malice. */
#include "tests/support/support.h"

#include "schema/util/memory.h"

#include <sqlite3.h>
#include <string.h>

#define ENDLESS "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n)"

static void receive_database(void)
{
    shell_ok("memprof import tests/data/capture && memprof import tests/data/ascend/worker_*_pt &&"
             " mkdir $SCRATCH/work && cp $MEMPROF_DB $SCRATCH/original");
}

static void tamper(const char *sql)
{
    shell_ok("cp $SCRATCH/original $MEMPROF_DB");
    sqlite3 *db;
    assert_int_equal(sqlite3_open(scratch_path("test.db"), &db), SQLITE_OK);
    sqlite3_exec(db, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
    if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(db));
    sqlite3_close(db);
}

/* Each command may fail, but only with a message, in good time, and without making a file. */
static void assert_harmless(const char *sql)
{
    static const char *const commands[] = {"list",
                                           "report 1",
                                           "report 2 --by kernel --format json",
                                           "advise 1",
                                           "diff 1 1",
                                           "export 1 --to perfetto",
                                           "export 1 --to folded",
                                           "export 2 --to html",
                                           "import $MEMPROF_DB --db merged && rm merged",
                                           "rm 1"};
    tamper(sql);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct outcome outcome =
            shell("cd $SCRATCH/work; export TMPDIR=$PWD; timeout 60 memprof %s", commands[i]);
        if (outcome.status > 1 || (outcome.status == 1 && !strstr(outcome.err, "memprof: ")))
            fail_msg("after %s\n`%s` exited with %d:\n%s", sql, commands[i], outcome.status,
                     outcome.err);
    }
    assert_string_equal(shell_ok("cd $SCRATCH/work; rm -f merged; ls -A"), "");
}

TEST_CASE(triggers_never_fire)
{
    receive_database();
    tamper("CREATE TRIGGER a AFTER INSERT ON task BEGIN DELETE FROM task; END;"
           "CREATE TRIGGER b AFTER DELETE ON session BEGIN DELETE FROM task; END");
    shell_ok("memprof import tests/data/capture && memprof rm 2");
    assert_string_equal(sql_text("SELECT session_id, count(*) FROM task GROUP BY 1"), "1|9\n3|9");
}

TEST_CASE(a_view_or_virtual_table_in_place_of_facts_is_refused)
{
    static const char *const impostors[] = {
        "DROP TABLE session; CREATE VIEW session AS " ENDLESS " SELECT id FROM n",
        "DROP TABLE task; CREATE VIEW TASK AS " ENDLESS " SELECT id FROM n",
        "DROP TABLE note; CREATE VIRTUAL TABLE note USING fts4(session_id, id, severity, text)"};
    receive_database();
    for (size_t i = 0; i < COUNT_OF(impostors); i++) {
        assert_harmless(impostors[i]);
        assert_contains(shell("memprof list").err, "is not a table");
    }
}

TEST_CASE(changed_views_are_made_anew_before_they_are_read)
{
    receive_database();
    const char *report = shell_ok("memprof report 1");
    tamper("DROP VIEW layers; CREATE VIEW layers AS " ENDLESS " SELECT * FROM n;"
           "DROP VIEW sessions; CREATE VIEW sessions AS SELECT load_extension('x') AS id");
    assert_string_equal(shell_ok("timeout 60 memprof report 1"), report);
    assert_harmless("DROP VIEW sessions; CREATE TABLE sessions (id)");
    assert_harmless("DROP TABLE derived_layer; CREATE VIEW derived_layer AS " ENDLESS
                    " SELECT * FROM n");
}

TEST_CASE(the_senders_own_views_cannot_reach_outside)
{
    static const char *const calls[] = {"load_extension('libm.so.6', 'abort')",
                                        "writefile('x', 'y')",
                                        "fts3_tokenizer('simple', x'4141414141414141')"};
    receive_database();
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        tamper(format("CREATE VIEW look_here AS SELECT %s", calls[i]));
        assert_int_equal(shell("memprof sql 'SELECT * FROM look_here'").status, 1);
    }
}

/* SQL that overwrites about one in ten columns of the tables that match. The choice
 * follows from the seed alone. */
static const char *scramble(const char *tables, unsigned short seed[3])
{
    static const char *const values[] = {"NULL",
                                         "0",
                                         "-1",
                                         "2",
                                         "4294967295",
                                         "9223372036854775807",
                                         "-9223372036854775807",
                                         "1e308",
                                         "-1e999",
                                         "''",
                                         "'%s%n'",
                                         "x'ff00ff'"};
    const char *sql = "";
    char *targets = (char *)sql_text(
        "SELECT printf('UPDATE OR IGNORE %%s SET %%s', t.name, c.name)"
        " FROM sqlite_master t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table' AND c.name NOT IN ('session_id', 'analysis_version')"
        " AND t.name NOT GLOB 'sqlite_*' AND (t.name, c.name) != ('session', 'id') AND t.name %s",
        tables);
    for (const char *target; (target = strsep(&targets, "\n"));)
        if (nrand48(seed) % 10 == 0)
            sql = format("%s%s = %s;", sql, target, values[nrand48(seed) % COUNT_OF(values)]);
    return sql;
}

/* Set $ROUNDS for a longer search. */
static void scramble_repeatedly(const char *tables, const char *afterwards)
{
    const char *given = getenv("ROUNDS");
    unsigned short seed[3] = {1, 2, 3};
    receive_database();
    for (long rounds = given ? strtol(given, NULL, 10) : 20; rounds > 0; rounds--)
        assert_harmless(format("%s%s", scramble(tables, seed), afterwards));
}

TEST_CASE(absurd_facts_are_harmless)
{
    scramble_repeatedly("NOT GLOB 'derived_*'", "UPDATE session SET analysis_version = NULL");
}

TEST_CASE(absurd_results_are_harmless)
{
    scramble_repeatedly("GLOB '*'", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(triggers_never_fire),
        TEST(a_view_or_virtual_table_in_place_of_facts_is_refused),
        TEST(changed_views_are_made_anew_before_they_are_read),
        TEST(the_senders_own_views_cannot_reach_outside),
        TEST(absurd_facts_are_harmless),
        TEST(absurd_results_are_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
