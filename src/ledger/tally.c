#include "ledger/tally.h"

#include "base/amount.h"

struct tenant_chain {
    struct slice tenant;
    struct rollup *first;
};

static struct rollup *find_or_chain(struct tally *tally, struct slice key, struct slice tenant)
{
    struct rollup *rollup = table_find(&tally->rollups, key);
    if (!rollup) {
        rollup = table_add(&tally->rollups, key, sizeof *rollup);
        struct tenant_chain *chain = table_find_or_add(&tally->tenants, tenant, sizeof *chain);
        rollup->next_of_tenant = chain->first;
        chain->first = rollup;
    }
    return rollup;
}

/* NULL for an event that makes none. */
static struct rollup *rollup_for(struct tally *tally, const struct decoded *record,
                                 struct rollup *found)
{
    if (record->event.kind == EVENT_OPENING || record->event.kind == EVENT_RESERVATION)
        return NULL;
    return found ?: find_or_chain(tally, record->usage_key, record->event.labels[LABEL_TENANT]);
}

void tally_add_row(void *tally, const struct stored_rollup *row)
{
    char bytes[USAGE_KEY_MAX];
    struct slice key = usage_key_encode(bytes, row->bucket_ms, row->labels);
    rollup_add_row(&((struct tally *)tally)->rollups,
                   find_or_chain(tally, key, row->labels[LABEL_TENANT]), row);
}

void tally_add_usage(struct tally *tally, const struct decoded *record)
{
    struct rollup *rollup = rollup_for(tally, record, NULL);
    if (rollup)
        rollup_add_event(&tally->rollups, rollup, record);
}

/* A sum starts with its counter and its end, with nothing between them. */
static struct slice counter_key(const struct counter_sum *sum)
{
    return (struct slice){(const char *)sum, offsetof(struct counter_sum, table)};
}

struct pending_counter *counters_find(const struct table *counters, const struct counter_sum *sum)
{
    return table_find(counters, counter_key(sum));
}

static void add_to(struct pending_counter *entry, const struct counter_sum *sum)
{
    struct counter_sum before = entry->sum;
    entry->sum = *sum;
    entry->sum.amount = amount_add(before.amount, sum->amount);
    if (before.first_sequence)
        entry->sum.first_sequence = before.first_sequence;
}

void counters_add_sum(struct table *counters, const struct counter_sum *sum)
{
    add_to(table_find_or_add(counters, counter_key(sum), sizeof(struct pending_counter)), sum);
}

void counters_visit_sum(void *counters, const struct counter_sum *sum)
{
    counters_add_sum(counters, sum);
}

static struct counter_sum sum_of(const struct event *event, size_t index)
{
    const struct charge *charge = &event->charges[index];
    return (struct counter_sum){charge->counter,   charge->until_ms, charge->table,
                                (int)charge->kind, charge->amount,   event->sequence};
}

void counters_add_charges(struct table *counters, const struct event *event,
                          int64_t ending_after_ms)
{
    for (size_t index = 0; index < event->charge_count; index++) {
        struct counter_sum sum = sum_of(event, index);
        if (sum.until_ms > ending_after_ms)
            counters_add_sum(counters, &sum);
    }
}

/* A record's entries are asked for this many records after its slots. */
enum { SEEKING_LAG = 2 };

static void seek_entries(const struct tally *tally, const struct record_group *group, size_t index)
{
    table_seek_entry(&tally->rollups, group->usage_hashes[index],
                     sizeof(struct rollup) + group->records[index].usage_key.length);
    for (size_t charge = group->first_charge[index]; charge < group->first_charge[index + 1];
         charge++)
        table_seek_entry(&tally->counters, group->charge_hashes[charge],
                         sizeof(struct pending_counter) + offsetof(struct counter_sum, table));
}

void tally_expect(const struct tally *tally, struct record_group *group)
{
    size_t index = group->count++;
    const struct decoded *record = &group->records[index];
    group->usage_hashes[index] = table_seek(&tally->rollups, record->usage_key);
    size_t sought = group->first_charge[index];
    for (size_t charge = 0; charge < record->event.charge_count && sought < GROUP_CHARGES;
         charge++) {
        struct counter_sum sum = sum_of(&record->event, charge);
        group->charge_hashes[sought++] = table_seek(&tally->counters, counter_key(&sum));
    }
    group->first_charge[index + 1] = sought;
    if (index >= SEEKING_LAG)
        seek_entries(tally, group, index - SEEKING_LAG);
}

static void add_group_charges(struct table *counters, const struct record_group *group)
{
    size_t place = 0;
    for (size_t index = 0; index < group->count; index++) {
        const struct event *event = &group->records[index].event;
        for (size_t charge = 0; charge < event->charge_count; charge++, place++) {
            struct counter_sum sum = sum_of(event, charge);
            struct pending_counter *found =
                place < GROUP_CHARGES
                    ? table_find_sought(counters, counter_key(&sum), group->charge_hashes[place])
                    : NULL;
            if (found)
                add_to(found, &sum);
            else
                counters_add_sum(counters, &sum);
        }
    }
}

void tally_add(struct tally *tally, struct record_group *group)
{
    size_t count = group->count;
    for (size_t index = count - MIN(count, SEEKING_LAG); index < count; index++)
        seek_entries(tally, group, index);
    struct rollup *rollups[GROUP_RECORDS];
    for (size_t index = 0; index < count; index++) {
        const struct decoded *record = &group->records[index];
        rollups[index] = rollup_for(
            tally, record,
            table_find_sought(&tally->rollups, record->usage_key, group->usage_hashes[index]));
        if (rollups[index])
            rollup_prefetch_latencies(rollups[index]);
    }
    add_group_charges(&tally->counters, group);
    for (size_t index = 0; index < count; index++) {
        if (rollups[index])
            rollup_add_event(&tally->rollups, rollups[index], &group->records[index]);
    }
    group->count = 0;
}

int counters_compare(const void *left, const void *right)
{
    const struct counter_sum *first = &(*(struct pending_counter *const *)left)->sum;
    const struct counter_sum *second = &(*(struct pending_counter *const *)right)->sum;
    if (first->until_ms != second->until_ms)
        return first->until_ms < second->until_ms ? -1 : 1;
    return (first->counter.high > second->counter.high) -
           (first->counter.high < second->counter.high);
}

const struct rollup *tally_of_tenant(const struct tally *tally, struct slice tenant)
{
    const struct tenant_chain *chain = table_find(&tally->tenants, tenant);
    return chain ? chain->first : NULL;
}

size_t tally_bytes(const struct tally *tally)
{
    return tally->rollups.bytes + tally->tenants.bytes + tally->counters.bytes;
}

void tally_free(struct tally *tally)
{
    table_free(&tally->rollups);
    table_free(&tally->tenants);
    table_free(&tally->counters);
}
