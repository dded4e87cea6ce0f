/* tally.h: events added up in memory, into rollups at LEVEL_DETAIL and counter sums.
 * A zeroed tally is empty. */
#pragma once

#include "ledger/rollup.h"

struct pending_counter {
    struct slice key;
    struct counter_sum sum;
};

static inline struct charge counter_as_charge(const struct pending_counter *counter)
{
    const struct counter_sum *sum = &counter->sum;
    return (struct charge){sum->counter, sum->table, sum->until_ms, sum->amount,
                           (enum charge_kind)sum->kind};
}

struct tally {
    struct table rollups;
    struct table tenants;  /* Where each tenant's chain of rollups starts. */
    struct table counters; /* Of struct pending_counter. */
};

/* Records on their way into a tally, whose memory arrives while the later ones are decoded.
 * Zeroed, it is empty. */
enum { GROUP_RECORDS = 16, GROUP_CHARGES = 128 };
struct record_group {
    size_t count;
    uint64_t usage_hashes[GROUP_RECORDS];
    size_t first_charge[GROUP_RECORDS + 1]; /* Each record's place in the next member. */
    uint64_t charge_hashes[GROUP_CHARGES];  /* Any further charges are not sought. */
    struct decoded records[GROUP_RECORDS];
};

/* None of these is for a hold, which counts for nothing. tally_expect takes in the record that has
 * been decoded at the group's end. tally_add adds their usage and charges, and empties the group.
 */
void tally_expect(const struct tally *tally, struct record_group *group);
void tally_add(struct tally *tally, struct record_group *group);
void tally_add_usage(struct tally *tally, const struct decoded *record);
void counters_add_charges(struct table *counters, const struct event *event,
                          int64_t ending_after_ms);

/* A rollup_visitor, for rows at LEVEL_DETAIL. */
void tally_add_row(void *tally, const struct stored_rollup *row);

void counters_add_sum(struct table *counters, const struct counter_sum *sum);
/* The same as a counter_visitor. */
void counters_visit_sum(void *counters, const struct counter_sum *sum);
struct pending_counter *counters_find(const struct table *counters, const struct counter_sum *sum);

/* For table_sort: by end, and then by counter. */
int counters_compare(const void *left, const void *right);

/* The first of a tenant's rollups, which lead to each other by `next_of_tenant`. */
const struct rollup *tally_of_tenant(const struct tally *tally, struct slice tenant);

size_t tally_bytes(const struct tally *tally);
void tally_free(struct tally *tally);
