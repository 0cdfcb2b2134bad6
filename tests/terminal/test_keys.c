/* The key table against itself, the help screen and the manual. */
#include "cli/tui/keys.h"
#include "cli/tui/terminal.h"
#include "tests/terminal/toy_model.h"

#define EACH_KEY(binding, key)                                                                     \
    for (const struct binding *(binding) = bindings; (binding) < bindings + binding_count;         \
         (binding)++)                                                                              \
        for (const int *(key) = (binding)->keys;                                                   \
             (key) < (binding)->keys + MAX_BOUND_KEYS && *(key); (key)++)

TEST_CASE(no_key_is_bound_twice)
{
    EACH_KEY (binding, key)
        assert_int_equal(request_for_key(*key).action, binding->action);
}

TEST_CASE(the_manual_names_every_key)
{
    const char *tags = shell_ok("sed -n 's/^.It Ic\\(.*\\)/\\1 /p' man/memprof-tui.7 |"
                                " sed -e 's/\\\\&//g' -e 's/\\\\e/\\\\/g'");
    EACH_KEY (binding, key)
        assert_contains(tags, format(" %s ", key_label(*key)));
}

TEST_CASE(help_explains_every_binding_and_mark)
{
    build_toy_model("toy", 1);
    tmux_start(80, 28, "memprof report");
    expect("Heaviest layers");
    press("?");
    for (size_t i = 0; i < binding_count; i++)
        expect(bindings[i].help);
    press("End");
    expect_line("~411 MB +estimated");
    expect_line("\\*411 MB +extrapolated");
    press("q");
    expect("Heaviest layers");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(no_key_is_bound_twice),
        TEST(the_manual_names_every_key),
        TERMINAL_TEST(help_explains_every_binding_and_mark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
