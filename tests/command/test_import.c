#include "tests/support/support.h"

#include <sqlite3.h>

#define TRAINING "tests/data/traces/training.json"
#define NCU "tests/data/traces/ncu_long.csv"

static void assert_refused(const char *command, const char *cause)
{
    struct outcome outcome = shell("%s", command);
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, cause);
    assert_lacks(shell("memprof list --format csv").out, "\n1,");
}

/* A database as `record` leaves it on one node, after the changes in `sql`. */
static const char *node_file(const char *name, const char *sql)
{
    const char *path = scratch_path(name);
    shell_ok("memprof import --db %s " TRAINING, path);
    sqlite3 *db;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
    return path;
}

TEST_CASE(prints_its_result_in_each_format)
{
    assert_string_equal(shell_ok("memprof import " TRAINING),
                        "session 1 (training): 10 tasks; see `memprof report 1`\n");
    assert_string_equal(shell_ok("memprof import --format csv --name base --batch 8 " NCU),
                        "id,name,source,tasks,complete\n2,base,ncu,3,1\n");
    assert_contains(shell_ok("memprof import --format json " NCU), "\"tasks\"");
    assert_string_equal(sql_text("SELECT batch FROM session"), "NULL\n8\nNULL");
}

TEST_CASE(the_user_can_name_the_chip_and_override_its_figures)
{
    shell_ok("memprof import --device h200 --peak-gbps 4000.5 --l2-mib 10 " NCU);
    assert_string_equal(
        sql_text("SELECT name, assumed, bandwidth_bytes_per_s = 4000.5e9, l2_bytes, cores"
                 " FROM devices"),
        "NVIDIA H200 SXM|0|1|10485760|132");
    struct outcome unknown = shell("memprof import --device abacus " NCU);
    assert_int_equal(unknown.status, 2);
    assert_contains(unknown.err, "MI300X");
    assert_int_equal(shell("memprof import --peak-gbps 0 " NCU).status, 2);
}

TEST_CASE(says_what_to_do_with_other_input_and_stores_nothing)
{
    assert_refused("memprof import $SCRATCH/absent", "No such file");
    assert_refused(": > $SCRATCH/empty; memprof import $SCRATCH/empty", "empty");
    assert_refused("memprof import Makefile", "torch.profiler traces");
    assert_refused("tar -czf $SCRATCH/t.tgz " TRAINING "; memprof import $SCRATCH/t.tgz",
                   "tar -xf");
    assert_refused("mkfifo $SCRATCH/pipe; memprof import $SCRATCH/pipe", "save the data to a file");
    assert_refused("memprof import " TRAINING " " NCU, "import each alone");
    assert_refused(format("memprof import %s", scratch_file("cpu.json", "{\"traceEvents\":[]}")),
                   "no GPU kernels");
}

TEST_CASE(a_failure_leaves_earlier_sessions_as_they_were)
{
    shell_ok("memprof import " NCU " && cp $MEMPROF_DB $SCRATCH/before.db");
    const char *deep =
        scratch_file("deep.json", format("{\"traceEvents\":%s", shell_ok("yes [ | head -99")));
    assert_int_equal(shell("memprof import " TRAINING " %s", deep).status, 1);
    assert_contains(shell("memprof import $MEMPROF_DB").err, "the database itself");
    shell_ok("cmp $MEMPROF_DB $SCRATCH/before.db");
}

TEST_CASE(merges_node_files_and_keeps_their_ranks)
{
    const char *first =
        node_file("a.db", "INSERT INTO operand_address VALUES (1, 2, 1, 4096);"
                          "INSERT INTO autograd_op VALUES (1, 2);"
                          "INSERT INTO host_wait VALUES (1, 99, 0, 5, 9, 4, 'memprof', NULL);"
                          "INSERT INTO counter VALUES (1, 'run_ns', 9),"
                          " (1, 'lost_records', 1)");
    const char *second = node_file("b.db", "UPDATE task SET rank = 8; UPDATE process SET rank = 8;"
                                           "UPDATE session SET complete = 0;"
                                           "INSERT INTO counter VALUES (1, 'run_ns', 7),"
                                           " (1, 'lost_records', 2)");
    shell_ok("cp %s $SCRATCH/copy && memprof import %s %s && cmp %s $SCRATCH/copy", first, first,
             second, first);
    assert_string_equal(sql_text("SELECT rank, device, count(*), count(op_id), count(layer_id)"
                                 " FROM task GROUP BY rank"),
                        "0|0|10|9|7\n8|1|10|9|7");
    assert_string_equal(sql_text("SELECT source, device, complete FROM sessions"),
                        "kineto|NVIDIA H100 80GB HBM3|0");
    assert_string_equal(sql_text("SELECT name, value FROM counters ORDER BY name"),
                        "lost_records|3\nrun_ns|9");
    assert_string_equal(sql_text("SELECT op_id, position, address FROM operand_address"),
                        "2|1|4096");
    assert_string_equal(sql_text("SELECT op_id FROM autograd_op"), "2");
    assert_string_equal(sql_text("SELECT name FROM host_wait WHERE kind = 4"), "memprof");
    assert_int_equal(sql_number("SELECT count(*) FROM layer"), 4);
}

TEST_CASE(renumbers_ranks_that_two_nodes_share)
{
    const char *first = node_file("a.db", "");
    node_file("b.db", "");
    struct outcome outcome = shell("memprof import %s %s", first, node_file("b.db", ""));
    assert_contains(outcome.err, "they now start at 1");
    assert_contains(outcome.err, "Only the newest run");
    assert_string_equal(sql_text("SELECT rank, count(*) FROM task GROUP BY rank"), "0|10\n1|10");
}

TEST_CASE(takes_every_session_of_a_run_that_recorded_each_rank_apart)
{
    node_file("a.db", "UPDATE task SET rank = 1; UPDATE process SET rank = 1");
    shell_ok("memprof import %s", node_file("a.db", ""));
    assert_string_equal(sql_text("SELECT rank, count(*) FROM task GROUP BY rank"), "0|10\n1|10");
}

TEST_CASE(refuses_a_damaged_node_file)
{
    static const char *const cases[][2] = {
        {"UPDATE task SET kernel_id = 4000000000", "damaged: table task"},
        {"UPDATE task SET kind = 99", "damaged: table task"},
        {"UPDATE task SET rank = -1", "damaged: table task"},
        {"UPDATE layer SET parent_id = id", "damaged: table layer"},
        {"UPDATE operand SET shape = 'x'", "damaged: table signature"},
        {"DROP TABLE note; CREATE VIEW note AS SELECT 1 session_id, 1 id, 1 severity, 1 text",
         "note is not a table"},
        {"PRAGMA user_version = 999", "newer memprof"},
        {"DELETE FROM session", "no sessions"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(format("memprof import %s", node_file(format("%zu.db", i), cases[i][0])),
                       cases[i][1]);
}

TEST_CASE(refuses_a_chip_of_the_other_level)
{
    assert_refused("memprof import --device 910B3 " TRAINING, "the input is from a GPU");
    assert_refused("memprof import --device H100 tests/data/ascend/PROF_1", "from an Ascend NPU");
}

TEST_CASE(refuses_a_folder_of_two_kinds_of_input)
{
    assert_refused("mkdir $SCRATCH/a; cp " TRAINING " " NCU
                   " $SCRATCH/a; memprof import $SCRATCH/a",
                   "ncu_long.csv); import each alone");
    assert_refused("cp -r tests/data/ascend/PROF_1 $SCRATCH/a; memprof import $SCRATCH/a",
                   "training.json); import each alone");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(prints_its_result_in_each_format),
        TEST(the_user_can_name_the_chip_and_override_its_figures),
        TEST(says_what_to_do_with_other_input_and_stores_nothing),
        TEST(a_failure_leaves_earlier_sessions_as_they_were),
        TEST(merges_node_files_and_keeps_their_ranks),
        TEST(renumbers_ranks_that_two_nodes_share),
        TEST(takes_every_session_of_a_run_that_recorded_each_rank_apart),
        TEST(refuses_a_damaged_node_file),
        TEST(refuses_a_chip_of_the_other_level),
        TEST(refuses_a_folder_of_two_kinds_of_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
