/* table.h: entries that are found by a run of bytes, and freed all at once.
 * An entry is a struct whose first member is its `struct slice` key. A zeroed table is empty.
 * Threads: one at a time, or any number that only read. */
#pragma once

#include <glib.h>

#include "base/arena.h"

struct table {
    void **entries; /* In the order of their adding. The owner may sort them. */
    size_t count;
    size_t bytes; /* Roughly what it all takes. */
    struct table_slot *slots;
    size_t capacity;
    struct arena arena;
};

void *table_find(const struct table *table, struct slice key);

/* table_find in three steps, for a caller that has other work to do while memory arrives. The first
 * returns the key's hash. `size` is that of an entry with its key. The table may change between. */
uint64_t table_seek(const struct table *table, struct slice key);
void table_seek_entry(const struct table *table, uint64_t hash, size_t size);
void *table_find_sought(const struct table *table, struct slice key, uint64_t hash);

/* Like table_find for each key, with all their waits for memory at once. `size` is an entry's. */
enum { FOUND_AT_ONCE = 64 };
void table_find_each(const struct table *table, const struct slice *keys, size_t count, size_t size,
                     void **found);

/* A zeroed entry with a copy of `key`, which must be new. */
void *table_add(struct table *table, struct slice key, size_t size);

static inline void *table_find_or_add(struct table *table, struct slice key, size_t size)
{
    void *entry = table_find(table, key);
    return entry ? entry : table_add(table, key, size);
}

/* Adds a bare key, and says whether it was new. */
static inline bool table_add_key(struct table *table, struct slice key)
{
    return !table_find(table, key) && table_add(table, key, sizeof key);
}

/* Memory that lives as long as the entries do. Not zeroed. */
void *table_allocate(struct table *table, size_t size);

/* `compare` gets pointers to two entries' pointers. */
void table_sort(struct table *table, int (*compare)(const void *left, const void *right));

/* Leaves the table empty and ready. */
void table_free(struct table *table);
