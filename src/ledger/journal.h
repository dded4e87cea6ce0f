/* journal.h: appends records to mapped segments in one order. Its thread syncs them and makes the
 * next segments ahead of need. An append waits for the disk only if a burst has outrun that.
 * Threads: any. */
#pragma once

#include "ledger/reader.h"

struct journal;

/* What recovery found. */
struct journal_start {
    struct position end;
    struct position synced; /* What follows it is written again. */
    bool torn;
};

/* Called on the journal's thread after each sync and after journal_poke. True asks for another
 * call soon. */
typedef bool journal_tick(void *context);

/* Erases a torn tail for good. The archive must outlive the journal. */
MUST_USE enum status journal_open(const struct archive *archive, struct journal_start start,
                                  struct journal **out, struct problem *problem);
void journal_run(struct journal *journal, journal_tick *tick, void *context);

/* Ends the thread. Only journal_close may follow. */
void journal_stop(struct journal *journal);
void journal_close(struct journal *journal);

/* As ledger_append and ledger_sync. */
MUST_USE enum status journal_append(struct journal *journal, struct event *event);
MUST_USE enum status journal_sync(struct journal *journal, struct problem *problem);

void journal_poke(struct journal *journal);

struct journal_state {
    struct position end;
    uint64_t synced;
    uint64_t unsynced_segment; /* The first that may hold something unsynced. */
    uint64_t last_segment;     /* Spares included. */
    const char *trouble;
};
struct journal_state journal_state(struct journal *journal);
