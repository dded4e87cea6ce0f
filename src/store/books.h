/* books.h: the ledger's tables. Every row belongs to the node whose journal it was folded from, so
 * nodes that share a store never write the same row.
 *
 * The calls from books_begin to books_end are one transaction, and books_end reports the first
 * failure among them. What a visit is given is valid during that visit. */
#pragma once

#include "base/digest.h"
#include "store/store.h"

struct books {
    struct transaction *transaction;
    uint64_t node;
};

struct books books_begin(struct store *store, enum store_access access, uint64_t node);
MUST_USE enum status books_end(struct books *books, struct problem *problem);
bool books_failed(const struct books *books);
bool books_are_shared(const struct books *books);

/* By the database's clock. */
int64_t books_now_ms(struct books *books);

/* The place in a journal that follows the record `sequence`. */
struct position {
    uint64_t sequence;
    uint64_t segment;
    size_t offset;
};

/* How far the node's journal has been folded. */
struct progress {
    struct position position;
    int64_t latest_ms;
    int64_t pruned_ms; /* Counter sums that ended by this time may be gone. */
};

/* Leaves `out` alone if the node has folded nothing. */
void books_progress(struct books *books, struct progress *out);

/* Fails unless the stored position is `previous`, so nothing is folded twice. */
void books_advance(struct books *books, uint64_t previous, const struct progress *progress);

/* What a segment of the journal holds. */
struct segment_summary {
    uint64_t number;
    uint64_t first_sequence;
    uint64_t last_sequence;
    int64_t earliest_ms;
    int64_t latest_ms;
};

void books_put_segment(struct books *books, const struct segment_summary *segment);
void books_forget_segments(struct books *books, uint64_t below_number);
void books_each_segment(struct books *books,
                        void (*visit)(void *context, const struct segment_summary *segment),
                        void *context);

void books_drop_hold(struct books *books, uint64_t sequence);
void books_put_hold(struct books *books, uint64_t sequence, struct slice record);
void books_each_hold(struct books *books,
                     void (*visit)(void *context, uint64_t sequence, struct slice record),
                     void *context);

struct counter_sum {
    struct id counter;
    int64_t until_ms;
    uint64_t table;
    int kind;
    int64_t amount;
    uint64_t first_sequence; /* Of the events in it. */
};

typedef void counter_visitor(void *context, const struct counter_sum *sum);

void books_add_counter(struct books *books, const struct counter_sum *sum);
void books_prune_counters(struct books *books, int64_t ended_by_ms);

/* A sum may come in parts, the earliest first. */
void books_each_counter(struct books *books, int64_t ending_after_ms, counter_visitor *visit,
                        void *context);

struct sum_search {
    const struct id *counters;
    size_t count;
    int64_t ending_after_ms;
};

/* Every node's sums for some counters, but for bundled ones. Quick only in a shared store. */
void books_each_sum_of(struct books *books, const struct sum_search *search, counter_visitor *visit,
                       void *context);

/* Usage is kept six times over, so that a report can read the fewest rows that answer it. */
enum level {
    LEVEL_DETAIL = 0,  /* By bucket and all labels. */
    LEVEL_SUMMARY = 1, /* A flag: no key, and only whether there was a user. */
    LEVEL_DAILY = 2,   /* A flag: by UTC day. */
    LEVEL_POOLED = 4,  /* A flag on a summary: no tenant, and by whole UTC hours. */
};

enum { LEVEL_COUNT = 6 };
extern const enum level stored_levels[LEVEL_COUNT];

/* In the order of the ledger's labels and figures. */
enum { STORED_LABELS = 8, STORED_FIGURES = 28 };
enum { STORED_REQUESTS = 0, STORED_4XX = 3, STORED_5XX = 4, STORED_IN = 7, STORED_OUT = 8 };
enum { STORED_PROJECT = 0, STORED_TENANT = 1, STORED_PLAN = 4, STORED_ROUTE = 5 };

struct stored_rollup {
    int64_t bucket_ms;
    struct slice labels[STORED_LABELS];
    int64_t calls;
    uint64_t first_sequence; /* Of the events in it. */
    int64_t figures[STORED_FIGURES];
    struct slice named; /* The ledger's encoding, like the latencies. */
    struct slice latencies;
};

typedef void rollup_visitor(void *context, const struct stored_rollup *row);

/* Visits the node's row with the bucket and labels of `key`, if there is one. */
bool books_find_rollup(struct books *books, enum level level, const struct stored_rollup *key,
                       rollup_visitor *visit, void *context);

/* Lets a run of books_find_rollup, with these keys in this order, share one round trip. */
enum { FORESEEN_MAX = 256 };
void books_foresee_rollup(struct books *books, enum level level, const struct stored_rollup *key);

/* `exists` is what books_find_rollup said. */
void books_put_rollup(struct books *books, enum level level, const struct stored_rollup *row,
                      bool exists);

/* Stores a row that is probably new. False if it did nothing, which in a shared store is always. */
bool books_try_new_rollup(struct books *books, enum level level, const struct stored_rollup *row);

struct rollup_range {
    enum level level;
    const struct slice *tenant; /* NULL for all. */
    int64_t from_ms;
    int64_t to_ms;
    bool own_node;   /* Leaves out the rows of other nodes. */
    bool users_only; /* Only rows with a user and calls, and of those nothing after `calls`. */
};

/* In a shared store the latest usage is in parcels instead: see parcels.h. */
void books_each_rollup(struct books *books, const struct rollup_range *range, rollup_visitor *visit,
                       void *context);

/* The first UTC day with rollups that starts at `from_ms` or later; NEVER_MS if there is none. */
int64_t books_next_day(struct books *books, int64_t from_ms);

/* Whether a search by tenant would look in this row's hour. */
bool books_lists_rollup(struct books *books, const struct stored_rollup *row);

/* The start of the UTC hour or day, by `length_ms`, that holds a time. */
static inline int64_t slot_start(int64_t time_ms, int64_t length_ms)
{
    return time_ms - (time_ms % length_ms + length_ms) % length_ms;
}

/* Times in the books lie within this of 1970, which keeps arithmetic on them from overflowing. */
#define BOOKS_TIME_MAX (INT64_C(1) << 60)
