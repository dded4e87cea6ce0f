/* history.h: keeps the outbox's finished messages within their bounds, and counts the others.
 * Threads: the outbox's. The counts may be read by any. */
#pragma once

#include "store/deliveries.h"

struct history {
    _Atomic int64_t waiting;
    _Atomic int64_t failed;
    bool stale; /* Messages have changed since they were counted. */
    int64_t count_due_ns;
    int64_t prune_due_ns;
};

/* Does what is due, if the history is stale. While it stays so, call again within a second. */
void history_tend(struct history *history, struct store *store, int64_t now_ms);
