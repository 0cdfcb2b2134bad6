/* Where the diagnosis from a GPU's counters must hold back. tests/command/test_probes.c has the
 * kernels that it must find. */
#include "tests/support/script.h"
#include "tests/support/support.h"

/* "bound|cause|kinds of advice about kernels" */
static const char *diagnosis_of(struct script_op op)
{
    script_run((struct script){.ops = &op, .op_count = 1});
    return sql_text("SELECT bound, cause, (SELECT group_concat(kind) FROM advice a"
                    " WHERE a.session_id = r.session_id AND kind IN ('tiling', 'access',"
                    " 'parallelism')) FROM regions r ORDER BY session_id DESC LIMIT 1");
}

TEST_CASE(without_counters_only_bytes_blocks_and_flops_give_a_cause)
{
    struct script_op op = {"kernel", NULL, 100, .read_mb = 280};
    assert_string_equal(diagnosis_of(op), "memory|dram|NULL");
    op.read_mb = 100;
    assert_string_equal(diagnosis_of(op), "memory|NULL|NULL");
    op.read_mb = 20;
    assert_string_equal(diagnosis_of(op), "latency|NULL|NULL");
    op.blocks = 8;
    assert_string_equal(diagnosis_of(op), "latency|parallelism|parallelism");

    op = (struct script_op){"aten::mm", "x:8192,8192 w:8192,8192 > y:8192,8192", 1500};
    assert_string_equal(diagnosis_of(op), "compute|tensor_cores|NULL");
    op.time_us = 6000;
    assert_string_equal(diagnosis_of(op), "compute|NULL|NULL");
}

TEST_CASE(a_kernel_that_waits_or_communicates_needs_no_more_blocks)
{
    struct script_op op = {"poll", NULL, 500, .read_mb = 0.001, .blocks = 1};
    assert_string_equal(diagnosis_of(op), "latency|parallelism|NULL");
    op = (struct script_op){"cross_device_reduce_2stage", NULL, 500, .read_mb = 100, .blocks = 36};
    assert_string_equal(diagnosis_of(op), "latency|parallelism|NULL");
}

TEST_CASE(few_blocks_are_no_fault_while_other_work_fills_the_sms)
{
    struct script_op op = {
        "side", NULL, 500, .read_mb = 100, .blocks = 8, .request_mb = 100, .sm_active = 0.06};
    assert_string_equal(diagnosis_of(op), "latency|parallelism|parallelism");
    op.sm_active = 0.95;
    assert_string_equal(diagnosis_of(op), "latency|parallelism|NULL");
}

TEST_CASE(repeated_requests_are_no_fault_while_arithmetic_sets_the_pace)
{
    struct script_op op = {"kernel",
                           NULL,
                           400,
                           .read_mb = 260,
                           .blocks = 9000,
                           .request_mb = 2000,
                           .sm_active = 1,
                           .issue_active = 0.2};
    assert_string_equal(diagnosis_of(op), "memory|l2|access");
    op.issue_active = 0.8;
    assert_string_equal(diagnosis_of(op), "compute|instructions|NULL");
    op.issue_active = 0.2;
    op.tensor_active = 0.8;
    assert_string_equal(diagnosis_of(op), "compute|tensor_cores|NULL");
    op.tensor_active = NAN;
    assert_string_equal(diagnosis_of(op), "memory|NULL|NULL");
}

TEST_CASE(data_that_stays_in_l2_is_not_taken_for_repeats)
{
    const struct script_op op = {
        "kernel", NULL, 25, .read_mb = 0.1, .blocks = 9000, .request_mb = 80, .sm_active = 1};
    assert_string_equal(diagnosis_of(op), "memory|l2|NULL");
}

/* Both have tiles of 32 x 32. */
TEST_CASE(small_tiles_are_right_for_a_result_that_has_few)
{
    struct script_op op = {"aten::mm",
                           "x:2048,8192 w:8192,2048 > y:2048,2048",
                           600,
                           .read_mb = 67,
                           .request_mb = 4300,
                           .sm_active = 1,
                           .tensor_active = 0.2};
    assert_string_equal(diagnosis_of(op), "memory|l2|tiling");
    op.tensors = "x:512,131072 w:131072,512 > y:512,512";
    op.read_mb = 268;
    assert_string_equal(diagnosis_of(op), "memory|l2|NULL");
}

TEST_CASE(a_slow_kernel_is_named_even_if_the_device_waits_for_the_host)
{
    const struct script_op ops[] = {{"slow", NULL, 900, .read_mb = 260, .blocks = 8},
                                    {"late", NULL, 5, .read_mb = 1, .wait_us = 5000}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_contains(sql_text("SELECT evidence FROM advice WHERE kind = 'parallelism'"),
                    "once it no longer waits for the host");
}

TEST_CASE(among_other_work_a_transpose_is_uncoalesced_and_a_plain_copy_is_fine)
{
    const struct script_op ops[] = {
        {"aten::mm", "x:8192,8192 w:8192,8192 > y:8192,8192", 1500},
        {"aten::clone", "a:8192,8192 > b:8192,8192", 90, .read_mb = 134, .write_mb = 134},
        {"aten::clone", "c:8192,8192/1,8192 > d:8192,8192", 425, .read_mb = 134, .write_mb = 134,
         .request_mb = 2035, .sm_active = 1}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_string_equal(sql_text("SELECT summary FROM advice WHERE kind != 'batch'"),
                        "Fix the uncoalesced access of clone in 1 place");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(without_counters_only_bytes_blocks_and_flops_give_a_cause),
        TEST(a_kernel_that_waits_or_communicates_needs_no_more_blocks),
        TEST(few_blocks_are_no_fault_while_other_work_fills_the_sms),
        TEST(repeated_requests_are_no_fault_while_arithmetic_sets_the_pace),
        TEST(data_that_stays_in_l2_is_not_taken_for_repeats),
        TEST(small_tiles_are_right_for_a_result_that_has_few),
        TEST(a_slow_kernel_is_named_even_if_the_device_waits_for_the_host),
        TEST(among_other_work_a_transpose_is_uncoalesced_and_a_plain_copy_is_fine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
