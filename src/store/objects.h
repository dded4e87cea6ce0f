/* objects.h: the policy objects that were made through the API, and the trail of their changes.
 * What a visit is given is valid during that visit. */
#pragma once

#include "base/digest.h"
#include "store/store.h"

struct stored_object {
    struct slice kind;
    struct slice tenant; /* A key's; otherwise empty. */
    struct slice name;
    struct slice document; /* JSON. Empty for an object that has been deleted. */
    struct slice
        digests; /* Of its secrets; for a tenant, the secrets. They never enter the trail. */
};

struct audit_entry {
    int64_t id; /* Rises with each entry. Given by the store. */
    int64_t time_ms;
    struct slice author;
    struct slice action;
    struct slice project;        /* The object's after the change, or when it was deleted. */
    struct slice former_project; /* The object's before the change. */
    struct slice before;         /* JSON; empty for a new object. */
    struct stored_object object;
};

/* Stores each object as its entry leaves it, and the entry, all in one transaction. `next` fills
 * in an entry, or returns false after the last. */
MUST_USE enum status objects_save(struct store *store,
                                  bool (*next)(void *context, struct audit_entry *entry),
                                  void *context, struct problem *problem);

/* A tenant's keys come one after another. A visit returns false to end the walk. */
MUST_USE enum status objects_each(struct store *store,
                                  bool (*visit)(void *context, const struct stored_object *object),
                                  void *context, struct problem *problem);

/* Empty text matches anything. */
struct audit_filter {
    struct slice project;
    struct slice tenant; /* The tenant's own entries, and its keys'. */
    struct slice kind;
    struct slice name;
    struct slice author;
    int64_t from_ms;
    int64_t to_ms;
    int64_t below_id;
    int64_t most;
};

/* The latest first. */
MUST_USE enum status audit_each(struct store *store, const struct audit_filter *filter,
                                void (*visit)(void *context, const struct audit_entry *entry),
                                void *context, struct problem *problem);

/* When the newest JWT that named a tenant's plan was issued. */
struct plan_claim {
    struct id tenant;
    int64_t issued_ms;
};

/* A later time that is already stored stays. */
MUST_USE enum status objects_save_claims(struct store *store, const struct plan_claim *claims,
                                         size_t count, struct problem *problem);

/* Leaves the time alone if none is stored. */
MUST_USE enum status objects_read_claim(struct store *store, struct plan_claim *claim,
                                        struct problem *problem);
