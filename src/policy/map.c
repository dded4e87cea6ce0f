#include "policy/map.h"

#include "base/courtesy.h"

enum { FIRST_CAPACITY = 4 };

struct slot {
    struct id id;
    struct owner *owner; /* NULL if the slot is free. */
};

/* Open addressing. Ids are digests already, so their low bits pick the slot. */
struct map_part {
    uint32_t references;
    uint32_t count;
    size_t mask;
    struct slot slots[];
};

static size_t search(const struct map_part *part, size_t mask, struct id id)
{
    size_t place = id.low & mask;
    while (part->slots[place].owner && !id_equal(part->slots[place].id, id))
        place = (place + 1) & mask;
    return place;
}

static size_t place_of(const struct map_part *part, struct id id)
{
    return search(part, part->mask, id);
}

static size_t mask_for(const struct map *map, struct id id)
{
    return ((size_t)1 << map->bits[id.high % MAP_PARTS]) - 1;
}

const struct owner *map_find(const struct map *map, struct id id)
{
    const struct map_part *part = map->parts[id.high % MAP_PARTS];
    return part ? part->slots[search(part, mask_for(map, id), id)].owner : NULL;
}

void map_prefetch(const struct map *map, struct id id)
{
    const struct map_part *part = map->parts[id.high % MAP_PARTS];
    if (!part)
        return;
    __builtin_prefetch(&part->slots[id.low & mask_for(map, id)]);
    __builtin_prefetch(&part->slots[(id.low + 2) & mask_for(map, id)]);
}

static void release_part(struct map_part *part)
{
    if (!part || --part->references > 0)
        return;
    for (size_t place = 0; place <= part->mask; place++) {
        if (part->slots[place].owner)
            owner_release(part->slots[place].owner);
    }
    g_free(part);
}

/* The part for `id`, this map's alone and with room for one more. */
static struct map_part *own_part(struct map *map, struct id id)
{
    struct map_part *old = map->parts[id.high % MAP_PARTS];
    size_t capacity = old ? old->mask + 1 : FIRST_CAPACITY;
    bool crowded = old && (old->count + 1) * (size_t)4 > capacity * 3;
    bool shared = old && old->references > 1;
    if (old && !shared && !crowded)
        return old;
    capacity <<= crowded;
    struct map_part *part = g_malloc0(sizeof *part + capacity * sizeof part->slots[0]);
    part->references = 1;
    part->mask = capacity - 1;
    map->bits[id.high % MAP_PARTS] = (uint8_t)__builtin_ctzll(capacity);
    for (size_t place = 0; old && place <= old->mask; place++) {
        if (!old->slots[place].owner)
            continue;
        part->slots[place_of(part, old->slots[place].id)] = old->slots[place];
        part->count++;
        if (shared)
            owner_retain(old->slots[place].owner);
    }
    if (shared)
        old->references--;
    else
        g_free(old);
    return map->parts[id.high % MAP_PARTS] = part;
}

void map_put(struct map *map, struct id id, const struct owner *owner)
{
    struct map_part *part = own_part(map, id);
    struct slot *slot = &part->slots[place_of(part, id)];
    struct owner *replaced = slot->owner;
    *slot = (struct slot){id, owner_retain(owner)};
    if (replaced) {
        owner_release(replaced);
        return;
    }
    part->count++;
    map->count++;
}

void map_remove(struct map *map, struct id id)
{
    if (!map_find(map, id))
        return;
    struct map_part *part = own_part(map, id);
    size_t place = place_of(part, id);
    struct owner *removed = part->slots[place].owner;
    part->slots[place].owner = NULL;
    /* What had to step over this slot is placed again, so that no search stops short at it. */
    for (place = (place + 1) & part->mask; part->slots[place].owner;
         place = (place + 1) & part->mask) {
        struct slot moved = part->slots[place];
        part->slots[place].owner = NULL;
        part->slots[place_of(part, moved.id)] = moved;
    }
    part->count--;
    map->count--;
    owner_release(removed);
}

void map_copy(struct map *copy, const struct map *map)
{
    *copy = *map;
    for (size_t index = 0; index < MAP_PARTS; index++) {
        if (copy->parts[index])
            copy->parts[index]->references++;
    }
}

void map_clear(struct map *map)
{
    for (size_t index = 0; index < MAP_PARTS; index++)
        release_part(g_steal_pointer(&map->parts[index]));
    map->count = 0;
}

const struct owner *map_next(const struct map *map, struct map_walk *walk)
{
    enum { WALK_AHEAD = 8 };
    courtesy_step();
    for (; walk->part < MAP_PARTS; walk->part = walk->narrow ? MAP_PARTS : walk->part + 1) {
        const struct map_part *part = map->parts[walk->part];
        while (part && walk->slot <= part->mask) {
            const struct slot *slot = &part->slots[walk->slot++];
            /* Waiting for each owner in turn would be most of the cost of a long walk. */
            if (!walk->narrow && walk->slot + WALK_AHEAD <= part->mask)
                owner_prefetch(part->slots[walk->slot + WALK_AHEAD].owner, sizeof(struct tenant));
            if (slot->owner && (!walk->narrow || slot->id.high == walk->high))
                return slot->owner;
        }
        walk->slot = 0;
    }
    return NULL;
}

void map_differences(const struct map *before, const struct map *after, GPtrArray *out)
{
    for (size_t index = 0; index < MAP_PARTS; index++) {
        const struct map_part *old = before->parts[index];
        const struct map_part *fresh = after->parts[index];
        for (size_t place = 0; old != fresh && fresh && place <= fresh->mask; place++) {
            const struct slot *slot = &fresh->slots[place];
            if (slot->owner && map_find(before, slot->id) != slot->owner)
                g_ptr_array_add(out, slot->owner);
        }
        for (size_t place = 0; old != fresh && old && place <= old->mask; place++) {
            const struct slot *slot = &old->slots[place];
            if (slot->owner && !map_find(after, slot->id))
                g_ptr_array_add(out, slot->owner);
        }
    }
}
