/* journal_private.h: what the appending side and the journal's thread share. */
#pragma once

#include <glib.h>
#include <pthread.h>

#include "base/bell.h"
#include "ledger/journal.h"

struct journal {
    pthread_mutex_t lock; /* Guards all down to the next blank line. Never held over I/O. */
    struct position end;
    struct position synced;
    struct segment *current;
    uint64_t last_segment;
    size_t reserved_bytes;    /* For the settlements of open holds. */
    GHashTable *reservations; /* Each hold's part of that, by its sequence. */
    uint64_t warming;         /* The address from which the thread is writing zeros, if it is. */
    int64_t busy_since_ns;    /* With its sync, or with what follows it; 0 between rounds. */
    uint64_t rounds;          /* That have synced, or failed to. */
    const char *trouble;      /* As it was last logged. */
    bool cannot_grow;         /* The last try to make a segment failed. */
    bool full;                /* Until a segment is added. */
    bool sync_failed;
    bool asleep;
    bool poked;
    bool urgent;
    bool stopping;
    pthread_cond_t changed; /* `warming` or `rounds`. */

    /* The thread's own. Segments are linked from the oldest that is not all synced. */
    struct segment *oldest;
    struct segment *newest;
    bool rewrite;
    size_t pace_bytes; /* What a round has lately had to sync. */
    int64_t retry_ns;  /* No segment is made before this time; 0 if the last one was made. */

    const struct archive *archive;
    journal_tick *tick;
    void *context;
    struct bell bell;
    pthread_t thread;
};

/* Offsets of all segments on one scale. */
static inline uint64_t journal_address(uint64_t segment, size_t offset)
{
    return segment * SEGMENT_BYTES + offset;
}

/* With the lock: the bytes that can be appended besides those reserved; negative if too few. */
int64_t journal_room(const struct journal *journal);

/* With the lock: why appends are refused, or NULL. Logs a change. */
const char *journal_trouble(struct journal *journal);

/* One round of the thread's work: sync, then make room. */
void journal_round(struct journal *journal);
