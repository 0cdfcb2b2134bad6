#include "cli/tui/terminal.h"

#include "cli/tui/style.h"
#include "collectors/record/parts.h"
#include "schema/util/memory.h"

#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <term.h>
#include <unistd.h>

enum { ESCAPE_DELAY_MS = 25 };

static const struct {
    const char *label;
    enum special_key key;
    wint_t curses_code;
    wint_t characters[2]; /* that also stand for it */
} special_keys[] = {
    {"Up", UP_KEY, KEY_UP},
    {"Down", DOWN_KEY, KEY_DOWN},
    {"Left", LEFT_KEY, KEY_LEFT},
    {"Right", RIGHT_KEY, KEY_RIGHT},
    {"PgUp", PAGE_UP_KEY, KEY_PPAGE},
    {"PgDn", PAGE_DOWN_KEY, KEY_NPAGE},
    {"Home", HOME_KEY, KEY_HOME},
    {"End", END_KEY, KEY_END},
    {"Enter", ENTER_KEY, KEY_ENTER, {'\r', '\n'}},
    {"Esc", ESCAPE_KEY, 0, {CONTROL('[')}},
    {"Tab", TAB_KEY, 0, {'\t'}},
    {"Shift-Tab", BACK_TAB_KEY, KEY_BTAB},
    {"Backspace", BACKSPACE_KEY, KEY_BACKSPACE, {'\b', '\x7f'}},
    {"Delete", DELETE_KEY, KEY_DC},
    {"F1", F1_KEY, KEY_F(1)},
    {"F4", F4_KEY, KEY_F(4)},
    {"F6", F6_KEY, KEY_F(6)},
};

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static struct sigaction earlier_actions[COUNT_OF(stop_signals)];
static volatile sig_atomic_t stop_signal;
static SCREEN *screen;

static bool load_terminfo(void)
{
    int status;
    return setupterm(NULL, STDOUT_FILENO, &status) == OK;
}

/* Containers and clusters often lack the entry of a newer terminal, or have no terminfo at all.
 * Such terminals understand xterm's sequences. A wheel carries that entry in case it is missing. */
static bool load_xterm_terminfo(void)
{
    const char *name = getenv("TERM");
    if (!name || !name[0] || strcmp(name, "dumb") == 0 || strcmp(name, "unknown") == 0)
        return false;
    struct error ignored;
    char *bundled = part_find("terminfo", &ignored);
    if (bundled)
        setenv("TERMINFO", bundled, 1);
    free(bundled);
    setenv("TERM", "xterm-256color", 1);
    return load_terminfo();
}

bool terminal_available(void)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) ||
        !(load_terminfo() || load_xterm_terminfo()))
        return false;
    bool moves_cursor = cursor_address != NULL;
    del_curterm(cur_term);
    return moves_cursor;
}

static void note_stop_signal(int number)
{
    stop_signal = number;
}

bool terminal_open(struct error *error)
{
    /* Without SA_RESTART, so that a signal ends the wait for a key. Ncurses handles only the
     * signals that have no handler yet, which leaves it Ctrl-Z and resizing. */
    struct sigaction action = {.sa_handler = note_stop_signal};
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaction(stop_signals[i], &action, &earlier_actions[i]);
    screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return FAIL(error, "cannot use this terminal; check TERM, or pipe the output to get text");
    atexit(terminal_close);
    cbreak();
    noecho();
    nonl();
    keypad(stdscr, TRUE);
    /* Home and End from tmux and PuTTY, which a container's TERM=xterm does not know. */
    define_key("\033[1~", KEY_HOME);
    define_key("\033[4~", KEY_END);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
    mouseinterval(0);
    style_set_up();
    return true;
}

void terminal_close(void)
{
    if (!screen)
        return;
    endwin();
    delscreen(screen);
    screen = NULL;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaction(stop_signals[i], &earlier_actions[i], NULL);
    /* Whoever sent one of these expects to see the program end by it. */
    if (stop_signal == SIGTERM || stop_signal == SIGHUP)
        raise(stop_signal);
}

static struct input mouse_input(void)
{
    MEVENT event;
    if (getmouse(&event) != OK)
        return (struct input){INPUT_NONE};
    enum input_kind kind = event.bstate & BUTTON1_PRESSED   ? INPUT_CLICK
                           : event.bstate & BUTTON4_PRESSED ? INPUT_WHEEL_UP
                           : event.bstate & BUTTON5_PRESSED ? INPUT_WHEEL_DOWN
                                                            : INPUT_NONE;
    return (struct input){kind, .x = event.x, .y = event.y};
}

static struct input function_key_input(wint_t code)
{
    if (code == KEY_RESIZE)
        return (struct input){INPUT_RESIZE};
    if (code == KEY_MOUSE)
        return mouse_input();
    for (size_t i = 0; i < COUNT_OF(special_keys); i++)
        if (special_keys[i].curses_code == code)
            return (struct input){INPUT_KEY, special_keys[i].key};
    return (struct input){INPUT_NONE};
}

static struct input character_input(wint_t character)
{
    if (character == 0)
        return (struct input){INPUT_NONE};
    for (size_t i = 0; i < COUNT_OF(special_keys); i++)
        if (special_keys[i].characters[0] == character ||
            special_keys[i].characters[1] == character)
            return (struct input){INPUT_KEY, special_keys[i].key};
    return (struct input){INPUT_KEY, character};
}

static bool has_hung_up(void)
{
    struct pollfd keyboard = {.fd = STDIN_FILENO};
    return poll(&keyboard, 1, 0) > 0;
}

struct input terminal_read(int timeout_ms)
{
    wint_t code;
    timeout(timeout_ms);
    int status = stop_signal ? ERR : get_wch(&code);
    if (status == ERR)
        return (struct input){stop_signal || has_hung_up() ? INPUT_STOP : INPUT_NONE};
    return status == KEY_CODE_YES ? function_key_input(code) : character_input(code);
}

bool terminal_wants_stop(void)
{
    return stop_signal != 0;
}

void terminal_forget_interrupt(void)
{
    if (stop_signal == SIGINT)
        stop_signal = 0;
}

bool terminal_run(char *const arguments[])
{
    endwin();
    /* After Ctrl-Z and fg, ncurses would paint over the program. */
    struct sigaction on_suspend;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &on_suspend);
    pid_t child;
    int status = -1;
    if (posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ) == 0)
        while (waitpid(child, &status, 0) < 0 && errno == EINTR)
            continue;
    sigaction(SIGTSTP, &on_suspend, NULL);
    terminal_forget_interrupt();
    refresh();
    return status == 0;
}

void terminal_invalidate(void)
{
    clearok(curscr, TRUE);
}

const char *key_label(int key)
{
    static char label[sizeof "Ctrl-X"];
    for (size_t i = 0; i < COUNT_OF(special_keys); i++)
        if ((int)special_keys[i].key == key)
            return special_keys[i].label;
    if (key == ' ')
        return "Space";
    if (key < ' ')
        snprintf(label, sizeof label, "Ctrl-%c", key + '@');
    else
        snprintf(label, sizeof label, "%c", key);
    return label;
}
