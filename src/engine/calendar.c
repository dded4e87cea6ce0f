#include "engine/calendar.h"

#include <time.h>

const char *const per_names[PER_COUNT + 1] = {"minute", "hour", "day",      "week",
                                              "month",  "year", "lifetime", NULL};

/* A remembered period is its start and its length in seconds, in one word. */
enum { LENGTH_BITS = 26, DAYS_FROM_MONDAY_TO_EPOCH = 3 };

static int64_t divide_down(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

static int64_t offset_at(GTimeZone *zone, int64_t time_ms)
{
    return time_to_local(zone, time_ms) - time_ms;
}

/* The instant in (early, late] at which the zone's offset changes. */
static int64_t offset_change(GTimeZone *zone, int64_t early, int64_t late)
{
    while (late - early > 1) {
        int64_t middle = early + (late - early) / 2;
        if (offset_at(zone, middle) == offset_at(zone, early))
            early = middle;
        else
            late = middle;
    }
    return late;
}

/* An hour that clocks repeat is two periods, and one that they cut short is shorter. */
static struct period clock_period(GTimeZone *zone, int64_t length_ms, int64_t time_ms)
{
    int64_t offset = offset_at(zone, time_ms);
    int64_t start = divide_down(time_ms + offset, length_ms) * length_ms - offset;
    struct period period = {start, start + length_ms};
    if (offset_at(zone, period.start_ms) != offset)
        period.start_ms = offset_change(zone, period.start_ms, time_ms);
    if (offset_at(zone, period.end_ms - 1) != offset)
        period.end_ms = offset_change(zone, time_ms, period.end_ms - 1);
    return period;
}

static struct tm parts_of(int64_t local_ms)
{
    time_t seconds = divide_down(local_ms, SECOND_MS);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    return parts;
}

/* Where the period of that number starts. Each comes from the anchor, never from its neighbour. */
static int64_t boundary(const struct calendar *calendar, enum per per, int64_t number)
{
    if (per == PER_DAY || per == PER_WEEK) {
        int64_t day = per == PER_DAY ? number : number * 7 - DAYS_FROM_MONDAY_TO_EPOCH;
        return time_from_local(calendar->zone, day * DAY_MS);
    }
    struct tm start = parts_of(calendar->anchor_local_ms);
    start.tm_year = (int)(per == PER_YEAR ? number : divide_down(number, 12));
    if (per == PER_MONTH)
        start.tm_mon = (int)(number - start.tm_year * INT64_C(12));
    struct tm last = {.tm_year = start.tm_year, .tm_mon = start.tm_mon + 1, .tm_mday = 0};
    timegm(&last);
    start.tm_mday = MIN(start.tm_mday, last.tm_mday);
    return time_from_local(calendar->zone, timegm(&start) * SECOND_MS);
}

static struct period date_period(const struct calendar *calendar, enum per per, int64_t time_ms)
{
    int64_t local_ms = time_to_local(calendar->zone, time_ms);
    struct tm parts = parts_of(local_ms);
    int64_t number = per == PER_DAY     ? divide_down(local_ms, DAY_MS)
                     : per == PER_WEEK  ? divide_down(local_ms, 7 * DAY_MS)
                     : per == PER_MONTH ? parts.tm_year * INT64_C(12) + parts.tm_mon
                                        : parts.tm_year;
    while (boundary(calendar, per, number) > time_ms)
        number--;
    while (boundary(calendar, per, number + 1) <= time_ms)
        number++;
    return (struct period){boundary(calendar, per, number), boundary(calendar, per, number + 1)};
}

struct period calendar_period(const struct calendar *calendar, enum per per, int64_t time_ms)
{
    if (per == PER_LIFETIME)
        return (struct period){0, NEVER_MS};
    /* Remembering changes no answer, so it may be done to a constant calendar. */
    _Atomic uint64_t *remembered = (_Atomic uint64_t *)&calendar->remembered[per];
    uint64_t word = atomic_load_explicit(remembered, memory_order_relaxed);
    int64_t start_ms = (int64_t)(word >> LENGTH_BITS) * SECOND_MS;
    struct period period = {start_ms, start_ms + (int64_t)(word % (1U << LENGTH_BITS)) * SECOND_MS};
    if (period.start_ms <= time_ms && time_ms < period.end_ms)
        return period;

    period = per > PER_HOUR
                 ? date_period(calendar, per, time_ms)
                 : clock_period(calendar->zone, per == PER_HOUR ? HOUR_MS : MINUTE_MS, time_ms);
    if (period.start_ms >= 0) {
        word = (uint64_t)(period.start_ms / SECOND_MS) << LENGTH_BITS |
               (uint64_t)((period.end_ms - period.start_ms) / SECOND_MS);
        atomic_store_explicit(remembered, word, memory_order_relaxed);
    }
    return period;
}

static struct period overlap(struct period left, struct period right)
{
    return (struct period){MAX(left.start_ms, right.start_ms), MIN(left.end_ms, right.end_ms)};
}

struct period calendar_rollup(const struct calendar *calendar, int64_t time_ms)
{
    int64_t start_ms = divide_down(time_ms, HOUR_MS) * HOUR_MS;
    struct period utc_hour = {start_ms, start_ms + HOUR_MS};
    if (!calendar->zone && calendar->anchor_local_ms % HOUR_MS == 0)
        return utc_hour;
    return overlap(utc_hour, overlap(calendar_period(calendar, PER_HOUR, time_ms),
                                     calendar_period(calendar, PER_MONTH, time_ms)));
}
