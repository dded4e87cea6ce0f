#include "ledger/rollup.h"

#include "base/amount.h"
#include "base/clock.h"

_Static_assert((int)STORED_LABELS == LABEL_COUNT && (int)STORED_TENANT == LABEL_TENANT &&
                   (int)STORED_PLAN == LABEL_PLAN && (int)STORED_ROUTE == LABEL_ROUTE &&
                   (int)STORED_FIGURES == FIGURE_COUNT,
               "each label and figure has a column in the store");
_Static_assert((int)STORED_REQUESTS == FIGURE_REQUESTS && (int)STORED_4XX == FIGURE_ERRORS_4XX &&
                   (int)STORED_5XX == FIGURE_ERRORS_5XX && (int)STORED_IN == FIGURE_BYTES_IN &&
                   (int)STORED_OUT == FIGURE_BYTES_OUT,
               "the store knows the figures of its view");

enum { STEP_BITS = 4, STEPS = 1 << STEP_BITS, BIN_COUNT = (64 - STEP_BITS) * STEPS, LIST_MIN = 4 };

static unsigned bin_of(uint64_t latency_us)
{
    if (latency_us < STEPS)
        return (unsigned)latency_us;
    unsigned shift = 63 - STEP_BITS - (unsigned)__builtin_clzll(latency_us);
    return shift * STEPS + (unsigned)(latency_us >> shift);
}

static int64_t middle_of(unsigned bin)
{
    if (bin < 2 * STEPS)
        return bin;
    unsigned shift = bin / STEPS - 1;
    return (int64_t)(2 * (STEPS + bin % STEPS) + 1) << (shift - 1);
}

/* Opens a gap at `index` in a list whose capacity is its count rounded up to a power of two. */
static void *make_gap(struct table *table, void *list, size_t count, size_t index, size_t size)
{
    char *items = list;
    if (count == 0 || (count >= LIST_MIN && (count & (count - 1)) == 0)) {
        items = table_allocate(table, MAX(2 * count, LIST_MIN) * size);
        if (count)
            memcpy(items, list, count * size);
    }
    memmove(items + (index + 1) * size, items + index * size, (count - index) * size);
    return items;
}

/* The bin is at `from` or later. Returns where it is. */
static size_t add_latencies(struct table *table, struct rollup *rollup, size_t from, unsigned bin,
                            uint64_t count)
{
    /* It is no further on than it would be if no bin were missing, and usually few are. */
    size_t index = from;
    if (from < rollup->bin_count && rollup->bins[from].index < bin)
        index = MIN(from + bin - rollup->bins[from].index, rollup->bin_count);
    while (index > from && rollup->bins[index - 1].index >= bin)
        index--;
    if (index == rollup->bin_count || rollup->bins[index].index != bin) {
        rollup->bins =
            make_gap(table, rollup->bins, rollup->bin_count++, index, sizeof *rollup->bins);
        rollup->bins[index] = (struct latency_bin){.index = bin};
    }
    rollup->bins[index].count += count;
    return index;
}

static int compare_named(const struct named_amount *left, const struct named_amount *right)
{
    int order = (int)left->group - (int)right->group;
    order = order ? order : slice_compare(left->name, right->name);
    return order ? order : left->money - right->money;
}

static void add_named(struct table *table, struct rollup *rollup, const struct named_amount *named)
{
    size_t low = 0;
    for (size_t high = rollup->named_count; low < high;) {
        size_t middle = (low + high) / 2;
        struct named_amount *sum = &rollup->named[middle];
        int order = compare_named(sum, named);
        if (order == 0) {
            sum->amount = amount_add(sum->amount, named->amount);
            return;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    rollup->named = make_gap(table, rollup->named, rollup->named_count++, low, sizeof *named);
    rollup->named[low] = *named;
    rollup->named[low].name = arena_copy(&table->arena, named->name);
    table->bytes += named->name.length;
}

static void add_sums(struct rollup *rollup, int64_t calls, uint64_t first_sequence,
                     const int64_t figures[FIGURE_COUNT], uint64_t mask)
{
    rollup->calls = amount_add(rollup->calls, calls);
    if (!rollup->first_sequence || first_sequence < rollup->first_sequence)
        rollup->first_sequence = first_sequence;
    for (; mask; mask &= mask - 1) {
        int figure = __builtin_ctzll(mask);
        rollup->figures[figure] = amount_add(rollup->figures[figure], figures[figure]);
    }
}

void rollup_add_figures(struct table *table, struct rollup *rollup, const struct decoded *record)
{
    const struct event *event = &record->event;
    add_sums(rollup, event->kind == EVENT_CALL, event->sequence, event->figures,
             record->figure_mask);
    if (event->latency_us > 0)
        add_latencies(table, rollup, 0, bin_of((uint64_t)event->latency_us), 1);
}

void rollup_add_event(struct table *table, struct rollup *rollup, const struct decoded *record)
{
    rollup_add_figures(table, rollup, record);
    for (size_t index = 0; index < record->event.named_count; index++)
        add_named(table, rollup, &record->event.named[index]);
}

void rollup_add_row(struct table *table, struct rollup *rollup, const struct stored_rollup *row)
{
    add_sums(rollup, row->calls, row->first_sequence, row->figures, figures_mask(row->figures));
    for (struct input input = input_of(row->named); input.left;) {
        struct named_amount named = get_named(&input);
        add_named(table, rollup, &named);
    }
    size_t index = 0;
    unsigned bin = 0;
    for (struct input input = input_of(row->latencies); input.left;) {
        bin += (unsigned)get_below(&input, BIN_COUNT - bin);
        index = add_latencies(table, rollup, index, bin, get_unsigned(&input));
    }
}

void rollups_add_at_level(struct table *table, enum level level, const struct stored_rollup *row)
{
    struct slice labels[LABEL_COUNT];
    memcpy(labels, row->labels, sizeof labels);
    if (level & LEVEL_SUMMARY) {
        labels[LABEL_KEY].length = 0;
        labels[LABEL_USER] = labels[LABEL_USER].length ? SLICE("*") : SLICE("");
    }
    int64_t bucket_ms = level & LEVEL_DAILY ? slot_start(row->bucket_ms, DAY_MS) : row->bucket_ms;
    if (level & LEVEL_POOLED) {
        labels[LABEL_TENANT].length = 0;
        bucket_ms = slot_start(bucket_ms, HOUR_MS);
    }
    char bytes[USAGE_KEY_MAX];
    struct slice key = usage_key_encode(bytes, bucket_ms, labels);
    rollup_add_row(table, table_find_or_add(table, key, sizeof(struct rollup)), row);
}

void rollups_add_table(struct table *table, enum level level, const struct table *finer)
{
    struct buffer scratch = {0};
    for (size_t index = 0; index < finer->count; index++) {
        struct stored_rollup row = rollup_to_row(finer->entries[index], &scratch);
        rollups_add_at_level(table, level, &row);
    }
    buffer_free(&scratch);
}

struct stored_rollup rollup_sums_to_row(const struct rollup *rollup, struct buffer *scratch)
{
    struct stored_rollup row = {.calls = rollup->calls, .first_sequence = rollup->first_sequence};
    memcpy(row.figures, rollup->figures, sizeof row.figures);

    size_t room = (size_t)rollup->bin_count * 2 * VARINT_MAX;
    for (size_t index = 0; index < rollup->named_count; index++)
        room += NAMED_OVERHEAD + rollup->named[index].name.length;
    char *end = buffer_reserve(scratch, room);
    row.named.data = end;
    for (size_t index = 0; index < rollup->named_count; index++)
        end = put_named(end, &rollup->named[index]);
    row.named.length = (size_t)(end - row.named.data);

    row.latencies.data = end;
    unsigned previous = 0;
    for (size_t index = 0; index < rollup->bin_count; index++) {
        struct latency_bin bin = rollup->bins[index];
        end = put_unsigned(put_unsigned(end, bin.index - previous), bin.count);
        previous = bin.index;
    }
    row.latencies.length = (size_t)(end - row.latencies.data);
    return row;
}

struct stored_rollup rollup_to_row(const struct rollup *rollup, struct buffer *scratch)
{
    struct stored_rollup row = rollup_sums_to_row(rollup, scratch);
    row.bucket_ms = usage_key_decode(rollup->key, row.labels);
    return row;
}

int64_t rollup_latency_us(const struct rollup *rollup, int percent)
{
    uint64_t total = 0;
    for (size_t index = 0; index < rollup->bin_count; index++)
        total += rollup->bins[index].count;
    uint64_t seen = 0;
    for (size_t index = 0; index < rollup->bin_count; index++) {
        seen += rollup->bins[index].count;
        if (seen * 100 >= total * (uint64_t)percent)
            return middle_of(rollup->bins[index].index);
    }
    return 0;
}

int usage_keys_compare(struct slice left, struct slice right)
{
    struct slice labels[2][LABEL_COUNT];
    int64_t left_ms = usage_key_decode(left, labels[0]);
    int64_t right_ms = usage_key_decode(right, labels[1]);
    int order = (left_ms > right_ms) - (left_ms < right_ms);
    for (size_t label = 0; label < LABEL_COUNT && !order; label++)
        order = slice_compare(labels[0][label], labels[1][label]);
    return order;
}

int rollups_compare(const void *left, const void *right)
{
    return usage_keys_compare((*(struct rollup *const *)left)->key,
                              (*(struct rollup *const *)right)->key);
}
