/* recovery.c: rebuilds the fold from the store and the journal. It changes neither, except by
 * ordinary commits, so it can be killed at any point. */
#include <inttypes.h>

#include "base/log.h"
#include "ledger/fold.h"

/* What the store has of a fold. */
struct stored {
    struct progress progress;
    GHashTable *holds;
    GArray *segments;
};

static enum status load_stored(const struct fold *fold, struct stored *stored,
                               struct problem *problem)
{
    *stored = (struct stored){{.position = JOURNAL_START}, holds_new(), summaries_new()};
    struct books books = books_begin(fold->store, STORE_READ_ONLY, fold->archive->node);
    books_progress(&books, &stored->progress);
    books_each_hold(&books, holds_add, stored->holds);
    books_each_segment(&books, summaries_append, stored->segments);
    while (stored->segments->len && summary_at(stored->segments, 0)->number < fold->first_segment)
        g_array_remove_index(stored->segments, 0);
    return books_end(&books, problem);
}

/* Takes the holds and segments. */
static void start_from(struct fold *fold, const struct stored *stored)
{
    fold->progress = fold->committed = stored->progress;
    fold->folded = stored->progress.position.sequence;
    fold->holds = stored->holds;
    fold->closed = g_array_new(false, false, sizeof(uint64_t));
    fold->segments = stored->segments;
    fold->reached = (struct shipped){0};
    fold_set_shipped(fold, (struct shipped){.sequence = fold->folded});
}

static void drop_sums(struct fold *fold)
{
    g_clear_pointer(&fold->batch, batch_free);
    tally_free(&fold->tally);
    g_hash_table_destroy(fold->holds);
    g_array_unref(fold->closed);
    g_array_unref(fold->segments);
}

enum status fold_rewind(struct fold *fold, struct problem *problem)
{
    struct stored stored;
    enum status status = load_stored(fold, &stored, problem);
    struct position position = stored.progress.position;
    if (status == OK && position.segment < fold->first_segment)
        status = problem_set(problem, ERROR_UNPROCESSABLE,
                             "it has lost usage that the journal no longer keeps either");
    if (status != OK || position.sequence >= fold->committed.position.sequence) {
        g_hash_table_destroy(stored.holds);
        g_array_unref(stored.segments);
        return status;
    }
    log_message(LOG_WARNING, "shipping_again",
                "The store has lost records %" PRIu64 " to %" PRIu64 ", which are shipped again.",
                position.sequence + 1, fold->committed.position.sequence);
    pthread_mutex_lock(&fold->lock);
    drop_sums(fold);
    pulse_free(&fold->pulse);
    start_from(fold, &stored);
    pthread_mutex_unlock(&fold->lock);
    bell_ring(fold->bell);
    return OK;
}

/* If the store takes nothing, all stays in memory: quotas cannot start without it. */
static void replay(struct fold *fold, enum store_access access)
{
    for (;;) {
        uint64_t before = fold->progress.position.sequence;
        fold_records(fold, JOURNAL_UNBOUNDED, SIZE_MAX);
        if (fold->folded == before || fold->reader->problem.status != OK)
            return;
        struct problem logged;
        if (access == STORE_READ_WRITE && fold_is_full(fold) && fold_commit(fold, &logged) != OK)
            access = STORE_READ_ONLY;
    }
}

/* Holds are folded without being decoded, and those that are still open will have to be. */
static enum status check_holds(struct fold *fold, struct problem *problem)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, fold->holds);
    for (struct open_hold *hold; g_hash_table_iter_next(&each, NULL, (void **)&hold);) {
        if (!body_decode(hold_body(hold), hold->sequence, &fold->reader->decoded))
            return problem_set(problem, ERROR_CONFLICT,
                               "the open hold %" PRIu64 " is damaged, or from a newer Stint",
                               hold->sequence);
    }
    return OK;
}

/* How far the journal is known to be on disk. A sync here would prove nothing of the rest, since
 * the last process may have seen one fail. A segment's first record vouches for the seal before it.
 */
static struct position known_synced(const struct fold *fold, struct position stored)
{
    for (size_t index = fold->segments->len; index-- > 0;) {
        const struct segment_summary *segment = summary_at(fold->segments, index);
        if (segment->number > stored.segment && segment->first_sequence <= fold->vouched)
            return segment_start(segment);
    }
    return stored;
}

enum status fold_recover(struct fold *fold, const struct archive *archive, struct store *store,
                         enum store_access access, struct journal_start *start,
                         struct problem *problem)
{
    *fold = (struct fold){
        .archive = archive,
        .store = store,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .batch_changed = PTHREAD_COND_INITIALIZER,
        .reader = reader_new(archive, JOURNAL_START),
        .group = g_new0(struct record_group, 1),
        .landmarks = g_new0(struct position, LANDMARK_COUNT),
        .shipped_lock = PTHREAD_MUTEX_INITIALIZER,
        .first_segment = archive->lowest,
        .bell = bell_new(),
    };
    struct stored stored;
    enum status status = load_stored(fold, &stored, problem);
    start_from(fold, &stored);
    if (status != OK || !archive->node)
        return status;
    replay(fold, access);
    struct tail tail = reader_inspect_tail(fold->reader);
    if (fold->reader->problem.status != OK) {
        *problem = fold->reader->problem;
        return problem->status;
    }
    *start = (struct journal_start){fold->reader->at, known_synced(fold, stored.progress.position),
                                    tail.torn};
    status = check_holds(fold, problem);
    if (status != OK || access == STORE_READ_ONLY)
        return status;
    if (tail.torn)
        log_message(LOG_WARNING, "journal_torn",
                    "The journal is torn after record %" PRIu64 ". The rest, with %" PRIu64
                    " whole records that were not known to be synced, is dropped.",
                    start->end.sequence, tail.strays);
    return OK;
}

void fold_free(struct fold *fold)
{
    drop_sums(fold);
    pulse_free(&fold->pulse);
    for (size_t index = 0; index < GROUP_RECORDS; index++)
        buffer_free(&fold->group_bodies[index]);
    g_free(fold->group);
    g_free(fold->landmarks);
    reader_free(fold->reader);
    bell_free(fold->bell);
}
