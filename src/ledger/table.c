/* table.c: open addressing of our own, since GHashTable cannot be asked to prefetch, and waiting
 * for memory would be most of the cost of folding an event. */
#include "ledger/table.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { FIRST_CAPACITY = 16 };

struct table_slot {
    uint64_t hash;
    struct slice *entry;
};

/* Keys hold callers' text. Address randomisation keeps them from choosing keys that collide. */
static uint64_t hash_key(struct slice key)
{
    static const char seed;
    return key.length ? XXH3_64bits_withSeed(key.data, key.length, (uintptr_t)&seed) : 0;
}

/* From `from` on, the first slot that is empty or has this hash. */
static struct table_slot *probe(const struct table *table, uint64_t from, uint64_t hash)
{
    for (;; from++) {
        struct table_slot *slot = &table->slots[from & (table->capacity - 1)];
        if (!slot->entry || slot->hash == hash)
            return slot;
    }
}

static struct table_slot *slot_for(const struct table *table, struct slice key, uint64_t hash)
{
    struct table_slot *slot = probe(table, hash, hash);
    while (slot->entry && !slice_equal(*slot->entry, key))
        slot = probe(table, (uint64_t)(slot - table->slots) + 1, hash);
    return slot;
}

void *table_find_sought(const struct table *table, struct slice key, uint64_t hash)
{
    return table->count ? slot_for(table, key, hash)->entry : NULL;
}

void *table_find(const struct table *table, struct slice key)
{
    return table_find_sought(table, key, hash_key(key));
}

uint64_t table_seek(const struct table *table, struct slice key)
{
    uint64_t hash = hash_key(key);
    if (table->count)
        __builtin_prefetch(&table->slots[hash & (table->capacity - 1)]);
    return hash;
}

void table_seek_entry(const struct table *table, uint64_t hash, size_t size)
{
    const struct slice *entry = table->count ? probe(table, hash, hash)->entry : NULL;
    if (entry)
        memory_prefetch(entry, size);
}

void table_find_each(const struct table *table, const struct slice *keys, size_t count, size_t size,
                     void **found)
{
    uint64_t hashes[FOUND_AT_ONCE];
    REQUIRE(count <= FOUND_AT_ONCE);
    for (size_t index = 0; index < count; index++)
        hashes[index] = table_seek(table, keys[index]);
    for (size_t index = 0; index < count; index++)
        table_seek_entry(table, hashes[index], size + keys[index].length);
    for (size_t index = 0; index < count; index++)
        found[index] = table_find_sought(table, keys[index], hashes[index]);
}

/* At most half of the slots are used. */
static void grow(struct table *table)
{
    struct table_slot *old = table->slots;
    size_t old_capacity = table->capacity;
    table->capacity = MAX(2 * old_capacity, FIRST_CAPACITY);
    table->slots = g_new0(struct table_slot, table->capacity);
    table->entries = g_renew(void *, table->entries, table->capacity / 2);
    table->bytes += (table->capacity - old_capacity) * (sizeof *old + sizeof(void *) / 2);
    for (size_t index = 0; index < old_capacity; index++) {
        uint64_t place = old[index].hash;
        while (old[index].entry && table->slots[place & (table->capacity - 1)].entry)
            place++;
        if (old[index].entry)
            table->slots[place & (table->capacity - 1)] = old[index];
    }
    g_free(old);
}

void *table_add(struct table *table, struct slice key, size_t size)
{
    if (table->count == table->capacity / 2)
        grow(table);
    struct slice *entry = memset(table_allocate(table, size + key.length), 0, size);
    char *copy = (char *)entry + size;
    if (key.length)
        memcpy(copy, key.data, key.length);
    *entry = (struct slice){copy, key.length};
    uint64_t hash = hash_key(key);
    *slot_for(table, key, hash) = (struct table_slot){hash, entry};
    table->entries[table->count++] = entry;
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
    g_free(table->slots);
    g_free(table->entries);
    arena_free(&table->arena);
    *table = (struct table){0};
}
