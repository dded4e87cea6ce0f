#include "ledger/posting.h"

#include "base/clock.h"
#include "store/bundles.h"

struct merge {
    struct table *table;
    struct rollup *rollup;
};

static void merge_stored(void *context, const struct stored_rollup *row)
{
    struct merge *merge = context;
    rollup_add_row(merge->table, merge->rollup, row);
}

/* Not the store's order, but close enough to it that its pages are met in a few runs. */
static int compare_keys(const void *left, const void *right)
{
    return slice_compare(**(struct slice *const *)left, **(struct slice *const *)right);
}

static struct stored_rollup key_of(const struct rollup *rollup)
{
    struct stored_rollup row = {0};
    row.bucket_ms = usage_key_decode(rollup->key, row.labels);
    return row;
}

static void foresee_rollups(struct books *books, enum level level, const struct table *rollups,
                            size_t first)
{
    for (size_t index = first; index < MIN(rollups->count, first + FORESEEN_MAX); index++) {
        struct stored_rollup row = key_of(rollups->entries[index]);
        books_foresee_rollup(books, level, &row);
    }
}

/* One pass over the tally, for the hourly levels or for the daily ones. */
struct pass {
    struct books *books;
    enum level level; /* The finest. */
    enum posting posting;
    struct table details; /* Of the next few tenants. */
    struct table pooled;
    struct buffer scratch;
};

/* Returns whether the store had the row. New rows come in runs, and need no search before them. */
static bool write_rollup(struct pass *pass, enum level level, struct merge merge, bool seems_new)
{
    struct stored_rollup row = rollup_to_row(merge.rollup, &pass->scratch);
    if (seems_new && books_try_new_rollup(pass->books, level, &row))
        return false;
    bool exists = books_find_rollup(pass->books, level, &row, merge_stored, &merge);
    if (exists)
        row = rollup_to_row(merge.rollup, &pass->scratch);
    books_put_rollup(pass->books, level, &row, exists);
    return exists;
}

static void write_level(struct pass *pass, enum level level, struct table *rollups)
{
    table_sort(rollups, compare_keys);
    bool existed = true;
    for (size_t index = 0; index < rollups->count; index++) {
        if (index % FORESEEN_MAX == 0 && books_are_shared(pass->books))
            foresee_rollups(pass->books, level, rollups, index);
        existed =
            write_rollup(pass, level, (struct merge){rollups, rollups->entries[index]}, !existed);
    }
}

static void write_details(struct pass *pass)
{
    struct table summaries = {0};
    enum level summary = pass->level | LEVEL_SUMMARY;
    rollups_add_table(&summaries, summary, &pass->details);
    rollups_add_table(&pass->pooled, summary | LEVEL_POOLED, &summaries);
    if (pass->posting == POST_EVERY_LEVEL) {
        write_level(pass, pass->level, &pass->details);
        write_level(pass, summary, &summaries);
    }
    table_free(&summaries);
    table_free(&pass->details);
}

struct place {
    int64_t slot_ms;
    size_t tenant; /* Its rank by name. */
    const struct rollup *rollup;
};

static int compare_places(const void *left, const void *right)
{
    const struct place *first = left;
    const struct place *second = right;
    if (first->slot_ms != second->slot_ms)
        return first->slot_ms < second->slot_ms ? -1 : 1;
    return (first->tenant > second->tenant) - (first->tenant < second->tenant);
}

/* A few tenants at a time, whose sums stay in the processor's cache. */
static void run_pass(struct pass pass, struct place *places, size_t count)
{
    enum { AHEAD = 8, USUAL_KEY_BYTES = 48, DETAILS_AT_ONCE = 4 * FORESEEN_MAX };
    for (size_t index = 0; index < count; index++)
        places[index].slot_ms =
            slot_start(places[index].slot_ms, pass.level & LEVEL_DAILY ? DAY_MS : HOUR_MS);
    qsort(places, count, sizeof *places, compare_places);
    for (size_t index = 0; index < count && !books_failed(pass.books); index++) {
        if (index + AHEAD < count)
            memory_prefetch(places[index + AHEAD].rollup, sizeof(struct rollup) + USUAL_KEY_BYTES);
        if (pass.details.count >= DETAILS_AT_ONCE &&
            compare_places(&places[index - 1], &places[index]) != 0)
            write_details(&pass);
        struct stored_rollup row = rollup_to_row(places[index].rollup, &pass.scratch);
        rollups_add_at_level(&pass.details, pass.level, &row);
    }
    write_details(&pass);
    write_level(&pass, pass.level | LEVEL_SUMMARY | LEVEL_POOLED, &pass.pooled);
    table_free(&pass.pooled);
    buffer_free(&pass.scratch);
}

void post_rollups(struct books *books, const struct tally *tally, enum posting posting)
{
    if (tally->rollups.count == 0)
        return;
    /* A copy, since others may be reading the tally. */
    g_autofree void **tenants =
        g_memdup2(tally->tenants.entries, tally->tenants.count * sizeof *tenants);
    qsort(tenants, tally->tenants.count, sizeof *tenants, compare_keys);
    g_autofree struct place *places = g_new(struct place, tally->rollups.count);
    size_t count = 0;
    for (size_t rank = 0; rank < tally->tenants.count; rank++) {
        struct slice labels[LABEL_COUNT];
        for (const struct rollup *rollup = tally_of_tenant(tally, *(struct slice *)tenants[rank]);
             rollup; rollup = rollup->next_of_tenant)
            places[count++] = (struct place){usage_key_decode(rollup->key, labels), rank, rollup};
    }
    run_pass((struct pass){books, LEVEL_DETAIL, .posting = posting}, places, count);
    run_pass((struct pass){books, LEVEL_DAILY, .posting = posting}, places, count);
}

void post_counters(struct books *books, const struct tally *tally, int64_t ending_after_ms)
{
    struct bundle receipts = {0};
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (size_t index = 0; index < tally->counters.count; index++) {
        struct pending_counter *counter = tally->counters.entries[index];
        if (counter->sum.until_ms <= ending_after_ms)
            continue;
        if (counter->sum.kind == CHARGE_RECEIPT)
            books_add_to_bundle(books, &receipts, &counter->sum);
        else
            g_ptr_array_add(others, counter);
    }
    books_end_bundle(books, &receipts);
    g_ptr_array_sort(others, counters_compare);
    for (guint index = 0; index < others->len; index++)
        books_add_counter(books, &((struct pending_counter *)others->pdata[index])->sum);
}
