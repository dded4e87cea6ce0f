/* batch.h: all that one transaction folds into the store. Once made it does not change, so it can
 * be read while it is being committed, and committed again after a failure. */
#pragma once

#include "ledger/shipping.h"
#include "ledger/tally.h"

struct batch {
    struct tally tally;
    uint64_t previous; /* The store's sequence before it. */
    struct progress progress;
    int64_t horizon_ms;     /* Counter sums that end by then are not worth keeping. */
    GHashTable *holds;      /* Of struct open_hold: those that are new. */
    GArray *closed;         /* The sequences of those in the store that have been settled. */
    struct shipped shipped; /* Once it is committed. */
    GArray *segments;       /* The summaries that have changed. */
    uint64_t first_segment; /* Those before it have been deleted. */
};

struct open_hold {
    uint64_t sequence;
    size_t length;
    char body[];
};

/* Open holds by their sequence. The table owns them. */
GHashTable *holds_new(void);
void holds_add(void *holds, uint64_t sequence, struct slice body);

static inline struct slice hold_body(const struct open_hold *hold)
{
    return (struct slice){hold->body, hold->length};
}

/* ERROR_PRECONDITION if the store has lost what came before it. A `boot` of 0 is not checked. */
MUST_USE enum status batch_commit(const struct batch *batch, struct store *store, uint64_t node,
                                  uint64_t boot, struct problem *problem);

void batch_free(struct batch *batch);
