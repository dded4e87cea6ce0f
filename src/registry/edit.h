/* edit.h: a write in progress. Private to the registry. */
#pragma once

#include "registry/registry.h"

/* An object that the write has put or removed, however many times. */
struct touch {
    struct id id;
    const struct owner *before; /* The base's; NULL if it is new. */
    const struct owner *after;  /* The draft's; NULL if it is gone. */
};

struct edit {
    struct store *store;
    const struct policy *base;
    struct policy *draft;
    GPtrArray *touches; /* In the order in which they were first touched. */
    GHashTable *touches_by_id;
    struct arena arena;
    bool checked; /* Since the last touch. */
};

/* The part of edit_check that concerns the prices of listed models. */
MUST_USE enum status edit_check_prices(const struct edit *edit, struct problem *problem);

/* Those of a key's or token's secret, and of the one before a rotation. */
struct digests {
    struct digest items[2];
    size_t count;
    struct slice hidden; /* A tenant has none of those, but the secrets of its channels. */
};

struct digests owner_digests(const struct owner *owner);

/* Reads an object that has the `kept` secrets where `value` gives none. NULL if it is refused. */
struct owner *place_read(struct place place, json_t *value, const struct digests *kept,
                         struct problem *problem);
