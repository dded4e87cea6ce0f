/* retention.c: deletes the oldest segments. Open holds pin none, since the store has their records.
 */
#include "base/clock.h"
#include "ledger/fold.h"

/* With the lock. A segment that has no summary was on its way out before a restart. */
static bool is_past_retention(struct fold *fold, uint64_t number)
{
    const struct segment_summary *oldest = summary_at(fold->segments, 0);
    uint64_t count = journal_state(fold->journal).last_segment - number + 1;
    uint64_t first_kept = fold->first_kept;
    if (oldest->number == number && first_kept && oldest->last_sequence >= first_kept)
        return false;
    return oldest->number != number || (int64_t)(count * SEGMENT_BYTES) > fold->max_bytes ||
           oldest->latest_ms < clock_wall_ms() - fold->keep_ms;
}

bool fold_apply_retention(struct fold *fold)
{
    for (;;) {
        uint64_t number = fold->first_segment;
        pthread_mutex_lock(&fold->lock);
        bool past = number < fold->progress.position.segment && fold->segments->len &&
                    is_past_retention(fold, number);
        pthread_mutex_unlock(&fold->lock);
        if (!past || number >= fold->committed.position.segment)
            return past;
        if (!archive_delete(fold->archive, number))
            return false;

        pthread_mutex_lock(&fold->lock);
        if (summary_at(fold->segments, 0)->number == number)
            g_array_remove_index(fold->segments, 0);
        fold->first_segment = number + 1;
        pthread_mutex_unlock(&fold->lock);
    }
}
