#include "ledger/refusals.h"

#include "base/clock.h"

/* Past the first bound new counts lose their user, and past the second all of their labels. */
enum { FULL_LABELS_BYTES = 4 * 1024 * 1024, ANY_LABELS_BYTES = 16 * 1024 * 1024 };

static const enum figure counted[] = {FIGURE_REFUSED, FIGURE_OVERSIZED, FIGURE_BLOCKED_MODEL};

struct refusal_count {
    struct slice key;
    int64_t time_ms; /* Of the first. */
    int64_t counts[COUNT_OF(counted)];
};

static struct refusal_count *find_count(struct table *counts,
                                        const struct slice labels[LABEL_COUNT], int64_t bucket_ms)
{
    char bytes[USAGE_KEY_MAX];
    struct slice key = usage_key_encode(bytes, bucket_ms, labels);
    struct refusal_count *entry = table_find(counts, key);
    if (entry)
        return entry;
    if (counts->bytes >= FULL_LABELS_BYTES) {
        struct slice fewer[LABEL_COUNT] = {0};
        if (counts->bytes < ANY_LABELS_BYTES)
            memcpy(fewer, labels, sizeof fewer);
        fewer[LABEL_USER].length = 0;
        key = usage_key_encode(bytes, bucket_ms, fewer);
    }
    return table_find_or_add(counts, key, sizeof *entry);
}

bool refusals_count(struct refusals *refusals, const struct slice labels[LABEL_COUNT],
                    int64_t time_ms, int64_t bucket_ms, enum figure figure, int64_t count)
{
    pthread_mutex_lock(&refusals->lock);
    bool first = refusals->counts.count == 0;
    if (first)
        refusals->since_ns = clock_steady_ns();
    struct refusal_count *entry = find_count(&refusals->counts, labels, bucket_ms);
    if (entry->counts[0] == 0)
        entry->time_ms = time_ms;
    for (size_t kind = 0; kind < COUNT_OF(counted); kind++)
        entry->counts[kind] += counted[kind] == figure ? count : 0;
    pthread_mutex_unlock(&refusals->lock);
    return first;
}

static void append_counts(struct refusals *refusals, struct journal *journal,
                          const struct table *counts)
{
    for (size_t index = 0; index < counts->count; index++) {
        const struct refusal_count *entry = counts->entries[index];
        struct event event = {.kind = EVENT_REFUSALS, .time_ms = entry->time_ms};
        for (size_t kind = 0; kind < COUNT_OF(counted); kind++)
            event.figures[counted[kind]] = entry->counts[kind];
        event.bucket_ms = usage_key_decode(entry->key, event.labels);
        bool refused = journal_append(journal, &event) == ERROR_UNAVAILABLE;
        for (size_t kind = 0; refused && kind < COUNT_OF(counted); kind++) {
            if (refusals_count(refusals, event.labels, event.time_ms, event.bucket_ms,
                               counted[kind], entry->counts[kind]))
                journal_poke(journal);
        }
    }
}

bool refusals_flush(struct refusals *refusals, struct journal *journal, int64_t age_ms)
{
    pthread_mutex_lock(&refusals->flush_lock);
    pthread_mutex_lock(&refusals->lock);
    struct table counts = {0};
    if (clock_steady_ns() - refusals->since_ns >= age_ms * MILLISECOND_NS) {
        counts = refusals->counts;
        refusals->counts = (struct table){0};
    }
    bool left = refusals->counts.count > 0;
    pthread_mutex_unlock(&refusals->lock);
    append_counts(refusals, journal, &counts);
    pthread_mutex_unlock(&refusals->flush_lock);
    table_free(&counts);
    return left;
}

void refusals_free(struct refusals *refusals)
{
    table_free(&refusals->counts);
}
