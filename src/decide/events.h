/* events.h: usage that is reported afterwards, in Stint's own JSON or as CloudEvents.
 * Threads: blocks, and only one thread may record. */
#pragma once

#include "decide/question.h"
#include "meter/clerk.h"
#include "meter/foreign_calls.h"

struct intake_counts {
    size_t accepted;
    size_t duplicates;
};

/* What a cluster has to say of the bodies that are recorded together. Zeroed on a single node. */
struct event_round {
    struct foreign_calls calls;
    struct party party;
    GHashTable *claims; /* Errands, by their ids. */
};

/* In a cluster each body goes through these two first. After the one the round's calls are fetched,
 * and after the other its party is sent and awaited. */
typedef void events_pass(struct event_round *round, const struct asker *asker,
                         const struct headers *headers, const struct buffer *body);
events_pass events_want_calls, events_claim_ids;

/* Records nothing unless every event is good. Does not sync. */
MUST_USE enum status events_record(struct event_round *round, const struct asker *asker,
                                   const struct headers *headers, const struct buffer *body,
                                   struct intake_counts *counts, struct problem *problem);
