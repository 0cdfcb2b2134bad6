/* A remedy must exist on the device, and must not be what the program does already. */
#include "tests/support/script.h"
#include "tests/support/support.h"

#define ROWS ":16384,4096"
#define MATMUL(in, out)                                                                            \
    {                                                                                              \
        "aten::mm", in ROWS " w" out ":4096,4096 > " out ROWS, 10000                               \
    }
#define UNARY(name, in, out)                                                                       \
    {                                                                                              \
        name, in ROWS " > " out ROWS, 1000                                                         \
    }

static const char *remedy_of(const char *kind)
{
    const char *remedy = sql_text("SELECT remedy FROM advice WHERE kind = '%s'"
                                  " AND session_id = (SELECT max(id) FROM sessions)",
                                  kind);
    assert_true(*remedy);
    return remedy;
}

TEST_CASE(max_autotune_needs_68_sms)
{
    const struct script_op ops[] = {MATMUL("x", "a"), UNARY("aten::relu", "a", "b")};
    script_run((struct script){SCRIPT_OPS(ops), .device = "A10"});
    assert_contains(remedy_of("epilogue"), "max-autotune");
    script_run((struct script){SCRIPT_OPS(ops), .device = "L4"});
    assert_lacks(remedy_of("epilogue"), "max-autotune");
}

TEST_CASE(tunable_op_is_for_amd_only)
{
    const struct script_op ops[] = {
        {"aten::mm", "x" ROWS " w:4096,4096 > y" ROWS, 10000, .read_mb = 9000, .write_mb = 134}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_lacks(remedy_of("tiling"), "TunableOp");
    script_run((struct script){SCRIPT_OPS(ops), .device = "MI300X"});
    assert_contains(remedy_of("tiling"), "TunableOp");
}

TEST_CASE(amd_gets_none_of_nvidias_tools)
{
    const struct script_op big[] = {
        {"aten::mm", "x:131072,4096 w:4096,4096 > a:131072,4096", 10000},
        {"aten::relu", "a:131072,4096 > b:131072,4096", 1000}};
    script_run((struct script){SCRIPT_OPS(big), .device = "MI300X", .is_import = true});
    assert_contains(remedy_of("epilogue"), "hipBLASLt");
    const struct script_op small[] = {{"aten::relu", "a:64 > b:64", 2, .wait_us = 40}};
    script_run(
        (struct script){SCRIPT_OPS(small), .device = "MI300X", .is_import = true, .blocks = 20});
    assert_contains(sql_text("SELECT summary FROM actions WHERE session_id = 2"), "HIP graphs");
    const char *out = shell_ok("memprof advise 1; memprof advise 2");
    static const char *const words[] = {"CUDA",  "cuBLAS",         "CUTLASS",
                                        "cuDNN", "memprof record", "memprof sweep"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        assert_lacks(out, words[i]);
}

TEST_CASE(a_compiled_program_is_not_told_to_compile)
{
    const struct script_op ops[] = {UNARY("aten::sin", "x", "a"), UNARY("aten::cos", "a", "b"),
                                    MATMUL("b", "c"), UNARY("triton_poi_fused_add_0", "c", "d")};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_contains(remedy_of("fusion"), "graph break");
}

TEST_CASE(ops_outside_modules_need_more_than_compiling_the_model)
{
    struct script_op ops[] = {MATMUL("x", "a"), UNARY("aten::sort", "a", "b"),
                              UNARY("aten::sin", "b", "c"), UNARY("aten::cos", "c", "d")};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_lacks(remedy_of("fusion"), "outside any module");
    ops[2].layer = ops[3].layer = OUTSIDE_MODULES;
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_contains(remedy_of("fusion"), "compile the function that calls them");
}

TEST_CASE(diff_scores_compiling_that_made_a_step_worse)
{
    const struct script_op eager[] = {UNARY("aten::sin", "x", "a"), UNARY("aten::cos", "a", "b")};
    const struct script_op compiled[] = {UNARY("triton_poi_fused_sin_0", "x", "a"),
                                         MATMUL("a", "b"), MATMUL("b", "c")};
    script_run((struct script){SCRIPT_OPS(eager)});
    script_run((struct script){SCRIPT_OPS(compiled)});
    assert_lacks(shell_ok("memprof diff 1 2"), "not applied");
    assert_contains(shell_ok("memprof diff 1 2"), "range");
}

TEST_CASE(the_manual_lists_every_remedy_id)
{
    const char *ids =
        "sed -nE 's/^    [{]\"\\w+\", [^,]+, \"(\\w+)\".*/\\1/p' analyzers/advice/remedies.c";
    assert_contains(shell_ok("%s", ids), "fused_optimizer\n");
    assert_string_equal(shell_ok("%s | while read id; do grep -q \"^.It Cm $id Ta\" "
                                 "man/memprof-advice.7 || echo $id; done",
                                 ids),
                        "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(max_autotune_needs_68_sms),
        TEST(ops_outside_modules_need_more_than_compiling_the_model),
        TEST(diff_scores_compiling_that_made_a_step_worse),
        TEST(the_manual_lists_every_remedy_id),
        TEST(tunable_op_is_for_amd_only),
        TEST(amd_gets_none_of_nvidias_tools),
        TEST(a_compiled_program_is_not_told_to_compile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
