/* bundles.h: counter sums packed into runs of bytes.
 *
 * The sum that remembers an id is written once and read only at start-up, and a row for each would
 * be half of the cost of an event. So those are stored many to a row, which goes when the last of
 * them has ended. books.h includes them wherever it reads or prunes a node's counters. */
#pragma once

#include "base/varint.h"
#include "store/books.h"

void sum_pack(struct buffer *out, const struct counter_sum *sum);
struct counter_sum sum_unpack(struct input *input);

/* A zeroed one is empty. */
struct bundle {
    struct buffer sums;
    int64_t until_ms; /* The latest. */
};

/* Stores the bundle whenever it is full. The second stores the rest, and frees it. */
void books_add_to_bundle(struct books *books, struct bundle *bundle, const struct counter_sum *sum);
void books_end_bundle(struct books *books, struct bundle *bundle);

void books_prune_bundles(struct books *books, int64_t ended_by_ms);

/* In the order of their adding. */
void books_each_bundled(struct books *books, int64_t ending_after_ms, counter_visitor *visit,
                        void *context);
