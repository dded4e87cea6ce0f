/* clock.h: the two clocks, and times and durations as text. All of them are 64-bit. */
#pragma once

#include "base/json.h"

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define MILLISECOND_NS INT64_C(1000000)

/* The end of what never ends. */
#define NEVER_MS INT64_MAX

/* Unix time, which an operator or NTP may set back. */
int64_t clock_wall_ms(void);

/* Time that only passes, from an arbitrary start. */
int64_t clock_steady_ns(void);

static inline int64_t clock_steady_ms(void)
{
    return clock_steady_ns() / MILLISECOND_NS;
}

static inline int64_t seconds_rounded_up(int64_t time_ms)
{
    return time_ms / SECOND_MS + (time_ms % SECOND_MS > 0);
}

static inline int64_t whole_second_up(int64_t time_ms)
{
    return time_ms > NEVER_MS - SECOND_MS ? NEVER_MS : seconds_rounded_up(time_ms) * SECOND_MS;
}

/* RFC 3339, or a date alone for its first instant. A time with no offset is read in `zone`;
 * NULL is UTC. */
bool time_parse(const char *text, GTimeZone *zone, int64_t *time_ms);

/* The first instant at which clocks in `zone` show this reading or a later one. The reading is
 * given as if it were a time in UTC. */
int64_t time_from_local(GTimeZone *zone, int64_t local_ms);
int64_t time_to_local(GTimeZone *zone, int64_t time_ms);

/* RFC 3339 in UTC, with milliseconds only when there are some. */
void time_append(struct buffer *out, int64_t time_ms);

/* Null for NEVER_MS. */
json_t *time_to_json(int64_t time_ms);

/* "500ms", "1s", "5min", "1.5h", "30d". Never negative, and at most 100 years. */
bool duration_parse(struct slice text, int64_t *duration_ms);
