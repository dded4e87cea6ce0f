/* verify.c: one pass over the journal checks records, holds and counters. Rollups are then rebuilt
 * a day at a time, so that memory does not grow with the length of retention. */
#include "ledger/verify.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/clock.h"
#include "ledger/fold.h"
#include "store/parcels.h"
#include "store/standings.h"

enum { DIFFERENCES_MAX = 100 };

struct verifier {
    struct books books;
    struct reader *reader;
    struct progress stored;
    uint64_t first_sequence; /* Of those retained. */
    GArray *segments;        /* With the range of their buckets, up to the store's position. */
    GHashTable *holds;
    GHashTable *settled_early; /* Holds from before the first retained record. */
    struct table expected;     /* Counters, and then one day's rollups at one level. */
    struct table parcelled;    /* Of that day and level, and then with their stored rows. */
    enum level level;
    struct buffer scratch;
    json_t *differences;
    json_int_t difference_count, events, calls, rollups, counters, skipped;
};

PRINTF_LIKE(2) static void differ(struct verifier *verifier, const char *format, ...)
{
    if (verifier->difference_count++ >= DIFFERENCES_MAX)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_array_append_new(verifier->differences, json_from_slice(slice_of(text)));
}

static void check_settlement(struct verifier *verifier, const struct event *event)
{
    void *hold = GSIZE_TO_POINTER(event->hold);
    bool was_open = g_hash_table_remove(verifier->holds, hold);
    if (event->hold < verifier->first_sequence ? !g_hash_table_add(verifier->settled_early, hold)
                                               : !was_open)
        differ(verifier, "record %" PRIu64 " settles %" PRIu64 ", which is not an open hold",
               event->sequence, event->hold);
}

static void note_committed(struct verifier *verifier, const struct event *event)
{
    struct segment_summary *segment = summaries_reach(verifier->segments, verifier->reader->at);
    if (event->kind == EVENT_HOLD)
        return;
    summary_include(segment, event->bucket_ms);
    counters_add_charges(&verifier->expected, event, verifier->stored.pruned_ms);
}

static void read_records(struct verifier *verifier, struct position end)
{
    struct reader *reader = verifier->reader;
    while (reader_next(reader, end) && reader_decode(reader)) {
        const struct event *event = &reader->decoded.event;
        verifier->events++;
        verifier->calls += event->kind == EVENT_CALL;
        if (event->kind == EVENT_HOLD || event->kind == EVENT_RESERVATION)
            holds_add(verifier->holds, event->sequence, reader->frame.body);
        if (event->hold)
            check_settlement(verifier, event);
        if (event->sequence <= verifier->stored.position.sequence)
            note_committed(verifier, event);
    }
}

static void check_holds(struct verifier *verifier)
{
    g_autoptr(GHashTable) stored = holds_new();
    books_each_hold(&verifier->books, holds_add, stored);
    GHashTableIter each;
    g_hash_table_iter_init(&each, verifier->holds);
    for (struct open_hold *hold; g_hash_table_iter_next(&each, NULL, (void **)&hold);) {
        struct open_hold *kept = g_hash_table_lookup(stored, GSIZE_TO_POINTER(hold->sequence));
        if (!kept || !slice_equal(hold_body(kept), hold_body(hold)))
            differ(verifier, "the open hold %" PRIu64 " is %s the store", hold->sequence,
                   kept ? "different in" : "missing from");
        g_hash_table_remove(stored, GSIZE_TO_POINTER(hold->sequence));
    }
    g_hash_table_iter_init(&each, stored);
    for (struct open_hold *hold; g_hash_table_iter_next(&each, NULL, (void **)&hold);) {
        if (hold->sequence >= verifier->first_sequence ||
            g_hash_table_contains(verifier->settled_early, GSIZE_TO_POINTER(hold->sequence)))
            differ(verifier, "the store has %" PRIu64 " as an open hold, and the journal does not",
                   hold->sequence);
        else
            holds_add(verifier->holds, hold->sequence, hold_body(hold));
    }
}

static void differ_in_counter(struct verifier *verifier, const struct counter_sum *stored,
                              const struct counter_sum *expected)
{
    const struct counter_sum *sum = stored ? stored : expected;
    differ(verifier,
           "counter %016" PRIx64 "%016" PRIx64 " ending at %" PRId64
           " differs: the store has %" PRId64 "%s, the journal %" PRId64 "%s",
           sum->counter.high, sum->counter.low, sum->until_ms, stored ? stored->amount : 0,
           stored ? "" : " (no row)", expected ? expected->amount : 0,
           expected ? "" : " (no charge)");
}

/* Here and for rollups, an expected entry that has been met loses its first sequence. */
static void check_counter(struct verifier *verifier, const struct counter_sum *stored)
{
    struct pending_counter *entry = counters_find(&verifier->expected, stored);
    struct counter_sum *expected = entry ? &entry->sum : NULL;
    bool skipped = stored->first_sequence && stored->first_sequence < verifier->first_sequence;
    verifier->skipped += skipped;
    verifier->counters += !skipped;
    if (!skipped &&
        (!expected || expected->amount != stored->amount || expected->table != stored->table ||
         expected->kind != stored->kind || expected->first_sequence != stored->first_sequence))
        differ_in_counter(verifier, stored, expected);
    if (expected)
        expected->first_sequence = 0;
}

static void check_counters(struct verifier *verifier)
{
    struct table stored = {0};
    books_each_counter(&verifier->books, verifier->stored.pruned_ms, counters_visit_sum, &stored);
    for (size_t index = 0; index < stored.count; index++)
        check_counter(verifier, &((struct pending_counter *)stored.entries[index])->sum);
    table_free(&stored);
    for (size_t index = 0; index < verifier->expected.count; index++) {
        const struct pending_counter *entry = verifier->expected.entries[index];
        if (entry->sum.first_sequence)
            differ_in_counter(verifier, NULL, &entry->sum);
    }
    table_free(&verifier->expected);
}

static void differ_in_rollup(struct verifier *verifier, const struct stored_rollup *row,
                             const char *how)
{
    struct buffer name = {0};
    time_append(&name, row->bucket_ms);
    for (size_t label = 0; label < LABEL_COUNT; label++) {
        if (row->labels[label].length)
            buffer_format(&name, ", %s %.*s", label_names[label], SLICE_PRINT(row->labels[label]));
    }
    differ(verifier, "the %s %s rollup of %s %s",
           verifier->level & LEVEL_DAILY ? "daily" : "hourly",
           verifier->level & LEVEL_POOLED    ? "pooled"
           : verifier->level & LEVEL_SUMMARY ? "summary"
                                             : "detail",
           buffer_text(&name), how);
    buffer_free(&name);
}

/* NULL if they agree. */
static char *describe_mismatch(const struct stored_rollup *stored,
                               const struct stored_rollup *expected)
{
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++) {
        if (stored->figures[figure] != expected->figures[figure])
            return g_strdup_printf("has %s %" PRId64 " in the store and %" PRId64 " in the journal",
                                   figure_info[figure].name, stored->figures[figure],
                                   expected->figures[figure]);
    }
    if (stored->calls != expected->calls || stored->first_sequence != expected->first_sequence)
        return g_strdup("differs in which calls it counts");
    if (!slice_equal(stored->named, expected->named))
        return g_strdup("differs in its units, overage or adjustments");
    return slice_equal(stored->latencies, expected->latencies)
               ? NULL
               : g_strdup("differs in its latencies");
}

static void check_rollup(struct verifier *verifier, const struct stored_rollup *stored)
{
    char bytes[USAGE_KEY_MAX];
    struct rollup *rollup =
        table_find(&verifier->expected, usage_key_encode(bytes, stored->bucket_ms, stored->labels));
    bool skipped = stored->first_sequence && stored->first_sequence < verifier->first_sequence;
    verifier->skipped += skipped;
    verifier->rollups += !skipped;
    if (!skipped && !rollup) {
        differ_in_rollup(verifier, stored, "has no events in the journal");
    } else if (!skipped) {
        struct stored_rollup expected = rollup_to_row(rollup, &verifier->scratch);
        g_autofree char *mismatch = describe_mismatch(stored, &expected);
        if (mismatch)
            differ_in_rollup(verifier, stored, mismatch);
    }
    if (rollup)
        rollup->first_sequence = 0;
}

/* A row that has more to come in parcels is checked together with that. */
static void meet_rollup(void *context, const struct stored_rollup *stored)
{
    struct verifier *verifier = context;
    char bytes[USAGE_KEY_MAX];
    struct rollup *rest = table_find(&verifier->parcelled,
                                     usage_key_encode(bytes, stored->bucket_ms, stored->labels));
    if (rest)
        rollup_add_row(&verifier->parcelled, rest, stored);
    else
        check_rollup(verifier, stored);
    if (verifier->level == LEVEL_SUMMARY && !books_lists_rollup(&verifier->books, stored))
        differ_in_rollup(verifier, stored, "is missing from the index of its tenant");
}

static void meet_parcelled(void *context, const struct stored_rollup *row)
{
    struct verifier *verifier = context;
    rollups_add_at_level(&verifier->parcelled, verifier->level, row);
}

static void check_stored(struct verifier *verifier, const struct rollup_range *range)
{
    books_each_parcelled(&verifier->books, range, ALL_SHELVES, meet_parcelled, verifier);
    books_each_rollup(&verifier->books, range, meet_rollup, verifier);
    struct buffer scratch = {0};
    for (size_t index = 0; index < verifier->parcelled.count; index++) {
        struct stored_rollup row = rollup_to_row(verifier->parcelled.entries[index], &scratch);
        check_rollup(verifier, &row);
    }
    buffer_free(&scratch);
    table_free(&verifier->parcelled);
}

static void check_level(struct verifier *verifier, const struct tally *tally, int64_t day_ms)
{
    rollups_add_table(&verifier->expected, verifier->level, &tally->rollups);
    struct rollup_range range = {
        .level = verifier->level, .from_ms = day_ms, .to_ms = day_ms + DAY_MS, .own_node = true};
    check_stored(verifier, &range);
    for (size_t index = 0; index < verifier->expected.count; index++) {
        const struct rollup *rollup = verifier->expected.entries[index];
        if (rollup->first_sequence) {
            struct stored_rollup row = rollup_to_row(rollup, &verifier->scratch);
            differ_in_rollup(verifier, &row, "is missing from the store");
        }
    }
    table_free(&verifier->expected);
}

/* Adds up a segment's events of one day, and moves its earliest bucket on to a later day's. */
static void take_day(struct verifier *verifier, struct segment_summary *segment, int64_t day_ms,
                     struct tally *tally)
{
    struct reader *reader = verifier->reader;
    reader->at = segment_start(segment);
    segment->earliest_ms = NEVER_MS;
    while (reader_next(reader, segment_end(segment))) {
        const struct decoded *record =
            body_is_hold(reader->frame.body) ? NULL : reader_decode(reader);
        if (record && record->event.bucket_ms >= day_ms + DAY_MS)
            summary_include(segment, record->event.bucket_ms);
        else if (record && record->event.bucket_ms >= day_ms)
            tally_add_usage(tally, record);
    }
}

static int64_t next_day(struct verifier *verifier, int64_t from_ms)
{
    int64_t day_ms = books_next_day(&verifier->books, from_ms);
    for (size_t index = 0; index < verifier->segments->len; index++) {
        int64_t earliest_ms = summary_at(verifier->segments, index)->earliest_ms;
        if (earliest_ms < day_ms)
            day_ms = slot_start(earliest_ms, DAY_MS);
    }
    return day_ms;
}

static void check_rollups(struct verifier *verifier)
{
    for (int64_t day_ms = next_day(verifier, -BOOKS_TIME_MAX);
         day_ms < BOOKS_TIME_MAX && verifier->reader->problem.status == OK;
         day_ms = next_day(verifier, day_ms + DAY_MS)) {
        struct tally tally = {0};
        for (size_t index = 0; index < verifier->segments->len; index++) {
            if (summary_at(verifier->segments, index)->earliest_ms < day_ms + DAY_MS)
                take_day(verifier, summary_at(verifier->segments, index), day_ms, &tally);
        }
        for (int level = 0; level < LEVEL_COUNT; level++) {
            verifier->level = stored_levels[level];
            if (!(verifier->level & LEVEL_POOLED) || books_node_pooled(&verifier->books))
                check_level(verifier, &tally, day_ms);
        }
        tally_free(&tally);
    }
}

static struct position first_retained(struct verifier *verifier, const struct archive *archive)
{
    g_autoptr(GArray) known = summaries_new();
    books_each_segment(&verifier->books, summaries_append, known);
    for (size_t index = 0; index < known->len; index++) {
        if (summary_at(known, index)->number >= archive->lowest || index + 1 == known->len)
            return segment_start(summary_at(known, index));
    }
    return JOURNAL_START;
}

/* Nothing is compared with a journal that cannot be read to the store's position. */
static void check_books(struct verifier *verifier, const struct archive *archive)
{
    struct reader *reader = verifier->reader;
    books_progress(&verifier->books, &verifier->stored);
    reader->at = first_retained(verifier, archive);
    verifier->first_sequence = reader->at.sequence + 1;
    struct position position = verifier->stored.position;
    read_records(verifier, position);
    if (reader->problem.status != OK)
        return;
    if (reader->at.segment != position.segment || reader->at.offset != position.offset)
        differ(verifier, "the store's position is not where record %" PRIu64 " ends",
               position.sequence);
    check_holds(verifier);
    check_counters(verifier);
    read_records(verifier, JOURNAL_UNBOUNDED);
    reader_inspect_tail(reader);
    check_rollups(verifier);
}

static json_t *render_result(struct verifier *verifier)
{
    if (verifier->difference_count > DIFFERENCES_MAX)
        json_array_append_new(verifier->differences,
                              json_sprintf("and %" JSON_INTEGER_FORMAT " more",
                                           verifier->difference_count - DIFFERENCES_MAX));
    return json_pack("{s:b,s:I,s:I,s:I,s:I,s:I,s:I,s:O}", "ok", verifier->difference_count == 0,
                     "events", verifier->events, "calls", verifier->calls, "open_holds",
                     (json_int_t)g_hash_table_size(verifier->holds), "rollups", verifier->rollups,
                     "counters", verifier->counters, "skipped", verifier->skipped, "differences",
                     verifier->differences);
}

static enum status verify_pinned(const struct archive *archive, struct store *store, json_t **out,
                                 struct problem *problem)
{
    g_autoptr(GArray) segments = summaries_new();
    g_autoptr(GHashTable) holds = holds_new();
    g_autoptr(GHashTable) settled_early = g_hash_table_new(NULL, NULL);
    g_autoptr(json_t) differences = json_array();
    struct verifier verifier = {.books = books_begin(store, STORE_READ_ONLY, archive->node),
                                .reader = reader_new(archive, JOURNAL_START),
                                .stored.position = JOURNAL_START,
                                .segments = segments,
                                .holds = holds,
                                .settled_early = settled_early,
                                .differences = differences};
    check_books(&verifier, archive);
    table_free(&verifier.expected);
    buffer_free(&verifier.scratch);

    enum status status = reader_finish(verifier.reader, problem);
    if (status == ERROR_UNPROCESSABLE || status == ERROR_NOT_FOUND) {
        differ(&verifier, "%s", problem->message);
        status = OK;
    }
    enum status store_status = books_end(&verifier.books, problem);
    status = store_status == OK ? status : store_status;
    if (status == OK)
        *out = render_result(&verifier);
    return status;
}

enum status ledger_verify(const char *data_dir, struct store *store, json_t **out,
                          struct problem *problem)
{
    struct archive archive;
    enum status status = archive_open(data_dir, STORE_READ_ONLY, &archive, problem);
    if (status != OK)
        return status;
    int pin = -1;
    status = archive_pin(&archive, &pin, problem);
    if (status == OK)
        status = verify_pinned(&archive, store, out, problem);
    if (pin >= 0)
        close(pin);
    archive_close(&archive);
    return status;
}
