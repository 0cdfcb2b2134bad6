/* Actions: one row for each thing to do, their order, and how each output shows them. */
#include "tests/support/sample.h"
#include "tests/support/script.h"
#include "tests/support/support.h"

#include <stdlib.h>

#define BIG "64,64,256,256"

/* Two sorts of chain for a compiler, and a BatchNorm that could also be folded. */
static const struct script_op cnn[] = {
    {"aten::convolution", "x:" BIG " w:64,64,1,1 > a:" BIG, 400, "conv"},
    {"aten::native_batch_norm", "a:" BIG " > b:" BIG, 400, "norm"},
    {"aten::relu", "b:" BIG " > c:" BIG, 400, "act"},
    {"aten::convolution", "c:" BIG " w2:64,64,1,1 > d:" BIG, 400, "conv2"},
    {"aten::_softmax", "d:" BIG " > e:" BIG, 400, "head"},
    {"aten::sin", "e:" BIG " > f:" BIG, 400, "head"},
    {"aten::cos", "f:" BIG " > g:" BIG, 400, "head"}};

static const char *remedies(int session)
{
    return sql_text("SELECT group_concat(remedy, ' ') FROM"
                    " (SELECT remedy FROM actions WHERE session_id = %d ORDER BY priority)",
                    session);
}

static double saved_bytes(const char *view, const char *condition)
{
    return sql_number("SELECT sum(saved_bytes) FROM %s WHERE session_id = 1 AND %s", view,
                      condition);
}

TEST_CASE(each_remedy_is_one_row_with_the_gain_of_doing_it_alone)
{
    const double tensor_bytes = 2.0 * 64 * 64 * 256 * 256;
    script_run((struct script){SCRIPT_OPS(cnn)});
    assert_string_equal(remedies(1), "compile fused_epilogue");
    assert_string_equal(sql_text("SELECT count(*) FROM action_places WHERE remedy = 'compile'"),
                        "2");
    assert_near(saved_bytes("actions", "remedy = 'compile'"), 6 * tensor_bytes, 3);
    assert_near(saved_bytes("actions", "remedy = 'fused_epilogue'"), 2 * tensor_bytes, 3);
    assert_string_equal(sql_text("SELECT group_concat(layer) FROM (SELECT layer FROM action_layers"
                                 " WHERE remedy = 'fused_epilogue' ORDER BY 1)"),
                        "net.0.conv,net.0.norm");
    assert_contains(sql_text("SELECT summary FROM advice WHERE kind = 'epilogue'"), "relu");

    const char *json = shell_ok("memprof advise --format json");
    assert_string_equal(json_at(json, "$.actions[0].try_command"),
                        "memprof try --only compile -- COMMAND");
    assert_string_equal(json_at(json, "$.actions[0].places[0].figures.ops"), "_softmax, sin, cos");
    assert_string_equal(json_at(json, "$.actions[1].layers[1]"), "net.0.norm");
    assert_string_equal(json_at(json, "$.heaviest_layers[0].layer"), "net.0.head");
    assert_string_equal(json_at(json, "$.heaviest_layers[0].remedy"), "compile");
    assert_contains(shell_ok("memprof advise --show actions --format csv"), "\n2,fused_epilogue,");
    assert_contains(shell_ok("memprof report"), "head: Try compile (action 1), to save about");
    assert_contains(shell_ok("memprof export --to html"), "head: Try compile (action 1)");
}

TEST_CASE(diff_scores_one_action_although_its_rule_finds_more)
{
    const struct script_op convolution = {"aten::convolution",
                                          "x:" BIG " w:64,64,1,1 wb:64 > a:" BIG, 400, "conv"};
    const struct script_op bias = {"elementwise_kernel<CUDAFunctor_add>", SAME_CALL, 400, "conv"};
    const struct script_op biased[] = {convolution, bias,   cnn[1], cnn[2],
                                       cnn[3],      cnn[4], cnn[5], cnn[6]};
    script_run((struct script){SCRIPT_OPS(biased)});
    const struct script_op relu = {"aten::relu", "a:" BIG " > c:" BIG, 400, "act"};
    const struct script_op folded[] = {convolution, bias, relu, cnn[3], cnn[4], cnn[5], cnn[6]};
    script_run((struct script){SCRIPT_OPS(folded)});
    const char *json = shell_ok("memprof diff 1 2 --format json");
    assert_string_equal(json_at(json, "$.predictions[0].applied"), "0");
    assert_string_equal(json_at(json, "$.predictions[1].remedies"), "fold_batch_norm");
    assert_near(-atof(json_at(json, "$.predictions[1].actual_bytes")),
                saved_bytes("actions", "remedy = 'fold_batch_norm'"), 3);
}

TEST_CASE(precision_and_batch_come_last_however_much_they_gain)
{
    const struct script_op ops[] = {
        {"aten::mm", "x:2,65536 w:65536,65536 > y:2,65536", 3000, "linear"},
        {"aten::sin", "p:2,33554432 > q:2,33554432", 100, "wave"},
        {"aten::cos", "q:2,33554432 > r:2,33554432", 100, "wave"}};
    script_run((struct script){SCRIPT_OPS(ops), .batch = 2});
    assert_string_equal(remedies(1), "compile weights_8_bit batch");
    assert_string_equal(sql_text("SELECT kind FROM advice WHERE priority = 3"), "fusion");
    assert_contains(sql_text("SELECT sentence FROM heaviest_layers WHERE layer = 'net.0.linear'"),
                    "At its floor: mm reads its weights once, at 85% of the peak bandwidth; "
                    "weights_8_bit (action 2)");
}

TEST_CASE(compiling_does_not_claim_the_optimizer)
{
    const struct script_op ops[] = {
        {"aten::sin", "x:" BIG " > a:" BIG, 9000, "net", .phase = PHASE_BACKWARD},
        {"aten::cos", "a:" BIG " > b:" BIG, 9000, "net", .phase = PHASE_BACKWARD},
        {"aten::mul", "m:8388608,2 > n:8388608,2", 900, OPTIMIZER_LAYER, .phase = PHASE_OPTIMIZER},
        {"aten::add", "n:8388608,2 > o:8388608,2", 900, OPTIMIZER_LAYER, .phase = PHASE_OPTIMIZER},
        {"aten::exp", "b:8388608,2 > c:8388608,2", 900, "other", .phase = PHASE_FORWARD},
        {"aten::neg", "c:8388608,2 > d:8388608,2", 900, "other", .phase = PHASE_FORWARD}};
    script_run((struct script){SCRIPT_OPS(ops)});
    assert_string_equal(sql_text("SELECT remedy FROM action_layers WHERE layer = '(optimizer)'"),
                        "fused_optimizer");
}

TEST_CASE(a_launch_bound_step_gets_graphs_first_and_hears_what_is_in_the_way)
{
    const struct script_op ops[] = {
        {"aten::cat", "kv:1,8,512,64 t:1,8,1,64 > kv2:1,8,513,64", 2, "attn", .wait_us = 48},
        {"aten::relu", "a:64 > b:64", 2, "mlp", .wait_us = 48}};
    script_run((struct script){SCRIPT_OPS(ops), .blocks = 20});
    assert_string_equal(sql_text("SELECT remedy FROM actions WHERE priority = 1"), "cuda_graphs");
    assert_near(sql_number("SELECT saved_ns FROM actions WHERE priority = 1"), 39 * 48e3, 5);
    const char *text = shell_ok("memprof advise | tr -s ' \\n' ' '");
    assert_contains(text, "1 Use CUDA graphs, to replay 40 launches as one [cuda_graphs]");
    assert_contains(text, "the KV cache grows with every token");
    assert_contains(text, "cache_implementation=\"static\"");

    /* Waits that ended without a graph are no credit to that advice. */
    const struct script_op busy[] = {{"aten::relu", "a:64 > b:64", 20, "mlp"}};
    script_run((struct script){SCRIPT_OPS(busy), .blocks = 20});
    assert_string_equal(
        sql_text("SELECT count(*) FROM advice WHERE session_id = 2 AND kind = 'launch'"), "0");
    assert_contains(shell_ok("memprof diff 1 2"), "not applied: launch (cuda_graphs)");
}

TEST_CASE(a_layer_gains_no_more_than_the_whole_step)
{
    shell_ok("tar -xJf tests/data/memory/ddp.tar.xz -C $SCRATCH && memprof import $SCRATCH/ddp");
    double saved_mb =
        sql_number("SELECT saved_bytes / 1e6 FROM actions WHERE remedy = 'fused_optimizer'");
    assert_contains(sql_text("SELECT sentence FROM heaviest_layers WHERE layer = '(optimizer)'"),
                    format("save about %.0f MB", saved_mb));
}

TEST_CASE(real_programs_get_credit_only_for_what_was_done)
{
    shell_ok("xz -dc %s > \"$MEMPROF_DB\"", shared_path("reference/programs/programs.db.xz"));
    const char *slower = shell_ok("memprof diff unet unet-last");
    assert_lacks(slower, "seems to have been applied");
    const char *sparse = shell_ok("memprof diff dlrm dlrm-sparse");
    assert_contains(sparse, "- sparsity: Use sparse gradients");
    assert_contains(sparse, "not applied: fusion (fused_optimizer)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_remedy_is_one_row_with_the_gain_of_doing_it_alone),
        TEST(diff_scores_one_action_although_its_rule_finds_more),
        TEST(precision_and_batch_come_last_however_much_they_gain),
        TEST(compiling_does_not_claim_the_optimizer),
        TEST(a_launch_bound_step_gets_graphs_first_and_hears_what_is_in_the_way),
        TEST(a_layer_gains_no_more_than_the_whole_step),
        TEST(real_programs_get_credit_only_for_what_was_done),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
