/* One line of text being typed, with the editing keys of a shell. */
#pragma once

#include "cli/tui/area.h"

#include <wchar.h>

enum { PROMPT_CAPACITY = 4096 };

struct prompt {
    const char *label;
    const char *previous; /* what Up recalls, or NULL */
    wchar_t text[PROMPT_CAPACITY];
    int cursor;
};

enum prompt_state { PROMPT_EDITING, PROMPT_ACCEPTED, PROMPT_CANCELLED };

/* `text` may be NULL. */
void prompt_set_text(struct prompt *prompt, const char *text);
enum prompt_state prompt_edit(struct prompt *prompt, int key);

/* The caller frees it. */
char *prompt_text(const struct prompt *prompt);

void prompt_draw(const struct prompt *prompt, struct area line);
