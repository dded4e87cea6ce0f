/* map.h: owners by id. A copy shares its parts with the original until one is written to, so
 * changing one owner among a million costs a thousandth of them.
 * Threads: any may read a map that nobody writes. The rest needs the policy's write lock. */
#pragma once

#include "policy/owner.h"

enum { MAP_PARTS = 1024 };

/* Zeroed, it is empty. Ids with the same high half are in the same part. */
struct map {
    struct map_part *parts[MAP_PARTS];
    uint8_t bits[MAP_PARTS]; /* Of each part's capacity, so that finding a slot reads no part. */
    size_t count;
};

const struct owner *map_find(const struct map *map, struct id id);

/* Starts loading the memory that map_find will need. */
void map_prefetch(const struct map *map, struct id id);

/* Retains the owner, and releases any that it replaces. */
void map_put(struct map *map, struct id id, const struct owner *owner);
void map_remove(struct map *map, struct id id);

void map_copy(struct map *copy, const struct map *map);
void map_clear(struct map *map);

/* Appends the owners that are in only one of the two, and of those replaced the new ones. */
void map_differences(const struct map *before, const struct map *after, GPtrArray *out);

/* Where a walk stands. Zeroed, it goes over the whole map, in no useful order. */
struct map_walk {
    size_t part;
    size_t slot;
    bool narrow;
    uint64_t high;
};

/* A walk over the ids with this high half, which for keys is one tenant's. */
static inline struct map_walk map_walk_under(struct id id)
{
    return (struct map_walk){.part = id.high % MAP_PARTS, .narrow = true, .high = id.high};
}

/* NULL at the end. The map must not change during the walk. */
const struct owner *map_next(const struct map *map, struct map_walk *walk);
