#include "meter/receipt_set.h"

#include "base/arena.h"

enum { FIRST_CAPACITY = 8 };

static size_t home_of(const struct receipt_set *set, struct id id)
{
    return id.low * set->scatter >> (64 - __builtin_ctzll(set->capacity));
}

/* The id's place, or the free one that would be. */
static struct known_id *place_of(const struct receipt_set *set, struct id id)
{
    size_t place = home_of(set, id);
    while (set->places[place].share && !id_equal(set->places[place].id, id))
        place = (place + 1) & (set->capacity - 1);
    return &set->places[place];
}

struct known_id *receipt_set_find(const struct receipt_set *set, struct id id)
{
    struct known_id *place = set->count ? place_of(set, id) : NULL;
    return place && place->share ? place : NULL;
}

void receipt_set_prefetch(const struct receipt_set *set, struct id id)
{
    enum { USUAL_PLACES = 4 };
    if (set->count)
        memory_prefetch(&set->places[home_of(set, id)], USUAL_PLACES * sizeof *set->places);
}

static void resize(struct receipt_set *set, size_t capacity)
{
    while (set->scatter % 2 == 0)
        random_fill(&set->scatter, sizeof set->scatter);
    struct receipt_set old = *set;
    set->places = g_new0(struct known_id, capacity);
    set->capacity = capacity;
    for (size_t place = 0; place < old.capacity; place++) {
        if (old.places[place].share)
            *place_of(set, old.places[place].id) = old.places[place];
    }
    g_free(old.places);
}

void receipt_set_add(struct receipt_set *set, const struct known_id *entry)
{
    if (set->count >= set->capacity / 4 * 3)
        resize(set, MAX(2 * set->capacity, FIRST_CAPACITY));
    *place_of(set, entry->id) = *entry;
    set->count++;
}

void receipt_set_remove(struct receipt_set *set, struct known_id *entry)
{
    size_t mask = set->capacity - 1;
    size_t gap = (size_t)(entry - set->places);
    for (size_t next = (gap + 1) & mask; set->places[next].share; next = (next + 1) & mask) {
        /* A search for this one would stop at the gap. */
        if (((next - home_of(set, set->places[next].id)) & mask) >= ((next - gap) & mask)) {
            set->places[gap] = set->places[next];
            gap = next;
        }
    }
    set->places[gap].share = NULL;
    set->count--;
}

void receipt_set_shrink(struct receipt_set *set)
{
    size_t capacity = set->capacity;
    while (capacity > FIRST_CAPACITY && set->count < capacity / 8)
        capacity /= 2;
    if (capacity < set->capacity)
        resize(set, capacity);
}
