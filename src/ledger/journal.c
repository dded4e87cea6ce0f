/* journal.c: opening the journal, and appending to it. */
#include "base/clock.h"
#include "base/log.h"
#include "ledger/journal_private.h"

enum {
    STACK_BODY_BYTES = 2048,
    /* Kept free when appends are refused, for settlements that outgrow what their holds reserved.
     */
    MARGIN_BYTES = 1024 * 1024,
    SETTLEMENT_GROWTH_BYTES = 256,
    PREFETCH_BYTES = 256,
    STALL_MS = 1000,
    ROOM_POLL_US = 500,
};

static enum status resume_spares(struct journal *journal, bool torn, struct problem *problem)
{
    const struct archive *archive = journal->archive;
    size_t clear_offset = torn ? SEGMENT_HEADER_BYTES : SEGMENT_BYTES;
    struct problem unusable;
    while (journal->newest->number < archive->highest &&
           segment_resume(archive, journal->newest->number + 1, clear_offset,
                          &journal->newest->next, &unusable) == OK)
        journal->newest = journal->newest->next;
    journal->last_segment = journal->newest->number;
    for (uint64_t number = archive->highest; number > journal->last_segment; number--) {
        if (!archive_delete(archive, number))
            return problem_set(problem, unusable.status, "%s", unusable.message);
    }
    return OK;
}

/* From the first segment that is not known to be synced, to the one in use. */
static enum status resume_unsynced(struct journal *journal, bool torn, struct problem *problem)
{
    REQUIRE(journal->synced.segment <= journal->end.segment);
    struct segment **link = &journal->oldest;
    for (uint64_t number = journal->synced.segment; number <= journal->end.segment; number++) {
        bool clears = torn && number == journal->end.segment;
        if (segment_resume(journal->archive, number, clears ? journal->end.offset : SEGMENT_BYTES,
                           link, problem) != OK)
            return problem->status;
        journal->current = journal->newest = *link;
        link = &journal->newest->next;
    }
    return resume_spares(journal, torn, problem);
}

enum status journal_open(const struct archive *archive, struct journal_start start,
                         struct journal **out, struct problem *problem)
{
    struct journal *journal = g_new(struct journal, 1);
    *journal = (struct journal){
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .changed = PTHREAD_COND_INITIALIZER,
        .end = start.end,
        .synced = start.synced,
        .reservations = g_hash_table_new(NULL, NULL),
        .warming = UINT64_MAX,
        .rewrite = true, /* The last process may have ended on a failed sync. */
        .archive = archive,
        .bell = bell_new(),
    };
    enum status status = resume_unsynced(journal, start.torn, problem);
    if (status != OK) {
        journal_close(journal);
        return status;
    }
    journal_round(journal);
    *out = journal;
    return OK;
}

void journal_close(struct journal *journal)
{
    while (journal->oldest) {
        struct segment *segment = journal->oldest;
        journal->oldest = segment->next;
        segment_close(segment);
    }
    g_hash_table_destroy(journal->reservations);
    bell_free(journal->bell);
    g_free(journal);
}

int64_t journal_room(const struct journal *journal)
{
    /* Records are never split, so the end of each segment but the last may go unused. */
    uint64_t spares = journal->last_segment - journal->end.segment;
    uint64_t unused = SEGMENT_BYTES - journal->end.offset + spares * (SEGMENT_BYTES - RECORD_MAX);
    return (int64_t)unused - (int64_t)journal->reserved_bytes;
}

static bool lacks_room(const struct journal *journal)
{
    return journal_room(journal) < MARGIN_BYTES;
}

const char *journal_trouble(struct journal *journal)
{
    journal->full |= journal->cannot_grow && lacks_room(journal);
    const char *trouble = NULL;
    if (journal->sync_failed)
        trouble = "the journal cannot be synced";
    else if (journal->full)
        trouble = "the journal has no room on the disk";
    else if (journal->busy_since_ns &&
             clock_steady_ns() - journal->busy_since_ns > STALL_MS * MILLISECOND_NS)
        trouble = "a sync of the journal has stalled";

    if (trouble && trouble != journal->trouble)
        log_message(LOG_ERROR, "ledger_unavailable", "Calls are being refused: %s.", trouble);
    else if (trouble != journal->trouble)
        log_message(LOG_INFO, "ledger_available", "The journal takes calls again.");
    journal->trouble = trouble;
    return trouble;
}

/* Always leaves room for the seal. */
static bool fits_current(const struct journal *journal, size_t size)
{
    return journal->end.offset + size + FRAME_BYTES <= SEGMENT_BYTES;
}

static uint64_t address_after(const struct journal *journal, size_t size)
{
    return size + (fits_current(journal, size)
                       ? journal_address(journal->end.segment, journal->end.offset)
                       : journal_address(journal->end.segment + 1, SEGMENT_HEADER_BYTES));
}

static bool begin_next_segment(struct journal *journal)
{
    if (journal->end.segment == journal->last_segment)
        return false;
    struct frame seal = {.sequence = journal->end.sequence + 1, .synced = journal->synced.sequence};
    frame_write(journal->current->bytes + journal->end.offset, &seal, body_hash(seal.body));
    journal->current = journal->current->next;
    journal->end.segment++;
    journal->end.offset = SEGMENT_HEADER_BYTES;
    journal->urgent = true;
    return true;
}

static void account_for_settlement(struct journal *journal, const struct event *event, size_t size)
{
    void *reserved = NULL;
    if (event->kind == EVENT_HOLD || event->kind == EVENT_RESERVATION) {
        size += SETTLEMENT_GROWTH_BYTES;
        journal->reserved_bytes += size;
        g_hash_table_insert(journal->reservations, GSIZE_TO_POINTER(event->sequence),
                            GSIZE_TO_POINTER(size));
    } else if (event->hold &&
               g_hash_table_steal_extended(journal->reservations, GSIZE_TO_POINTER(event->hold),
                                           NULL, &reserved)) {
        journal->reserved_bytes -= GPOINTER_TO_SIZE(reserved);
    }
}

/* A sudden burst can use up the spares before the thread has learned its pace. The wait ends with
 * the next segment, with a full disk or with a stall. The thread itself appends the counts of
 * refusals, so those do not wait. */
static void wait_for_room(struct journal *journal, const struct event *event)
{
    while (lacks_room(journal) && !event->hold && event->kind != EVENT_REFUSALS &&
           !journal_trouble(journal)) {
        journal->urgent = true;
        pthread_mutex_unlock(&journal->lock);
        bell_ring(journal->bell);
        g_usleep(ROOM_POLL_US);
        pthread_mutex_lock(&journal->lock);
    }
}

static enum status append_locked(struct journal *journal, struct event *event, struct slice body,
                                 uint64_t hash)
{
    size_t size = FRAME_BYTES + body.length;
    for (wait_for_room(journal, event); address_after(journal, size) > journal->warming;
         wait_for_room(journal, event))
        pthread_cond_wait(&journal->changed, &journal->lock);
    if (!event->hold && (journal_trouble(journal) || lacks_room(journal)))
        return ERROR_UNAVAILABLE;
    if (!fits_current(journal, size) && !begin_next_segment(journal))
        return ERROR_UNAVAILABLE;
    event->sequence = ++journal->end.sequence;
    struct frame frame = {event->sequence, journal->synced.sequence, body};
    frame_write(journal->current->bytes + journal->end.offset, &frame, hash);
    journal->end.offset += size;
    if (journal->end.offset + PREFETCH_BYTES + size <= SEGMENT_BYTES)
        memory_prefetch(journal->current->bytes + journal->end.offset + PREFETCH_BYTES, size);
    account_for_settlement(journal, event, size);
    return OK;
}

enum status journal_append(struct journal *journal, struct event *event)
{
    REQUIRE(!event->hold || event->kind != EVENT_HOLD);
    size_t bound = body_bound(event);
    if (bound == 0)
        return ERROR_TOO_LARGE;
    char small[STACK_BODY_BYTES];
    char *large = bound > sizeof small ? g_malloc(bound) : NULL;
    struct slice body = body_encode(large ? large : small, event);
    uint64_t hash = body_hash(body);

    pthread_mutex_lock(&journal->lock);
    uint64_t segment = journal->end.segment;
    enum status status = append_locked(journal, event, body, hash);
    bool wake = journal->asleep || journal->end.segment != segment;
    journal->asleep = false;
    pthread_mutex_unlock(&journal->lock);
    if (wake)
        bell_ring(journal->bell);
    if (large)
        g_free(large);
    return status;
}

enum status journal_sync(struct journal *journal, struct problem *problem)
{
    pthread_mutex_lock(&journal->lock);
    uint64_t wanted = journal->end.sequence;
    uint64_t rounds = journal->rounds;
    while (journal->synced.sequence < wanted &&
           !(journal->sync_failed && journal->rounds > rounds)) {
        if (!journal->urgent)
            bell_ring(journal->bell);
        journal->urgent = true;
        pthread_cond_wait(&journal->changed, &journal->lock);
    }
    bool synced = journal->synced.sequence >= wanted;
    pthread_mutex_unlock(&journal->lock);
    return synced ? OK : problem_set(problem, ERROR_UNAVAILABLE, "the journal cannot be synced");
}

void journal_poke(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    journal->poked = true;
    pthread_mutex_unlock(&journal->lock);
    bell_ring(journal->bell);
}

struct journal_state journal_state(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    struct journal_state state = {journal->end, journal->synced.sequence, journal->synced.segment,
                                  journal->last_segment, journal_trouble(journal)};
    pthread_mutex_unlock(&journal->lock);
    return state;
}
