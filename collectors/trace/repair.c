#include "collectors/trace/repair.h"

#include "schema/util/match.h"
#include "schema/util/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* A string is judged by what follows it. After one that is longer than this, nothing is mended. */
enum { LOOKAHEAD_BYTES = 1 << 20, WINDOW_BYTES = 4 * LOOKAHEAD_BYTES };

struct repairer {
    struct stream *stream;
    enum stream_status status;
    struct json_repairs *repairs;
    ARRAY(char) window; /* followed by a NUL */
    int64_t window_offset;
    size_t next; /* the first byte of the window that has not been given out */

    uint64_t array_bits; /* one for each open container, the innermost lowest: set for an array */
    int depth;
    int event_depth;   /* that of an event's members */
    bool awaits_value; /* after a colon */
    bool key_is_name;
    bool has_given_up;

    ARRAY(char) replacement; /* waits to be given out in place of ... */
    size_t replaced_bytes;   /* ... this many bytes at `next` */
};

struct repairer *repairer_new(struct stream *stream, struct json_repairs *repairs)
{
    struct repairer *repairer = allocate(1, sizeof *repairer);
    repairer->stream = stream;
    repairer->status = STREAM_DATA;
    repairer->repairs = repairs;
    return repairer;
}

void repairer_free(struct repairer *repairer)
{
    if (!repairer)
        return;
    free(repairer->window.items);
    free(repairer->replacement.items);
    free(repairer);
}

static void refill(struct repairer *repairer, struct error *error)
{
    size_t count = repairer->window.count - repairer->next;
    if (repairer->status != STREAM_DATA || count > LOOKAHEAD_BYTES)
        return;
    char *window = repairer->window.items ? repairer->window.items : allocate(1, 1);
    memmove(window, window + repairer->next, count);
    repairer->window_offset += (int64_t)repairer->next;
    repairer->next = 0;
    while (repairer->status == STREAM_DATA && count < WINDOW_BYTES) {
        const char *bytes;
        size_t added;
        repairer->status = stream_next(repairer->stream, &bytes, &added, error);
        if (repairer->status != STREAM_DATA)
            break;
        window = reallocate(window, count + added + 1, 1);
        memcpy(window + count, bytes, added);
        count += added;
    }
    window[count] = '\0';
    repairer->window.items = window;
    repairer->window.count = count;
}

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* The quote at which a parser would end the string that starts at `text`, or NULL. */
static const char *closing_quote(const char *text, const char *end)
{
    for (; text < end; text += 1 + (*text == '\\'))
        if (*text == '"')
            return text;
    return NULL;
}

/* The text of the key in `, "key":`, or NULL where no such thing follows. */
static const char *following_key(const char *text, const char *end)
{
    text = skip_space(text);
    if (*text != ',')
        return NULL;
    text = skip_space(text + 1);
    const char *quote = *text == '"' ? closing_quote(text + 1, end) : NULL;
    return quote && *skip_space(quote + 1) == ':' ? text + 1 : NULL;
}

static bool may_end_value(const struct repairer *repairer, const char *quote, const char *end)
{
    char follower = *skip_space(quote + 1);
    if (repairer->array_bits & 1)
        return follower == ',' || follower == ']';
    return follower == '}' || following_key(quote + 1, end);
}

static bool is_event_key(const char *key)
{
    return MATCH_ANY(key, text_starts_with, "ph\"", "cat\"", "tid\"", "ts\"", "dur\"", "args\"");
}

/* A name can be any Python source, a dictionary included, but Kineto writes "pid" right after it.
 * Failing that, it ends before the first other key of an event. A name that would take in the
 * members of an event has lost its quote, which is not mended. */
static const char *end_of_name(const char *text, const char *end)
{
    const char *before_other_key = NULL;
    for (; (text = memchr(text, '"', end - text)); text++) {
        const char *key = following_key(text + 1, end);
        if (key && text_starts_with(key, "pid\""))
            return text;
        if (key && !before_other_key && is_event_key(key))
            before_other_key = text;
        if (text_starts_with(text, "\"ph\":") || text_starts_with(text, "\"pid\":"))
            break;
    }
    return before_other_key;
}

/* An argument or a path stays on its line and holds no keys. */
static const char *end_of_text(const struct repairer *repairer, const char *text, const char *end)
{
    for (; text < end && *text != '\n' && !text_starts_with(text, "\":"); text++)
        if (*text == '"' && may_end_value(repairer, text, end))
            return text;
    return NULL;
}

static bool has_valid_escapes(const char *text, const char *end)
{
    for (; text < end && (text = memchr(text, '\\', end - text)); text += 2) {
        if (!text[1] || !strchr("\"\\/bfnrtu", text[1]))
            return false;
        for (int i = 0; text[1] == 'u' && i < 4; i++)
            if (!isxdigit((unsigned char)text[2 + i]))
                return false;
    }
    return true;
}

static bool has_control_bytes(const char *text, const char *end)
{
    for (; text < end; text++)
        if ((unsigned char)*text < ' ')
            return true;
    return false;
}

static void append(struct repairer *repairer, const char *text)
{
    for (; *text; text++)
        *ARRAY_PUSH(&repairer->replacement) = *text;
}

/* Text that was pasted in has no escapes, so the \n of torch\nn\functional.py is two letters. */
static void replace_string(struct repairer *repairer, const char *text, const char *quote)
{
    append(repairer, "\"");
    for (const char *byte = text; byte < quote; byte++) {
        char spelling[sizeof "\\u0000"] = {*byte};
        if ((unsigned char)*byte < ' ' || *byte == '"' || *byte == '\\')
            snprintf(spelling, sizeof spelling, "\\u%04x", (unsigned char)*byte);
        append(repairer, spelling);
    }
    append(repairer, "\"");
    repairer->replaced_bytes = quote - text + 2;
}

/* Gives the end of a sound string. Otherwise it makes a replacement or gives up. */
static const char *pass_string(struct repairer *repairer, const char *opening, const char *end)
{
    const char *text = opening + 1, *quote = closing_quote(text, end);
    bool is_key = !(repairer->array_bits & 1) && !repairer->awaits_value;
    repairer->awaits_value = false;
    if (quote && is_key) {
        repairer->key_is_name = text_starts_with(opening, "\"name\"");
        return quote + 1;
    }
    if (quote && may_end_value(repairer, quote, end)) {
        if (has_valid_escapes(text, quote) && !has_control_bytes(text, quote))
            return quote + 1;
    } else if (repairer->depth == repairer->event_depth && !(repairer->array_bits & 1)) {
        quote = repairer->key_is_name ? end_of_name(text, end) : NULL;
    } else {
        quote = end_of_text(repairer, text, end);
    }
    if (quote)
        replace_string(repairer, text, quote);
    repairer->has_given_up = !quote;
    return opening;
}

/* The length of a word that C++ or Python prints in place of a number, or 0. */
static size_t non_number_length(const char *text)
{
    size_t sign_length = *text == '-';
    const char *word =
        MATCH_ANY(text + sign_length, text_starts_with, "N/A", "nan", "NaN", "inf", "Infinity");
    return word ? sign_length + strlen(word) : 0;
}

/* Steps over one byte outside strings, unless a value is missing there. */
static const char *pass_byte(struct repairer *repairer, const char *byte)
{
    if (isspace((unsigned char)*byte))
        return byte + 1;
    if (repairer->awaits_value && (*byte == ',' || *byte == '}' || non_number_length(byte))) {
        append(repairer, "null");
        repairer->replaced_bytes = non_number_length(byte);
        repairer->awaits_value = false;
        return byte;
    }
    repairer->awaits_value = *byte == ':';
    if (*byte == '[' || *byte == '{') {
        if (repairer->depth++ == 0)
            repairer->event_depth = *byte == '[' ? 2 : 3;
        repairer->array_bits = repairer->array_bits << 1 | (*byte == '[');
    } else if (*byte == ']' || *byte == '}') {
        repairer->depth--;
        repairer->array_bits >>= 1;
    }
    return byte + 1;
}

/* The number of bytes from `next` on that need no repair. */
static size_t sound_bytes(struct repairer *repairer)
{
    const char *start = repairer->window.items + repairer->next, *byte = start;
    const char *end = repairer->window.items + repairer->window.count;
    const char *limit = repairer->status == STREAM_DATA ? end - LOOKAHEAD_BYTES : end;
    while (byte < limit && !repairer->replacement.count && !repairer->has_given_up)
        byte = *byte == '"' ? pass_string(repairer, byte, end) : pass_byte(repairer, byte);
    return (repairer->has_given_up ? end : byte) - start;
}

enum stream_status repairer_next(struct repairer *repairer, const char **bytes, size_t *count,
                                 int64_t *offset, struct error *error)
{
    *count = 0;
    if (!repairer->replacement.count) {
        refill(repairer, error);
        if (repairer->status == STREAM_FAILED || repairer->next == repairer->window.count)
            return repairer->status;
        *count = sound_bytes(repairer);
    }
    *offset = repairer->window_offset + (int64_t)repairer->next;
    if (*count) {
        *bytes = repairer->window.items + repairer->next;
        repairer->next += *count;
        return STREAM_DATA;
    }
    if (repairer->repairs->count++ == 0)
        repairer->repairs->first_offset = *offset;
    *bytes = repairer->replacement.items;
    *count = repairer->replacement.count;
    repairer->replacement.count = 0;
    repairer->next += repairer->replaced_bytes;
    return STREAM_DATA;
}
