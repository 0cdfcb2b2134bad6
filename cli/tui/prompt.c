#include "cli/tui/prompt.h"

#include "cli/tui/draw.h"
#include "cli/tui/terminal.h"
#include "schema/util/memory.h"

#include <wctype.h>

static int length_of(const struct prompt *prompt)
{
    return wcslen(prompt->text);
}

void prompt_set_text(struct prompt *prompt, const char *text)
{
    wmemset(prompt->text, 0, PROMPT_CAPACITY);
    if (text)
        mbstowcs(prompt->text, text, PROMPT_CAPACITY - 1);
    prompt->cursor = length_of(prompt);
}

static void delete_range(struct prompt *prompt, int first, int end)
{
    int length = length_of(prompt);
    if (first < 0 || end > length)
        return;
    wmemmove(prompt->text + first, prompt->text + end, length - end + 1);
    prompt->cursor = first;
}

static void insert(struct prompt *prompt, wchar_t character)
{
    int length = length_of(prompt);
    if (length + 1 >= PROMPT_CAPACITY)
        return;
    wchar_t *at = prompt->text + prompt->cursor;
    wmemmove(at + 1, at, length - prompt->cursor + 1);
    *at = character;
    prompt->cursor++;
}

static int start_of_word(const struct prompt *prompt)
{
    int at = prompt->cursor;
    while (at > 0 && prompt->text[at - 1] == L' ')
        at--;
    while (at > 0 && prompt->text[at - 1] != L' ')
        at--;
    return at;
}

enum prompt_state prompt_edit(struct prompt *prompt, int key)
{
    int cursor = prompt->cursor;
    int length = length_of(prompt);
    switch (key) {
    case ENTER_KEY:
        return PROMPT_ACCEPTED;
    case ESCAPE_KEY:
        return PROMPT_CANCELLED;
    case UP_KEY:
        if (prompt->previous)
            prompt_set_text(prompt, prompt->previous);
        break;
    case LEFT_KEY:
    case RIGHT_KEY:
        prompt->cursor = clamp(cursor + (key == LEFT_KEY ? -1 : 1), 0, length);
        break;
    case HOME_KEY:
    case CONTROL('a'):
        prompt->cursor = 0;
        break;
    case END_KEY:
    case CONTROL('e'):
        prompt->cursor = length;
        break;
    case BACKSPACE_KEY:
        delete_range(prompt, cursor - 1, cursor);
        break;
    case DELETE_KEY:
        delete_range(prompt, cursor, cursor + 1);
        break;
    case CONTROL('w'):
        delete_range(prompt, start_of_word(prompt), cursor);
        break;
    case CONTROL('u'):
        delete_range(prompt, 0, cursor);
        break;
    case CONTROL('k'):
        delete_range(prompt, cursor, length);
        break;
    default:
        if (iswprint(key))
            insert(prompt, key);
    }
    return PROMPT_EDITING;
}

char *prompt_text(const struct prompt *prompt)
{
    return text_format("%ls", prompt->text);
}

void prompt_draw(const struct prompt *prompt, struct area line)
{
    draw_format(&line, STYLE_KEY, "%s ", prompt->label);
    int first_shown = prompt->cursor;
    int room = line.width - 2; /* for the cursor, which may be on a wide character */
    while (first_shown > 0 && (room -= wcwidth(prompt->text[first_shown - 1])) >= 0)
        first_shown--;

    const wchar_t *at_cursor = prompt->text + prompt->cursor;
    for (const wchar_t *at = prompt->text + first_shown; *at; at++)
        draw_format(&line, at == at_cursor ? STYLE_SELECTED : STYLE_PLAIN, "%lc", *at);
    if (!*at_cursor)
        draw_text(&line, STYLE_SELECTED, " ");
}
