#include "ledger/feed.h"

#include "ledger/ledger_private.h"

/* The start of the first retained segment from `number` on that has records after `after`. */
static struct position find_start(struct fold *fold, uint64_t number, uint64_t after)
{
    pthread_mutex_lock(&fold->lock);
    struct position start = fold->progress.position;
    for (size_t index = fold->segments->len; index-- > 0;) {
        const struct segment_summary *segment = summary_at(fold->segments, index);
        if (segment->number < number || segment->last_sequence <= after)
            break;
        start = segment_start(segment);
    }
    pthread_mutex_unlock(&fold->lock);
    return start;
}

void feed_open(struct feed *feed, struct ledger *ledger, uint64_t after)
{
    struct position start = find_start(&ledger->fold, ledger->fold.first_segment, after);
    *feed = (struct feed){.sequence = after ?: start.sequence,
                          .ledger = ledger,
                          .reader = reader_new(&ledger->archive, start)};
    feed_extend(feed);
}

void feed_close(struct feed *feed)
{
    g_clear_pointer(&feed->reader, reader_free);
}

void feed_extend(struct feed *feed)
{
    struct journal_state state = journal_state(feed->ledger->journal);
    feed->end = state.end;
    feed->end.sequence = MIN(state.end.sequence, state.synced);
}

/* One damaged record or missing file must not hold up all that comes after it. */
static bool pass_over_damage(struct feed *feed)
{
    struct reader *reader = feed->reader;
    enum status status = reader->problem.status;
    if (status != ERROR_UNPROCESSABLE && status != ERROR_NOT_FOUND)
        return false;
    struct position next = find_start(&feed->ledger->fold, reader->at.segment + 1, 0);
    if (next.sequence <= reader->at.sequence)
        return false;
    if (status == ERROR_UNPROCESSABLE)
        reader_skip_damage(reader, next);
    else
        reader->at = next;
    reader->problem.status = OK;
    return true;
}

const struct decoded *feed_next(struct feed *feed)
{
    struct reader *reader = feed->reader;
    do {
        while (reader_next(reader, feed->end)) {
            if (reader->at.sequence <= feed->sequence)
                continue;
            const struct decoded *record = NULL;
            if (!body_is_hold(reader->frame.body) && !(record = reader_decode(reader)))
                return NULL;
            feed->lost += reader->at.sequence - feed->sequence - 1;
            feed->sequence = reader->at.sequence;
            if (record && record->event.kind != EVENT_OPENING &&
                record->event.kind != EVENT_RESERVATION)
                return record;
        }
    } while (pass_over_damage(feed));
    return NULL;
}

enum status feed_check(const struct feed *feed, struct problem *problem)
{
    if (feed->reader->problem.status != OK)
        *problem = feed->reader->problem;
    return feed->reader->problem.status;
}

void ledger_keep_after(struct ledger *ledger, uint64_t sequence)
{
    uint64_t first = sequence + 1;
    if (atomic_exchange(&ledger->fold.first_kept, first) != first)
        bell_ring(ledger->fold.bell);
}

bool ledger_is_held_back(struct ledger *ledger, uint64_t sequence)
{
    struct fold *fold = &ledger->fold;
    if (ledger_health(ledger).journal_bytes <= fold->max_bytes)
        return false;
    struct journal_state state = journal_state(ledger->journal);
    uint64_t first = find_start(fold, fold->first_segment, sequence).segment;
    /* One that keeps up may still need the end of the segment before the current one. */
    return first + 1 < state.end.segment &&
           (int64_t)((state.last_segment - first + 1) * SEGMENT_BYTES) > fold->max_bytes;
}
