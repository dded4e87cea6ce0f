/* herald.h: saves alerts in batches, each with its mark and a message for each of its channels.
 * Threads: one at a time for a herald, and never a worker. */
#pragma once

#include "billing/alert.h"
#include "outbox/outbox.h"
#include "policy/policy.h"

struct herald {
    struct store *store;
    struct outbox *outbox;
    const struct policy *policy; /* The owner holds it, and may replace it between calls. */
    GPtrArray *sent;             /* If it is set, it receives the ids of the messages. */

    GHashTable *pending; /* The marks of those in `order`. */
    GPtrArray *order;
    struct transaction *reading;
    int64_t raised;
};

void herald_start(struct herald *herald, struct store *store, struct outbox *outbox);
void herald_end(struct herald *herald);

/* Whether an alert with this mark would be new. Call herald_flush before any other use of the
 * store.
 */
bool herald_is_new(struct herald *herald, const struct alert_mark *mark);

/* Takes the alert. It is dropped if its mark turns out to be set. */
void herald_raise(struct herald *herald, struct alert *alert);

/* Whether it is time to flush, before raising more. */
bool herald_is_full(const struct herald *herald);

/* After a failure the alerts are still pending. */
MUST_USE enum status herald_flush(struct herald *herald, struct problem *problem);

/* Lets the alerts of these marks be raised again. */
MUST_USE enum status herald_rearm(struct herald *herald, const struct id *marks, size_t count,
                                  struct problem *problem);
