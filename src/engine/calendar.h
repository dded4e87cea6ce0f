/* calendar.h: half-open periods in a time zone, derived from the clock alone.
 * Threads: any, once it is set up. */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"

enum per { PER_MINUTE, PER_HOUR, PER_DAY, PER_WEEK, PER_MONTH, PER_YEAR, PER_LIFETIME, PER_COUNT };
extern const char *const per_names[PER_COUNT + 1];

struct period {
    int64_t start_ms;
    int64_t end_ms; /* NEVER_MS for a lifetime. */
};

/* A zeroed calendar is UTC, with months that start on the 1st and years in January. */
struct calendar {
    GTimeZone *zone; /* Borrowed; NULL is UTC. */
    /* A reading of the zone's clocks, as if it were UTC, in whole seconds. Months start on its day
     * and time, and years in its month. Weeks start on Monday and days at midnight regardless. */
    int64_t anchor_local_ms;
    _Atomic uint64_t remembered[PER_LIFETIME];
};

struct period calendar_period(const struct calendar *calendar, enum per per, int64_t time_ms);

/* The rollup that holds `time_ms`. Rollups are split at UTC hours, and at this calendar's hours,
 * days and months. */
struct period calendar_rollup(const struct calendar *calendar, int64_t time_ms);

static inline int64_t calendar_bucket(const struct calendar *calendar, int64_t time_ms)
{
    return calendar_rollup(calendar, time_ms).start_ms;
}
