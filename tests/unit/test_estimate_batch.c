/* When the shapes give a step's batch size, and what grows with it. */
#include "tests/support/builder.h"
#include "tests/support/support.h"

static struct builder *begin(void)
{
    struct builder *b = builder_begin("step");
    *writer_device(b->writer) = *device_find("h100");
    b->task.duration_ns = 1000000;
    b->task.step_mark = 1;
    b->task.phase = PHASE_FORWARD;
    return b;
}

static void run_op(struct builder *b, const char *layer, const char *name, const char *operands)
{
    builder_op(b, name, operands);
    builder_task(b, name, layer, NAN, NAN);
}

/* The batch size, or the reason why there is no curve. */
static const char *end(struct builder *b)
{
    return sql_text("SELECT coalesce(samples, no_curve_reason) FROM step_kinds k JOIN verdicts v"
                    " USING (session_id) WHERE session_id = %d",
                    (int)builder_end(b));
}

static double curve_ratio(const char *column)
{
    return sql_number("SELECT 1.0 * b.%s / a.%s FROM batch_curve a JOIN batch_curve b"
                      " USING (session_id) WHERE a.is_current AND b.batch = 2 * a.batch"
                      " ORDER BY session_id DESC",
                      column, column);
}

static struct builder *begin_with_images(void)
{
    struct builder *b = begin();
    run_op(b, NULL, "aten::cudnn_convolution",
           "float16[48,3,224,224] float16[768,3,16,16] =[0,0] =[16,16] =[1,1] =1");
    return b;
}

TEST_CASE(frames_are_not_a_batch)
{
    struct builder *b = begin_with_images();
    run_op(b, NULL, "aten::gelu", "float16[4,2352,3072]");
    assert_contains(end(b), "folded");

    b = begin_with_images();
    run_op(b, NULL, "aten::gelu", "float16[1,9409,3072]");
    assert_contains(end(b), "folded");

    b = begin_with_images();
    run_op(b, NULL, "aten::gelu", "float16[48,196,3072]");
    run_op(b, NULL, "aten::mean", "float16[3,16,768] =[1] =False");
    assert_contains(end(b), "folded");
}

TEST_CASE(windows_heads_and_tokens_first_leave_the_batch_known)
{
    struct builder *b = begin_with_images();
    run_op(b, NULL, "aten::gelu", "float16[192,49,3072]");
    run_op(b, NULL, "aten::gelu", "float16[196,48,3072]");
    run_op(b, NULL, "aten::add", "float16[48,196,768] float16[1,196,768]");
    assert_string_equal(end(b), "48");
}

static void run_blocks(struct builder *b, int count)
{
    for (int i = 0; i < count; i++) {
        run_op(b, NULL, "aten::mm", "float16[4096,1024] float16[1024,4096]");
        run_op(b, NULL, "aten::mm", "float16[4096,4096] float16[4096,1024]");
    }
}

TEST_CASE(a_lookup_that_all_samples_share_is_not_the_batch)
{
    struct builder *b = begin();
    run_op(b, NULL, "aten::embedding", "float16[2048,1024] int64[1,512]");
    run_op(b, NULL, "aten::embedding", "float16[32000,1024] int64[8,512]");
    run_blocks(b, 1);
    assert_string_equal(end(b), "8");

    b = begin();
    run_op(b, NULL, "aten::embedding", "float16[32000,1024] int64[1,4096]");
    run_blocks(b, 1);
    run_op(b, NULL, "aten::embedding", "float16[32,16] int64[4096,4096]");
    assert_string_equal(end(b), "1");
}

TEST_CASE(scratch_of_the_backward_pass_does_not_hide_the_batch)
{
    struct builder *b = begin();
    run_blocks(b, 1);
    b->task.phase = PHASE_BACKWARD;
    run_op(b, NULL, "aten::sum", "float32[1,1024,32] =[2] =False");
    assert_string_equal(end(b), "4096");
}

static const char *after_calls_without_layers(int calls)
{
    struct builder *b = begin();
    for (int i = 0; i < calls; i++) {
        run_op(b, NULL, "aten::embedding", "float16[32000,1024] int64[8,512]");
        run_blocks(b, 3);
        run_op(b, NULL, "aten::mm", "float16[4096,1024] float16[1024,32000]");
    }
    return end(b);
}

TEST_CASE(several_calls_show_without_layers_but_equal_blocks_are_one_call)
{
    assert_string_equal(after_calls_without_layers(1), "8");
    assert_contains(after_calls_without_layers(3), "several times");
    struct builder *b = begin();
    run_blocks(b, 4);
    assert_string_equal(end(b), "4096");
}

static const char *after_shared_layer(int passes)
{
    struct builder *b = begin();
    for (int i = 0; i < 4; i++) {
        b->task.pass = 1 + i * passes / 4;
        run_op(b, "model.block", "aten::mm", "float16[4096,4096] float16[4096,4096]");
    }
    return end(b);
}

TEST_CASE(a_layer_that_one_call_runs_again_is_no_second_call)
{
    assert_string_equal(after_shared_layer(1), "4096");
    assert_contains(after_shared_layer(2), "several times");
}

static void run_collective(struct builder *b, const char *name)
{
    b->task.kind = TASK_COLLECTIVE;
    b->task.duration_ns = 100000000;
    builder_task(b, name, NULL, NAN, NAN);
    b->task.kind = TASK_KERNEL;
    b->task.duration_ns = 1000000;
}

/* The time of twice the batch over that of the batch, in a step that is nearly all collective. */
static double slowdown_with(const char *forward_collective, const char *backward_collective)
{
    struct builder *b = begin();
    run_blocks(b, 1);
    if (forward_collective)
        run_collective(b, forward_collective);
    b->task.phase = PHASE_BACKWARD;
    run_blocks(b, 1);
    run_collective(b, backward_collective);
    builder_end(b);
    return curve_ratio("time_ns");
}

TEST_CASE(collectives_grow_only_if_they_carry_activations)
{
    assert_near(slowdown_with(NULL, "ncclDevKernel_AllReduce"), 1, 5);
    assert_near(slowdown_with("ncclDevKernel_AllGather", "ncclDevKernel_ReduceScatter"), 1, 5);
    assert_near(slowdown_with("ncclDevKernel_AllReduce", "ncclDevKernel_AllReduce"), 2, 5);
    assert_near(slowdown_with(NULL, "ncclDevKernel_SendRecv"), 2, 5);
}

TEST_CASE(sparse_embedding_gradients_grow_with_the_batch_and_dense_ones_hardly)
{
    for (int is_sparse = 0; is_sparse <= 1; is_sparse++) {
        struct builder *b = begin();
        run_op(b, NULL, "aten::_embedding_bag", "float32[4000000,128] int64[200003] int64[4096]");
        b->task.phase = PHASE_BACKWARD;
        run_op(b, NULL, "aten::_embedding_bag_backward",
               format("float32[4096,128] int64[200003] int64[4096] int64[200003] int64[4096] "
                      "int64[0] =4000000 =False =0 =%s",
                      is_sparse ? "True" : "False"));
        assert_string_equal(end(b), "4096");
        assert_near(curve_ratio("bytes"), is_sparse ? 2 : 1.13, 5);
    }
}

TEST_CASE(a_batch_that_fits_in_l2_still_moves_something)
{
    struct builder *b = begin();
    run_op(b, NULL, "aten::mm", "float16[65536,256] float16[256,256]");
    run_op(b, NULL, "aten::gelu", "float16[65536,256]");
    assert_string_equal(end(b), "65536");
    assert_true(sql_number("SELECT min(bytes_per_sample) FROM batch_curve") > 0);
}

static const char *batch_with_ids(int rows, int columns, const char *scores)
{
    struct builder *b = begin();
    run_op(b, NULL, "aten::embedding", format("float16[32000,2048] int64[%d,%d]", rows, columns));
    run_op(b, NULL, "aten::mm", format("float16[%d,2048] float16[2048,4096]", rows * columns));
    if (scores)
        run_op(b, NULL, "aten::_softmax", format("float16[%s] =-1 =False", scores));
    run_op(b, NULL, "aten::silu", format("float16[%d,%d,4096]", rows, columns));
    return end(b);
}

TEST_CASE(the_length_of_a_sequence_first_model_is_not_its_batch)
{
    assert_string_equal(batch_with_ids(1024, 16, "16,8,1024,1024"), "16");
    assert_string_equal(batch_with_ids(32, 128, "128,8,32,32"), "128");
    assert_string_equal(batch_with_ids(256, 128, "256,8,128,128"), "256");
    assert_string_equal(batch_with_ids(16, 1024, NULL), "16");
    assert_contains(batch_with_ids(1024, 16, NULL), "State it with --batch");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(frames_are_not_a_batch),
        TEST(scratch_of_the_backward_pass_does_not_hide_the_batch),
        TEST(a_lookup_that_all_samples_share_is_not_the_batch),
        TEST(windows_heads_and_tokens_first_leave_the_batch_known),
        TEST(several_calls_show_without_layers_but_equal_blocks_are_one_call),
        TEST(a_layer_that_one_call_runs_again_is_no_second_call),
        TEST(collectives_grow_only_if_they_carry_activations),
        TEST(sparse_embedding_gradients_grow_with_the_batch_and_dense_ones_hardly),
        TEST(a_batch_that_fits_in_l2_still_moves_something),
        TEST(the_length_of_a_sequence_first_model_is_not_its_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
