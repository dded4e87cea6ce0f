#include "ledger/packing.h"

#include "base/clock.h"
#include "base/log.h"
#include "ledger/posting.h"
#include "ledger/sheets.h"
#include "store/parcels.h"

enum {
    /* Writing so few costs no more than packing and unpacking them. */
    UNPACKED_LINES_MAX = 24,
    /* A shelf's parcels are made into one before they take this many times the largest to read. */
    SHELF_SLACK = 4,
    SHELF_PARCELS_MAX = 32,
};

static void write_unpacked(struct books *books, const struct tally *tally, int64_t horizon_ms)
{
    post_rollups(books, tally, POST_EVERY_LEVEL);
    sheets_write(books, &tally->rollups);
    post_counters(books, tally, horizon_ms);
}

static void write_packed(struct books *books, const struct tally *tally, int64_t horizon_ms,
                         struct parcel_label label)
{
    struct parcel parcels[SHELF_COUNT] = {0};
    struct buffer scratch = {0};
    for (size_t index = 0; index < tally->tenants.count; index++) {
        struct slice tenant = *(const struct slice *)tally->tenants.entries[index];
        struct parcel *parcel = &parcels[shelf_of_tenant(tenant)];
        for (const struct rollup *rollup = tally_of_tenant(tally, tenant); rollup;
             rollup = rollup->next_of_tenant) {
            struct stored_rollup row = rollup_to_row(rollup, &scratch);
            parcel_add_rollup(parcel, &row);
        }
    }
    buffer_free(&scratch);
    for (size_t index = 0; index < tally->counters.count; index++) {
        const struct pending_counter *counter = tally->counters.entries[index];
        if (counter->sum.until_ms > horizon_ms)
            parcel_add_counter(&parcels[shelf_of_counter(counter->sum.counter)], &counter->sum);
    }
    for (label.shelf = 0; label.shelf < SHELF_COUNT; label.shelf++)
        books_put_parcel(books, label, &parcels[label.shelf]);
}

static void take_counter(void *context, const struct counter_sum *sum)
{
    struct tally *tally = context;
    counters_add_sum(&tally->counters, sum);
}

static void repack(struct books *books, int shelf, int64_t horizon_ms)
{
    struct tally tally = {0};
    struct parcel_label label =
        books_clear_shelf(books, shelf, tally_add_row, take_counter, &tally);
    write_packed(books, &tally, horizon_ms, label);
    tally_free(&tally);
}

void packing_write(struct books *books, const struct batch *batch)
{
    const struct tally *tally = &batch->tally;
    struct shelf shelves[SHELF_COUNT] = {0};
    /* A counter's sums must reach its row in order, so nothing overtakes a parcel. */
    if (!books_are_shared(books) ||
        (!books_read_shelves(books, shelves) &&
         tally->rollups.count + tally->counters.count <= UNPACKED_LINES_MAX)) {
        write_unpacked(books, tally, batch->horizon_ms);
        return;
    }
    for (int index = 0; index < SHELF_COUNT; index++) {
        struct shelf shelf = shelves[index];
        if (shelf.parcels >= SHELF_PARCELS_MAX ||
            (shelf.parcels && shelf.lines >= SHELF_SLACK * shelf.most_lines))
            repack(books, index, batch->horizon_ms);
    }
    write_packed(books, tally, batch->horizon_ms,
                 (struct parcel_label){.sequence = batch->progress.position.sequence,
                                       .made_ms = books_now_ms(books)});
}

enum unpacking packing_unpack(struct store *store, uint64_t node)
{
    static _Atomic int64_t logged_ns;
    struct problem problem;
    struct due_shelf due;
    struct books books = books_begin(store, STORE_READ_ONLY, node);
    bool is_due = books_find_due_shelf(&books, &due);
    if (books_end(&books, &problem) != OK || !is_due)
        return UNPACKED_NOTHING;

    /* With its owner's turn. Sums that have ended are for the owner to prune. */
    struct tally tally = {0};
    books = books_begin(store, STORE_READ_WRITE, due.node);
    books_clear_shelf(&books, due.shelf, tally_add_row, take_counter, &tally);
    write_unpacked(&books, &tally, INT64_MIN);
    tally_free(&tally);
    if (books_end(&books, &problem) == OK)
        return due.is_overfull ? UNPACKED_OVERFULL : UNPACKED_ONE;
    if (log_due(&logged_ns, MINUTE_MS))
        log_message(LOG_WARNING, "unpacking_failed",
                    "Shipped usage could not be added to the rollups, and is still counted: %s.",
                    problem.message);
    return UNPACKED_NOTHING;
}
