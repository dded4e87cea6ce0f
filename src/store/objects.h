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

/* The end of the trail at some moment; zeroed if it was empty. The time tells an entry from one
 * that took its id after the database had lost it. */
struct trail_mark {
    int64_t id;
    int64_t time_ms;
};

static inline bool trail_mark_equal(struct trail_mark left, struct trail_mark right)
{
    return left.id == right.id && left.time_ms == right.time_ms;
}

/* The calls between these two are one transaction. Writers take turns across all nodes. */
struct transaction *objects_begin(struct store *store, enum store_access access);
MUST_USE enum status objects_end(struct transaction *transaction, struct problem *problem);
bool objects_failed(const struct transaction *transaction);

/* Stores each object as its entry leaves it, and the entry. `next` fills in an entry, or returns
 * false after the last. Returns the new end of the trail. */
struct trail_mark objects_save(struct transaction *transaction,
                               bool (*next)(void *context, struct audit_entry *entry),
                               void *context);

struct trail_mark objects_mark(struct transaction *transaction);
bool objects_have_mark(struct transaction *transaction, struct trail_mark mark);

/* Visits each object that has an entry after the mark, once, and as it is now. */
void objects_each_changed(struct transaction *transaction, struct trail_mark after,
                          bool (*visit)(void *context, const struct stored_object *object),
                          void *context);

MUST_USE enum status objects_read_mark(struct store *store, struct trail_mark *out,
                                       struct problem *problem);

/* A tenant's keys come one after another. A visit returns false to end the walk. */
MUST_USE enum status objects_each(struct store *store,
                                  bool (*visit)(void *context, const struct stored_object *object),
                                  void *context, struct problem *problem);

/* Empty text matches anything. */
struct audit_filter {
    struct slice project;
    struct slice tenant; /* The tenant's own entries, and its keys'. */
    struct slice kind;
    struct slice hidden_kind;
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
