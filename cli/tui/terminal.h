/* Taking over the terminal, reading from it, and giving it back. */
#pragma once

#include "schema/util/error.h"

#include <wchar.h>

#define CONTROL(letter) ((letter)&0x1f)

/* Keys that are not characters, numbered above all of Unicode. */
enum special_key {
    UP_KEY = 0x110000,
    DOWN_KEY,
    LEFT_KEY,
    RIGHT_KEY,
    PAGE_UP_KEY,
    PAGE_DOWN_KEY,
    HOME_KEY,
    END_KEY,
    ENTER_KEY,
    ESCAPE_KEY,
    TAB_KEY,
    BACK_TAB_KEY,
    BACKSPACE_KEY,
    DELETE_KEY,
    F1_KEY,
    F4_KEY,
    F6_KEY,
};

enum input_kind {
    INPUT_NONE, /* the time ran out, or the input means nothing here */
    INPUT_KEY,
    INPUT_CLICK,
    INPUT_WHEEL_UP,
    INPUT_WHEEL_DOWN,
    INPUT_RESIZE,
    INPUT_STOP, /* Ctrl-C, a signal to end, or the terminal has gone */
};

struct input {
    enum input_kind kind;
    int key; /* a character or a special key */
    int x;   /* of the mouse */
    int y;
};

/* Whether stdin and stdout are a terminal that can move its cursor. Where the system does not know
 * $TERM, this changes it to xterm-256color. */
bool terminal_available(void);

/* The terminal is also restored by exit(), and for as long as Ctrl-Z suspends the program. */
bool terminal_open(struct error *error);
void terminal_close(void);

struct input terminal_read(int timeout_ms);

/* For long work that Ctrl-C should cancel: whether to stop now. Once the work has stopped,
 * terminal_forget_interrupt() keeps that Ctrl-C from ending the program too. */
bool terminal_wants_stop(void);
void terminal_forget_interrupt(void);

/* Lends the terminal to a program until it ends. Whether it ran and exited with 0. */
bool terminal_run(char *const arguments[]);

/* Makes the next frame repaint every cell. */
void terminal_invalidate(void);

/* "PgUp", "Ctrl-L", "q". The text lasts until the next call. */
const char *key_label(int key);
