/* fold.h: adds the journal up in memory, and now and then commits that to the store.
 *
 * The books are always the store, plus the batch that is being committed, plus the tally. Whoever
 * holds the lock may fold, so a reader brings the tally up to date rather than wait for the thread.
 * Records are folded as soon as they are appended, and committed only once they are synced. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/bell.h"
#include "base/clock.h"
#include "ledger/batch.h"
#include "ledger/journal.h"
#include "ledger/ledger.h"
#include "ledger/pulse.h"
#include "ledger/summary.h"

enum { BOOKMARK_COUNT = 16, LANDMARK_EVERY = 256, LANDMARK_COUNT = 4096 };

struct fold {
    const struct archive *archive;
    struct store *store;
    struct journal *journal; /* NULL during recovery, and in a read-only ledger. */
    bool has_replayed;       /* What recovery found is committed soon. */

    pthread_mutex_t lock; /* Guards all down to the next blank line. Workers never take it. */
    struct reader *reader;
    struct record_group *group;
    struct buffer group_bodies[GROUP_RECORDS];
    struct progress progress; /* With the tally. */
    struct progress committed;
    uint64_t vouched; /* The last sequence that a folded record knew to be synced. */
    struct tally tally;
    struct pulse pulse;
    struct batch *batch;
    GHashTable *holds;
    GArray *closed;         /* As in a batch, for the next one. */
    GArray *segments;       /* The summaries of those that are retained. */
    struct shipped reached; /* When the tally last had all that was appended. */
    uint64_t failures;      /* Of commits. */
    struct problem failure; /* The latest. */
    bool commit_failed;
    bool read_failed;
    pthread_cond_t batch_changed;
    struct position bookmarks[BOOKMARK_COUNT]; /* Where the latest scans stopped. */
    size_t next_bookmark;
    struct position *landmarks; /* A ring, for ledger_find. */

    pthread_mutex_t shipped_lock; /* For the next member alone, and never held over I/O. */
    struct shipped shipped;

    _Atomic uint64_t folded;
    _Atomic uint64_t wanted; /* Somebody waits for this sequence to be committed. */
    _Atomic uint64_t boot;
    _Atomic bool must_rewind;
    _Atomic uint64_t first_segment;
    _Atomic uint64_t first_kept; /* A sequence from which on nothing is deleted; 0 if none. */
    _Atomic int64_t keep_ms;
    _Atomic int64_t max_bytes;
    _Atomic bool stopping;
    struct bell bell; /* Ring it when there is more to fold, or retention has changed. */
    pthread_t thread;
};

/* Where the position after the last multiple of LANDMARK_EVERY up to `sequence` may be. */
static inline struct position *fold_landmark(const struct fold *fold, uint64_t sequence)
{
    return &fold->landmarks[sequence / LANDMARK_EVERY % LANDMARK_COUNT];
}

static inline struct shipped shipped_now(void)
{
    return (struct shipped){.wall_ms = clock_wall_ms(), .steady_ns = clock_steady_ns()};
}

static inline void fold_set_shipped(struct fold *fold, struct shipped shipped)
{
    pthread_mutex_lock(&fold->shipped_lock);
    fold->shipped = shipped;
    pthread_mutex_unlock(&fold->shipped_lock);
}

/* Loads the store's position and replays the journal from there. For writing, what it replayed may
 * be committed. The fold needs fold_free even if this fails. */
MUST_USE enum status fold_recover(struct fold *fold, const struct archive *archive,
                                  struct store *store, enum store_access access,
                                  struct journal_start *start, struct problem *problem);
void fold_free(struct fold *fold);

/* Like fold_commit, on its thread: if the store has lost commits, starts again from where it is. */
MUST_USE enum status fold_rewind(struct fold *fold, struct problem *problem);

void fold_run(struct fold *fold, struct journal *journal);

/* Ends the thread, which first commits everything. The journal must still be running. */
void fold_stop(struct fold *fold);

/* With the lock: folds up to `count` records before `end`. Stops early at a failure, which stays in
 * the reader, and once it has filled the tally. */
void fold_records(struct fold *fold, struct position end, size_t count);
bool fold_is_full(const struct fold *fold);

/* With the lock, which it may release meanwhile: folds all that has been appended. False if it
 * could not, because the journal cannot be read or the store takes no more. */
bool fold_catch_up(struct fold *fold);

/* Without the lock, and on one thread only: commits the batch that failed, or else the tally. */
MUST_USE enum status fold_commit(struct fold *fold, struct problem *problem);

/* Deletes the segments that are past retention. True if one more could go after a commit. */
bool fold_apply_retention(struct fold *fold);
