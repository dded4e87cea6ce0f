/* refusals.h: counts of refused calls on their way to the journal, so that a flood of them costs
 * one record for each set of labels, twice a second.
 * Threads: any. */
#pragma once

#include <pthread.h>

#include "ledger/journal.h"
#include "ledger/table.h"

struct refusals {
    pthread_mutex_t lock; /* Guards the counts and their age. */
    struct table counts;
    int64_t since_ns;
    pthread_mutex_t flush_lock; /* A flush returns only once earlier ones are in the journal. */
};

#define REFUSALS_EMPTY \
    ((struct refusals){.lock = PTHREAD_MUTEX_INITIALIZER, .flush_lock = PTHREAD_MUTEX_INITIALIZER})

/* True if it is the first since the last flush. */
bool refusals_count(struct refusals *refusals, const struct slice labels[LABEL_COUNT],
                    int64_t time_ms, int64_t bucket_ms, enum figure figure, int64_t count);

/* Appends the counts if the first is `age_ms` old, and keeps those that the journal does not take.
 * Returns whether any are left. */
bool refusals_flush(struct refusals *refusals, struct journal *journal, int64_t age_ms);

void refusals_free(struct refusals *refusals);
