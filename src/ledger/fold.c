#include "ledger/fold.h"

#include <malloc.h>

#include "base/clock.h"
#include "base/log.h"
#include "ledger/packing.h"

enum {
    TALLY_BYTES_USUAL = 48 * 1024 * 1024,
    TALLY_BYTES_MAX = 192 * 1024 * 1024,
    TALLY_BYTES_FOR_TENANT = 2048,
    RECORDS_PER_TURN = 1024, /* Then a reader can have the lock. */
    COMMIT_EVERY_MS = 30000,
    SHIP_EVERY_MS = 750, /* To a shared store, where other nodes read nothing else. */
    CACHED_SEGMENTS = 2, /* Folded ones, which exports and lists of recent events will read. */
    TRIM_BYTES = 4 * 1024 * 1024,
    RETRY_MS = 1000,
    START_UP_MS = 1000, /* For which the rest of the start has the processor and the store. */
    RETENTION_EVERY_MS = 60000,
    UNPACK_EVERY_MS = 5000,
    /* Counter sums outlive their end by this much, for a clock that is set back a little. */
    COUNTER_GRACE_MS = 60000,
};

/* With the lock: the last record of the latest batch, committed or not. */
static uint64_t cut_sequence(const struct fold *fold)
{
    return (fold->batch ? fold->batch->progress : fold->committed).position.sequence;
}

/* Notes all but the record's sums. False if it cannot be understood. */
static bool take_record(struct fold *fold)
{
    struct reader *reader = fold->reader;
    /* Nearly every hold is settled within moments, and never needs decoding. */
    if (body_is_hold(reader->frame.body)) {
        holds_add(fold->holds, reader->frame.sequence, reader->frame.body);
        summaries_reach(fold->segments, reader->at);
        return true;
    }
    struct decoded *record = &fold->group->records[fold->group->count];
    if (!reader_decode_copy(reader, &fold->group_bodies[fold->group->count], record))
        return false;
    tally_expect(&fold->tally, fold->group);
    pulse_add(&fold->pulse, record);
    if (record->event.kind == EVENT_RESERVATION)
        holds_add(fold->holds, reader->frame.sequence, reader->frame.body);
    uint64_t hold = record->event.hold;
    if (hold && g_hash_table_remove(fold->holds, GSIZE_TO_POINTER(hold)) &&
        hold <= cut_sequence(fold))
        g_array_append_val(fold->closed, hold);
    summary_include(summaries_reach(fold->segments, reader->at), record->event.time_ms);
    fold->progress.latest_ms = MAX(fold->progress.latest_ms, record->event.time_ms);
    return true;
}

/* Every commit rewrites some rows and pages for each tenant, so many tenants need fewer commits. */
bool fold_is_full(const struct fold *fold)
{
    size_t wanted = fold->tally.tenants.count * TALLY_BYTES_FOR_TENANT;
    return tally_bytes(&fold->tally) >= CLAMP(wanted, TALLY_BYTES_USUAL, TALLY_BYTES_MAX);
}

void fold_records(struct fold *fold, struct position end, size_t count)
{
    struct reader *reader = fold->reader;
    reader->at = fold->progress.position;
    reader->problem.status = OK;
    for (; count && reader_next(reader, end) && take_record(fold); count--) {
        fold->progress.position = reader->at;
        fold->vouched = reader->frame.synced;
        if (reader->at.sequence % LANDMARK_EVERY == 0)
            *fold_landmark(fold, reader->at.sequence) = reader->at;
        if (fold->group->count < GROUP_RECORDS)
            continue;
        tally_add(&fold->tally, fold->group);
        if (fold_is_full(fold))
            break;
    }
    tally_add(&fold->tally, fold->group);
    fold->folded = fold->progress.position.sequence;
}

/* False if there is nothing more that it can fold now. */
static bool take_turn(struct fold *fold, struct position end)
{
    if (fold->folded >= end.sequence || fold_is_full(fold))
        return false;
    fold_records(fold, end, RECORDS_PER_TURN);
    bool failed = fold->reader->problem.status != OK;
    if (failed && !fold->read_failed)
        log_message(LOG_ERROR, "journal_unreadable", "Reports will be partial: %s.",
                    fold->reader->problem.message);
    fold->read_failed = failed;
    return !failed;
}

bool fold_catch_up(struct fold *fold)
{
    if (!fold->journal)
        return true;
    struct position end = journal_state(fold->journal).end;
    for (;;) {
        while (take_turn(fold, end)) {
        }
        if (fold->folded >= end.sequence || !fold_is_full(fold) || fold->commit_failed)
            return fold->folded >= end.sequence;
        bell_ring(fold->bell);
        pthread_cond_wait(&fold->batch_changed, &fold->lock);
    }
}

static void copy_new_hold(__attribute__((unused)) void *key, void *value, void *context)
{
    const struct open_hold *hold = value;
    struct batch *batch = context;
    if (hold->sequence > batch->previous)
        holds_add(batch->holds, hold->sequence, hold_body(hold));
}

static struct batch *cut_batch(struct fold *fold)
{
    /* One wrong clock, the machine's or an event's, must not prune a live quota. */
    int64_t now_ms = clock_wall_ms();
    int64_t horizon_ms = MIN(now_ms, fold->progress.latest_ms) - COUNTER_GRACE_MS;
    fold->progress.pruned_ms = MAX(fold->progress.pruned_ms, horizon_ms);
    struct batch *batch = g_new(struct batch, 1);
    *batch = (struct batch){
        .tally = fold->tally,
        .previous = fold->committed.position.sequence,
        .progress = fold->progress,
        .horizon_ms = horizon_ms,
        .holds = holds_new(),
        .closed = fold->closed,
        .shipped = {fold->folded, fold->reached.wall_ms, fold->reached.steady_ns},
        .segments = summaries_new(),
        .first_segment = fold->first_segment,
    };
    fold->tally = (struct tally){0};
    fold->closed = g_array_new(false, false, sizeof(uint64_t));
    g_hash_table_foreach(fold->holds, copy_new_hold, batch);
    for (size_t index = 0; index < fold->segments->len; index++) {
        if (summary_at(fold->segments, index)->last_sequence > batch->previous)
            summaries_append(batch->segments, summary_at(fold->segments, index));
    }
    return batch;
}

/* The store must never be ahead of what the journal would show after a loss of power. */
static enum status sync_and_commit(struct fold *fold, const struct batch *batch,
                                   struct problem *problem)
{
    enum status status = fold->journal
                             ? journal_sync(fold->journal, problem)
                             : archive_sync(fold->archive, fold->committed.position.segment,
                                            batch->progress.position.segment, problem);
    return status ?: batch_commit(batch, fold->store, fold->archive->node, fold->boot, problem);
}

enum status fold_commit(struct fold *fold, struct problem *problem)
{
    pthread_mutex_lock(&fold->lock);
    if (!fold->batch && fold->folded > fold->committed.position.sequence)
        fold->batch = cut_batch(fold);
    struct batch *batch = fold->batch;
    pthread_cond_broadcast(&fold->batch_changed);
    pthread_mutex_unlock(&fold->lock);
    if (!batch)
        return OK;

    enum status status = sync_and_commit(fold, batch, problem);
    if (status == ERROR_PRECONDITION && fold->journal)
        fold->must_rewind = true;
    if (status != OK && !fold->commit_failed)
        log_message(LOG_ERROR, "store_unavailable",
                    "Usage stays in the journal until the store can be written: %s.",
                    problem->message);
    if (status == OK && fold->commit_failed)
        log_message(LOG_INFO, "store_available", "The store is being written again.");

    pthread_mutex_lock(&fold->lock);
    fold->commit_failed = status != OK;
    if (status == OK) {
        fold->committed = batch->progress;
        fold->batch = NULL;
        fold_set_shipped(fold, batch->shipped);
    } else {
        fold->failures++;
        fold->failure = *problem;
    }
    pthread_cond_broadcast(&fold->batch_changed);
    pthread_mutex_unlock(&fold->lock);
    if (status == OK) {
        bool trims = !store_is_shared(fold->store) || tally_bytes(&batch->tally) > TRIM_BYTES;
        batch_free(batch);
        if (trims)
            malloc_trim(0);
    }
    return status;
}

/* Returns whether the tally is full. */
static bool fold_appended(struct fold *fold)
{
    struct shipped now = shipped_now();
    struct position end = journal_state(fold->journal).end;
    bool full = false;
    for (bool more = true; more;) {
        pthread_mutex_lock(&fold->lock);
        more = take_turn(fold, end);
        full = fold_is_full(fold);
        if (fold->folded >= end.sequence)
            fold->reached = now;
        pthread_mutex_unlock(&fold->lock);
    }
    return full;
}

/* Whatever cannot be committed is replayed at the next start. */
static void commit_everything(struct fold *fold)
{
    struct problem problem;
    do
        fold_appended(fold);
    while (fold->folded > fold->committed.position.sequence && fold_commit(fold, &problem) == OK);
}

static void rewind_if_asked(struct fold *fold)
{
    static _Atomic int64_t logged_ns;
    struct problem problem;
    if (atomic_exchange(&fold->must_rewind, false) && fold_rewind(fold, &problem) != OK &&
        log_due(&logged_ns, MINUTE_MS))
        log_message(LOG_ERROR, "store_behind", "The store cannot be caught up: %s.",
                    problem.message);
}

/* A shared store that is slow gets larger batches, and at least half of its time to itself. */
static int64_t pause_after(const struct fold *fold, int64_t commit_ms)
{
    return store_is_shared(fold->store) ? CLAMP(commit_ms, SHIP_EVERY_MS, COMMIT_EVERY_MS)
                                        : COMMIT_EVERY_MS;
}

/* Returns when to come again. Shipping has at least half of the time, unless unpacking would fall
 * ever further behind. */
static int64_t unpack_if_due(struct fold *fold, int64_t due_ms)
{
    int64_t began_ms = clock_steady_ns() / MILLISECOND_NS;
    if (began_ms < due_ms)
        return due_ms;
    enum unpacking done = UNPACKED_NOTHING;
    for (bool more = !fold->commit_failed; more;
         more = done == UNPACKED_OVERFULL && !fold->stopping)
        done = packing_unpack(fold->store, fold->archive->node);
    int64_t now_ms = clock_steady_ns() / MILLISECOND_NS;
    return now_ms + (done == UNPACKED_NOTHING ? UNPACK_EVERY_MS : now_ms - began_ms);
}

/* Left alone, the journal would push all else out of the machine's cache, and each append would
 * take memory that has long been cold. Returns the first segment that stays. */
static uint64_t uncache_folded(struct fold *fold, uint64_t first)
{
    pthread_mutex_lock(&fold->lock);
    uint64_t reached = fold->progress.position.segment;
    pthread_mutex_unlock(&fold->lock);
    /* After a failed sync the cache has the only copy, and the kernel takes it for clean. */
    uint64_t unsynced = journal_state(fold->journal).unsynced_segment;
    while (first + CACHED_SEGMENTS < reached && first < unsynced)
        archive_uncache(fold->archive, first++);
    return first;
}

static void *keep_folding(void *context)
{
    struct fold *fold = context;
    uint64_t first_cached = fold->committed.position.segment;
    int64_t due_ms =
        fold->has_replayed ? clock_steady_ns() / MILLISECOND_NS + START_UP_MS : NEVER_MS;
    int64_t pause_ms = pause_after(fold, 0);
    int64_t unpack_ms = store_is_shared(fold->store) ? 0 : NEVER_MS;
    while (!fold->stopping) {
        rewind_if_asked(fold);
        unpack_ms = unpack_if_due(fold, unpack_ms);
        bool pressed = fold_appended(fold) || fold->wanted > fold->committed.position.sequence;
        pressed |= fold_apply_retention(fold);
        first_cached = uncache_folded(fold, first_cached);
        int64_t now_ms = clock_steady_ns() / MILLISECOND_NS;
        struct problem problem;
        if (fold->folded == fold->committed.position.sequence) {
            due_ms = NEVER_MS;
            bell_wait(fold->bell, CLAMP(unpack_ms - now_ms, 0, RETENTION_EVERY_MS));
        } else if (now_ms < due_ms && (!pressed || fold->commit_failed)) {
            due_ms = MIN(due_ms, now_ms + pause_ms);
            bell_wait(fold->bell, due_ms - now_ms);
        } else if (fold_commit(fold, &problem) == OK) {
            due_ms = NEVER_MS;
            pause_ms = pause_after(fold, clock_steady_ns() / MILLISECOND_NS - now_ms);
        } else {
            due_ms = clock_steady_ns() / MILLISECOND_NS + RETRY_MS;
        }
    }
    commit_everything(fold);
    return NULL;
}

void fold_run(struct fold *fold, struct journal *journal)
{
    fold->journal = journal;
    fold->has_replayed = journal_state(journal).end.sequence > fold->committed.position.sequence;
    REQUIRE(pthread_create(&fold->thread, NULL, keep_folding, fold) == 0);
    pthread_setname_np(fold->thread, "stint-fold");
}

void fold_stop(struct fold *fold)
{
    fold->stopping = true;
    bell_ring(fold->bell);
    pthread_join(fold->thread, NULL);
}
