/* billing.h: keeps the history of who pays for whom, closes periods into invoices, and queues what
 * Stripe must hear. One thread does that, and sleeps for as long as nobody is billed.
 * Threads: these calls are the main thread's, unless they say otherwise. */
#pragma once

#include "ledger/ledger.h"
#include "outbox/outbox.h"
#include "policy/source.h"

/* It outlives the billing, and is the context of its messages until the outbox has stopped. */
struct billing_parts {
    struct store *store;
    struct ledger *ledger;
    struct source *source;
    struct outbox *outbox;
};

struct billing;

/* Adds Stripe's kinds to the outbox, which has not started yet. */
struct billing *billing_create(struct billing_parts *parts);

/* Once the first policy is in force. */
void billing_start(struct billing *billing);
void billing_free(struct billing *billing);

/* After each policy is published, by whoever still holds the write lock. It blocks. What cannot be
 * saved now is saved as soon as the store allows. */
void billing_notice_policy(struct billing *billing);
