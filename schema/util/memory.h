/* Allocation that never returns NULL, and growing arrays. Release everything with free(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The handler must not return. Without one, running out of memory aborts. */
void memory_on_exhaustion(void (*handler)(void));
_Noreturn void memory_exhausted(void);

/* Zeroed. */
void *allocate(size_t count, size_t size_bytes) __attribute__((returns_nonnull));
void *reallocate(void *memory, size_t count, size_t size_bytes) __attribute__((returns_nonnull));

/* NULL gives NULL. */
char *text_copy(const char *text);
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

bool text_starts_with(const char *text, const char *prefix);

/* False where either is NULL. */
bool text_is(const char *text, const char *other);

/* A growing array, empty when zeroed: `ARRAY(struct task) tasks = {0};`. Free its `items`. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Appends a zeroed item and gives its address, which holds until the next push. */
#define ARRAY_PUSH(array)                                                                          \
    ((array)->items = array_grow((array)->items, (array)->count, &(array)->capacity,               \
                                 sizeof(__typeof__(*(array)->items))),                             \
     &(array)->items[(array)->count++])

#define ARRAY_EACH(item, array)                                                                    \
    for (__typeof__(*(array)->items) *(item) = (array)->items;                                     \
         (item) && (item) < (array)->items + (array)->count; (item)++)

/* Makes room for `wanted` items in all. The count stays, and new room is not zeroed. */
#define ARRAY_RESERVE(array, wanted)                                                               \
    if ((wanted) > (array)->capacity)                                                              \
    (array)->items =                                                                               \
        reallocate((array)->items, (array)->capacity = 2 * (wanted), sizeof *(array)->items)

/* Owns its texts, and is empty again once freed. */
typedef ARRAY(char *) text_list;
void text_list_free(text_list *list);

/* Input is often in order already, and then this costs one pass and no memory. */
#define ARRAY_SORT(array, compare)                                                                 \
    array_sort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), compare)

/* -1, 0 or 1, for the comparison functions of qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Defines such a function. The first of up to four keys that differs decides:
 * `ORDER_BY(compare_calls, struct call, RISING(start_ns), FALLING(end_ns));` */
#define ORDER_BY(function, type, ...) ORDER_BY_FOUR(function, type, __VA_ARGS__, 0, 0, 0, 0)
#define RISING(member) COMPARE(a->member, b->member)
#define FALLING(member) COMPARE(b->member, a->member)
#define ORDER_BY_FOUR(function, type, first, second, third, fourth, ...)                           \
    static int function(const void *left, const void *right)                                       \
    {                                                                                              \
        const __typeof__(type) *a = left, *b = right;                                              \
        int order = (first);                                                                       \
        order = order ? order : (second);                                                          \
        order = order ? order : (third);                                                           \
        return order ? order : (fourth);                                                           \
    }                                                                                              \
    static int function(const void *, const void *)

void *array_grow(void *items, size_t count, size_t *capacity, size_t item_bytes)
    __attribute__((returns_nonnull));
void array_sort(void *items, size_t count, size_t item_bytes,
                int (*compare)(const void *, const void *));
