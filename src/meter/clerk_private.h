/* clerk_private.h: what the clerk's files share. All of it runs on the clerk's thread. */
#pragma once

#include <pthread.h>

#include "base/bell.h"
#include "meter/clerk.h"
#include "meter/meter_private.h"

struct clerk {
    struct meter *meter;
    struct store *store;
    uint64_t node;
    GThread *thread;
    struct bell bell;
    _Atomic bool stopping;
    _Atomic int64_t last_token;
    _Atomic size_t waiting;      /* Errands that are not back, in the inbox or in a round. */
    _Atomic size_t replay_bytes; /* Of answers that wait to be filed. */
    pthread_mutex_t lock;
    GPtrArray *inbox;

    /* The thread's own. */
    GPtrArray *errands[ERRAND_KINDS];
    GHashTable *claimed; /* The tokens of claims that were won and are not filed yet. */
    bool is_reconciled;  /* The store is known to agree with this node's journal. */
    bool has_unfiled; /* The journal may have a charge of an id or a hold that the store lacks. */
    bool has_started;
    bool is_leaving;
    bool has_adopted;
    bool has_new_replays;
    int64_t news_due_ns;
    int64_t tidy_due_ns;
    int64_t trim_due_ns;
    _Atomic int64_t complained_ns;
};

/* By id, and those of one id in the order in which they came. */
void errands_sort(GPtrArray *errands);

/* Each of these is one transaction or a few, and marks the errands that it has finished. */
MUST_USE enum status clerk_claim_ids(struct clerk *clerk, struct problem *problem);
MUST_USE enum status clerk_file_all(struct clerk *clerk, struct problem *problem);
MUST_USE enum status clerk_tend_holds(struct clerk *clerk, struct problem *problem);

/* After a start or a failure, when a commit may or may not have been made. */
MUST_USE enum status clerk_reconcile_ids(struct clerk *clerk, struct problem *problem);
MUST_USE enum status clerk_reconcile_holds(struct clerk *clerk, struct problem *problem);

void clerk_publish_hold(struct clerk *clerk, struct transaction *transaction, struct id hold,
                        bool replaces);
