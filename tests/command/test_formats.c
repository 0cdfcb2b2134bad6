/* A database of each format version, as its release wrote it, opens whole in this build. */
#include "tests/support/support.h"

#include "schema/sql_files.h"

/* What no better analyzer may change. The old file answers through its own views. */
static const char *const facts[] = {
    "SELECT id, name, source, device, level, command, created_at, complete FROM sessions",
    "SELECT session_id, id, rank, device, start_ns, duration_ns, kind, name FROM tasks",
    "SELECT session_id, id, read_bytes, write_bytes FROM tasks WHERE basis = 'measured'",
    ("SELECT session_id, task_id, gm_to_l1_bytes, gm_to_ub_bytes, l0c_to_gm_bytes, l0c_to_l1_bytes,"
     " ub_to_gm_bytes, cube_ns, vector_ns, scalar_ns, mte1_ns, mte2_ns, mte3_ns, fixpipe_ns,"
     " l2_hit_rate FROM task_units"),
    "SELECT session_id, id, severity, text FROM notes",
};

/* A script may take the columns of `SELECT *` by position. Format 2 moved some of `advice`. */
#define VIEW_COLUMNS                                                                               \
    "SELECT v.name, c.name, CASE WHEN v.name <> 'advice' OR %d > 1 THEN c.cid END"                 \
    " FROM sqlite_master v, pragma_table_info(v.name) c WHERE v.type = 'view'"

static const char *answer_of(const char *file, const char *query)
{
    return shell_ok("sqlite3 -readonly %s \"%s\" | sort", file, query);
}

/* Of the tables of facts that `old` has, and that no migration replaced. */
static const char *row_counts(const char *file, const char *old)
{
    return shell_ok("for table in $(sqlite3 -readonly %s .tables); do"
                    " if grep -qr \"CREATE TABLE $table \" schema/migrations &&"
                    " ! grep -qr \"TABLE $table RENAME TO\" schema/migrations; then"
                    " sqlite3 -readonly %s \"SELECT '$table', count(*) FROM $table\" || exit;"
                    " fi; done",
                    old, file);
}

static void check_format(int version)
{
    const char *old = format("tests/data/formats/%d.db", version);
    shell_ok("install -m 644 %s $MEMPROF_DB", old);
    assert_int_equal(sql_number("PRAGMA user_version"), version);
    sql_text("UPDATE session SET analysis_version = NULL");

    shell_ok("for id in $(memprof sql --format csv 'SELECT DISTINCT session_id FROM tasks'"
             " | tr -dc '0-9\\n'); do memprof report $id && memprof advise $id || exit; done");
    assert_int_equal(sql_number("SELECT count(*) FROM session WHERE analysis_version IS NULL"), 0);
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++) {
        assert_string_not_equal(answer_of(old, facts[i]), "");
        assert_string_equal(answer_of("$MEMPROF_DB", facts[i]), answer_of(old, facts[i]));
    }
    assert_contains(row_counts(old, old), "task|");
    assert_string_equal(row_counts("$MEMPROF_DB", old), row_counts(old, old));

    assert_string_equal(
        sql_text("SELECT DISTINCT source, vendor, recorded FROM sessions WHERE source <> 'try'"
                 " ORDER BY 1"),
        "ascend|ascend|0\ncupti|nvidia|1\nkineto|nvidia|0\nncu|nvidia|0");

    const char *columns = format(VIEW_COLUMNS, version);
    scratch_file("old", answer_of(old, columns));
    scratch_file("new", answer_of("$MEMPROF_DB", columns));
    assert_string_equal(shell_ok("comm -23 $SCRATCH/old $SCRATCH/new"), "");

    shell_ok("memprof import tests/data/traces/training.json");
    assert_string_equal(sql_text("PRAGMA integrity_check"), "ok");
}

TEST_CASE(every_format_keeps_its_facts_and_its_columns)
{
    for (int version = 1; migration_scripts[version - 1]; version++)
        check_format(version);
}

TEST_CASE(a_broken_view_of_the_users_does_not_stop_an_upgrade)
{
    shell_ok("install -m 644 tests/data/formats/1.db $MEMPROF_DB");
    sql_text("CREATE VIEW mine AS SELECT * FROM long_gone");
    shell_ok("memprof list");
    assert_int_equal(sql_number("SELECT count(*) FROM task_units"), 10);
}

static const char *vendor_after_upgrade(const char *device, const char *kernel)
{
    shell_ok("install -m 644 tests/data/formats/1.db $MEMPROF_DB");
    sql_text("UPDATE device SET name = %s", device);
    sql_text("UPDATE kernel SET name = '%s'", kernel);
    shell_ok("memprof list");
    return sql_text("SELECT coalesce(vendor, 'none') FROM sessions WHERE source = 'kineto'");
}

TEST_CASE(an_old_trace_gets_its_vendor_from_its_device_or_its_kernels)
{
    assert_string_equal(vendor_after_upgrade("'AMD Instinct MI300X'", "cudnn"), "amd");
    assert_string_equal(vendor_after_upgrade("NULL", "Cijk_Ailk_Bljk"), "amd");
    assert_string_equal(vendor_after_upgrade("NULL", "ampere_sgemm"), "nvidia");
    assert_string_equal(vendor_after_upgrade("NULL", "add"), "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_format_keeps_its_facts_and_its_columns),
        TEST(a_broken_view_of_the_users_does_not_stop_an_upgrade),
        TEST(an_old_trace_gets_its_vendor_from_its_device_or_its_kernels)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
