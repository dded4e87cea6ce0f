#include "ledger/pooling.h"

#include "base/clock.h"
#include "base/log.h"
#include "ledger/posting.h"
#include "ledger/sheets.h"

static void pool_hour(struct books *books, int64_t hour_ms)
{
    struct tally tally = {0};
    struct rollup_range hour = {.from_ms = hour_ms, .to_ms = hour_ms + HOUR_MS, .own_node = true};
    books_each_rollup(books, &hour, tally_add_row, &tally);
    post_rollups(books, &tally, POST_POOLED_LEVELS);
    sheets_write(books, &tally.rollups);
    tally_free(&tally);
}

static void pool_everything(struct books *books)
{
    log_message(LOG_INFO, "indexing_usage", "Earlier usage is being indexed, which is done once.");
    books_restart_pooling(books);
    for (int64_t day_ms = books_next_day(books, -BOOKS_TIME_MAX); day_ms < BOOKS_TIME_MAX;
         day_ms = books_next_day(books, day_ms + DAY_MS)) {
        for (int64_t hour_ms = day_ms; hour_ms < day_ms + DAY_MS; hour_ms += HOUR_MS)
            pool_hour(books, hour_ms);
    }
}

void pooling_catch_up(struct store *store, uint64_t node)
{
    struct problem problem;
    struct books books = books_begin(store, STORE_READ_ONLY, node);
    bool is_done = books_node_pooled(&books);
    if (books_end(&books, &problem) == OK && is_done)
        return;
    books = books_begin(store, STORE_READ_WRITE, node);
    pool_everything(&books);
    if (books_end(&books, &problem) != OK)
        log_message(LOG_WARNING, "indexing_failed",
                    "Reports on all tenants will be slow until the next start: %s.",
                    problem.message);
}
