/* posting.h: adds a tally to the store's rollups and counters, in about the order in which the
 * store keeps them, so that each of its pages is read and written once.
 * These calls are parts of a transaction of books.h, and leave the tally as it is. */
#pragma once

#include "ledger/tally.h"

enum posting { POST_EVERY_LEVEL, POST_POOLED_LEVELS };

void post_rollups(struct books *books, const struct tally *tally, enum posting posting);
void post_counters(struct books *books, const struct tally *tally, int64_t ending_after_ms);
