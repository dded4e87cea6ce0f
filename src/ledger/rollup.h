/* rollup.h: the sums of the events that share a bucket and labels. A rollup lives in a table, whose
 * memory its lists grow in. Sums saturate. */
#pragma once

#include "ledger/record.h"
#include "ledger/table.h"
#include "store/books.h"

/* Sixteen to each doubling, so the middle of a bin is within 3.2% of all that it counts. */
struct latency_bin {
    uint64_t index : 16;
    uint64_t count : 48;
};

struct rollup {
    struct slice key;         /* From usage_key_encode. */
    struct latency_bin *bins; /* In order, and only those that count something. */
    uint32_t bin_count;
    uint32_t named_count;
    int64_t calls;
    uint64_t first_sequence;
    int64_t figures[FIGURE_COUNT];
    struct named_amount *named; /* In order of group and name. */
    struct rollup *next_of_tenant;
};

static inline void rollup_prefetch_latencies(const struct rollup *rollup)
{
    enum { BINS_IN_A_CACHE_LINE = 8 };
    for (size_t index = 0; index < rollup->bin_count; index += BINS_IN_A_CACHE_LINE)
        __builtin_prefetch(&rollup->bins[index]);
}

void rollup_add_event(struct table *table, struct rollup *rollup, const struct decoded *record);

/* Likewise, but for the event's named amounts. */
void rollup_add_figures(struct table *table, struct rollup *rollup, const struct decoded *record);

void rollup_add_row(struct table *table, struct rollup *rollup, const struct stored_rollup *row);

/* Adds a row to the table's rollup for it at a coarser level. */
void rollups_add_at_level(struct table *table, enum level level, const struct stored_rollup *row);

/* The same for each of the rollups of another table. */
void rollups_add_table(struct table *table, enum level level, const struct table *finer);

/* The row borrows from the rollup and from `scratch`, which it overwrites. */
struct stored_rollup rollup_to_row(const struct rollup *rollup, struct buffer *scratch);

/* Likewise, with no bucket or labels, for a rollup whose key is something else. */
struct stored_rollup rollup_sums_to_row(const struct rollup *rollup, struct buffer *scratch);

/* The latency that `percent` of the measured calls kept to; 0 if none was measured. */
int64_t rollup_latency_us(const struct rollup *rollup, int percent);

/* By bucket, and then by labels. The second is for table_sort. */
int usage_keys_compare(struct slice left, struct slice right);
int rollups_compare(const void *left, const void *right);
