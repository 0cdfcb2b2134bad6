/* Source lines, from the Python frames of traces. */
#include "tests/support/trace_text.h"

static const char *frame(const char *name, int start_us, int duration_us)
{
    return span("python_function", name, start_us, duration_us, "");
}

static const char *op(const char *name, int start_us, const char *args)
{
    return format("%s%s", span("cpu_op", name, start_us, 4, args),
                  launched_kernel(name, start_us + 1));
}

static const char *op_sources(void)
{
    return sql_text("SELECT name, source, library_source, source_kind FROM ops"
                    " WHERE session_id = (SELECT max(id) FROM sessions) ORDER BY id");
}

TEST_CASE(a_trace_gives_the_function_around_each_op_and_layer)
{
    const char *engine = "autograd::engine::evaluate_function: MmBackward0";
    IMPORT_EVENTS(
        frame("train (2).py(7): main", 1, 200), op("upload", 2, ""),
        frame("nn.Module: Net_0", 10, 60), frame("models/net.py(20): forward", 11, 58),
        frame("nn.Module: Mlp_0", 12, 30), frame("transformers/modeling_x.py(90): forward", 13, 28),
        frame("transformers/utils/generic.py(5): wrapper", 14, 26),
        frame("torch/nn/functional.py(3): linear", 15, 24), op("mm", 20, "\"Sequence number\":4"),
        frame("/usr/lib/python3.12/copy.py(9): copy", 50, 10), frame("contextlib.py(1): f", 51, 8),
        op("relu", 52, ""), span("cpu_op", engine, 100, 20, "\"Sequence number\":4"),
        op("mm_grad", 105, ""), frame("/opt/lib/python3.12/site-packages/rare/a.py(3): f", 300, 10),
        op("lone", 302, ""), frame("odd.py(x): f", 400, 10), op("none", 402, ""));
    const char *expected = "upload|train (2).py:7|NULL|function\n"
                           "mm|models/net.py:20|transformers/modeling_x.py:90|function\n"
                           "relu|models/net.py:20|NULL|function\n"
                           "mm_grad|models/net.py:20|transformers/modeling_x.py:90|function\n"
                           "lone|/opt/lib/python3.12/site-packages/rare/a.py:3|"
                           "/opt/lib/python3.12/site-packages/rare/a.py:3|function\n"
                           "none|NULL|NULL|NULL";
    assert_string_equal(op_sources(), expected);
    assert_string_equal(
        sql_text("SELECT layer, source FROM layers WHERE class NOT NULL ORDER BY 1"),
        "Net_0|train (2).py:7\nNet_0/Mlp_0|models/net.py:20");

    const char *copy = scratch_path("copy.db");
    shell_ok("cp \"$MEMPROF_DB\" %s && memprof import %s", copy, copy);
    assert_string_equal(op_sources(), expected);
    assert_string_equal(sql_text("SELECT count(*) FROM layer_source GROUP BY session_id"), "2\n2");
}

TEST_CASE(work_on_autograds_thread_with_no_forward_op_has_the_line_of_backward)
{
    IMPORT_EVENTS(frame("train.py(7): main", 1, 200),
                  frame("<built-in method run_backward of torch._C._EngineBase object>", 10, 50),
                  ("{\"ph\":\"X\",\"cat\":\"cpu_op\",\"name\":\"copy\",\"pid\":1,\"tid\":2,"
                   "\"ts\":20,\"dur\":4,\"args\":{\"External id\":4}},"),
                  span("kernel", "copy", 90, 1, "\"External id\":4"));
    assert_string_equal(op_sources(), "copy|train.py:7|NULL|function");
}

TEST_CASE(the_call_stack_of_an_old_trace_has_the_lines_of_the_calls)
{
    IMPORT_EVENTS(
        op("conv", 10,
           "\"Call stack\":\"torch/nn/modules/conv.py(39): forward;"
           "torchvision/resnet.py(230): _forward_impl;torchvision/resnet.py(249): forward;"
           "train.py(41): train;train.py(60): <module>\""));
    assert_string_equal(op_sources(), "conv|train.py:41|torchvision/resnet.py:230|line");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_trace_gives_the_function_around_each_op_and_layer),
        TEST(work_on_autograds_thread_with_no_forward_op_has_the_line_of_backward),
        TEST(the_call_stack_of_an_old_trace_has_the_lines_of_the_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
