/* events.h: usage that is reported afterwards, in Stint's own JSON or as CloudEvents.
 * Threads: blocks, and only one thread may record. */
#pragma once

#include "decide/question.h"

struct intake_counts {
    size_t accepted;
    size_t duplicates;
};

/* Records nothing unless every event is good. Does not sync. */
MUST_USE enum status events_record(const struct asker *asker, const struct headers *headers,
                                   const struct buffer *body, struct intake_counts *counts,
                                   struct problem *problem);
