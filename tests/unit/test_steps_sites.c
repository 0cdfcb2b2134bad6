/* What sites carry from step to step, and how they add up to layers. */
#include "tests/support/builder.h"
#include "tests/support/support.h"

#include "analyzers/analyze.h"
#include "schema/store.h"

#include <stdlib.h>

TEST_CASE(labels_reach_the_steps_before_and_after_the_instrumented_one)
{
    struct builder *b = builder_begin("labels");
    for (int step = 0; step < 3; step++) {
        bool detailed = b->task.instrumented = step == 1;
        b->task.pass = 1 + step;
        b->task.phase = PHASE_FORWARD;
        builder_task(b, "gemm", detailed ? "model.fc" : "model", 1e6, 0);
        b->task.pass = 0;
        b->task.phase = detailed ? PHASE_BACKWARD : PHASE_NONE;
        if (detailed)
            builder_op(b, "aten::mm", "float16[8,4] float16[4,2]");
        builder_task(b, "gemm", detailed ? "model.fc" : NULL, 2e6, 0);
    }
    builder_end(b);
    assert_string_equal(sql_text("SELECT layer, phase, op, count(*) FROM tasks GROUP BY 1, 2, 3"),
                        "model.fc|backward|aten::mm|3\nmodel.fc|forward|NULL|3");
    assert_string_equal(sql_text("SELECT shapes FROM sites"), "NULL\n[8,4], [4,2]");
}

TEST_CASE(a_step_with_other_shapes_gets_layers_but_no_ops)
{
    struct builder *b = builder_begin("lengths");
    for (int step = 1; step <= 2; step++) {
        b->config.grid[0] = b->task.step_mark = step;
        if (step == 1)
            builder_op(b, "aten::relu", "float16[8]");
        builder_task(b, "relu", step == 1 ? "model.act" : NULL, 1e6, 0);
    }
    builder_end(b);
    assert_string_equal(sql_text("SELECT step_kind, layer, op FROM tasks"),
                        "forward|model.act|aten::relu\nforward 2|model.act|NULL");
}

TEST_CASE(sites_survive_missing_and_reordered_tasks)
{
    static const char *const steps[] = {"a x b x c x d e f g", "a x b c x d e f g",
                                        "b a x x c x e d f g"};
    struct builder *b = builder_begin("diff");
    for (b->task.step_mark = 0; b->task.step_mark < 3; b->task.step_mark++)
        builder_kernels(b, steps[b->task.step_mark]);
    builder_end(b);
    assert_string_equal(sql_text("SELECT group_concat(site_id, ' ') FROM tasks GROUP BY step"),
                        "1 2 3 4 5 6 7 8 9 10\n1 2 3 5 6 7 8 9 10\n3 1 2 4 5 6 8 7 9 10");
}

TEST_CASE(the_same_kernel_in_another_expert_is_another_site)
{
    struct builder *b = builder_begin("experts");
    for (b->task.step_mark = 0; b->task.step_mark < 4; b->task.step_mark++) {
        builder_task(b, "gate", "moe", 1e6, 0);
        builder_task(b, "gemm", b->task.step_mark ? "moe.a" : "moe.b", 8e6, 0);
    }
    builder_end(b);
    assert_string_equal(sql_text("SELECT layer, calls, read_bytes FROM layers ORDER BY 1"),
                        "moe|1|1000000\nmoe.a|0.75|6000000\nmoe.b|0.25|2000000");
}

TEST_CASE(a_varying_site_is_never_extrapolated)
{
    struct builder *b = builder_begin("varying");
    for (int step = 0; step < 4; step++) {
        b->task.step_mark = step;
        builder_task(b, "stable", NULL, step < 3 ? 100e6 + step * 1e6 : NAN, NAN);
        builder_task(b, "noisy", NULL, step < 3 ? 1e3 + step * 1e3 : NAN, NAN);
        builder_task(b, "varying", NULL, step < 3 ? 100e6 + step * 100e6 : NAN, NAN);
    }
    builder_end(b);
    assert_string_equal(sql_text("SELECT read_bytes, write_bytes, basis FROM tasks WHERE step = 4"),
                        "101000000|NULL|extrapolated\n2000|NULL|extrapolated\nNULL|NULL|NULL");
    assert_string_equal(sql_text("SELECT name, spread, basis FROM sites WHERE varies"),
                        "varying|0.5|measured");
    assert_string_equal(sql_text("SELECT read_bytes, basis FROM steps WHERE step >= 3"),
                        "402003000|measured\nNULL|NULL");
}

TEST_CASE(late_write_backs_do_not_make_a_site_vary)
{
    struct builder *b = builder_begin("write-backs");
    *writer_device(b->writer) = *device_find("H100");
    for (int step = 0; step < 4; step++) {
        b->task.step_mark = step;
        builder_task(b, "after_a_writer", NULL, 1e6, 5e6 * step);
        builder_task(b, "writes_more", NULL, 1e6, 50e6 * step);
        builder_task(b, "reads_more", NULL, 5e6 * step, 1e6);
    }
    builder_end(b);
    assert_string_equal(sql_text("SELECT name FROM sites WHERE varies"), "writes_more\nreads_more");
}

TEST_CASE(a_sum_has_the_weakest_basis_and_loading_is_estimated_too)
{
    struct builder *b = builder_begin("reads only");
    writer_source(b->writer, "test", LEVEL_GM);
    for (b->task.copy_bytes = 1000; b->task.copy_bytes <= 2000; b->task.copy_bytes += 1000)
        builder_task(b, COPY_TO_DEVICE, NULL, NAN, NAN);
    b->task.copy_bytes = UNKNOWN;
    for (b->task.step_mark = 0; b->task.step_mark < 2; b->task.step_mark++) {
        builder_op(b, "aten::relu", "float16[1000] -> float16[1000]");
        builder_task(b, "relu", "act", b->task.step_mark ? NAN : 2500, NAN);
    }
    builder_end(b);
    assert_string_equal(sql_text("SELECT write_bytes, basis FROM tasks WHERE NOT steady"),
                        "1000|estimated\n2000|estimated");
    assert_string_equal(
        sql_text("SELECT read_bytes, read_basis, write_bytes, write_basis, basis FROM tasks WHERE "
                 "steady"),
        "2500|measured|2000|estimated|estimated\n2500|extrapolated|2000|estimated|estimated");
    assert_string_equal(sql_text("SELECT read_bytes, write_bytes, basis FROM layers"),
                        "2500|2000|estimated");
}

TEST_CASE(sites_have_offsets_gaps_and_metrics)
{
    struct metric_values metrics = metric_values_unknown();
    struct builder *b = builder_begin("figures");
    b->task.metrics = &metrics;
    for (b->task.step_mark = 1; b->task.step_mark <= 2; b->task.step_mark++) {
        b->gap_ns = 2000 * b->task.step_mark;
        metrics.of[METRIC_MTE2_NS] = (double)b->gap_ns;
        builder_kernels(b, "a b");
    }
    builder_end(b);
    assert_string_equal(sql_text("SELECT offset_ns, idle_before_ns, mte2_ns FROM sites"),
                        "0|0|3000\n13000|3000|3000");
    assert_string_equal(sql_text("SELECT time_ns, period_ns, busy_ns FROM step_kinds"),
                        "23000|26000|20000");
}

TEST_CASE(ancestors_and_unnamed_work_are_layers_too)
{
    struct builder *b = builder_begin("tree");
    builder_task(b, "a", "model.block.fc:Linear", 3e6, 1e6);
    builder_task(b, "b", "model.unknown", NAN, NAN);
    builder_task(b, "c", NULL, 1e6, 0);
    builder_end(b);
    assert_string_equal(
        sql_text("SELECT layer, parent, class, depth, calls, read_bytes, subtree_bytes, basis"
                 " FROM layers ORDER BY layer"),
        "(no layer)|NULL|NULL|0|1|1000000|1000000|measured\n"
        "model|NULL|NULL|0|0|0|4000000|measured\n"
        "model.block|model|NULL|1|0|0|4000000|measured\n"
        "model.block.fc|model.block|Linear|2|1|3000000|4000000|measured\n"
        "model.unknown|model|NULL|1|1|NULL|NULL|NULL");
    assert_string_equal(sql_text("SELECT no_layer_share, round(no_bytes_share, 2) FROM step_kinds"),
                        "0.2|0.33");
}

/* Steps of random work, with tasks dropped, unmeasured or unlabelled, and with marks, passes or
 * neither. Bytes vary too little for a site to count as varying. */
static void build_random_session(unsigned seed)
{
    struct builder *b = builder_begin("random");
    int ranks = 1 + rand_r(&seed) % 3, steps = 1 + rand_r(&seed) % 8, source = rand_r(&seed) % 3;
    int length = 1 + rand_r(&seed) % 40, noise = 2 + rand_r(&seed) % 60;
    unsigned model_seed = rand_r(&seed);
    for (int i = 0; i < ranks * steps; i++) {
        unsigned model = model_seed + (rand_r(&seed) % 5 == 0);
        b->task.rank = i % ranks;
        b->task.step_mark = source == 0 ? i / ranks : UNKNOWN;
        b->task.pass = source == 1 ? 1 + i : 0;
        for (int position = 0; position < length; position++) {
            int work = rand_r(&model), luck = rand_r(&seed) % noise;
            b->task.phase = work % 4;
            b->task.stretch += rand_r(&seed) % 300 == 0;
            b->task.instrumented = rand_r(&seed) % 200 == 0;
            b->gap_ns = rand_r(&seed) % 9000 - 3000;
            const char *layer =
                work % 7 && luck != 1 ? format("m.%d.%d", work % 3, work % 5) : NULL;
            double bytes = luck == 2 ? NAN : work % 900000 + rand_r(&seed) % 1000;
            if (luck != 0 || position == 0)
                builder_task(b, format("k%d", work % 11), layer, bytes, bytes / 3);
        }
    }
    builder_end(b);
}

static void assert_none(const char *rows)
{
    assert_string_equal(sql_text("%s", rows), "");
}

TEST_CASE(layers_sum_to_the_step_in_random_sessions)
{
    enum { SESSIONS = 150 };
    for (unsigned seed = 1; seed <= SESSIONS; seed++)
        build_random_session(seed);
    assert_int_equal(sql_number("SELECT count(*) FROM step_kinds WHERE is_main"), SESSIONS);
    assert_none(
        "SELECT session_id, id FROM tasks WHERE step IS NULL OR steady AND site_id IS NULL");
    assert_none("SELECT session_id, rank, step FROM steps JOIN"
                " (SELECT session_id, rank, step, count(*) AS n, sum(read_bytes) AS bytes"
                "  FROM tasks GROUP BY 1, 2, 3) USING (session_id, rank, step)"
                " WHERE n != tasks OR abs(ifnull(bytes, -99) - ifnull(read_bytes, -99)) > n");
    assert_none(
        "WITH by_rank AS (SELECT session_id, kind, avg(ifnull(read_bytes, 0)) AS bytes"
        "                 FROM steps WHERE steady AND (session_id, rank, kind) IN"
        " (SELECT session_id, rank, step_kind FROM ranks WHERE in_mean) GROUP BY 1, 2, rank)"
        " SELECT session_id FROM layers l GROUP BY 1 HAVING abs(total(read_bytes) -"
        " (SELECT avg(bytes) FROM by_rank"
        "  WHERE session_id = l.session_id AND kind = l.step_kind)) > count(*)");
    assert_none(
        "SELECT session_id FROM layers GROUP BY 1 HAVING abs(total(read_bytes + write_bytes)"
        " - total(subtree_bytes) FILTER (WHERE depth = 0)) > 2 * count(*)");
    assert_none(
        "SELECT session_id FROM layer_details JOIN ranks r USING (session_id, rank, step_kind)"
        " GROUP BY session_id, rank, step_kind"
        " HAVING abs(total(layer_details.read_bytes) - r.read_bytes) > count(*)");
}

static bool analyze_again(struct error *error)
{
    sqlite3 *db;
    assert_true(store_open(scratch_path("test.db"), STORE_CHANGE, &db, error));
    bool ok = store_begin(db, error) && store_finish(db, analyze_session(db, 1, error), error);
    sqlite3_close(db);
    return ok;
}

TEST_CASE(damaged_facts_are_ignored_or_refused)
{
    struct error error;
    build_random_session(3);
    sql_text(
        "UPDATE task SET kernel_id = 9999, layer_id = -5, op_id = 1 << 40, kind = 9, phase = 9,"
        " start_ns = 9223372036854775807, duration_ns = 9223372036854775807 WHERE id %% 3 = 0");
    sql_text("UPDATE task SET start_ns = -9223372036854775807, id = id + 1e6 WHERE id %% 5 = 0");
    sql_text("UPDATE layer SET parent_id = id");
    assert_true(analyze_again(&error));
    assert_int_equal(sql_number("SELECT sum(tasks) FROM steps"),
                     sql_number("SELECT count(*) FROM task"));
    sql_text("DELETE FROM kernel WHERE id = 1");
    assert_false(analyze_again(&error));
    assert_contains(error.message, "rows are missing from table kernel");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(labels_reach_the_steps_before_and_after_the_instrumented_one),
        TEST(a_step_with_other_shapes_gets_layers_but_no_ops),
        TEST(sites_survive_missing_and_reordered_tasks),
        TEST(the_same_kernel_in_another_expert_is_another_site),
        TEST(a_varying_site_is_never_extrapolated),
        TEST(late_write_backs_do_not_make_a_site_vary),
        TEST(a_sum_has_the_weakest_basis_and_loading_is_estimated_too),
        TEST(sites_have_offsets_gaps_and_metrics),
        TEST(ancestors_and_unnamed_work_are_layers_too),
        TEST(layers_sum_to_the_step_in_random_sessions),
        TEST(damaged_facts_are_ignored_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
