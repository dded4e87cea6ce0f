/* receipt_set.h: what is known of each id, in one array. With millions of ids a search is a wait
 * for memory, of which GHashTable would make three. A zeroed set is empty.
 * Lifetime: adding or removing an entry may move every other. */
#pragma once

#include "meter/receipts.h"

struct known_id {
    struct id id;
    struct share *share; /* NULL in a free place. */
    int64_t until_ms;
    uint64_t fingerprint : 61;
    uint64_t state : 3;
};

struct receipt_set {
    struct known_id *places;
    size_t capacity;
    size_t count;
    uint64_t scatter; /* Random and odd, so that nobody can aim ids at one place. */
};

struct known_id *receipt_set_find(const struct receipt_set *set, struct id id);
void receipt_set_prefetch(const struct receipt_set *set, struct id id);

/* Its id must be new. */
void receipt_set_add(struct receipt_set *set, const struct known_id *entry);

/* Fills the place from later ones, if any belongs there. */
void receipt_set_remove(struct receipt_set *set, struct known_id *entry);

/* Gives memory back if few places are in use. */
void receipt_set_shrink(struct receipt_set *set);
