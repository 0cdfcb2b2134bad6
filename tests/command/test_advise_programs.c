/* Advice on recordings of ordinary programs, against what an expert would do to them. */
#include "tests/support/support.h"

/* Unpacks the database as the test's own, and has it analysed. */
static void open_recordings(const char *name)
{
    shell_ok("xz -dc %s > \"$MEMPROF_DB\" && memprof list",
             shared_path(format("reference/programs/%s.db.xz", name)));
}

#define OF_SESSION                                                                                 \
    "session_id = (SELECT id FROM sessions WHERE name = '%s') AND step_kind != 'prefill'"

/* Their ids in order, each followed by a space. */
static const char *remedies(const char *session)
{
    return sql_text("SELECT group_concat(remedy || ' ', '') FROM"
                    " (SELECT remedy FROM actions WHERE " OF_SESSION " ORDER BY priority)",
                    session);
}

static void assert_leads_with(const char *session, const char *ids)
{
    assert_contains(format("^%s", remedies(session)), format("^%s ", ids));
}

static double gain(const char *session, const char *remedy, const char *column)
{
    return sql_number("SELECT %s FROM actions WHERE remedy = '%s' AND " OF_SESSION, column, remedy,
                      session);
}

static void check_recommenders(void)
{
    assert_leads_with("dlrm", "sparse_gradients fused_optimizer");
    assert_lacks(shell_ok("memprof advise dlrm"), "accumulation");
    assert_leads_with("dlrm-fused", "sparse_gradients");
    assert_near(gain("dlrm-fused", "sparse_gradients", "saved_bytes"), 36.6e9 - 4.42e9, 5);
    assert_lacks(remedies("dlrm-fused"), "fused_optimizer");
    assert_contains(sql_text("SELECT remedy FROM advice WHERE remedy_id = 'sparse_gradients'"
                             " AND " OF_SESSION,
                             "dlrm-fused"),
                    "another optimizer");
    assert_leads_with("dlrm-sparse", "pin_memory");
    assert_in_range(gain("dlrm-sparse", "pin_memory", "saved_ns"), 1.2e6, 1.8e6);
    assert_lacks(remedies("dlrm-sparse"), "sparse_gradients");
}

static void check_unets(void)
{
    assert_leads_with("unet", "compile");
    assert_near(gain("unet", "drop_copies", "saved_bytes"), 544e6, 5);
    assert_lacks(remedies("unet"), "channels_last");
    assert_lacks(remedies("unet-last"), "channels_last");
    assert_near(gain("unet-last", "default_format", "saved_ns"), 9.58e6 - 8.06e6, 20);
    assert_contains(shell_ok("memprof diff unet unet-last | grep '^layout copies'"), "3.19 ms");
}

TEST_CASE(recommenders_unets_and_generation)
{
    open_recordings("programs");
    check_recommenders();
    check_unets();
    assert_leads_with("gen", "cuda_graphs");
    assert_contains(remedies("gen"), "static_shapes");
    assert_string_equal(sql_text("SELECT count(*) FROM actions WHERE remedy IN ('no_grad', 'tf32',"
                                 " 'bf16_autocast', 'fused_attention', 'last_token_logits')"),
                        "0");
}

TEST_CASE(fine_tuning)
{
    open_recordings("finetune");
    assert_leads_with("ft", "static_shapes");
    assert_in_range(gain("ft", "static_shapes", "saved_ns"), 100e6, 200e6 - 41e6);
    assert_lacks(remedies("ft"), "sparse_gradients");
    assert_lacks(remedies("ft"), "autocast");
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(recommenders_unets_and_generation), TEST(fine_tuning)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
