#include "schema/util/intern.h"

#include <string.h>

#define uthash_fatal(message) memory_exhausted()
#include <uthash.h>

struct intern_entry {
    UT_hash_handle hh;
    uint32_t id;
    _Alignas(int64_t) char key[];
};

uint32_t intern_find(const struct intern_table *table, const void *key, size_t key_bytes)
{
    struct intern_entry *entry;
    HASH_FIND(hh, table->by_key, key, key_bytes, entry);
    return entry ? entry->id : 0;
}

uint32_t intern(struct intern_table *table, const void *key, size_t key_bytes, bool *added)
{
    uint32_t id = intern_find(table, key, key_bytes);
    if (added)
        *added = !id;
    if (id)
        return id;

    struct intern_entry *entry = allocate(1, sizeof *entry + key_bytes + 1);
    memcpy(entry->key, key, key_bytes);
    *ARRAY_PUSH(&table->by_id) = entry;
    entry->id = table->by_id.count;
    HASH_ADD_KEYPTR(hh, table->by_key, entry->key, key_bytes, entry);
    return entry->id;
}

uint32_t intern_text(struct intern_table *table, const char *text, bool *added)
{
    return intern(table, text, strlen(text), added);
}

const void *intern_key(const struct intern_table *table, uint32_t id)
{
    return id ? table->by_id.items[id - 1]->key : NULL;
}

uint32_t intern_count(const struct intern_table *table)
{
    return table->by_id.count;
}

void intern_free(struct intern_table *table)
{
    HASH_CLEAR(hh, table->by_key);
    ARRAY_EACH (entry, &table->by_id)
        free(*entry);
    free(table->by_id.items);
    *table = (struct intern_table){0};
}
