#include "tests/support/tmux.h"

#include <locale.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Each terminal has a new socket, since a server that was told to end may linger a moment. */
#define TMUX "tmux -u -f /dev/null -S \"$SCRATCH/tmux%d\" "

enum { PATIENCE_S = 30, POLL_US = 10000, LEFT_BUTTON = 0, WHEEL_UP = 64, WHEEL_DOWN = 65 };

static int terminal_number;
static bool is_open;

static void close_terminal(void)
{
    if (is_open)
        shell(TMUX "kill-server", terminal_number);
    is_open = false;
}

int tmux_teardown(void **state)
{
    close_terminal();
    return scratch_teardown(state);
}

void tmux_start(int width, int height, const char *command)
{
    if (shell("command -v tmux").status != 0)
        skip_because("tmux is not installed");
    close_terminal();
    setlocale(LC_CTYPE, "C.UTF-8");
    shell_ok("unset NO_COLOR ENV LINES COLUMNS; SHELL=/bin/sh " TMUX
             "new-session -d -x %d -y %d \"TERM=tmux-256color PS1='$ ' exec sh -i\"",
             ++terminal_number, width, height);
    is_open = true;
    expect("$");
    type(format("%s; echo status $?", command));
    press("Enter");
}

void tmux_resize(int width, int height)
{
    shell_ok(TMUX "resize-window -x %d -y %d", terminal_number, width, height);
    /* Tmux passes a new size on to the program only after a while. */
    shell_ok("timeout %d sh -c 'until stty -F %s size | grep -qx \"%d %d\"; do sleep 0.01; done'",
             PATIENCE_S, tmux_value("#{pane_tty}"), height, width);
}

void press(const char *keys)
{
    shell_ok("set -f; " TMUX "send-keys -- $(cat '%s')", terminal_number,
             scratch_file(".keys", keys));
}

void type(const char *text)
{
    shell_ok(TMUX "load-buffer '%s' ';' paste-buffer -d", terminal_number,
             scratch_file(".keys", text));
}

/* In the form that the terminal's description promises, in which a number is a byte. */
static void send_mouse(int button, int x, int y)
{
    shell_ok(TMUX "send-keys -H 1b 5b 4d %x %x %x", terminal_number, ' ' + button, '!' + x,
             '!' + y);
}

void click_on(const char *text)
{
    enum { RELEASE = 3 };
    const char *shown = expect(text);
    int x = 0, y = 0;
    for (const char *at = shown, *end = strstr(shown, text); at < end; at++) {
        x = *at == '\n' ? 0 : x + ((*at & 0xc0) != 0x80);
        y += *at == '\n';
    }
    send_mouse(LEFT_BUTTON, x, y);
    send_mouse(RELEASE, x, y);
}

void turn_wheel(bool down)
{
    send_mouse(down ? WHEEL_DOWN : WHEEL_UP, 0, 0);
}

const char *screen(void)
{
    return shell_ok(TMUX "capture-pane -p", terminal_number);
}

const char *screen_in_colour(void)
{
    return shell_ok(TMUX "capture-pane -p -e", terminal_number);
}

const char *tmux_value(const char *name)
{
    return shell_ok("printf %%s \"$(" TMUX "display-message -p '%s')\"", terminal_number, name);
}

static bool meets(const char *shown, const char *text, enum awaited awaited)
{
    if (awaited != AWAIT_PATTERN)
        return (strstr(shown, text) != NULL) == (awaited == AWAIT_TEXT);
    regex_t pattern;
    assert_int_equal(regcomp(&pattern, text, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
    bool matches = regexec(&pattern, shown, 0, NULL, 0) == 0;
    regfree(&pattern);
    return matches;
}

const char *await_screen(const char *text, enum awaited awaited, const char *file, int line)
{
    time_t deadline = time(NULL) + PATIENCE_S;
    const char *shown;
    while (!meets(shown = screen(), text, awaited)) {
        if (time(NULL) > deadline) {
            fprintf(stderr, "expected %s\"%s\" on:\n%s\n", awaited == AWAIT_NO_TEXT ? "no " : "",
                    text, shown);
            _fail(file, line);
        }
        usleep(POLL_US);
    }
    return shown;
}
