/* feed.h: follows the usage in the journal, in order, as it reaches the disk.
 * Threads: one at a time for a feed, and never a worker. */
#pragma once

#include "ledger/ledger.h"
#include "ledger/record.h"
#include "store/books.h"

struct feed {
    uint64_t sequence; /* Of the last record that was read or passed over. */
    uint64_t lost;     /* Records that were damaged or missing. The owner may clear it. */
    struct ledger *ledger;
    struct reader *reader;
    struct position end;
};

/* Starts after this sequence, or at the oldest record that is retained if that is later. */
void feed_open(struct feed *feed, struct ledger *ledger, uint64_t after);
void feed_close(struct feed *feed);

/* Lets feed_next go as far as what is synced now. */
void feed_extend(struct feed *feed);

/* The next record that counts in reports, valid until the next call. NULL at the end, and after a
 * failure, which feed_check then reports. */
const struct decoded *feed_next(struct feed *feed);
MUST_USE enum status feed_check(const struct feed *feed, struct problem *problem);

/* Keeps retention from deleting any record after this one, whatever its bounds. UINT64_MAX lifts
 * that. From any thread. */
void ledger_keep_after(struct ledger *ledger, uint64_t sequence);

/* Whether keeping all after this sequence takes the journal past its bound in bytes. */
bool ledger_is_held_back(struct ledger *ledger, uint64_t sequence);
