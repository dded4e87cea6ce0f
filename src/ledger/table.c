#include "ledger/table.h"

#include <stdlib.h>
#include <xxhash.h>

enum { INDEX_BYTES_PER_ENTRY = 40 };

/* Keys hold callers' text. Address randomisation keeps them from choosing keys that collide. */
static unsigned hash_key(const void *entry)
{
    static const char seed;
    const struct slice *key = entry;
    return (unsigned)XXH3_64bits_withSeed(key->data, key->length, (uintptr_t)&seed);
}

static int match_keys(const void *left, const void *right)
{
    return slice_equal(*(const struct slice *)left, *(const struct slice *)right);
}

void *table_find(const struct table *table, struct slice key)
{
    return table->index ? g_hash_table_lookup(table->index, &key) : NULL;
}

void *table_add(struct table *table, struct slice key, size_t size)
{
    if (!table->index)
        table->index = g_hash_table_new(hash_key, match_keys);
    char *entry = memset(table_allocate(table, size + key.length), 0, size);
    if (key.length)
        memcpy(entry + size, key.data, key.length);
    *(struct slice *)(void *)entry = (struct slice){entry + size, key.length};
    g_hash_table_add(table->index, entry);

    bool at_power_of_two = (table->count & (table->count - 1)) == 0;
    if (at_power_of_two)
        table->entries = g_renew(void *, table->entries, MAX(2 * table->count, 1));
    table->entries[table->count++] = entry;
    table->bytes += INDEX_BYTES_PER_ENTRY;
    return entry;
}

void *table_allocate(struct table *table, size_t size)
{
    table->bytes += size;
    return arena_allocate(&table->arena, size);
}

void table_sort(struct table *table, int (*compare)(const void *left, const void *right))
{
    if (table->count)
        qsort(table->entries, table->count, sizeof *table->entries, compare);
}

void table_free(struct table *table)
{
    if (table->index)
        g_hash_table_destroy(table->index);
    g_free(table->entries);
    arena_free(&table->arena);
    *table = (struct table){0};
}
