#include "outbox/history.h"

#include "base/clock.h"
#include "base/log.h"

enum { HISTORY_MAX = 1000000, COUNT_EVERY_MS = 500 };

static const struct {
    enum delivery_state state;
    int64_t keep_ms;
} bounds[] = {{DELIVERY_DELIVERED, 3 * DAY_MS}, {DELIVERY_FAILED, 90 * DAY_MS}};

static enum status prune(struct history *history, struct store *store, int64_t now_ms,
                         struct problem *problem)
{
    history->prune_due_ns = clock_steady_ns() + MINUTE_MS * MILLISECOND_NS;
    for (size_t index = 0; index < COUNT_OF(bounds); index++) {
        int64_t count = 0;
        if (deliveries_count(store, bounds[index].state, &count, problem) != OK)
            return problem->status;
        struct delivery_pruning pruning = {.state = bounds[index].state,
                                           .now_ms = now_ms,
                                           .before_ms = now_ms - bounds[index].keep_ms,
                                           .excess = count - HISTORY_MAX};
        if (deliveries_prune(store, &pruning, problem) != OK)
            return problem->status;
        if (pruning.more) {
            history->prune_due_ns = 0;
            history->stale = true;
        }
    }
    return OK;
}

void history_tend(struct history *history, struct store *store, int64_t now_ms)
{
    int64_t now_ns = clock_steady_ns();
    if (!history->stale || now_ns < history->count_due_ns)
        return;
    history->stale = false;
    history->count_due_ns = now_ns + COUNT_EVERY_MS * MILLISECOND_NS;
    struct problem problem;
    int64_t waiting = 0;
    int64_t failed = 0;
    if ((now_ns >= history->prune_due_ns && prune(history, store, now_ms, &problem) != OK) ||
        deliveries_count(store, DELIVERY_WAITING, &waiting, &problem) != OK ||
        deliveries_count(store, DELIVERY_FAILED, &failed, &problem) != OK) {
        log_message(LOG_WARNING, "outbox_history_failed", "%s", problem.message);
        return;
    }
    history->waiting = waiting;
    history->failed = failed;
}
