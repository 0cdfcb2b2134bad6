/* Text that is put together from the parts that apply. */
#pragma once

/* Empty when zeroed, and `text` is then NULL. Free its `text`. */
struct sentence {
    char *text;
};

void sentence_add(struct sentence *sentence, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The same, after `separator` unless the sentence is empty. */
void sentence_list(struct sentence *sentence, const char *separator, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* `text` with every `part`, which must not be empty, replaced. The caller frees it. */
char *text_replace(const char *text, const char *part, const char *replacement);
