/* timeline.h: the time that limits and the ledger go by.
 * It follows the wall clock forwards. When that is set back, it runs at half speed until the wall
 * clock has caught up: no spent period reopens, and nobody is locked out for the whole step.
 * Threads: any. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct moment {
    int64_t time_ms;   /* Unix time that never goes back. Periods and windows use it. */
    int64_t steady_us; /* Buckets use this, so that setting the clock refills nothing. */
};

struct timeline {
    _Atomic int64_t lead_ms; /* The most that the wall clock has led half the steady one. */
};

static inline struct moment timeline_read(struct timeline *timeline, int64_t wall_ms,
                                          int64_t steady_us)
{
    int64_t half_speed_ms = steady_us / 2000;
    int64_t lead_ms = wall_ms - half_speed_ms;
    int64_t most_ms = atomic_load_explicit(&timeline->lead_ms, memory_order_relaxed);
    while (most_ms < lead_ms) {
        if (atomic_compare_exchange_weak(&timeline->lead_ms, &most_ms, lead_ms))
            most_ms = lead_ms;
    }
    return (struct moment){most_ms + half_speed_ms, steady_us};
}
