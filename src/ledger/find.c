/* find.c: one event by its sequence. */
#include <inttypes.h>

#include "ledger/ledger_private.h"

/* With the fold's lock. False if the record is not retained. */
static bool place_before(struct fold *fold, uint64_t sequence, struct position *start,
                         struct position *end)
{
    for (size_t index = fold->segments->len; index > 0; index--) {
        const struct segment_summary *segment = summary_at(fold->segments, index - 1);
        if (sequence < segment->first_sequence || sequence > segment->last_sequence)
            continue;
        const struct position *landmark = fold_landmark(fold, sequence - 1);
        bool is_near = landmark->segment == segment->number && landmark->sequence < sequence;
        *start = is_near ? *landmark : segment_start(segment);
        *end = segment_end(segment);
        return true;
    }
    return false;
}

enum status ledger_find(struct ledger *ledger, uint64_t sequence, struct arena *arena,
                        struct event *out, struct problem *problem)
{
    struct fold *fold = &ledger->fold;
    struct position start;
    struct position end;
    pthread_mutex_lock(&fold->lock);
    bool is_known = sequence <= fold->folded || fold_catch_up(fold);
    bool is_kept = place_before(fold, sequence, &start, &end);
    pthread_mutex_unlock(&fold->lock);
    if (!is_kept)
        return problem_set(problem, is_known ? ERROR_NOT_FOUND : ERROR_UNAVAILABLE,
                           "the journal cannot show record %" PRIu64, sequence);

    struct reader *reader = reader_new(&ledger->archive, start);
    while (reader->at.sequence < sequence && reader_next(reader, end)) {
    }
    const struct decoded *record = reader->at.sequence == sequence ? reader_decode(reader) : NULL;
    if (record) {
        const struct event *event = &record->event;
        *out = (struct event){.kind = event->kind, .hold = event->hold, .time_ms = event->time_ms};
        for (size_t label = 0; label < LABEL_COUNT; label++)
            out->labels[label] = arena_copy(arena, event->labels[label]);
    }
    enum status status = reader_finish(reader, problem);
    REQUIRE(status != OK || record);
    return status == OK || status == ERROR_NOT_FOUND ? status : (problem->status = ERROR_INTERNAL);
}
