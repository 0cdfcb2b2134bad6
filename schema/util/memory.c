#include "schema/util/memory.h"

#include "schema/util/format.h"

#include <string.h>

static void (*exhaustion_handler)(void);

void memory_on_exhaustion(void (*handler)(void))
{
    exhaustion_handler = handler;
}

void memory_exhausted(void)
{
    if (exhaustion_handler)
        exhaustion_handler();
    abort();
}

static void *checked(void *memory)
{
    if (!memory)
        memory_exhausted();
    return memory;
}

void *allocate(size_t count, size_t size_bytes)
{
    return checked(calloc(count ? count : 1, size_bytes));
}

void *reallocate(void *memory, size_t count, size_t size_bytes)
{
    return checked(reallocarray(memory, count ? count : 1, size_bytes));
}

char *text_copy(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

char *text_format(const char *format, ...)
{
    char *text;
    FORMAT_NEW(text, format);
    return text;
}

bool text_is(const char *text, const char *other)
{
    return text && other && strcmp(text, other) == 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

void text_list_free(text_list *list)
{
    ARRAY_EACH (text, list)
        free(*text);
    free(list->items);
    *list = (text_list){0};
}

void *array_grow(void *items, size_t count, size_t *capacity, size_t item_bytes)
{
    if (count == *capacity) {
        *capacity = count + count / 2 + 8;
        items = reallocate(items, *capacity, item_bytes);
    }
    memset((char *)items + count * item_bytes, 0, item_bytes);
    return items;
}

void array_sort(void *items, size_t count, size_t item_bytes,
                int (*compare)(const void *, const void *))
{
    for (size_t i = 1; i < count; i++) {
        const char *item = (char *)items + i * item_bytes;
        if (compare(item - item_bytes, item) > 0) {
            qsort(items, count, item_bytes, compare);
            return;
        }
    }
}
