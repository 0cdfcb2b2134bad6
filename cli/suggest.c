#include "cli/suggest.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_TYPO = 31, MOST_TYPO_EDITS = 2 };

/* Levenshtein's. `typed` is at most LONGEST_TYPO long. */
static size_t edit_distance(const char *name, const char *typed)
{
    size_t row[LONGEST_TYPO + 1], length = strlen(typed);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *name; name++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (*name != tolower((unsigned char)typed[j - 1]));
            size_t inserted_or_deleted = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, inserted_or_deleted);
        }
    }
    return row[length];
}

const char *suggest_name(const char *typed, const char *const *names, size_t count)
{
    if (strlen(typed) > LONGEST_TYPO)
        return NULL;
    const char *nearest = NULL;
    size_t fewest_edits = MIN(MOST_TYPO_EDITS + 1, strlen(typed));
    for (size_t i = 0; i < count; i++) {
        size_t edits = edit_distance(names[i], typed);
        if (edits < fewest_edits) {
            fewest_edits = edits;
            nearest = names[i];
        }
    }
    return nearest;
}
