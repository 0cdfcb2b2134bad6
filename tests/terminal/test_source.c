/* Source lines on the screen, in the editor and in reports. */
#include "tests/support/builder.h"
#include "tests/support/tmux.h"

/* A shell would split this name and run a part of it, and an editor would take it for an option. */
#define ODD_NAME "-c $(touch ran) 'a;b'.py"

static void build_session(void)
{
    scratch_file(ODD_NAME, "import torch\ny = self.fc(x)\nz = y.relu()\n");
    struct builder *b = builder_begin("toy");
    writer_layer_source(b->writer, builder_layer(b, "fc"), (struct source){ODD_NAME ":2"});
    writer_op_source(b->writer, builder_op(b, "aten::relu", ""),
                     (struct source){ODD_NAME ":3", "/gone/site-packages/lib/act.py:7"});
    builder_task(b, "relu", "fc", 4e6, 4e6);
    builder_end(b);
}

TEST_CASE(the_editor_gets_the_line_and_the_file_as_they_are)
{
    build_session();
    scratch_file("editor", "printf '%s|' \"$@\" > \"$SCRATCH/arguments\"; echo EDITING; read key");
    tmux_start(100, 40, "cd \"$SCRATCH\" && VISUAL='sh editor -w' EDITOR=false memprof report");
    expect("Heaviest layers");
    press("2");
    expect_line(">    2 y = self.fc\\(x\\)");
    press("Enter");
    expect_line(">    3 z = y.relu\\(\\)");
    expect_line("lib/act.py:7.*file not found");
    press("e");
    expect("EDITING");
    press("Enter");
    expect("z = y.relu()");
    assert_string_equal(shell_ok("cat \"$SCRATCH/arguments\""),
                        format("-w|+3|%s|", scratch_path(ODD_NAME)));
    shell_ok("test ! -e \"$SCRATCH/ran\"");
    press("E");
    expect("Cannot find /gone/site-packages/lib/act.py:7 on this machine");
}

TEST_CASE(reports_give_the_lines_of_layers)
{
    build_session();
    assert_contains(shell_ok("memprof report"), "Row 1: " ODD_NAME ":2");
    assert_contains(shell_ok("memprof report --format json"), "\"source\": \"" ODD_NAME ":2\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TERMINAL_TEST(the_editor_gets_the_line_and_the_file_as_they_are),
        TEST(reports_give_the_lines_of_layers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
