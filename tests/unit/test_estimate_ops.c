/* The costs of single ops, as the views `ops` and `op_tensors` show them. */
#include "analyzers/ops/rule.h"
#include "tests/support/builder.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <string.h>

struct example {
    const char *name;
    const char *operands;
    const char *expected; /* class, tensor bytes, weight bytes, FLOPs and the outputs */
};

static void check_examples(enum level level, const struct example *examples, size_t count)
{
    struct builder *b = builder_begin("ops");
    writer_source(b->writer, "test", level);
    for (size_t i = 0; i < count; i++) {
        builder_op(b, level == LEVEL_GM ? format("aten::op%zu", i) : examples[i].name,
                   examples[i].operands);
        builder_task(b, examples[i].name, NULL, NAN, NAN);
    }
    builder_end(b);
    for (size_t i = 0; i < count; i++) {
        const char *found =
            sql_text("SELECT class, tensor_bytes, weight_bytes, CAST(flops AS INTEGER),"
                     " (SELECT group_concat(dtype || shape, ' ') FROM op_tensors"
                     "  WHERE op_id = id AND direction = 'output') FROM ops WHERE id = %zu",
                     i + 1);
        assert_string_equal(format("%s %.*s", examples[i].name, (int)strcspn(found, "\n"), found),
                            format("%s %s", examples[i].name, examples[i].expected));
    }
}

TEST_CASE(infers_the_results_of_products)
{
    static const struct example examples[] = {
        {"aten::mm", "float16[8,64] float16[64,32]", "matmul|5632|4096|32768|float16[8,32]"},
        {"aten::addmm", "float16[32] float16[8,64] float16[64,32] =1 =1",
         "matmul|5696|4160|33024|float16[8,32]"},
        {"aten::bmm", "float32[3,4,5] float32[3,5,6]", "matmul|888|0|720|float32[3,4,6]"},
        {"aten::mm", "float32[2,4] float32[4,8] float32[2,8]", "matmul|224|128|128|float32[2,8]"},
        {"aten::cudnn_convolution", "float16[2,3,32,32] float16[8,3,3,3] =[1,1] =[2,2] =[1,1] =1",
         "convolution|20912|432|221184|float16[2,8,16,16]"},
        {"aten::convolution", "float32[1,4,8,8] float32[4,2,2,2] =None =[2,2] =[0,0] =[1,1] =True",
         "convolution|3200|128|4096|float32[1,2,16,16]"},
        {"aten::convolution_backward",
         "float32[1,4,6,6] float32[1,2,8,8] float32[4,2,3,3] =0 =1 =0 =1 =False =0 =1 "
         "=[False,True,False]",
         "convolution|1664|288|5184|float32[4,2,3,3]"},
        {"aten::_scaled_dot_product_flash_attention",
         "float16[1,2,16,8] float16[1,2,16,8] float16[1,2,16,8] =0. =True",
         "attention|2048|0|8192|float16[1,2,16,8]"},
        {"aten::_flash_attention_forward", "float16[1,1,2,8] float16[1,16,2,8] float16[1,16,2,8]",
         "attention|1088|0|1024|float16[1,1,2,8]"},
    };
    check_examples(LEVEL_DRAM, examples, COUNT_OF(examples));
}

TEST_CASE(infers_the_results_of_streaming_ops)
{
    static const struct example examples[] = {
        {"aten::add", "float16[4,1] float32[1,8] =1", "elementwise|168|0|32|float32[4,8]"},
        {"aten::mul", "float16[4,8] float64[]", "elementwise|136|0|32|float16[4,8]"},
        {"aten::relu_", "float32[4,8]", "elementwise|256|0|32|float32[4,8]"},
        {"aten::gt", "float32[4,8] =0", "elementwise|160|0|32|bool[4,8]"},
        {"aten::copy_", "float16[4,8] float32[4,8] =False", "cast|192|0|0|float16[4,8]"},
        {"aten::fill_", "float32[4,8] =0", "fill|128|0|0|float32[4,8]"},
        {"aten::mean", "float32[4,8] =[-1] =True", "reduction|144|0|32|float32[4,1]"},
        {"aten::max_pool2d_with_indices", "float16[1,1,5,5] =[2,2] =[] =[0,0] =[1,1] =True",
         "pooling|140|0|25|float16[1,1,3,3] int64[1,1,3,3]"},
        {"aten::embedding", "float16[1000,8] int64[2,3]", "gather|240|96|0|float16[2,3,8]"},
        {"aten::index_select", "float16[1000,8] =0 int64[6]", "gather|240|96|0|float16[6,8]"},
        {"aten::index_copy_", "float16[1000,8] =0 int64[2] float16[2,8]",
         "scatter|80|0|0|float16[1000,8]"},
        {"aten::view", "float32[4,8] =[32]", "view|0|0|0|NULL"},
        {"_C::fused_add_rms_norm", "float16[4,8] float16[4,8] float16[8] =1e-6",
         "norm|272|16|160|float16[4,8] float16[4,8]"},
        {"triton_poi_fused_cos_0", "float32[4,8] float32[4,8] =32",
         "fused|256|0|NULL|float32[4,8]"},
    };
    check_examples(LEVEL_DRAM, examples, COUNT_OF(examples));
}

TEST_CASE(trusts_the_results_and_roles_of_a_recording)
{
    static const struct example examples[] = {
        {"aten::mm", "float16[8,64] float16[64,32]:weight -> float32[8,32]",
         "matmul|6144|4096|32768|float32[8,32]"},
        {"aten::mm", "float16[8,64] float16[64,8] -> float16[8,8]",
         "matmul|2176|0|8192|float16[8,8]"},
        {"aten::add_", "float32[8] float32[8] =1 -> float32[8]", "elementwise|96|0|8|float32[8]"},
        {"aten::zeros_like", "float32[8] -> float32[8]", "fill|32|0|0|float32[8]"},
    };
    check_examples(LEVEL_DRAM, examples, COUNT_OF(examples));
}

TEST_CASE(takes_an_ascend_type_from_the_kernel_name)
{
    static const struct example examples[] = {
        {"aclnnMm_MatMulCommon_MatMulV2", "float16[8,64] float16[32,64] -> float16[8,32]",
         "matmul|5632|4096|32768|float16[8,32]"},
        {"aclnnEmbedding_GatherV2AiCore_GatherV2", "float16[1000,8] int64[2,3] -> float16[2,3,8]",
         "gather|240|96|0|float16[2,3,8]"},
        {"ZerosLike", "float32[100] -> float32[100]", "fill|400|0|0|float32[100]"},
        {"trans_Cast_12", "float32[8] -> float16[8]", "cast|48|0|0|float16[8]"},
        {"ReluGrad62", "float32[8] float32[8] -> float32[8]", "elementwise|96|0|8|float32[8]"},
        {"GroupedMatmul", "int8[2,16] int4[8,16,32] -> float16[2,32]",
         "matmul|672|512|2048|float16[2,32]"},
        {"ApplyAdamWV2", "float32[8] float32[8] float32[8] float32[8]",
         "optimizer|224|0|8|float32[8] float32[8] float32[8]"},
        {"Addendum", "float32[8] -> float32[4]", "NULL|48|0|NULL|float32[4]"},
    };
    check_examples(LEVEL_GM, examples, COUNT_OF(examples));
}

TEST_CASE(leaves_unknown_what_it_cannot_know)
{
    static const struct example examples[] = {
        {"custom::op", "float32[4,8] =1", "NULL|128|0|NULL|NULL"},
        {"aten::mm", "", "NULL|NULL|NULL|NULL|NULL"},
        {"aten::neg", "float32[4294967296,4294967296]",
         "NULL|NULL|NULL|NULL|float32[4294967296,4294967296]"},
    };
    check_examples(LEVEL_DRAM, examples, COUNT_OF(examples));
}

TEST_CASE(counts_a_broadcast_once_and_finds_a_slice_its_storage)
{
    struct operand operands[] = {
        {.dtype = DTYPE_FLOAT32, .shape = {2, {4, 8}}, .strides = {2, {0, 1}}},
        {.argument = 1, .dtype = DTYPE_FLOAT32, .shape = {2, {4, 8}}, .strides = {2, {24, 1}}},
    };
    struct op_cost cost =
        op_cost_of(&(struct signature){"aten::mul", operands, 2}, &(struct op_hints){0});
    assert_int_equal(cost.tensors.items[0].bytes, 32);
    assert_int_equal(cost.tensors.items[1].bytes, 128);
    assert_int_equal(cost.tensors.items[1].storage_bytes, 384);
    assert_true(cost.tensors.items[1].is_strided);
    op_cost_free(&cost);
}

static struct operand random_operand(unsigned *seed, int argument, bool is_output)
{
    static const int64_t dims[] = {-1, 0, 1, 1, 2, 3, 8, 16, 16, 1 << 30, INT64_MAX};
    static const char *const values[] = {"True", "[]", "[0, 0]", "-9", "[9223372036854775807]",
                                         "x"};
    struct operand operand = {is_output, argument, .dtype = rand_r(seed) % DTYPE_COUNT};
    if (!is_output && rand_r(seed) % 3 == 0)
        operand.value = values[rand_r(seed) % COUNT_OF(values)];
    operand.shape.rank = rand_r(seed) % 20 ? rand_r(seed) % 6 : SHAPE_MAX_RANK;
    operand.strides.rank = rand_r(seed) % 2 ? operand.shape.rank : 0;
    for (int axis = 0; axis < operand.shape.rank; axis++) {
        operand.shape.dims[axis] = dims[rand_r(seed) % COUNT_OF(dims)];
        operand.strides.dims[axis] = dims[rand_r(seed) % COUNT_OF(dims)];
    }
    return operand;
}

static void check_rule(const struct op_rule *rule, const char *scope, bool is_ascend)
{
    char name[128];
    snprintf(name, sizeof name, "%s%s", scope, rule->name);
    const struct op_hints hints = {is_ascend ? name : NULL, DTYPE_FLOAT32};
    bool is_in_place;
    assert_ptr_equal(op_rule_find(name, hints.ascend_kernel, &is_in_place), rule);

    for (unsigned round = 0, seed = 1; round < 300; round++) {
        struct operand operands[12];
        int inputs = rand_r(&seed) % 10, count = inputs + rand_r(&seed) % 3;
        for (int i = 0; i < count; i++)
            operands[i] = random_operand(&seed, i < inputs ? i : i - inputs, i >= inputs);
        struct op_cost cost = op_cost_of(&(struct signature){name, operands, count}, &hints);
        assert_false(cost.tensor_bytes < 0 || cost.flops < 0 || isinf(cost.tensor_bytes));
        op_cost_free(&cost);
    }
}

TEST_CASE(every_row_is_reachable_and_bears_any_operands)
{
    const struct op_rule *tables[] = {aten_rules, elementwise_rules, extension_rules, ascend_rules};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct op_rule *rule = tables[i]; rule->name; rule++)
            check_rule(rule, i < 2 ? "aten::" : "", tables[i] == ascend_rules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(infers_the_results_of_products),
        TEST(infers_the_results_of_streaming_ops),
        TEST(trusts_the_results_and_roles_of_a_recording),
        TEST(takes_an_ascend_type_from_the_kernel_name),
        TEST(leaves_unknown_what_it_cannot_know),
        TEST(counts_a_broadcast_once_and_finds_a_slice_its_storage),
        TEST(every_row_is_reachable_and_bears_any_operands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
