/* A shell in a terminal of the test's own: a tmux server whose socket is in the scratch folder.
 * Every expectation waits for the screen to meet it, so no test depends on timing. */
#pragma once

#include "tests/support/support.h"

#define TERMINAL_TEST(function)                                                                    \
    cmocka_unit_test_setup_teardown(function, scratch_setup, tmux_teardown)

int tmux_teardown(void **state);

/* Opens a terminal, in place of any earlier one, and types a command line into its shell. When
 * that ends, the shell prints "status N". */
void tmux_start(int width, int height, const char *command);
void tmux_resize(int width, int height);

/* Keys as tmux names them, separated by spaces: "Down Down Enter C-z". */
void press(const char *keys);
void type(const char *text);

/* Clicks on the first cell of `text`, which must be on the screen after nothing but ASCII or
 * characters one cell wide. */
void click_on(const char *text);
void turn_wheel(bool down);

/* The screen as it is now; the second with the escape sequences of its colours. */
const char *screen(void);
const char *screen_in_colour(void);

/* The value of a tmux format: "#{alternate_on}". */
const char *tmux_value(const char *name);

/* Each gives the screen that met it. A pattern is an extended regular expression for one line. */
#define expect(text) await_screen(format("%s", text), AWAIT_TEXT, __FILE__, __LINE__)
#define expect_no(text) await_screen(format("%s", text), AWAIT_NO_TEXT, __FILE__, __LINE__)
#define expect_line(...) await_screen(format(__VA_ARGS__), AWAIT_PATTERN, __FILE__, __LINE__)

enum awaited { AWAIT_TEXT, AWAIT_NO_TEXT, AWAIT_PATTERN };

const char *await_screen(const char *text, enum awaited awaited, const char *file, int line);
